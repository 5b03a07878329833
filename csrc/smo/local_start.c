#include "smo/local_start.h"

#include "data/partition.h"
#include "smo/kernel_rows.h"
#include "smo/policy.h"
#include "smo/solver.h"

typedef struct {
    const fsvm_smo_state *state;
    int n_cells;
    fsvm_smo_settings settings;
    fsvm_index *order, *rows;
    double *target, *lower, *upper, *beta, *residual; /* cell by cell, as in order */
    fsvm_solution *solutions;
    fsvm_status *statuses;
} cells;

/* A fit that max_iter may cut short does not use cells, because their joined solutions are a poor
 * model until the outer iterations have corrected them. */
/* Cells need a kernel of distances, under which distant rows affect each other little. A fit with
 * max_iter gets none, because the cells' updates would count against that limit. */
static int suits(const fsvm_smo_state *state)
{
    const fsvm_points *points = state->points;
    if (state->x.size < LEAST_ROWS_FOR_CELLS || state->x.coupling != FSVM_ANY_PAIR ||
        state->settings->max_iter >= 0 || fsvm_points_are_precomputed(points) ||
        fsvm_expression_uses_products(points->kernel) || !points->has_single ||
        fsvm_kernel_rows_are_costly(points))
        return 0;
    for (fsvm_index i = 0; i < state->x.size; i++)
        if (state->x.beta[i] != 0 || isinf(state->x.upper[i] - state->x.lower[i]))
            return 0;
    return 1;
}

static double standard_deviation(const double *values, fsvm_index count)
{
    double mean = 0, squares = 0;
    for (fsvm_index i = 0; i < count; i++)
        mean += values[i] / (double)count;
    for (fsvm_index i = 0; i < count; i++)
        squares += (values[i] - mean) * (values[i] - mean);
    return sqrt(squares / (double)count);
}

static void solve_cell(void *context, fsvm_index cell, int worker)
{
    const cells *job = context;
    const fsvm_dual *full = job->state->problem;
    const fsvm_index first = fsvm_partition_start(full->size, job->n_cells, (int)cell);
    const fsvm_index end = fsvm_partition_start(full->size, job->n_cells, (int)cell + 1);
    for (fsvm_index at = first; at < end; at++) {
        const fsvm_index i = job->order[at];
        job->rows[at] = full->rows[i];
        job->target[at] = full->target[i];
        job->lower[at] = full->lower[i];
        job->upper[at] = full->upper[i];
    }
    const fsvm_dual problem = {.formulation = full->formulation,
                               .size = end - first,
                               .rows = job->rows + first,
                               .target = job->target + first,
                               .lower = job->lower + first,
                               .upper = job->upper + first,
                               .epsilon = full->epsilon,
                               .unit = 1,
                               .resolution = 1};
    fsvm_solution *solution = &job->solutions[cell];
    *solution = (fsvm_solution){.beta = job->beta + first, .residual = job->residual + first};
    fsvm_smo_state state = fsvm_smo_state_start(job->state->points, &problem, &job->settings,
                                                (fsvm_team){1, job->state->team.monitor}, solution);
    job->statuses[cell] = fsvm_solver_run_inexact(&state);
    fsvm_arena_release(&state.arena);
    (void)worker;
}

/* Whether to start from the cells' solutions. Where tiles are skipped that always pays, as the
 * cells affect each other little. */
static int is_worth_keeping(const cells *job)
{
    const fsvm_variables x = {
        .size = job->state->x.size, .beta = job->beta, .lower = job->lower, .upper = job->upper};
    fsvm_index n_support = 0;
    for (fsvm_index at = 0; at < x.size; at++)
        n_support += job->beta[at] != 0;
    return job->state->points->locality ||
           fsvm_policy_keeps_local_start(x.size, n_support, fsvm_variables_count_free(&x));
}

static fsvm_status start_from_cells(fsvm_smo_state *state, fsvm_arena *arena)
{
    const fsvm_index size = state->x.size;
    cells job = {.state = state,
                 .n_cells = fsvm_policy_cell_count(size),
                 .settings = {.shrinking = state->settings->shrinking}};
    job.settings.tol = CELL_TOLERANCE * standard_deviation(state->problem->target, size);
    job.settings.max_iter = CELL_UPDATES_PER_VARIABLE * size / job.n_cells;
    job.order = fsvm_arena_take(arena, size, sizeof *job.order);
    job.rows = fsvm_arena_take(arena, size, sizeof *job.rows);
    job.target = fsvm_arena_take(arena, size, sizeof(double));
    job.lower = fsvm_arena_take(arena, size, sizeof(double));
    job.upper = fsvm_arena_take(arena, size, sizeof(double));
    job.beta = fsvm_arena_take_zeroed(arena, size, sizeof(double));
    job.residual = fsvm_arena_take(arena, size, sizeof(double));
    job.solutions = fsvm_arena_take(arena, job.n_cells, sizeof *job.solutions);
    job.statuses = fsvm_arena_take(arena, job.n_cells, sizeof *job.statuses);
    FSVM_TRY(arena->status);

    if (state->points->locality) /* the variables are in the order of its leaves */
        for (fsvm_index i = 0; i < size; i++)
            job.order[i] = i;
    else
        FSVM_TRY(fsvm_partition(&state->points->rows[FSVM_DOUBLE], state->problem->rows, size,
                                job.n_cells, state->points->simd, state->team, job.order));
    FSVM_TRY(fsvm_threads_run_long(state->team, job.n_cells, solve_cell, &job));
    for (int cell = 0; cell < job.n_cells; cell++) {
        FSVM_TRY(job.statuses[cell]);
        state->solution->iterations += job.solutions[cell].iterations;
        for (int precision = FSVM_SINGLE; precision <= FSVM_DOUBLE; precision++)
            state->solution->profile.entries[precision] +=
                job.solutions[cell].profile.entries[precision];
    }
    if (is_worth_keeping(&job) && fsvm_monitor_stop_reason(state->team.monitor) == FSVM_RUNNING)
        for (fsvm_index at = 0; at < size; at++)
            state->x.beta[job.order[at]] = job.beta[at];
    return FSVM_OK;
}

fsvm_status fsvm_local_start(fsvm_smo_state *state)
{
    fsvm_arena arena = {0};
    const fsvm_status status = suits(state) ? start_from_cells(state, &arena) : FSVM_OK;
    fsvm_arena_release(&arena);
    fsvm_smo_state_charge_time(state, FSVM_TIME_START);
    return status;
}
