#include "linear/problem.h"

#include "linear/rounding.h"

static int is_below_bound(const fsvm_linear_problem *problem, const double *beta, fsvm_index i)
{
    return problem->squared || fabs(beta[i]) < problem->cost[i];
}

void fsvm_linear_balance(const fsvm_linear_problem *problem, double *beta)
{
    double excess = 0, squares = 0;
    for (fsvm_index i = 0; i < problem->size; i++) {
        excess += beta[i];
        squares += beta[i] * beta[i];
    }
    const double rounding = fsvm_sum_rounding(problem->size);
    if (fabs(excess) <= rounding * sqrt(squares * (double)problem->size) / 4)
        return;
    const double side = copysign(1, excess);
    double all = 0, inside = 0;
    for (fsvm_index i = 0; i < problem->size; i++) {
        const double size = fsvm_greater(side * beta[i], 0);
        all += size;
        inside += is_below_bound(problem, beta, i) ? size : 0;
    }
    /* Taking a variable off its bound would break its KKT condition by far more than it moves. */
    const int keeps_bounded = inside >= fabs(excess);
    const double factor = fsvm_greater(0, 1 - fabs(excess) / (keeps_bounded ? inside : all));
    for (fsvm_index i = 0; i < problem->size; i++)
        if (side * beta[i] > 0 && (!keeps_bounded || is_below_bound(problem, beta, i)))
            beta[i] *= factor;
}
