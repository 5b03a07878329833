/* The entry to the kernel solvers. */
#ifndef FSVM_SMO_SOLVE_H
#define FSVM_SMO_SOLVE_H

#include "kernel/points.h"
#include "smo/problem.h"

/* Solves problems on the same data, such as the class pairs of one model. settings->cache_bytes is
 * for all of them together. Each solution is zeroed, but for its arrays. */
fsvm_status fsvm_smo_solve(const fsvm_matrix *data, const fsvm_kernel *kernel,
                           const fsvm_dual *problems, fsvm_solution *solutions, fsvm_index count,
                           const fsvm_smo_settings *settings, const fsvm_simd *simd,
                           fsvm_team team);

#endif
