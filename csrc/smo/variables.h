/* The sets I_up and I_low of problem.h, and how far a variable may move. The same rules serve the
 * whole problem and a subproblem. */
#ifndef FSVM_SMO_VARIABLES_H
#define FSVM_SMO_VARIABLES_H

#include <float.h>
#include <math.h>

#include "smo/problem.h"

/* The offset that takes a variable out of a search: minus this outside I_up, and plus this outside
 * I_low. It is finite because the searches write indices into the last bits of scores. */
#define FSVM_EXCLUDED 1e300

/* The nu formulations also constrain |b|_1. Their variables then form two groups, each with its own
 * I_up and I_low, and a pair is taken from one group (Chang and Lin, 2011, section 4.2). */
typedef enum { FSVM_ANY_PAIR, FSVM_NORM_FIXED, FSVM_NORM_BOUNDED } fsvm_coupling;

typedef struct {
    fsvm_index size;
    double *beta;
    const double *lower, *upper;
    double epsilon;
    fsvm_coupling coupling;
    double slack;        /* budget - |b|_1 under FSVM_NORM_BOUNDED, else 0 */
    const double *ridge; /* or NULL */
} fsvm_variables;

/* m and M of each group: the largest up score in I_up, and the smallest low score in I_low. */
typedef struct {
    int n_groups;
    double max_up[2], min_low[2];
} fsvm_kkt_range;

fsvm_variables fsvm_variables_of(const fsvm_dual *problem, double *beta);
fsvm_kkt_range fsvm_variables_measure(const fsvm_variables *x, const double *residual);
fsvm_index fsvm_variables_count_free(const fsvm_variables *x);

/* The sum of fsvm_variables_penalty over all the variables. */
double fsvm_variables_total_penalty(const fsvm_variables *x);

/* The largest m - M of any group. It may be negative at the optimum, and is NaN if a residual
 * is. */
double fsvm_kkt_range_violation(const fsvm_kkt_range *range);

/* (m + M) / 2, which tends to the multiplier of the group's equality constraint. */
double fsvm_kkt_range_midpoint(const fsvm_kkt_range *range, int group);

static inline int fsvm_variables_groups(const fsvm_variables *x)
{
    return x->coupling == FSVM_ANY_PAIR ? 1 : 2;
}

static inline int fsvm_variables_is_free(const fsvm_variables *x, fsvm_index i)
{
    return (x->beta[i] != 0) & (x->lower[i] < x->beta[i]) & (x->beta[i] < x->upper[i]);
}

static inline double fsvm_variables_ridge(const fsvm_variables *x, fsvm_index i)
{
    return x->ridge ? x->ridge[i] : 0;
}

/* The part of f that this variable has to itself: epsilon |b_i| + D_i b_i^2 / 2. */
static inline double fsvm_variables_penalty(const fsvm_variables *x, fsvm_index i)
{
    const double size = fabs(x->beta[i]);
    return (x->epsilon + fsvm_variables_ridge(x, i) * size / 2) * size;
}

/* The slope of that part, on one side of 0. A score is the residual less this. */
static inline double fsvm_variables_penalty_slope(const fsvm_variables *x, fsvm_index i, int side)
{
    return x->ridge ? side * x->epsilon + x->ridge[i] * x->beta[i] : side * x->epsilon;
}

/* +1 if a move in this direction takes place on the positive side of 0, else -1. */
static inline int fsvm_variables_side(const fsvm_variables *x, fsvm_index i, int direction)
{
    return 2 * (direction > 0 ? x->beta[i] >= 0 : x->beta[i] > 0) - 1;
}

/* Looked up, because a branch on which set a variable is in would be mispredicted half the time. */
static inline double fsvm_variables_offset(const fsvm_variables *x, fsvm_index i, int side,
                                           int is_in_set, double excluded)
{
    const double offsets[] = {excluded, -fsvm_variables_penalty_slope(x, i, side)};
    return offsets[is_in_set];
}

/* The up score less the residual, or -FSVM_EXCLUDED outside I_up. Group 0 has the variables that
 * increase on the positive side of 0, and group 1 those on the negative side. */
static inline double fsvm_variables_up_offset(const fsvm_variables *x, fsvm_index i, int group)
{
    const int side = fsvm_variables_side(x, i, 1);
    const int in_group = (x->coupling == FSVM_ANY_PAIR) | (group == (side < 0));
    return fsvm_variables_offset(x, i, side, in_group & (x->beta[i] < x->upper[i]), -FSVM_EXCLUDED);
}

/* The low score less the residual, or FSVM_EXCLUDED outside I_low. A pair on opposite sides of 0
 * changes |b|_1. Under a budget it may always lower that, and may raise it while there is slack. */
static inline double fsvm_variables_low_offset(const fsvm_variables *x, fsvm_index i, int group)
{
    const int side = fsvm_variables_side(x, i, -1);
    const int in_group = (x->coupling == FSVM_ANY_PAIR) | (group == (side < 0)) |
                         ((x->coupling == FSVM_NORM_BOUNDED) & ((side > 0) | (x->slack > 0)));
    return fsvm_variables_offset(x, i, side, in_group & (x->beta[i] > x->lower[i]), FSVM_EXCLUDED);
}

/* Where a step must stop: at the bound, or at 0, where |b|_1 has a kink. */
static inline double fsvm_variables_breakpoint(const fsvm_variables *x, fsvm_index i, int side,
                                               int direction)
{
    return side != direction ? 0 : (direction > 0 ? x->upper[i] : x->lower[i]);
}

/* Whether the distance that a change leaves to the breakpoint is only rounding error. */
static inline int fsvm_variables_is_rounding(double left, double change, double breakpoint)
{
    return left <=
           8 * DBL_EPSILON * fabs(change) + (isinf(breakpoint) ? 0 : 1e-12 * fabs(breakpoint));
}

/* A step that ends within rounding error of its breakpoint ends on it. A variable left just inside
 * would count as free, and as a support vector. */
static inline void fsvm_variables_move(fsvm_variables *x, fsvm_index i, double change,
                                       double breakpoint)
{
    const double left = fabs(breakpoint - x->beta[i]) - fabs(change);
    x->beta[i] =
        fsvm_variables_is_rounding(left, change, breakpoint) ? breakpoint : x->beta[i] + change;
}

/* The longest step that the budget allows when |b|_1 grows at this rate. */
static inline double fsvm_variables_budget_room(const fsvm_variables *x, double growth)
{
    return x->coupling == FSVM_NORM_BOUNDED && growth > 0 ? x->slack / growth : INFINITY;
}

static inline void fsvm_variables_spend(fsvm_variables *x, double growth, double step)
{
    if (x->coupling == FSVM_NORM_BOUNDED)
        x->slack = step >= fsvm_variables_budget_room(x, growth) ? 0 : x->slack - growth * step;
}

#endif
