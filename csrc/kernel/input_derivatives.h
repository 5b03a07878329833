/* The derivatives df/dx of f(x) = the sum over s of coefficients[s] * K(x, vector s), with respect
 * to the features of x. In the core, a "gradient" is always that of a solver's objective. */
#ifndef FSVM_KERNEL_INPUT_DERIVATIVES_H
#define FSVM_KERNEL_INPUT_DERIVATIVES_H

#include "kernel/points.h"

/* Fills out, which has the shape of x. At a kink of the Manhattan distance, sign(0) = 0. */
fsvm_status fsvm_input_derivatives_compute(const fsvm_kernel *kernel, const fsvm_matrix *vectors,
                                           const double *coefficients, const fsvm_matrix *x,
                                           const fsvm_simd *simd, fsvm_team team, double *out);

#endif
