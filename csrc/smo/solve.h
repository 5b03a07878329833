/* The entry to the kernel solvers. It merges duplicate rows, and sends a problem to small_qp.h,
 * solver.h or textbook/. */
#ifndef FSVM_SMO_SOLVE_H
#define FSVM_SMO_SOLVE_H

#include "kernel/points.h"
#include "smo/problem.h"

/* What all the problems on one data set share. */
typedef struct {
    fsvm_points points;
    const fsvm_index *unique_rows; /* as in data/duplicates.h; NULL if none are merged */
} fsvm_smo_data;

/* Prepares the data for problems of up to `largest` rows. */
fsvm_status fsvm_smo_prepare(fsvm_smo_data *data, const fsvm_matrix *matrix,
                             const fsvm_kernel *kernel, fsvm_index largest, const fsvm_simd *simd,
                             fsvm_team team, fsvm_arena *arena);

/* The solution comes in zeroed, but for its arrays. */
fsvm_status fsvm_smo_solve(const fsvm_smo_data *data, const fsvm_dual *problem,
                           const fsvm_smo_settings *settings, fsvm_team team,
                           fsvm_solution *solution);

/* How many of these problems to solve side by side. Divides settings->cache_bytes among them. */
int fsvm_smo_concurrency(const fsvm_smo_data *data, fsvm_index count, fsvm_index largest,
                         fsvm_team team, fsvm_smo_settings *settings);

#endif
