#include "linear/lagrangian.h"

#include <float.h>

#include "linear/policy.h"

/* With few rows for each feature the data can be fitted exactly, and u stays tiny however large C
 * is. u is an error divided by mu, so a small mu would leave only rounding in it. */
static double safe_smoothing(const fsvm_design *design, const double *cost)
{
    double total = 0;
    for (fsvm_index i = 0;
         design->count < MIN_ROWS_PER_FEATURE * design->n_features && i < design->count; i++)
        total += cost[i] * design->rows->squared_norm[design->chosen[i]];
    return total / (double)design->count / MAX_STARTING_CURVATURE;
}

fsvm_lagrangian fsvm_lagrangian_start(const fsvm_design *design, const double *cost,
                                      const fsvm_termination *termination, double typical_error,
                                      double diagonal)
{
    /* The quadratic piece should span the distance that the errors have yet to move. */
    const double gap =
        fsvm_greater(fsvm_lesser(1, fsvm_termination_relative_gap(termination)), MIN_STARTING_GAP);
    const double smoothing =
        diagonal > 0 ? 0 : fsvm_greater(2 * typical_error * sqrt(gap), DBL_MIN / MIN_SMOOTHING);
    const double safe = safe_smoothing(design, cost);
    return (fsvm_lagrangian){safe > fsvm_greater(smoothing, diagonal) ? safe : smoothing,
                             MIN_SMOOTHING * smoothing};
}

double fsvm_lagrangian_next_smoothing(const fsvm_lagrangian *lagrangian, double diagonal)
{
    const double smoothing = SMOOTHING_DECAY * lagrangian->smoothing;
    return smoothing < diagonal ? 0 : fsvm_greater(smoothing, lagrangian->min_smoothing);
}

int fsvm_lagrangian_needs_more_steps(const fsvm_lagrangian *lagrangian, double decrease,
                                     double squared_change, double w_squared_norm)
{
    return decrease > INNER_TOLERANCE * lagrangian->smoothing * squared_change / 2 +
                          DBL_EPSILON * w_squared_norm;
}
