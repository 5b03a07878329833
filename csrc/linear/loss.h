/* One row's loss and its dual share, for each unit of its cost. */
#ifndef FSVM_LINEAR_LOSS_H
#define FSVM_LINEAR_LOSS_H

#include <float.h>
#include <math.h>

#include "linear/problem.h"

/* What an error may be off by, relative to the targets and the intercept. */
#define FSVM_ERROR_ROUNDING (512 * DBL_EPSILON)

typedef struct {
    double low, high;
} fsvm_range;

static inline double fsvm_clip(double value, fsvm_range range)
{
    return fsvm_lesser(fsvm_greater(value, range.low), range.high);
}

/* The lengths in a line search can be tiny, so a wide bracket is split by ratio. While it still
 * starts at 0, that ratio grows, so that a few dozen splits reach any length. */
static inline double fsvm_split_bracket(fsvm_range bracket)
{
    if (bracket.high <= 4 * bracket.low)
        return (bracket.low + bracket.high) / 2;
    const double reach = bracket.high * fsvm_lesser(1.0 / 16, 1e3 * bracket.high);
    return sqrt(bracket.high) * sqrt(fsvm_greater(bracket.low, reach + DBL_MIN));
}

/* What is left of a value after up to `amount` is taken off its size. */
static inline double fsvm_soften(double value, double amount)
{
    return value - fsvm_clip(value, (fsvm_range){-amount, amount});
}

/* Written without a test of the label, which no branch predictor could foresee. */
static inline fsvm_range fsvm_loss_range(const fsvm_linear_problem *problem, fsvm_index i)
{
    const double cap = problem->squared ? DBL_MAX : 1;
    const double lean = problem->one_sided ? problem->target[i] / 2 : 0;
    const double half = problem->one_sided ? 0.5 : 1;
    return (fsvm_range){(lean - half) * cap, (lean + half) * cap};
}

/* The dual's own curvature in a share. */
static inline double fsvm_loss_stiffness(const fsvm_linear_problem *problem)
{
    return problem->squared ? 0.5 : 0;
}

static inline double fsvm_loss_value(const fsvm_linear_problem *problem, fsvm_index i, double error)
{
    const double reach = problem->one_sided ? problem->target[i] * error : fabs(error);
    const double excess = fsvm_greater(reach - problem->epsilon, 0);
    return problem->squared ? excess * excess : excess;
}

/* The row's part of the duality gap: never negative, and 0 where share and error agree. */
static inline double fsvm_loss_gap(const fsvm_linear_problem *problem, fsvm_index i, double error,
                                   double share)
{
    return fsvm_loss_value(problem, i, error) - share * error + problem->epsilon * fabs(share) +
           fsvm_loss_stiffness(problem) * share * share / 2;
}

/* The slope of the dual objective as the share rises (high) and, negated, as it falls (low). At the
 * optimum high <= 0 <= low. A move that is not allowed scores an infinity. */
static inline fsvm_range fsvm_loss_scores(const fsvm_linear_problem *problem, fsvm_index i,
                                          double error, double share)
{
    const fsvm_range range = fsvm_loss_range(problem, i);
    const double slope = error - fsvm_loss_stiffness(problem) * share, epsilon = problem->epsilon;
    return (fsvm_range){share > range.low ? slope - (share > 0 ? epsilon : -epsilon) : INFINITY,
                        share < range.high ? slope - (share < 0 ? -epsilon : epsilon) : -INFINITY};
}

/* The relative rounding error to expect in a sum of this many terms, against the product of the
 * Euclidean norms of their two factors. */
static inline double fsvm_sum_rounding(fsvm_index terms)
{
    return DBL_EPSILON * (8 + sqrt((double)terms));
}

#endif
