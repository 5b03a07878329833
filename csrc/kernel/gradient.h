/* The gradient of f(x) = the sum over s of coefficients[s] * K(x, vector s). */
#ifndef FSVM_KERNEL_GRADIENT_H
#define FSVM_KERNEL_GRADIENT_H

#include "kernel/points.h"

/* Fills out, which has the shape of x. At a kink of the Manhattan distance, sign(0) = 0. */
fsvm_status fsvm_gradient_sums(const fsvm_kernel *kernel, const fsvm_matrix *vectors,
                               const double *coefficients, const fsvm_matrix *x,
                               const fsvm_simd *simd, fsvm_team team, double *out);

#endif
