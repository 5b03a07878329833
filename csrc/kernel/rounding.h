/* A proven bound on the error of fsvm_gram_apply in single precision, for K = exp(-gamma |x -
 * z|^2).
 *
 * A tile forms log2 K(x, z) = r (2 x.z - |x|^2 - |z|^2), with r = gamma log2(e). If x stores L
 * values, each term of that sum undergoes at most L + 5 roundings of unit u, in whatever order. So
 * it errs by at most D = (L + 5) u r (|x| + |z|)^2. As K <= 1, and 2^D - 1 <= D for D <= 1, K errs
 * by at most D too. The exponential, the weight and the sum along the row add a fixed number of
 * roundings, each of at most u |weight|. */
#ifndef FSVM_KERNEL_ROUNDING_H
#define FSVM_KERNEL_ROUNDING_H

#include "kernel/gram.h"

/* norm_sums[k] is the sum of |weight| |z|^k over the columns z so far. It starts at 0. */
typedef struct {
    double norm_sums[3];
} fsvm_rounding;

/* Whether the bound applies to these points. */
int fsvm_rounding_is_bounded(const fsvm_points *points);

/* Records the columns and weights of one call of fsvm_gram_apply. */
void fsvm_rounding_add(fsvm_rounding *rounding, const fsvm_points *points, fsvm_list columns,
                       const double *weights);

/* A bound on the total error of the recorded calls in one row's sum. */
double fsvm_rounding_bound(const fsvm_rounding *rounding, const fsvm_points *points,
                           fsvm_index row);

#endif
