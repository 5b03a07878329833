#include "batch/route.h"

#include "base/rank.h"
#include "batch/factored_start.h"
#include "batch/primal.h"
#include "batch/start.h"
#include "linear/design.h"
#include "linear/solve.h"
#include "smo/small_qp.h"

enum {
    SAMPLE = 16,       /* rows that show the variance */
    LEAST_PASSES = 40, /* of coordinate descent: fewer are seldom enough */
};

/* The kernel solver computes about this many entries for each of its matrix. */
static const double KERNEL_PASSES = 2;

/* The rounding of ordinary updates keeps the sum of the variables far below this share of |b|_1. */
static const double LOST_EQUALITY = 1e-11;

/* Half the median squared distance within a sample. A mean would follow the largest rows. */
static fsvm_status find_variance(fsvm_router *router, const fsvm_batch *batch, fsvm_team team,
                                 fsvm_arena *arena)
{
    const fsvm_points points = fsvm_points_borrow(router->matrix, router->kernel, router->simd);
    const fsvm_index size = fsvm_min(SAMPLE, batch->size);
    fsvm_index rows[SAMPLE], count = 0;
    double square[SAMPLE * SAMPLE], distances[SAMPLE], scratch[SAMPLE];
    for (fsvm_index s = 0; s < size; s++)
        rows[s] = batch->rows[s * batch->size / size];
    fsvm_gram gram;
    fsvm_gram_init(&gram, &points, &points.rows[FSVM_DOUBLE], size, team, arena);
    FSVM_TRY(arena->status);
    FSVM_TRY(fsvm_gram_square(&gram, (fsvm_list){rows, size}, square, SAMPLE));
    for (fsvm_index i = 0; i < size; i++) {
        const fsvm_index j = (i + size / 2) % size;
        distances[count] =
            fabs(square[i * SAMPLE + i] + square[j * SAMPLE + j] - 2 * square[i * SAMPLE + j]);
        count += distances[count] > 0;
    }
    router->variance = count > 0 ? fsvm_rank_select(distances, scratch, count, count / 2) / 2 : 0;
    return FSVM_OK;
}

static double kernel_cost(const fsvm_router *router, fsvm_index size)
{
    const double length =
        (double)fsvm_matrix_stored(router->matrix) / (double)router->matrix->n_rows;
    return KERNEL_PASSES * (double)size * (double)size * (1 + 0.03 * length);
}

static fsvm_index affordable_passes(const fsvm_router *router, fsvm_index size)
{
    const fsvm_rows rows = fsvm_rows_borrow(router->matrix);
    return (fsvm_index)(kernel_cost(router, size) / fsvm_linear_pass_cost(&rows, size) / 2);
}

int fsvm_route_is_linear(const fsvm_router *router, fsvm_index size)
{
    const fsvm_rows rows = fsvm_rows_borrow(router->matrix);
    return router->avoids_kernel ||
           (router->has_linear_form && size > FSVM_SMALL_QP_SIZE &&
            fsvm_linear_newton_cost(&rows, size, 0) <= 4 * kernel_cost(router, size));
}

int fsvm_route_is_kernel(const fsvm_router *router, fsvm_index size)
{
    return !fsvm_route_is_linear(router, size) &&
           (!router->has_linear_form || size <= FSVM_SMALL_QP_SIZE ||
            affordable_passes(router, size) < LEAST_PASSES);
}

static int suits_linear_solvers(const fsvm_batch *batch)
{
    int suits = batch->formulation == FSVM_C_SVC || batch->formulation == FSVM_EPSILON_SVR;
    for (fsvm_index e = 0; suits && e < batch->n_variants * batch->size; e++)
        suits = isfinite(batch->bounds[e]);
    return suits;
}

fsvm_status fsvm_route_prepare(fsvm_router *router, const fsvm_matrix *matrix,
                               const fsvm_kernel *kernel, const fsvm_batch *batch,
                               fsvm_solver solver, fsvm_index smallest, fsvm_index largest,
                               const fsvm_simd *simd, fsvm_team team, fsvm_arena *arena)
{
    *router = (fsvm_router){.matrix = matrix, .kernel = kernel, .simd = simd};
    router->suits_linear_solvers = solver == FSVM_BLOCK_SMO && suits_linear_solvers(batch);
    router->has_linear_form = router->suits_linear_solvers && fsvm_expression_is_linear(kernel);
    router->avoids_kernel = fsvm_route_is_linear(router, smallest);
    if (!router->avoids_kernel)
        FSVM_TRY(fsvm_smo_prepare(&router->smo, matrix, kernel, largest, simd, team, arena));
    if (!fsvm_route_is_kernel(router, largest))
        FSVM_TRY(fsvm_design_prepare(&router->design, matrix, simd, team, arena));
    fsvm_arena scratch = {0};
    const fsvm_status status = find_variance(router, batch, team, &scratch);
    fsvm_arena_release(&scratch);
    return status;
}

