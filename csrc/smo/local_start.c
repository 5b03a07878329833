#include "smo/local_start.h"

#include "data/partition.h"
#include "smo/blocked.h"
#include "smo/steering.h"

/* More cells cost less, and leave more to mend along their borders. */
enum { LEAST_CELL = 1024, CELLS = 8, LARGEST_CELL = 8192, UPDATES_PER_VARIABLE = 20 };

/* A cell is solved to this share of the spread of the targets: only who is at a bound matters. */
static const double CELL_TOLERANCE = 0.5;

/* Free variables will all move again, and each costs a kernel row in both verdicts. With few
 * support vectors, rounds from nothing soon shrink to a few rows, and cost less than the second
 * verdict. */
static const double MOST_FREE_SHARE = 0.5, LEAST_SUPPORT_SHARE = 0.08;

typedef struct {
    const fsvm_run *run;
    int n_cells;
    fsvm_smo_settings settings;
    fsvm_index *order, *rows;
    double *target, *lower, *upper, *beta, *residual; /* all in that order */
    fsvm_solution *solutions;
} cells;

/* A fit that may be cut short is better served by rounds, whose model is sensible throughout. */
static int suits(const fsvm_run *run)
{
    const fsvm_points *points = run->points;
    if (run->x.size < 4 * LEAST_CELL || run->x.coupling != FSVM_ANY_PAIR ||
        run->settings->max_iter >= 0 || isfinite(run->team.monitor->deadline) ||
        fsvm_points_are_precomputed(points) || fsvm_expression_uses_products(points->kernel) ||
        !points->has_single || fsvm_steering_stores_all(points))
        return 0;
    for (fsvm_index i = 0; i < run->x.size; i++)
        if (run->x.beta[i] != 0 || isinf(run->x.upper[i] - run->x.lower[i]))
            return 0;
    return 1;
}

static double spread_of(const double *values, fsvm_index count)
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
    const fsvm_dual *whole = job->run->problem;
    const fsvm_index first = fsvm_partition_start(whole->size, job->n_cells, (int)cell);
    const fsvm_index end = fsvm_partition_start(whole->size, job->n_cells, (int)cell + 1);
    for (fsvm_index at = first; at < end; at++) {
        const fsvm_index i = job->order[at];
        job->rows[at] = whole->rows[i];
        job->target[at] = whole->target[i];
        job->lower[at] = whole->lower[i];
        job->upper[at] = whole->upper[i];
    }
    const fsvm_dual problem = {.size = end - first,
                               .rows = job->rows + first,
                               .target = job->target + first,
                               .lower = job->lower + first,
                               .upper = job->upper + first,
                               .epsilon = whole->epsilon,
                               .unit = 1};
    fsvm_solution *solution = &job->solutions[cell];
    *solution = (fsvm_solution){.beta = job->beta + first, .residual = job->residual + first};
    fsvm_run run = fsvm_run_start(job->run->points, &problem, &job->settings,
                                  (fsvm_team){1, job->run->team.monitor}, solution);
    solution->status = fsvm_blocked_sketch(&run);
    fsvm_arena_release(&run.arena);
    (void)worker;
}

static int is_worth_keeping(const cells *job)
{
    const fsvm_variables x = {
        .size = job->run->x.size, .beta = job->beta, .lower = job->lower, .upper = job->upper};
    double support = 0;
    for (fsvm_index at = 0; at < x.size; at++)
        support += job->beta[at] != 0;
    return (double)fsvm_variables_count_free(&x) <= MOST_FREE_SHARE * support &&
           support >= LEAST_SUPPORT_SHARE * (double)x.size;
}

static fsvm_status start_from_cells(fsvm_run *run, fsvm_arena *arena)
{
    const fsvm_index size = run->x.size;
    cells job = {.run = run, .n_cells = 1, .settings = {.shrinking = run->settings->shrinking}};
    while (size / (2 * job.n_cells) >= LEAST_CELL &&
           (job.n_cells < CELLS || size / job.n_cells > LARGEST_CELL))
        job.n_cells *= 2;
    job.settings.tol = CELL_TOLERANCE * spread_of(run->problem->target, size);
    job.settings.max_iter = UPDATES_PER_VARIABLE * size / job.n_cells;
    job.order = fsvm_arena_take(arena, size, sizeof *job.order);
    job.rows = fsvm_arena_take(arena, size, sizeof *job.rows);
    job.target = fsvm_arena_take(arena, size, sizeof(double));
    job.lower = fsvm_arena_take(arena, size, sizeof(double));
    job.upper = fsvm_arena_take(arena, size, sizeof(double));
    job.beta = fsvm_arena_take_zeroed(arena, size, sizeof(double));
    job.residual = fsvm_arena_take(arena, size, sizeof(double));
    job.solutions = fsvm_arena_take(arena, job.n_cells, sizeof *job.solutions);
    FSVM_TRY(arena->status);

    FSVM_TRY(fsvm_partition(&run->points->rows[FSVM_DOUBLE], run->problem->rows, size, job.n_cells,
                            run->points->simd, run->team, job.order));
    FSVM_TRY(fsvm_threads_run_long(run->team, job.n_cells, solve_cell, &job));
    for (int cell = 0; cell < job.n_cells; cell++) {
        FSVM_TRY(job.solutions[cell].status);
        run->solution->iterations += job.solutions[cell].iterations;
        for (int precision = FSVM_SINGLE; precision <= FSVM_DOUBLE; precision++)
            run->solution->entries[precision] += job.solutions[cell].entries[precision];
    }
    if (is_worth_keeping(&job) && fsvm_run_limit(run) == FSVM_RUNNING)
        for (fsvm_index at = 0; at < size; at++)
            run->x.beta[job.order[at]] = job.beta[at];
    return FSVM_OK;
}

fsvm_status fsvm_local_start(fsvm_run *run)
{
    fsvm_arena arena = {0};
    const fsvm_status status = suits(run) ? start_from_cells(run, &arena) : FSVM_OK;
    fsvm_arena_release(&arena);
    fsvm_run_lap(run, FSVM_STARTING);
    return status;
}
