#include "linear/solve.h"

#include "base/jobs.h"
#include "linear/l1/solve.h"
#include "linear/l2/choice.h"
#include "linear/l2/policy.h"
#include "linear/l2/solve.h"

/* The design of this many of the rows, as far as the cost models need it. */
static fsvm_design shape_of(const fsvm_rows *rows, fsvm_index count)
{
    return (fsvm_design){.rows = rows, .count = count, .n_features = rows->n_features};
}

double fsvm_linear_pass_cost(const fsvm_rows *rows, fsvm_index count)
{
    const fsvm_design design = shape_of(rows, count);
    return fsvm_l2_pass_cost(&design);
}

double fsvm_linear_newton_cost(const fsvm_rows *rows, fsvm_index count, int squared)
{
    const fsvm_design design = shape_of(rows, count);
    return fsvm_l2_newton_cost(&design, squared);
}

/* Coordinate descent runs on one thread, so its problems go side by side. Newton's method has
 * parallel passes, and goes side by side only with small factors, and with many problems or short
 * passes. */
int fsvm_linear_concurrency(const fsvm_rows *rows, fsvm_solver solver, fsvm_index count,
                            fsvm_team team)
{
    const double n_features = (double)rows->n_features;
    const int serial =
        solver == FSVM_DUAL_CD || n_features > MAX_FACTOR_SIZE || solver == FSVM_PROXIMAL_NEWTON;
    const int fits =
        3 * sizeof(double) * n_features * n_features * team.threads <= PARALLEL_FACTOR_BYTES;
    const int threads = fsvm_threads_for(team, 30 * (double)(count * rows->stored)).threads;
    const fsvm_design design = shape_of(rows, rows->count);
    const fsvm_index least = (fsvm_design_cost(&design) < SHORT_PASS ? 1 : 2) * threads;
    return solver != FSVM_INTERIOR_POINT && (serial || (fits && count >= least)) ? threads : 1;
}

fsvm_status fsvm_linear_solve_one(const fsvm_rows *rows, const fsvm_linear_problem *problem,
                                  const fsvm_linear_settings *settings, const fsvm_simd *simd,
                                  fsvm_team team, fsvm_linear_solution *solution)
{
    fsvm_arena arena = {0};
    const fsvm_status status =
        settings->solver == FSVM_PROXIMAL_NEWTON
            ? fsvm_l1_solve(rows, problem, settings, simd, team, solution, &arena)
            : fsvm_l2_solve(rows, problem, settings, simd, team, solution, &arena);
    fsvm_arena_release(&arena);
    return status;
}

typedef struct {
    fsvm_rows rows;
    const fsvm_linear_problem *problems;
    fsvm_linear_solution *solutions;
    const fsvm_linear_settings *settings;
    const fsvm_simd *simd;
} batch;

/* A problem that ran out of time is unfinished, and may be resumed. */
static double work_left(void *context, fsvm_index k)
{
    const fsvm_stop stop = ((const batch *)context)->solutions[k].stop;
    return stop == FSVM_RUNNING || stop == FSVM_MAX_TIME;
}

static fsvm_status solve_job(void *context, fsvm_index k, fsvm_team team)
{
    const batch *job = context;
    FSVM_TRY(fsvm_linear_solve_one(&job->rows, &job->problems[k], job->settings, job->simd, team,
                                   &job->solutions[k]));
    if (job->solutions[k].stop != FSVM_MAX_TIME)
        fsvm_monitor_finish_model(team.monitor);
    return FSVM_OK;
}

fsvm_status fsvm_linear_solve(const fsvm_matrix *data, const fsvm_linear_problem *problems,
                              fsvm_linear_solution *solutions, fsvm_index count,
                              const fsvm_linear_settings *settings, const fsvm_simd *simd,
                              fsvm_team team)
{
    fsvm_arena arena = {0};
    batch job = {fsvm_rows_borrow(data), problems, solutions, settings, simd};
    fsvm_status status = settings->solver == FSVM_PROXIMAL_NEWTON
                             ? FSVM_OK
                             : fsvm_design_prepare(&job.rows, data, simd, team, &arena);
    if (status == FSVM_OK)
        status = fsvm_jobs_run((fsvm_jobs){count, work_left, solve_job, &job}, team,
                               fsvm_linear_concurrency(&job.rows, settings->solver, count, team));
    fsvm_arena_release(&arena);
    return status;
}

static fsvm_status evaluate_one(const fsvm_rows *rows, const fsvm_linear_problem *problem, int l1,
                                const fsvm_simd *simd, fsvm_team team,
                                fsvm_linear_solution *solution)
{
    fsvm_arena arena = {0};
    const fsvm_status status = l1 ? fsvm_l1_evaluate(rows, problem, simd, solution, &arena)
                                  : fsvm_l2_evaluate(rows, problem, simd, team, solution, &arena);
    fsvm_arena_release(&arena);
    return status == FSVM_OK ? fsvm_monitor_poll(team.monitor) : status;
}

fsvm_status fsvm_linear_evaluate(const fsvm_matrix *data, const fsvm_linear_problem *problems,
                                 fsvm_linear_solution *solutions, fsvm_index count, int l1,
                                 const fsvm_simd *simd, fsvm_team team)
{
    fsvm_arena arena = {0};
    fsvm_rows rows = fsvm_rows_borrow(data);
    fsvm_status status = l1 ? FSVM_OK : fsvm_design_prepare(&rows, data, simd, team, &arena);
    for (fsvm_index k = 0; status == FSVM_OK && k < count; k++)
        status = evaluate_one(&rows, &problems[k], l1, simd, team, &solutions[k]);
    fsvm_arena_release(&arena);
    return status;
}
