/* The problem on a working set, with all other variables fixed, and its solution by SMO. Its kernel
 * matrix is stored in full. It uses no threads. */
#ifndef FSVM_SMO_SUBPROBLEM_H
#define FSVM_SMO_SUBPROBLEM_H

#include "base/arena.h"

#include "simd/simd.h"
#include "smo/variables.h"

typedef struct {
    fsvm_variables x;
    double *residual;
    const fsvm_table *table; /* of the matrix's precision */
    void *matrix;
    fsvm_index stride;
    double magnitude;                /* of the kernel values */
    void *diagonal, *up[2], *low[2]; /* in the matrix's precision */
} fsvm_subproblem;

/* Makes room for a matrix of up to capacity variables, in either precision. SMO takes at most
 * FSVM_MAX_SELECTION. Leaves x and residual to the caller. Failure is left in the arena. */
void fsvm_subproblem_init(fsvm_subproblem *sub, fsvm_index capacity, fsvm_arena *arena);

/* The caller fills x.size rows of the matrix between these two. */
void fsvm_subproblem_begin_fill(fsvm_subproblem *sub, const fsvm_table *table);
void fsvm_subproblem_end_fill(fsvm_subproblem *sub);

/* For a matrix that the caller owns, in place of fsvm_subproblem_init and fsvm_subproblem_end_fill.
 * Its rows have this stride, and are padded. */
void fsvm_subproblem_init_scores(fsvm_subproblem *sub, fsvm_index capacity, fsvm_arena *arena);
void fsvm_subproblem_read_diagonal(fsvm_subproblem *sub);
fsvm_index fsvm_subproblem_stride(fsvm_index size);
void fsvm_subproblem_pad(fsvm_precision precision, void *matrix, fsvm_index size);

typedef struct {
    double goal;      /* for the subproblem's violation */
    fsvm_index limit; /* on the pair updates; negative for none */
    /* The factor of over-relaxation, from 1 to below 2. SMO runs on the matrix divided by it, so
     * that without bounds the variables would move this many times as far as to the optimum. */
    double relaxation;
    int gives_up_early; /* as soon as the active-set method is likely to be cheaper */
    /* NULL, or told of each time that the violation has halved. */
    void (*observe)(void *context, fsvm_index updates, double violation);
    void *context;
} fsvm_subproblem_settings;

typedef struct {
    fsvm_index updates;
    int gave_up; /* SMO is too slow here, and the caller should turn to active_set.h */
} fsvm_subproblem_outcome;

/* SMO with the second-order pair selection of Fan, Chen and Lin, "Working set selection using
 * second order information for training support vector machines" (2005): i attains m, and j
 * maximises (up_i - low_j)^2 / (K_ii + K_jj - 2 K_ij). Leaves the residual as it was. */
fsvm_subproblem_outcome fsvm_subproblem_solve(fsvm_subproblem *sub,
                                              fsvm_subproblem_settings settings);

#endif
