/* Kernel values between the rows of matrices that have not been prepared. */
#ifndef FSVM_KERNEL_PAIRWISE_H
#define FSVM_KERNEL_PAIRWISE_H

#include "kernel/points.h"

/* Fills the kernel matrix of the rows of x by those of y, or by themselves if y is NULL. */
fsvm_status fsvm_pairwise_matrix(const fsvm_kernel *kernel, const fsvm_matrix *x,
                                 const fsvm_matrix *y, const fsvm_simd *simd, fsvm_team team,
                                 double *out);

/* sums += K(x, x[columns]) weights, in single precision if a fit on x would use it for kernel rows.
 * Benchmarks time this as a lower bound on a fit's work. The columns must be distinct. */
fsvm_status fsvm_pairwise_apply(const fsvm_kernel *kernel, const fsvm_matrix *x,
                                const fsvm_index *columns, fsvm_index count, const double *weights,
                                const fsvm_simd *simd, fsvm_team team, double *sums);

#endif
