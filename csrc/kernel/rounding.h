/* Proven bounds on the error of sums of K = exp(-gamma |x - z|^2) in single precision.
 *
 * A tile forms log2 K(x, z) = r (2 x.z - |x|^2 - |z|^2), with r = gamma log2(e). If x stores L
 * values, each term of that sum undergoes at most L + 5 roundings of unit u, in whatever order. So
 * it errs by at most D = (L + 5) u r (|x| + |z|)^2. As K <= 1, and 2^D - 1 <= D for D <= 1, K errs
 * by at most D too. The exponential, the weight and the sum along the row add a fixed number of
 * roundings, each of at most u |weight|.
 *
 * An integer tile rounds only the scaling of an exact distance, so it counts as L = 0. Its other
 * distances are at most |x - z|^2 over the grid's step, so their kernels are covered too. */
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

/* A tighter bound, which needs one more sum. Every error above is relative to the computed K, so
 * the error of a row's sum is at most a factor times the sum of those K with weights of their own.
 */
typedef struct {
    const double *weights; /* of each point, or NULL if there is no bound */
    double fixed_error, largest_rate, mean_square;
    double underflow; /* the error of the values that are flushed to 0, or skipped */
} fsvm_weighted_rounding;

/* Takes a bound on each point's |weight| in the sums, and overwrites it. The points are the rows of
 * the tiles. A term undergoes at most `additions` in single precision. */
fsvm_weighted_rounding fsvm_weighted_rounding_of(const fsvm_points *points, double *sizes,
                                                 fsvm_index additions);

/* Returns the bound for a column with this squared norm, given its sum with the bound's weights. */
double fsvm_weighted_rounding_bound(const fsvm_weighted_rounding *rounding, double squared_norm,
                                    double weighted_sum);

#endif
