/* Which way a variable may move, and how far. The same rules serve the whole problem and a block.
 */
#ifndef FSVM_SMO_VARIABLES_H
#define FSVM_SMO_VARIABLES_H

#include <float.h>
#include <math.h>

#include "smo/problem.h"

/* Added to a residual, with the sign that makes it unattractive, where a move is not allowed. It is
 * finite because the sweeps write indices into the scores' last bits. */
#define FSVM_BARRED 1e300

typedef struct {
    fsvm_index size;
    double *beta;
    const double *lower, *upper;
    double epsilon;
    fsvm_coupling coupling;
    double slack; /* budget - |b|_1 under FSVM_NORM_BOUNDED, else 0 */
} fsvm_variables;

/* The highest rise score and the lowest fall score of each group. */
typedef struct {
    int n_groups;
    double rise[2], fall[2];
} fsvm_extremes;

fsvm_variables fsvm_variables_of(const fsvm_dual *problem, double *beta);
fsvm_extremes fsvm_variables_measure(const fsvm_variables *x, const double *residual);
fsvm_index fsvm_variables_count_free(const fsvm_variables *x);

/* Negative where every move makes things worse, and NaN where a residual is. */
double fsvm_extremes_violation(const fsvm_extremes *extremes);

/* The middle of a group's extremes, which tends to its multiplier. */
double fsvm_extremes_level(const fsvm_extremes *extremes, int group);

static inline int fsvm_variables_groups(const fsvm_variables *x)
{
    return x->coupling == FSVM_ANY_PAIR ? 1 : 2;
}

static inline int fsvm_variables_is_free(const fsvm_variables *x, fsvm_index i)
{
    return x->beta[i] != 0 && x->lower[i] < x->beta[i] && x->beta[i] < x->upper[i];
}

/* +1 if a move in this direction takes place on the positive side of 0, else -1. */
static inline int fsvm_variables_side(const fsvm_variables *x, fsvm_index i, int direction)
{
    return x->beta[i] > 0 || (x->beta[i] == 0 && direction > 0) ? 1 : -1;
}

/* Group 0 is of rises on the positive side, and group 1 of rises on the negative. */
static inline double fsvm_variables_rise_offset(const fsvm_variables *x, fsvm_index i, int group)
{
    const int side = fsvm_variables_side(x, i, 1);
    const int in_group = x->coupling == FSVM_ANY_PAIR || group == (side < 0);
    return in_group && x->beta[i] < x->upper[i] ? -side * x->epsilon : -FSVM_BARRED;
}

/* A fall on the other side than the rise changes |b|_1: a budget always allows less of it, and more
 * while there is slack. */
static inline double fsvm_variables_fall_offset(const fsvm_variables *x, fsvm_index i, int group)
{
    const int side = fsvm_variables_side(x, i, -1);
    const int in_group = x->coupling == FSVM_ANY_PAIR || group == (side < 0) ||
                         (x->coupling == FSVM_NORM_BOUNDED && (side > 0 || x->slack > 0));
    return in_group && x->beta[i] > x->lower[i] ? -side * x->epsilon : FSVM_BARRED;
}

/* Where a move on one side must stop: at the bound, or at the kink at 0. */
static inline double fsvm_variables_barrier(const fsvm_variables *x, fsvm_index i, int side,
                                            int direction)
{
    return side != direction ? 0 : (direction > 0 ? x->upper[i] : x->lower[i]);
}

/* A move that ends within rounding of its barrier ends on it: a variable left a hair inside would
 * count as free, and as a support vector. */
static inline void fsvm_variables_move(fsvm_variables *x, fsvm_index i, double change,
                                       double barrier)
{
    const double left = fabs(barrier - x->beta[i]) - fabs(change);
    const double hair = 8 * DBL_EPSILON * fabs(change);
    x->beta[i] = left <= hair ? barrier : x->beta[i] + change;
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
