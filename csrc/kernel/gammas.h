/* A kernel exp(-gamma * distance) at several gammas, from one pass over the distances: log2 K at
 * one gamma is a multiple of log2 K at any other. The kernel must be a single FSVM_EXPONENTIAL
 * term. Give it the largest gamma, which decides whether distances may be expanded. */
#ifndef FSVM_KERNEL_GAMMAS_H
#define FSVM_KERNEL_GAMMAS_H

#include "kernel/points.h"

/* Fills the square matrix of log2 K among the rows of x. */
fsvm_status fsvm_gammas_exponents(const fsvm_kernel *kernel, const fsvm_matrix *x,
                                  const fsvm_simd *simd, fsvm_team team, double *out);

/* out[i] = 2^(ratio * exponents[i]): the kernel at gamma times a positive ratio. */
fsvm_status fsvm_gammas_values(const double *exponents, fsvm_index count, double ratio,
                               const fsvm_simd *simd, fsvm_team team, double *out);

/* sums[g] = w'Kw at gamma times ratios[g], without ever storing a matrix. */
fsvm_status fsvm_gammas_sums(const fsvm_kernel *kernel, const fsvm_matrix *x, const double *weights,
                             const double *ratios, fsvm_index n_ratios, const fsvm_simd *simd,
                             fsvm_team team, double *sums);

#endif
