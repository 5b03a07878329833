/* The linear system of a step of linear/crammer_singer/newton.h. The generalised Hessian is
 *
 *     I + sum of (C_i / mu) J_i (x) x_i x_i',
 *
 * where (x) is the Kronecker product and J_i the Jacobian of row i's projection. J_i subtracts the
 * mean over the row's free variables, those above their bound, and is 0 on the others. So only the
 * free rows count, which have at least two. A small Hessian is factored, and a large one is left
 * to conjugate gradients. */
#ifndef FSVM_LINEAR_CRAMMER_SINGER_SYSTEM_H
#define FSVM_LINEAR_CRAMMER_SINGER_SYSTEM_H

#include "data/cholesky.h"
#include "data/weighted_gram.h"
#include "linear/conjugate_gradients.h"
#include "linear/crammer_singer/state.h"

typedef struct {
    const fsvm_cs_state *state;
    fsvm_index n_classes, size;
    double smoothing;
    fsvm_index *free_rows, n_free_rows;
    double *n_free; /* the number of free variables in each */
    double *weights;

    fsvm_weighted_gram weighted_gram;
    fsvm_cholesky cholesky;
    fsvm_index *listed;

    fsvm_cg cg;
    double *coefficients; /* n_classes for each free row */
} fsvm_cs_system;

/* Failure is left in the arena. */
void fsvm_cs_system_init(fsvm_cs_system *system, const fsvm_cs_state *state, fsvm_arena *arena);

/* Replaces the right-hand side by the step, for the state's u and this mu. */
fsvm_status fsvm_cs_system_solve(fsvm_cs_system *system, double smoothing, double *vector);

#endif
