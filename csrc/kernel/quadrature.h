/* Gauss-Legendre rules on [0, 1], for a product of factors that are linear and lie in [0, 1]. */
#ifndef FSVM_KERNEL_QUADRATURE_H
#define FSVM_KERNEL_QUADRATURE_H

#include "base/arena.h"
#include "simd/simd.h"

enum { FSVM_MAX_RULES = 48 };

/* Rules of growing size, each built on first use. It starts zeroed. */
typedef struct {
    fsvm_quadrature rules[FSVM_MAX_RULES];
    double largest_change[FSVM_MAX_RULES];
    int count;
} fsvm_quadratures;

/* The smallest rule that errs by less than rounding does, for this many factors whose changes over
 * the interval add up to at most total_change. On failure it has no nodes, and the arena says so.
 */
fsvm_quadrature fsvm_quadrature_for(fsvm_quadratures *known, fsvm_index n_factors,
                                    double total_change, fsvm_arena *arena);

#endif
