/* One row's terms in the objectives of linear/problem.h, divided by its cost. */
#ifndef FSVM_LINEAR_LOSS_H
#define FSVM_LINEAR_LOSS_H

#include "linear/problem.h"
#include "linear/range.h"
#include "linear/rounding.h"

/* The bounds on u_i. It does not branch on the label, which the processor could not predict. */
static inline fsvm_range fsvm_loss_range(const fsvm_linear_problem *problem, fsvm_index i)
{
    const double cap = problem->squared ? DBL_MAX : 1;
    const double middle = problem->one_sided ? problem->target[i] / 2 : 0;
    const double radius = problem->one_sided ? 0.5 : 1;
    return (fsvm_range){(middle - radius) * cap, (middle + radius) * cap};
}

/* D, which a squared loss adds to the diagonal of the dual's Hessian. */
static inline double fsvm_loss_diagonal(const fsvm_linear_problem *problem)
{
    return problem->squared ? 0.5 : 0;
}

static inline double fsvm_loss_value(const fsvm_linear_problem *problem, fsvm_index i, double error)
{
    const double deviation = problem->one_sided ? problem->target[i] * error : fabs(error);
    /* Compilers turn a maximum with 0 into a branch. */
    const double beyond = deviation - problem->epsilon, excess = (beyond + fabs(beyond)) / 2;
    return problem->squared ? excess * excess : excess;
}

/* The row's part of the duality gap. It is never negative, and is 0 if u is a subgradient of the
 * loss at this error. */
static inline double fsvm_loss_gap(const fsvm_linear_problem *problem, fsvm_index i, double error,
                                   double u)
{
    return fsvm_loss_value(problem, i, error) - u * error + problem->epsilon * fabs(u) +
           fsvm_loss_diagonal(problem) * u * u / 2;
}

/* The left (low) and right (up) derivatives of the dual objective in beta_i. The KKT condition
 * is up <= 0 <= low. At a bound, the derivative on the infeasible side is infinite. */
typedef struct {
    double low, up;
} fsvm_derivatives;

static inline fsvm_derivatives fsvm_loss_derivatives(const fsvm_linear_problem *problem,
                                                     fsvm_index i, double error, double u)
{
    const fsvm_range range = fsvm_loss_range(problem, i);
    const double smooth = error - fsvm_loss_diagonal(problem) * u, epsilon = problem->epsilon;
    /* Looked up, because branches on u would be mispredicted. */
    const double low[] = {INFINITY, INFINITY, epsilon, -epsilon};
    const double up[] = {-INFINITY, -INFINITY, -epsilon, epsilon};
    return (fsvm_derivatives){smooth + low[2 * (u > range.low) + (u > 0)],
                              smooth + up[2 * (u < range.high) + (u < 0)]};
}

/* The size of the projected gradient, if positive. Otherwise it is minus the amount by which the
 * row meets its KKT condition. */
static inline double fsvm_loss_violation(fsvm_derivatives derivatives)
{
    return fsvm_greater(derivatives.up, -derivatives.low);
}

#endif
