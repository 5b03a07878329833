/* Solves a problem with a linear kernel by the solvers of linear/, to the same stopping rule. */
#ifndef FSVM_BATCH_PRIMAL_H
#define FSVM_BATCH_PRIMAL_H

#include "batch/problems.h"
#include "data/rows.h"

typedef struct {
    const fsvm_matrix *matrix;
    const fsvm_rows *design;
    const fsvm_simd *simd;
} fsvm_primal;

/* Gives up, as stalled, after `patience` iterations, or for a negative one after very many. The
 * binary model's weights come in as the start, or as NULL for the sum of beta x. */
fsvm_status fsvm_primal_solve(const fsvm_primal *data, const fsvm_smo_settings *settings,
                              fsvm_solver solver, fsvm_index patience, fsvm_team team,
                              fsvm_binary *binary, fsvm_arena *arena);

#endif
