/* One pass over the distances serves a kernel exp(-gamma * distance) at every gamma: its exponents
 * at one gamma are a multiple of those at any other. The kernel must be a lone RBF or Laplacian
 * term. Give it the largest gamma, which decides how carefully the distances are summed. */
#ifndef FSVM_KERNEL_WIDTHS_H
#define FSVM_KERNEL_WIDTHS_H

#include "kernel/points.h"

/* Fills the square matrix of log2 K among the rows of x. */
fsvm_status fsvm_widths_exponents(const fsvm_kernel *kernel, const fsvm_matrix *x,
                                  const fsvm_simd *simd, fsvm_team team, double *out);

/* out[i] = 2^(ratio * exponents[i]): the kernel at gamma times a positive ratio. */
fsvm_status fsvm_widths_values(const double *exponents, fsvm_index count, double ratio,
                               const fsvm_simd *simd, fsvm_team team, double *out);

/* sums[g] = w'Kw at gamma times ratios[g], without ever storing a matrix. */
fsvm_status fsvm_widths_sums(const fsvm_kernel *kernel, const fsvm_matrix *x, const double *weights,
                             const double *ratios, fsvm_index n_ratios, const fsvm_simd *simd,
                             fsvm_team team, double *sums);

#endif
