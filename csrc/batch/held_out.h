/* Solves the variants of a batch that has one problem in each, and keeps only the decision values
 * of some rows that it fixes at 0. */
#ifndef FSVM_BATCH_HELD_OUT_H
#define FSVM_BATCH_HELD_OUT_H

#include "batch/solve.h"
#include "kernel/gram.h"
#include "linear/problem.h"

typedef struct {
    fsvm_kernel kernel;
    fsvm_smo_settings smo;
    /* If is_linear, the problems are those of linear/problem.h, and the kernel is the linear one.
     */
    int is_linear;
    fsvm_linear_settings linear;
    double intercept_scale, ordinary_error;
} fsvm_held_out_method;

typedef struct {
    fsvm_list places; /* in the batch */
    double *values;   /* n_variants x places.count */
    uint8_t *stops;   /* of each variant */
} fsvm_held_out;

/* The matrix must be plain, and under an L1 penalty dense. */
fsvm_status fsvm_held_out_solve(const fsvm_matrix *matrix, const fsvm_batch *batch,
                                const fsvm_held_out_method *method, const fsvm_simd *simd,
                                fsvm_team team, fsvm_held_out out, fsvm_arena *arena);

#endif
