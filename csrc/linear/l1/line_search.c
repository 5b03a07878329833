#include "linear/l1/line_search.h"

#include <string.h>

#include "linear/l1/policy.h"

static double penalty_along(const fsvm_l1_subproblem *sub, double length)
{
    const fsvm_l1_state *state = sub->state;
    double total = 0;
    for (fsvm_index at = 0; at < sub->n_working; at++) {
        const fsvm_index j = sub->working[at];
        total += fsvm_l1_subproblem_penalty(sub, j) *
                 fabs(state->w[j] + length * (sub->trial[j] - state->w[j]));
    }
    return total;
}

static double slope_along(const fsvm_l1_subproblem *sub, const double *xd, double length)
{
    const fsvm_l1_state *state = sub->state;
    const fsvm_linear_problem *problem = state->problem;
    double slope = 0;
    for (fsvm_index at = 0; at < sub->n_working; at++) {
        const fsvm_index j = sub->working[at];
        const double step = sub->trial[j] - state->w[j];
        slope += step * copysign(fsvm_l1_subproblem_penalty(sub, j), state->w[j] + length * step);
    }
    for (fsvm_index i = 0; i < problem->size; i++)
        slope -= problem->cost[i] * xd[i] *
                 fsvm_clip(2 * (state->error[i] - length * xd[i]), fsvm_loss_range(problem, i));
    return slope;
}

/* Finds where the slope is about 0. The paper's backtracking would stop just before the rows whose
 * loss becomes positive, so they would never enter the Hessian. */
static double bisect(const fsvm_l1_subproblem *sub, const double *xd, double predicted)
{
    fsvm_range bracket = {0, 1};
    for (int step = 0; step < MAX_LINE_SEARCH_TRIALS; step++) {
        const double length = fsvm_split_bracket(bracket), slope = slope_along(sub, xd, length);
        *(slope < 0 ? &bracket.low : &bracket.high) = length;
        if (fabs(slope) <= -LINE_SEARCH_TOLERANCE * predicted)
            return length;
    }
    return bracket.high;
}

double fsvm_l1_line_search(fsvm_l1_subproblem *sub)
{
    const fsvm_l1_state *state = sub->state;
    double *xd = state->scratch, predicted = penalty_along(sub, 1) - penalty_along(sub, 0);
    memset(xd, 0, (size_t)state->problem->size * sizeof *xd);
    for (fsvm_index at = 0; at < sub->n_working; at++) {
        const fsvm_index j = sub->working[at];
        fsvm_row_add(state->sum, fsvm_l1_column(state, j), sub->trial[j] - state->w[j], xd);
        predicted -= state->correlation[j] * (sub->trial[j] - state->w[j]);
    }
    /* A rise within rounding is accepted: the gap can improve when the objective no longer does. */
    const double now = penalty_along(sub, 0) + fsvm_l1_loss_along(state, xd, 0);
    const double ceiling = now * (1 + fsvm_sum_rounding(state->problem->size));
    const int is_sufficient = penalty_along(sub, 1) + fsvm_l1_loss_along(state, xd, 1) <=
                              ceiling + SUFFICIENT_DECREASE * predicted;
    const double length = is_sufficient ? 1 : predicted < 0 ? bisect(sub, xd, predicted) : 0;
    for (fsvm_index at = 0; length > 0 && at < sub->n_working; at++) {
        const fsvm_index j = sub->working[at];
        state->w[j] =
            length == 1 ? sub->trial[j] : state->w[j] + length * (sub->trial[j] - state->w[j]);
    }
    return length;
}
