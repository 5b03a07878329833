/* A few variables with their kernel matrix written out, and two ways to optimise them while all the
 * others stand still. Neither uses threads. */
#ifndef FSVM_SMO_BLOCK_H
#define FSVM_SMO_BLOCK_H

#include "base/arena.h"
#include "base/monitor.h"
#include "simd/simd.h"
#include "smo/variables.h"

typedef struct {
    fsvm_variables x;
    double *residual;
    const fsvm_table *table; /* of the matrix's precision */
    void *matrix;
    fsvm_index stride;
    double magnitude, mean_diagonal; /* of the kernel values */
    int hasty;                       /* whether a direct solve is worth trying early */
    /* From 0 to below 1: pair updates go past the block's optimum, by this share of the way there.
     * They do so by solving the block with its matrix divided by 1 + overshoot. */
    double overshoot;
    void *diagonal, *rise[2], *fall[2];
} fsvm_block;

/* Makes room for a matrix of up to capacity variables, in either precision: for pair updates, at
 * most FSVM_MAX_SWEEP. Leaves x and residual to the caller. Failure is left in the arena. */
void fsvm_block_init(fsvm_block *block, fsvm_index capacity, fsvm_arena *arena);

/* The caller fills x.size rows of the matrix between these two. */
void fsvm_block_open(fsvm_block *block, const fsvm_table *table);
void fsvm_block_close(fsvm_block *block);

typedef struct {
    fsvm_index updates;
    int crawling; /* they will not get there soon */
} fsvm_pair_outcome;

/* Second-order SMO (Fan, Chen and Lin, 2005), until the block's violation is at most goal, or for
 * at most limit updates. Leaves the residual as it was. */
fsvm_pair_outcome fsvm_block_update_pairs(fsvm_block *block, double goal, fsvm_index limit);

/* An active-set method, whose steps do not depend on the conditioning of the matrix. It needs
 * double precision, and keeps the residual up to date. Takes at most limit steps, unless that is
 * negative, and adds them to *steps. */
fsvm_status fsvm_block_solve_directly(fsvm_block *block, double goal, fsvm_index limit,
                                      fsvm_index *steps, fsvm_monitor *monitor);

#endif
