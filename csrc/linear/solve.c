#include "linear/solve.h"

#include <limits.h>

#include "linear/l1.h"
#include "linear/methods.h"

enum {
    /* What the methods take where they suit the data. They set the choice, not the result. */
    TYPICAL_PASSES = 40,
    TYPICAL_SQUARED_STEPS = 7,
    TYPICAL_CORNERED_STEPS = 40,

    FACTORED_SIZE = 2048, /* the most features or rows for which a factor is chosen unasked */
    CHEAPLY_FACTORED_SIZE = 400,
    MOST_PASSES = 150, /* of coordinate descent, before Newton's method takes over */
    MOST_STEPS = 300,  /* of Newton's method, before the interior point takes over */
    POLISH_STEPS = 100,
    PARALLEL_FACTOR_BYTES = 64 << 20,
};

static const double POLISH_TOLERANCE = 1e-13;

/* The square of a column this much smaller than another keeps half its digits in their sum. */
static const double DOMINANCE = 1e-4;

/* In passes of coordinate descent, which reads each row twice and in random order. */
static double newton_passes(const fsvm_state *state)
{
    const fsvm_design *design = &state->design;
    const double steps = state->problem->squared ? TYPICAL_SQUARED_STEPS : TYPICAL_CORNERED_STEPS;
    const double hessians = 2 * (double)design->count * fsvm_moments_cost(design->rows);
    const double pass = fsvm_design_cost(design);
    return (hessians + steps * (fsvm_system_factor_cost(design->depth) + 2 * pass)) / (3 * pass);
}

/* Whether a few columns are so large that the rows' Gram matrix would lose all the others. */
static int few_columns_dominate(const fsvm_state *state)
{
    const fsvm_design *design = &state->design;
    double largest = 0;
    for (fsvm_index k = 0; k < design->depth; k++)
        largest = fsvm_greater(largest, state->column_norms[k]);
    fsvm_index large = 0, small = 0;
    for (fsvm_index k = 0; k < design->depth; k++) {
        large += state->column_norms[k] >= DOMINANCE * largest;
        small += state->column_norms[k] < DOMINANCE * largest && state->column_norms[k] > 0;
    }
    return 2 * large < design->count && small > large;
}

/* A factor over the features is the most accurate, so it is kept while it costs little. */
static fsvm_system_kind system_by_shape(const fsvm_design *design, int rows_serve)
{
    rows_serve &= design->count <= FACTORED_SIZE;
    const int few_rows = rows_serve && 2 * design->count < design->depth;
    if (design->depth <= (few_rows ? CHEAPLY_FACTORED_SIZE : FACTORED_SIZE))
        return FSVM_FACTOR_FEATURES;
    return rows_serve ? FSVM_FACTOR_ROWS : FSVM_CONJUGATE_GRADIENTS;
}

static fsvm_status choose_system(fsvm_state *state, fsvm_system_kind *kind)
{
    *kind = system_by_shape(&state->design, 1);
    if (*kind == FSVM_FACTOR_ROWS) {
        FSVM_TRY(fsvm_state_find_column_norms(state));
        *kind = system_by_shape(&state->design, !few_columns_dominate(state));
    }
    return FSVM_OK;
}

/* On unscaled data, a model that is nearly right in the dual can be far worse than none. */
static fsvm_status drop_bad_start(fsvm_state *state)
{
    const fsvm_linear_problem *problem = state->problem;
    double at_zero = 0;
    for (fsvm_index i = 0; i < problem->size; i++)
        at_zero += problem->cost[i] * fsvm_loss_value(problem, i, problem->target[i]);
    if (state->referee.solution->certificate.primal <= 2 * at_zero)
        return FSVM_OK;
    fsvm_state_reset(state);
    return fsvm_state_judge(state, INT_MAX);
}

static fsvm_status run_method(fsvm_state *state, fsvm_linear_method method,
                              fsvm_index most_iterations)
{
    if (method == FSVM_NEWTON)
        FSVM_TRY(drop_bad_start(state));
    fsvm_system_kind kind = FSVM_FACTOR_FEATURES;
    if (method != FSVM_DUAL_CD)
        FSVM_TRY(choose_system(state, &kind));
    fsvm_arena arena = {0};
    fsvm_status status;
    fsvm_referee_resume(&state->referee, method);
    if (method == FSVM_DUAL_CD)
        status = fsvm_dual_cd_solve(state, most_iterations, &arena);
    else if (method == FSVM_NEWTON)
        status = fsvm_newton_solve(state, kind, most_iterations, &arena);
    else
        status = fsvm_interior_point_solve(
            state, kind == FSVM_FACTOR_ROWS ? kind : FSVM_FACTOR_FEATURES, &arena);
    fsvm_arena_release(&arena);
    return status;
}

static int has_stalled(const fsvm_state *state)
{
    return state->referee.solution->stop == FSVM_STALLED;
}

static fsvm_status run_automatically(fsvm_state *state)
{
    const double newton_cost = system_by_shape(&state->design, 1) == FSVM_FACTOR_FEATURES
                                   ? newton_passes(state)
                                   : INFINITY;
    if (newton_cost > TYPICAL_PASSES) {
        /* Never spend more on the gamble than the safe method would cost. */
        FSVM_TRY(
            run_method(state, FSVM_DUAL_CD, (fsvm_index)fsvm_lesser(newton_cost, MOST_PASSES)));
        if (!has_stalled(state))
            return FSVM_OK;
    }
    fsvm_system_kind kind;
    FSVM_TRY(choose_system(state, &kind));
    const int factored = kind != FSVM_CONJUGATE_GRADIENTS;
    FSVM_TRY(run_method(state, FSVM_NEWTON, factored ? MOST_STEPS : -1));
    if (!has_stalled(state) || !factored)
        return FSVM_OK;
    FSVM_TRY(run_method(state, FSVM_INTERIOR_POINT, -1));
    /* An interior point has no share exactly at a bound. */
    return fsvm_referee_is_stuck(&state->referee) ? run_method(state, FSVM_NEWTON, MOST_STEPS)
                                                  : FSVM_OK;
}