fsvm_status fsvm_route_avoid_kernel(fsvm_router *router, fsvm_team team, fsvm_arena *arena)
{
    router->avoids_kernel = 1;
    return router->design.count > 0
               ? FSVM_OK
               : fsvm_design_prepare(&router->design, router->matrix, router->simd, team, arena);
}

int fsvm_route_concurrency(const fsvm_router *router, fsvm_index count, fsvm_index largest,
                           fsvm_team team, fsvm_smo_settings *settings)
{
    return router->avoids_kernel
               ? fsvm_linear_concurrency(&router->design, FSVM_AUTOMATIC, count, team)
               : fsvm_smo_concurrency(&router->smo, count, largest, team, settings);
}

/* Where K + D is indefinite, if only by rounding, the variables grow until the solver finds a ray,
 * overflows, or loses all its digits and gives up at a point that is worse than 0. */
static int has_diverged(fsvm_status status, const fsvm_solution *solution)
{
    if (status != FSVM_OK)
        return status == FSVM_UNBOUNDED || status == FSVM_OVERFLOW;
    const int gave_up = solution->stop == FSVM_ROUNDING || solution->stop == FSVM_STALLED;
    return gave_up && solution->certificate.dual < 0;
}

/* Whether the sum of the variables is further from 0 than their size explains. A start that is many
 * times the solution leaves its own rounding error there, and no pair update changes the sum. */
static int has_lost_equality(const fsvm_binary *binary)
{
    const fsvm_solution *solution = &binary->solution;
    if (solution->stop != FSVM_CONVERGED || fsvm_formulation_encloses(binary->problem.formulation))
        return 0;
    double norm = 0;
    for (fsvm_index i = 0; i < binary->problem.size; i++)
        norm += fabs(solution->beta[i]);
    return fabs(solution->certificate.sum) > LOST_EQUALITY * norm;
}

/* Turns a solution into the start of another solver, which computes its residual afresh. */
static void restart(fsvm_binary *binary)
{
    binary->solution.stop = FSVM_RUNNING;
    binary->solution.known_beta = NULL;
    binary->known_drift = 0;
    fsvm_start_make_feasible(binary);
}

/* A fit with max_iter keeps to pair updates, because those are what it counts. */
static fsvm_status solve_by_kernel(const fsvm_router *router, const fsvm_smo_settings *settings,
                                   fsvm_team team, fsvm_binary *binary)
{
    fsvm_smo_settings first = *settings;
    first.yields_to_low_rank = router->suits_linear_solvers && settings->max_iter < 0;
    FSVM_TRY(fsvm_smo_solve(&router->smo, &binary->problem, &first, team, &binary->solution));
    if (binary->solution.stop == FSVM_RUNNING) {
        FSVM_TRY(fsvm_factored_start(&router->smo.points, settings, binary->solution.most_rank,
                                     team, binary));
        restart(binary);
        FSVM_TRY(fsvm_smo_solve(&router->smo, &binary->problem, settings, team, &binary->solution));
    }
    if (!has_lost_equality(binary))
        return FSVM_OK;
    restart(binary);
    return fsvm_smo_solve(&router->smo, &binary->problem, settings, team, &binary->solution);
}

fsvm_status fsvm_route_solve(const fsvm_router *router, const fsvm_smo_settings *settings,
                             fsvm_team team, fsvm_binary *binary, fsvm_arena *arena)
{
    const fsvm_index size = binary->problem.size;
    const fsvm_primal primal = {router->matrix, &router->design, router->simd};
    if (fsvm_route_is_linear(router, size))
        return fsvm_primal_solve(&primal, settings, FSVM_AUTOMATIC, -1, team, binary, arena);
    if (!fsvm_route_is_kernel(router, size)) {
        FSVM_TRY(fsvm_primal_solve(&primal, settings, FSVM_DUAL_CD, affordable_passes(router, size),
                                   team, binary, arena));
        binary->weights = NULL; /* it has no more digits than the sum */
        if (binary->solution.stop != FSVM_STALLED && binary->solution.stop != FSVM_ROUNDING)
            return FSVM_OK;
        restart(binary);
    }
    binary->solver = settings->solver;
    binary->weights = NULL;
    const fsvm_status status = solve_by_kernel(router, settings, team, binary);
    return binary->problem.ridge && has_diverged(status, &binary->solution) ? FSVM_DIVERGED
                                                                            : status;
}
