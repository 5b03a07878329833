#include "smo/solve.h"

#include "data/duplicates.h"
#include "smo/blocked.h"
#include "smo/certificate.h"
#include "smo/local_start.h"
#include "smo/merge.h"
#include "smo/steering.h"
#include "smo/textbook.h"
#include "smo/whole.h"

/* Threads gain little inside a problem smaller than this, and more from one problem each. */
enum { SMALL_PROBLEM = 4096 };

/* The share of a problem's kernel matrix that its cache should hold, where there is a choice. */
static const double CACHED_SHARE = 0.25;

typedef struct {
    const fsvm_points *points;
    const fsvm_index *sites; /* of the rows, if any are duplicates that are worth merging */
    const fsvm_dual *problems;
    fsvm_solution *solutions;
    fsvm_smo_settings settings;
    fsvm_team team; /* of one problem */
} batch;

static fsvm_status run_method(fsvm_run *run)
{
    fsvm_extremes extremes;
    if (run->settings->method == FSVM_JUDGE)
        return fsvm_run_judge(run, &extremes);
    if (run->settings->method == FSVM_PLATT)
        return fsvm_platt_solve(run);
    if (run->settings->method == FSVM_ASCENT)
        return fsvm_ascent_solve(run);
    if (run->x.size <= FSVM_WHOLE_SIZE)
        return fsvm_whole_solve(run);
    FSVM_TRY(fsvm_local_start(run));
    return fsvm_blocked_solve(run);
}

static void solve(const batch *job, const fsvm_dual *problem, fsvm_solution *solution)
{
    fsvm_run run = fsvm_run_start(job->points, problem, &job->settings, job->team, solution);
    solution->status = run_method(&run);
    if (solution->status == FSVM_OK)
        solution->certificate = fsvm_certificate_of(problem, &run.x, solution->residual);
    solution->magnitude = run.magnitude;
    fsvm_arena_release(&run.arena);
}

static void solve_merged(const batch *job, const fsvm_dual *problem, fsvm_solution *solution)
{
    fsvm_arena arena = {0};
    fsvm_merger merger;
    solution->status = fsvm_merge(&merger, problem, solution, job->sites, &arena);
    if (solution->status == FSVM_OK) {
        solve(job, &merger.problem, &merger.solution);
        fsvm_merge_undo(&merger, problem, solution);
    }
    fsvm_arena_release(&arena);
}

static void solve_task(void *context, fsvm_index k, int worker)
{
    const batch *job = context;
    const int merges = job->sites && job->problems[k].size > FSVM_WHOLE_SIZE;
    (merges ? solve_merged : solve)(job, &job->problems[k], &job->solutions[k]);
    fsvm_monitor_finish_model(job->team.monitor);
    (void)worker;
}

/* How many problems divide the cache among them. What is cached changes the rounding, so this must
 * not depend on the threads. */
static fsvm_index cache_shares(const batch *job, fsvm_index count, fsvm_index largest)
{
    if (job->settings.method != FSVM_BLOCK_SMO) /* they store all of the matrix or none */
        return 1;
    const double wanted = CACHED_SHARE * fsvm_steering_useful_cache(job->points, largest);
    if (largest <= FSVM_WHOLE_SIZE || wanted == 0)
        return count;
    return (fsvm_index)fsvm_lesser(fsvm_greater(job->settings.cache_bytes / wanted, 1),
                                   (double)count);
}

static fsvm_status solve_batch(batch *job, fsvm_index count, fsvm_index largest)
{
    const fsvm_index shares = cache_shares(job, count, largest);
    job->settings.cache_bytes /= (double)shares;

    fsvm_team across = job->team;
    across.threads = (int)fsvm_min(across.threads, shares);
    const int fills_team = across.threads == job->team.threads && count >= 4 * across.threads;
    if (across.threads > 1 && (fills_team || largest < SMALL_PROBLEM))
        job->team.threads = 1;
    else
        across.threads = 1;
    /* Even waking a thread takes longer than a few tiny problems. */
    across = fsvm_threads_for(across, (double)count * (double)largest * (double)largest);

    FSVM_TRY(fsvm_threads_run_long(across, count, solve_task, job));
    for (fsvm_index k = 0; k < count; k++)
        FSVM_TRY(job->solutions[k].status);
    return FSVM_OK;
}

fsvm_status fsvm_smo_solve(const fsvm_matrix *data, const fsvm_kernel *kernel,
                           const fsvm_dual *problems, fsvm_solution *solutions, fsvm_index count,
                           const fsvm_smo_settings *settings, const fsvm_simd *simd, fsvm_team team)
{
    if (count == 0)
        return FSVM_OK;
    fsvm_index largest = 0;
    for (fsvm_index k = 0; k < count; k++)
        largest = fsvm_max(largest, problems[k].size);

    fsvm_arena arena = {0};
    fsvm_points points;
    fsvm_status status = largest > FSVM_WHOLE_SIZE
                             ? fsvm_points_prepare_both(&points, data, kernel, simd, team, &arena)
                             : fsvm_points_prepare(&points, data, kernel, simd, team, &arena);
    batch job = {&points, NULL, problems, solutions, *settings, team};
    if (status == FSVM_OK && largest > FSVM_WHOLE_SIZE && settings->method == FSVM_BLOCK_SMO &&
        !fsvm_points_are_precomputed(&points))
        status = fsvm_duplicates_find(&points.rows[FSVM_DOUBLE], team, &arena, &job.sites);
    if (status == FSVM_OK)
        status = solve_batch(&job, count, largest);
    fsvm_arena_release(&arena);
    return status;
}
