#include "linear/crammer_singer/solve.h"

#include "linear/crammer_singer/certificate.h"
#include "linear/crammer_singer/dual_cd.h"
#include "linear/crammer_singer/newton.h"
#include "linear/crammer_singer/policy.h"
#include "linear/policy.h"

/* The passes that coordinate descent may take: about the time of Newton's method. */
static fsvm_index choose_passes(const fsvm_cs_state *state)
{
    const fsvm_index size = state->problem->n_classes * state->stride;
    const double pass = (double)state->problem->n_classes * fsvm_design_cost(&state->design);
    const double passes = TYPICAL_NEWTON_STEPS * fsvm_linear_factor_cost(size) / pass;
    return (fsvm_index)fsvm_lesser(MIN_CD_PASSES + passes, MAX_CD_PASSES);
}

static int is_small(const fsvm_cs_state *state)
{
    const fsvm_rows *rows = state->design.rows;
    return fsvm_linear_is_small(state->problem->n_classes * rows->count,
                                (double)rows->stored / (double)rows->count);
}

static fsvm_status solve(fsvm_cs_state *state, fsvm_arena *arena)
{
    fsvm_termination *termination = &state->termination;
    const double tol = termination->settings.tol;
    if (is_small(state))
        termination->settings.tol = fsvm_lesser(tol, POLISH_TOLERANCE);
    fsvm_termination_resume(termination, FSVM_DUAL_CD);
    FSVM_TRY(fsvm_cs_check(state, CD_PATIENCE));
    FSVM_TRY(fsvm_cs_dual_cd(state, choose_passes(state), arena));
    if (termination->solution->stop == FSVM_STALLED) {
        fsvm_termination_resume(termination, FSVM_NEWTON);
        FSVM_TRY(fsvm_cs_newton(state, arena));
    }
    termination->settings.tol = tol;
    if (termination->solution->stop != FSVM_CONVERGED)
        FSVM_TRY(fsvm_cs_restore_best(state));
    fsvm_cs_state_finish(state);
    return FSVM_OK;
}

/* The state borrows *rows, which this fills. */
static fsvm_status start(fsvm_cs_state *state, fsvm_rows *rows, const fsvm_matrix *data,
                         const fsvm_cs_problem *problem, fsvm_termination termination,
                         const fsvm_simd *simd, fsvm_team team, fsvm_arena *arena)
{
    FSVM_TRY(fsvm_rows_prepare(rows, data, (fsvm_rows_recipe){.access = FSVM_VECTOR_ACCESS}, simd,
                               team, arena));
    if (!isfinite(rows->largest_squared_norm))
        return FSVM_OVERFLOW;
    return fsvm_cs_state_init(state, rows, problem, &termination, simd, team, arena);
}

fsvm_status fsvm_cs_solve(const fsvm_matrix *data, const fsvm_cs_problem *problem,
                          fsvm_linear_solution *solution, const fsvm_linear_settings *settings,
                          const fsvm_simd *simd, fsvm_team team)
{
    const fsvm_termination termination = fsvm_termination_start(settings, solution, team.monitor);
    fsvm_arena arena = {0};
    fsvm_rows rows;
    fsvm_cs_state state;
    fsvm_status status = start(&state, &rows, data, problem, termination, simd, team, &arena);
    if (status == FSVM_OK)
        status = solve(&state, &arena);
    fsvm_arena_release(&arena);
    return status;
}

fsvm_status fsvm_cs_evaluate(const fsvm_matrix *data, const fsvm_cs_problem *problem,
                             fsvm_linear_solution *solution, const fsvm_simd *simd, fsvm_team team)
{
    const fsvm_termination no_rule = {.solution = solution};
    fsvm_arena arena = {0};
    fsvm_rows rows;
    fsvm_cs_state state;
    solution->solver = FSVM_DUAL_CD;
    fsvm_status status = start(&state, &rows, data, problem, no_rule, simd, team, &arena);
    if (status == FSVM_OK)
        status = fsvm_cs_certify(&state);
    fsvm_arena_release(&arena);
    return status;
}
