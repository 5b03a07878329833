#include "smo/solve.h"

#include "data/duplicates.h"
#include "smo/kernel_rows.h"
#include "smo/local_start.h"
#include "smo/merge.h"
#include "smo/policy.h"
#include "smo/small_qp.h"
#include "smo/solver.h"
#include "smo/textbook/textbook.h"

fsvm_status fsvm_smo_prepare(fsvm_smo_data *data, const fsvm_matrix *matrix,
                             const fsvm_kernel *kernel, fsvm_index largest, const fsvm_simd *simd,
                             fsvm_team team, fsvm_arena *arena)
{
    fsvm_points *points = &data->points;
    const int is_large = largest > FSVM_SMALL_QP_SIZE;
    data->unique_rows = NULL;
    const fsvm_points_recipe recipe = {.is_for_fit = 1, .wants_single = is_large};
    FSVM_TRY(fsvm_points_prepare(points, matrix, kernel, recipe, simd, team, arena));
    /* Duplicates are found by their features, which a precomputed matrix does not have. */
    if (is_large && !fsvm_points_are_precomputed(points))
        FSVM_TRY(fsvm_duplicates_find(&points->rows[FSVM_DOUBLE], team, arena, &data->unique_rows));
    return fsvm_points_find_error_scales(points, matrix, arena);
}

static fsvm_status run_solver(fsvm_smo_state *state)
{
    if (state->settings->solver == FSVM_PLATT)
        return fsvm_platt_solve(state);
    if (state->settings->solver == FSVM_ASCENT)
        return fsvm_ascent_solve(state);
    if (state->x.size <= FSVM_SMALL_QP_SIZE)
        return fsvm_small_qp_solve(state);
    FSVM_TRY(fsvm_local_start(state));
    return fsvm_solver_run(state);
}

static fsvm_status solve(const fsvm_smo_data *data, const fsvm_dual *problem,
                         const fsvm_smo_settings *settings, fsvm_team team, fsvm_solution *solution)
{
    fsvm_smo_state state = fsvm_smo_state_start(&data->points, problem, settings, team, solution);
    const fsvm_status status = run_solver(&state);
    fsvm_arena_release(&state.arena);
    return status;
}

static fsvm_status solve_merged(const fsvm_smo_data *data, const fsvm_dual *problem,
                                const fsvm_smo_settings *settings, fsvm_team team,
                                fsvm_solution *solution, fsvm_arena *arena)
{
    fsvm_merger merger;
    FSVM_TRY(
        fsvm_merge(&merger, problem, solution, data->unique_rows, data->points.locality, arena));
    FSVM_TRY(solve(data, &merger.problem, settings, team, &merger.solution));
    fsvm_merge_undo(&merger, problem, solution);
    return FSVM_OK;
}

/* A textbook solver could take for ever to tell a narrow hard margin from none, so block SMO is run
 * first. It returns FSVM_UNBOUNDED if there is none, and its solution is discarded. */
static fsvm_status require_separable(const fsvm_smo_data *data, const fsvm_dual *problem,
                                     double cache_bytes, fsvm_team team, fsvm_arena *arena)
{
    int is_hard = 0;
    for (fsvm_index i = 0; i < problem->size; i++)
        is_hard |= isinf(problem->upper[i]) != 0;
    if (!is_hard)
        return FSVM_OK;
    const fsvm_smo_settings settings = {
        .tol = 1e-3, .max_iter = -1, .cache_bytes = cache_bytes, .shrinking = 1};
    fsvm_solution solution = {.beta = fsvm_arena_take_zeroed(arena, problem->size, sizeof(double))};
    solution.residual = fsvm_arena_take(arena, problem->size, sizeof(double));
    FSVM_TRY(arena->status);
    return solve(data, problem, &settings, team, &solution);
}

/* A small QP is not merged: it has its whole matrix anyway, and its path must not depend on the
 * form of the input. */
fsvm_status fsvm_smo_solve(const fsvm_smo_data *data, const fsvm_dual *problem,
                           const fsvm_smo_settings *settings, fsvm_team team,
                           fsvm_solution *solution)
{
    fsvm_arena arena = {0};
    const int is_textbook = settings->solver != FSVM_BLOCK_SMO;
    fsvm_status status = is_textbook
                             ? require_separable(data, problem, settings->cache_bytes, team, &arena)
                             : FSVM_OK;
    if (status == FSVM_OK)
        status = (data->unique_rows || data->points.locality) &&
                         problem->size > FSVM_SMALL_QP_SIZE && !is_textbook
                     ? solve_merged(data, problem, settings, team, solution, &arena)
                     : solve(data, problem, settings, team, solution);
    fsvm_arena_release(&arena);
    return status;
}

/* How many problems divide the cache among them. What is cached changes the rounding, so this must
 * not depend on the threads. */
static fsvm_index cache_parts(const fsvm_smo_data *data, fsvm_index count, fsvm_index largest,
                              const fsvm_smo_settings *settings)
{
    if (settings->solver != FSVM_BLOCK_SMO) /* they store all of the matrix or none */
        return 1;
    const double wanted =
        largest <= FSVM_SMALL_QP_SIZE
            ? 0
            : CACHED_FRACTION * fsvm_kernel_rows_useful_cache(&data->points, largest);
    return wanted == 0 ? count
                       : (fsvm_index)fsvm_lesser(fsvm_greater(settings->cache_bytes / wanted, 1),
                                                 (double)count);
}

int fsvm_smo_concurrency(const fsvm_smo_data *data, fsvm_index count, fsvm_index largest,
                         fsvm_team team, fsvm_smo_settings *settings)
{
    const fsvm_index parts = cache_parts(data, count, largest, settings);
    settings->cache_bytes /= (double)parts;
    const int fills_team = parts >= team.threads && count >= 4 * team.threads;
    if (!fills_team && largest >= LEAST_ROWS_FOR_TEAM)
        return 1;
    /* Even waking a thread takes longer than a few tiny problems. */
    team = fsvm_threads_for(team, (double)count * (double)largest * (double)largest);
    return (int)fsvm_min(team.threads, parts);
}
