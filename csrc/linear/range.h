/* Closed intervals of real numbers. */
#ifndef FSVM_LINEAR_RANGE_H
#define FSVM_LINEAR_RANGE_H

#include <float.h>
#include <math.h>

#include "base/status.h"

typedef struct {
    double low, high;
} fsvm_range;

static inline double fsvm_clip(double value, fsvm_range range)
{
    return fsvm_lesser(fsvm_greater(value, range.low), range.high);
}

/* sign(value) max(|value| - amount, 0). */
static inline double fsvm_soft_threshold(double value, double amount)
{
    return value - fsvm_clip(value, (fsvm_range){-amount, amount});
}

/* The next trial step of a line search by bisection. Steps can be tiny, so a bracket whose ends are
 * far apart is split at their geometric mean. While the lower end is 0, the trial falls ever
 * faster, and gets to any magnitude in a few dozen splits. */
static inline double fsvm_split_bracket(fsvm_range bracket)
{
    if (bracket.high <= 4 * bracket.low)
        return (bracket.low + bracket.high) / 2;
    const double least = bracket.high * fsvm_lesser(1.0 / 16, 1e3 * bracket.high);
    return sqrt(bracket.high) * sqrt(fsvm_greater(bracket.low, least + DBL_MIN));
}

#endif
