/* The entry to training: every pair, fold and sigmoid of a batch, in one call. */
#ifndef FSVM_BATCH_SOLVE_H
#define FSVM_BATCH_SOLVE_H

#include "batch/start.h"
#include "kernel/points.h"

/* The solutions come in zeroed. settings->cache_bytes is for all the problems together. */
fsvm_status fsvm_batch_solve(const fsvm_matrix *matrix, const fsvm_kernel *kernel,
                             const fsvm_batch *batch, fsvm_warm_start start,
                             const fsvm_smo_settings *settings, const fsvm_simd *simd,
                             fsvm_team team, fsvm_batch_solutions *solutions);

/* Certifies a point of a batch's only problem by its products, with no data. It has converged if it
 * meets the tolerance that comes with it. If not, its stop is FSVM_RUNNING. */
fsvm_status fsvm_batch_evaluate(const fsvm_batch *batch, const fsvm_batch_solutions *point,
                                double tol, fsvm_batch_solutions *solutions);

#endif
