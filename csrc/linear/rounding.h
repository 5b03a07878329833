/* The rounding error that the certificates allow for.
 *
 * A sum over the rows counts as exact if it is within its expected rounding error, and so does a
 * row's error. The certificate is then exact for data that differ from the given ones in their last
 * digits. Otherwise neither huge features nor an exact fit at a huge C could be certified.
 *
 * Both figures below are estimates with a margin. Neither is a worst-case bound. */
#ifndef FSVM_LINEAR_ROUNDING_H
#define FSVM_LINEAR_ROUNDING_H

#include <float.h>
#include <math.h>

#include "base/status.h"

/* The rounding of a row's error t - f(x), relative to the size of its terms. */
#define FSVM_ERROR_ROUNDING (512 * DBL_EPSILON)

/* The expected rounding of a dot product a.b with this many terms, relative to |a| |b|. */
static inline double fsvm_sum_rounding(fsvm_index terms)
{
    return DBL_EPSILON * (8 + sqrt((double)terms));
}

#endif
