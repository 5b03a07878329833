#include "linear/l1/solve.h"

#include <string.h>

#include "linear/l1/line_search.h"
#include "linear/l1/policy.h"
#include "linear/policy.h"
#include "linear/termination.h"

static fsvm_status check(fsvm_l1_state *state, fsvm_termination *termination)
{
    FSVM_TRY(fsvm_l1_certify(state, &termination->solution->certificate));
    fsvm_index non_zeros = 0;
    for (fsvm_index j = 0; j < state->n_features; j++)
        non_zeros += state->w[j] != 0;
    return fsvm_termination_check(termination, fsvm_termination_relative_gap(termination),
                                  non_zeros, PATIENCE);
}

static fsvm_status start_continuation(fsvm_l1_subproblem *sub, fsvm_termination *termination)
{
    fsvm_l1_state *state = sub->state;
    FSVM_TRY(check(state, termination));
    /* A start with no loss has no gradient to choose lambda from. */
    if (termination->solution->stop == FSVM_RUNNING && fsvm_l1_loss(state) == 0) {
        memset(state->w, 0, (size_t)state->n_features * sizeof *state->w);
        FSVM_TRY(check(state, termination));
    }
    sub->lambda = fsvm_greater(1, state->dual_scale / FIRST_LAMBDA_RATIO);
    return FSVM_OK;
}

/* Whether the problem with the present lambda is solved well enough, after a step of this length.
 * Its gap is compared with the loss, because a small loss makes later stages slow to correct. */
static int stage_is_solved(const fsvm_l1_subproblem *sub, double length)
{
    const double gap = (sub->state->dual_scale - sub->lambda) * fsvm_l1_norm(sub->state);
    return length == 1 && gap <= STAGE_GAP * fsvm_l1_loss(sub->state);
}

/* The least t_i f(x_i), up to 1, less its rounding. If it is positive, w / margin has no loss. */
static double least_margin(const fsvm_l1_state *state)
{
    const fsvm_linear_problem *problem = state->problem;
    double margin = 1;
    for (fsvm_index i = 0; i < problem->size; i++)
        if (problem->cost[i] > 0)
            margin = fsvm_lesser(margin, 1 - problem->target[i] * state->error[i]);
    return margin - FSVM_ERROR_ROUNDING;
}

/* On separable data the errors fall with lambda, and at a huge C they would end below their own
 * rounding. Long before that, w / margin is within tol of the optimum. */
static int rescaled_w_converges(const fsvm_l1_state *state, double tol)
{
    const double margin = least_margin(state);
    return margin > 0 && margin * state->best_dual > (1 - tol / 2) * fsvm_l1_norm(state);
}

static void rescale_w(fsvm_l1_state *state)
{
    const double margin = least_margin(state);
    for (fsvm_index j = 0; j < state->n_features; j++)
        state->w[j] /= margin;
}

static int can_polish(const fsvm_termination *termination)
{
    return termination->solution->stop == FSVM_CONVERGED &&
           termination->measure > POLISH_TOLERANCE &&
           fsvm_termination_limit(termination) == FSVM_RUNNING;
}

static fsvm_status iterate(fsvm_l1_subproblem *sub, fsvm_termination *termination)
{
    fsvm_l1_state *state = sub->state;
    fsvm_linear_solution *solution = termination->solution;
    const double values_per_row = (double)state->columns->stored / (double)state->problem->size;
    int polish_steps =
        fsvm_linear_is_small(state->problem->size, values_per_row) ? POLISH_STEPS : 0;
    while (solution->stop == FSVM_RUNNING || (polish_steps > 0 && can_polish(termination))) {
        polish_steps -= solution->stop != FSVM_RUNNING;
        FSVM_TRY(fsvm_l1_subproblem_solve(sub));
        const double length = fsvm_l1_line_search(sub);
        solution->iterations++;
        FSVM_TRY(check(state, termination));
        if (sub->lambda == 1)
            continue;
        if (stage_is_solved(sub, length) || termination->idle_checks > PATIENCE / 2) {
            sub->lambda = fsvm_greater(1, sub->lambda / LAMBDA_RATIO);
            fsvm_termination_note_progress(termination);
        }
        if (solution->stop == FSVM_RUNNING &&
            rescaled_w_converges(state, termination->settings.tol)) {
            rescale_w(state);
            polish_steps = 0;
            FSVM_TRY(check(state, termination));
        }
    }
    return FSVM_OK;
}

fsvm_status fsvm_l1_solve(const fsvm_rows *columns, const fsvm_linear_problem *problem,
                          const fsvm_linear_settings *settings, const fsvm_simd *simd,
                          fsvm_team team, fsvm_linear_solution *solution, fsvm_arena *arena)
{
    fsvm_termination termination = fsvm_termination_start(settings, solution, team.monitor);
    fsvm_l1_state state;
    FSVM_TRY(fsvm_l1_state_init(&state, columns, problem, simd, solution, arena));
    fsvm_l1_subproblem sub = fsvm_l1_subproblem_of(&state, settings->seed, simd, team, arena);
    FSVM_TRY(arena->status);
    solution->solver = FSVM_PROXIMAL_NEWTON;
    FSVM_TRY(start_continuation(&sub, &termination));
    return iterate(&sub, &termination);
}

fsvm_status fsvm_l1_evaluate(const fsvm_rows *columns, const fsvm_linear_problem *problem,
                             const fsvm_simd *simd, fsvm_linear_solution *solution,
                             fsvm_arena *arena)
{
    fsvm_l1_state state;
    FSVM_TRY(fsvm_l1_state_init(&state, columns, problem, simd, solution, arena));
    solution->solver = FSVM_PROXIMAL_NEWTON;
    return fsvm_l1_certify(&state, &solution->certificate);
}
