#include "linear/l2/solve.h"

#include <limits.h>

#include "linear/l2/certificate.h"
#include "linear/l2/choice.h"
#include "linear/l2/dual_cd.h"
#include "linear/l2/interior_point.h"
#include "linear/l2/newton.h"
#include "linear/l2/policy.h"

/* On unscaled data, a nearly optimal beta can give a w whose objective is far above that of 0. */
static fsvm_status drop_bad_start(fsvm_l2_state *state)
{
    const fsvm_linear_problem *problem = state->problem;
    double primal_at_zero = 0;
    for (fsvm_index i = 0; i < problem->size; i++)
        primal_at_zero += problem->cost[i] * fsvm_loss_value(problem, i, problem->target[i]);
    if (state->termination.solution->certificate.primal <= BAD_START * primal_at_zero)
        return FSVM_OK;
    fsvm_l2_state_reset(state);
    return fsvm_l2_check(state, INT_MAX);
}

static fsvm_status run_method(fsvm_l2_state *state, fsvm_solver method, fsvm_index max_iterations)
{
    if (method == FSVM_NEWTON)
        FSVM_TRY(drop_bad_start(state));
    fsvm_l2_system_kind kind = FSVM_FACTOR_FEATURES;
    if (method != FSVM_DUAL_CD)
        FSVM_TRY(fsvm_l2_choose_system(state, &kind));
    fsvm_arena arena = {0};
    fsvm_status status;
    fsvm_termination_resume(&state->termination, method);
    if (method == FSVM_DUAL_CD)
        status = fsvm_l2_dual_cd(state, max_iterations, &arena);
    else if (method == FSVM_NEWTON)
        status = fsvm_l2_newton(state, kind, max_iterations, &arena);
    else
        status = fsvm_l2_interior_point(
            state, kind == FSVM_FACTOR_ROWS ? kind : FSVM_FACTOR_FEATURES, &arena);
    fsvm_arena_release(&arena);
    return status;
}

static int has_stalled(const fsvm_l2_state *state)
{
    return state->termination.solution->stop == FSVM_STALLED;
}

static fsvm_status run_automatically(fsvm_l2_state *state)
{
    const fsvm_index passes = fsvm_l2_choose_passes(state);
    if (passes > 0) {
        FSVM_TRY(run_method(state, FSVM_DUAL_CD, passes));
        if (!has_stalled(state))
            return FSVM_OK;
    }
    fsvm_l2_system_kind kind;
    FSVM_TRY(fsvm_l2_choose_system(state, &kind));
    const int factored = kind != FSVM_CONJUGATE_GRADIENTS;
    FSVM_TRY(run_method(state, FSVM_NEWTON, factored ? MAX_NEWTON_STEPS : -1));
    if (!has_stalled(state) || !factored)
        return FSVM_OK;
    FSVM_TRY(run_method(state, FSVM_INTERIOR_POINT, -1));
    /* Newton's method can finish from there, and puts variables exactly on their bounds. */
    return fsvm_termination_is_stuck(&state->termination)
               ? run_method(state, FSVM_NEWTON, MAX_NEWTON_STEPS)
               : FSVM_OK;
}

/* Goes on from tol to the exact optimum. Its steps are left out of the count and the history. */
static fsvm_status polish(fsvm_l2_state *state)
{
    fsvm_linear_solution *solution = state->termination.solution;
    const fsvm_linear_solution before = *solution;
    const fsvm_termination termination = state->termination;
    solution->history.capacity = 0;
    state->termination.settings =
        (fsvm_linear_settings){.tol = POLISH_TOLERANCE, .stops_on_violation = 1, .max_iter = -1};
    /* Polishing uses another measure, so none of its points may replace the best one yet. */
    state->best.measure = -INFINITY;
    fsvm_status status = run_method(state, FSVM_NEWTON, POLISH_STEPS);
    state->termination = termination;
    state->best.measure = termination.measure;
    if (status == FSVM_OK)
        status = fsvm_l2_check(state, INT_MAX);
    *solution = before;
    return status == FSVM_OK || status == FSVM_OVERFLOW ? fsvm_l2_restore_best(state) : status;
}

static fsvm_status solve(fsvm_l2_state *state)
{
    const fsvm_linear_settings *settings = &state->termination.settings;
    fsvm_linear_solution *solution = state->termination.solution;
    solution->solver = settings->solver == FSVM_AUTOMATIC ? FSVM_NEWTON : settings->solver;
    FSVM_TRY(fsvm_l2_check(state, INT_MAX));
    if (solution->stop == FSVM_RUNNING)
        FSVM_TRY(settings->solver == FSVM_AUTOMATIC ? run_automatically(state)
                                                    : run_method(state, settings->solver, -1));
    if (solution->stop == FSVM_CONVERGED && settings->solver == FSVM_AUTOMATIC &&
        fsvm_l2_polishing_is_cheap(&state->design)) {
        FSVM_TRY(polish(state));
    } else if (solution->stop != FSVM_CONVERGED) {
        FSVM_TRY(fsvm_l2_restore_best(state));
    }
    fsvm_l2_state_finish(state);
    return FSVM_OK;
}

fsvm_status fsvm_l2_solve(const fsvm_rows *rows, const fsvm_linear_problem *problem,
                          const fsvm_linear_settings *settings, const fsvm_simd *simd,
                          fsvm_team team, fsvm_linear_solution *solution, fsvm_arena *arena)
{
    const fsvm_termination termination = fsvm_termination_start(settings, solution, team.monitor);
    fsvm_l2_state state;
    fsvm_l2_state_init(&state, rows, problem, &termination, simd, team, arena);
    FSVM_TRY(arena->status);
    return solve(&state);
}

fsvm_status fsvm_l2_evaluate(const fsvm_rows *rows, const fsvm_linear_problem *problem,
                             const fsvm_simd *simd, fsvm_team team, fsvm_linear_solution *solution,
                             fsvm_arena *arena)
{
    const fsvm_linear_settings exact = {.tol = 0};
    const fsvm_termination termination = fsvm_termination_start(&exact, solution, team.monitor);
    fsvm_l2_state state;
    fsvm_l2_state_init(&state, rows, problem, &termination, simd, team, arena);
    FSVM_TRY(arena->status);
    solution->solver = FSVM_NEWTON;
    return fsvm_l2_certify(&state);
}