/* Goes on from tol to the exact optimum, off the record. */
static fsvm_status polish(fsvm_state *state)
{
    fsvm_linear_solution *solution = state->referee.solution;
    const fsvm_linear_solution before = *solution;
    const fsvm_referee referee = state->referee;
    solution->history.capacity = 0;
    state->referee.settings =
        (fsvm_linear_settings){.tol = POLISH_TOLERANCE, .stops_on_violation = 1, .max_iter = -1};
    /* Points judged by another measure must not displace the one in hand. */
    state->best.measure = -INFINITY;
    fsvm_status status = run_method(state, FSVM_NEWTON, POLISH_STEPS);
    state->referee = referee;
    state->best.measure = referee.measure;
    if (status == FSVM_OK)
        status = fsvm_state_judge(state, INT_MAX);
    *solution = before;
    return status == FSVM_OK || status == FSVM_OVERFLOW ? fsvm_state_restore_best(state) : status;
}

static int is_small(const fsvm_state *state)
{
    const fsvm_rows *rows = state->design.rows;
    return fsvm_referee_is_small(state->problem->size, (double)rows->stored / (double)rows->count);
}

static fsvm_status solve(fsvm_state *state)
{
    const fsvm_linear_settings *settings = &state->referee.settings;
    fsvm_linear_solution *solution = state->referee.solution;
    solution->method = settings->method == FSVM_AUTOMATIC ? FSVM_NEWTON : settings->method;
    FSVM_TRY(fsvm_state_judge(state, INT_MAX));
    if (solution->stop == FSVM_RUNNING)
        FSVM_TRY(settings->method == FSVM_AUTOMATIC ? run_automatically(state)
                                                    : run_method(state, settings->method, -1));
    if (solution->stop == FSVM_CONVERGED && settings->method == FSVM_AUTOMATIC && is_small(state)) {
        FSVM_TRY(polish(state));
    } else if (solution->stop != FSVM_CONVERGED) {
        FSVM_TRY(fsvm_state_restore_best(state));
    }
    fsvm_state_finish(state);
    return FSVM_OK;
}

typedef struct {
    fsvm_rows rows;
    const fsvm_linear_problem *problems;
    fsvm_linear_solution *solutions;
    const fsvm_linear_settings *settings;
    const fsvm_simd *simd;
    fsvm_team team; /* of one problem */
} batch;

static void solve_task(void *context, fsvm_index k, int worker)
{
    const batch *job = context;
    fsvm_linear_solution *solution = &job->solutions[k];
    fsvm_referee referee = fsvm_referee_start(job->settings, solution, job->team.monitor);
    fsvm_arena arena = {0};
    if (job->settings->method == FSVM_PROXIMAL_NEWTON) {
        solution->status =
            fsvm_l1_solve(&job->rows, &job->problems[k], &referee, job->simd, job->team, &arena);
    } else {
        fsvm_state state;
        fsvm_state_init(&state, &job->rows, &job->problems[k], &referee, job->simd, job->team,
                        &arena);
        solution->status = arena.status == FSVM_OK ? solve(&state) : arena.status;
    }
    fsvm_arena_release(&arena);
    fsvm_monitor_finish_model(job->team.monitor);
    (void)worker;
}

static fsvm_status solve_batch(batch *job, fsvm_index count)
{
    /* Coordinate descent has no use for threads, and Newton's passes share them well. */
    const double depth = (double)job->rows.depth;
    const int serial = job->settings->method == FSVM_DUAL_CD || depth > FACTORED_SIZE ||
                       job->settings->method == FSVM_PROXIMAL_NEWTON;
    const int fits =
        3 * sizeof(double) * depth * depth * job->team.threads <= PARALLEL_FACTOR_BYTES;
    fsvm_team across = fsvm_threads_for(job->team, 30 * (double)(count * job->rows.stored));
    if (count > 1 && job->settings->method != FSVM_INTERIOR_POINT &&
        (serial || (fits && count >= 2 * across.threads)))
        job->team.threads = 1;
    else
        across.threads = 1;
    FSVM_TRY(fsvm_threads_run_long(across, count, solve_task, job));
    for (fsvm_index k = 0; k < count; k++)
        FSVM_TRY(job->solutions[k].status);
    return FSVM_OK;
}

fsvm_status fsvm_linear_solve(const fsvm_matrix *data, const fsvm_linear_problem *problems,
                              fsvm_linear_solution *solutions, fsvm_index count,
                              const fsvm_linear_settings *settings, const fsvm_simd *simd,
                              fsvm_team team)
{
    fsvm_arena arena = {0};
    batch job = {fsvm_rows_borrow(data), problems, solutions, settings, simd, team};
    fsvm_status status = settings->method == FSVM_PROXIMAL_NEWTON
                             ? FSVM_OK
                             : fsvm_design_prepare(&job.rows, data, simd, team, &arena);
    if (status == FSVM_OK)
        status = solve_batch(&job, count);
    fsvm_arena_release(&arena);
    return status;
}
