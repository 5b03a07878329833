#include "batch/held_out.h"

#include <string.h>

#include "kernel/low_rank.h"
#include "linear/solve.h"

enum {
    /* A factor of XX' costs about as much as this many fits on X. Its time is cubic in the rows. */
    LEAST_FACTORED_VARIANTS = 4,
    MOST_FACTORED_ROWS = 2048,
    MOST_WEIGHTS = 1 << 20, /* of the linear models that are solved at once */
};

/* The rounding of XX' may move a decision value by at most this share of the tolerance. */
static const double FACTOR_ERROR_SHARE = 1e-3;

static fsvm_batch_solutions take_solutions(const fsvm_batch *batch, uint8_t *stops,
                                           fsvm_arena *arena)
{
    const fsvm_index count = batch->n_variants;
    fsvm_batch_solutions out = {.n_variants = count, .reports.stop = stops};
    fsvm_reports *r = &out.reports;
    double **const numbers[] = {&out.bias,         &out.scale,     &out.epsilon,
                                &out.squared_norm, &out.tolerance, &out.rounding,
                                &out.drift,        &r->primal,     &r->dual,
                                &r->gap,           &r->violation,  &r->equality_residual,
                                &r->box_violation};
    for (size_t k = 0; k < sizeof numbers / sizeof *numbers; k++)
        *numbers[k] = fsvm_arena_take_zeroed(arena, count, sizeof(double));
    out.coef = fsvm_arena_take_zeroed(arena, count * batch->size, sizeof *out.coef);
    out.products = fsvm_arena_take_zeroed(arena, count * batch->size, sizeof *out.products);
    r->iterations = fsvm_arena_take_zeroed(arena, count, sizeof *r->iterations);
    r->solver = fsvm_arena_take_zeroed(arena, count, sizeof *r->solver);
    return out;
}

static fsvm_status solve_kernel(const fsvm_matrix *matrix, const fsvm_batch *batch,
                                const fsvm_held_out_method *method, const fsvm_simd *simd,
                                fsvm_team team, fsvm_held_out out, fsvm_arena *arena)
{
    fsvm_batch_solutions solved = take_solutions(batch, out.stops, arena);
    FSVM_TRY(arena->status);
    FSVM_TRY(fsvm_batch_solve(matrix, &method->kernel, batch, (fsvm_warm_start){NULL, 1},
                              &method->smo, simd, team, &solved));
    for (fsvm_index v = 0; v < batch->n_variants; v++)
        for (fsvm_index t = 0; t < out.places.count; t++)
            *out.values++ = solved.products[v * batch->size + out.places.index[t]] + solved.bias[v];
    return FSVM_OK;
}

/* The L1 solver takes the data transposed, with a column for each variable in turn. */
static fsvm_status transpose(const fsvm_matrix *matrix, const fsvm_batch *batch, fsvm_matrix *out,
                             fsvm_arena *arena)
{
    const fsvm_index n = batch->size, d = matrix->n_columns;
    double *values = fsvm_arena_take(arena, n * d, sizeof *values);
    FSVM_TRY(arena->status);
    for (fsvm_index i = 0; i < n; i++)
        for (fsvm_index j = 0; j < d; j++)
            values[j * n + i] = matrix->values[batch->rows[i] * d + j];
    *out = fsvm_matrix_of(d, n, values);
    return FSVM_OK;
}

/* Under the squared penalty, the decision values depend on X only through XX'. So many problems on
 * wide rows are solved on L, with LL' = XX', which has no more columns than rows. */
static fsvm_status factor_if_wide(fsvm_matrix *matrix, const fsvm_batch *batch,
                                  const fsvm_held_out_method *method, const fsvm_simd *simd,
                                  fsvm_team team, fsvm_arena *arena)
{
    const fsvm_index n = matrix->n_rows;
    if (batch->n_variants < LEAST_FACTORED_VARIANTS || n > MOST_FACTORED_ROWS ||
        fsvm_matrix_stored(matrix) < 2 * n * n)
        return FSVM_OK;
    fsvm_points points;
    FSVM_TRY(fsvm_points_prepare(&points, matrix, &method->kernel,
                                 (fsvm_points_recipe){.is_for_fit = 1}, simd, team, arena));
    FSVM_TRY(fsvm_points_find_error_scales(&points, matrix, arena));
    fsvm_index *rows = fsvm_arena_take(arena, n, sizeof *rows);
    FSVM_TRY(arena->status);
    double scale = 0, cost = 0;
    for (fsvm_index i = 0; i < n; i++) {
        rows[i] = i;
        scale = fsvm_greater(scale, points.error_scales[i]);
    }
    for (fsvm_index e = 0; e < batch->n_variants * batch->size; e++)
        cost += batch->bounds[e] / (double)batch->n_variants;
    if (DBL_EPSILON * scale * scale * cost > FACTOR_ERROR_SHARE * method->linear.tol)
        return FSVM_OK;
    fsvm_matrix factor;
    FSVM_TRY(fsvm_low_rank_factor(&points, (fsvm_list){rows, n}, n, team, &factor, arena));
    const fsvm_index rank = factor.n_columns;
    double *values = fsvm_arena_take(arena, n * rank, sizeof *values);
    FSVM_TRY(arena->status);
    for (fsvm_index i = 0; i < n; i++)
        fsvm_matrix_copy(&factor, i, 0, rank, NULL, values + i * rank);
    if (rank > 0)
        *matrix = fsvm_matrix_of(n, rank, values);
    return FSVM_OK;
}

static fsvm_linear_problem linear_problem(const fsvm_batch *batch, fsvm_index variant,
                                          const fsvm_held_out_method *method)
{
    return (fsvm_linear_problem){.size = batch->size,
                                 .rows = batch->rows,
                                 .target = batch->target + variant * batch->size,
                                 .cost = batch->bounds + variant * batch->size,
                                 .epsilon = batch->epsilons[variant],
                                 .intercept_scale = method->intercept_scale,
                                 .one_sided = fsvm_formulation_classifies(batch->formulation),
                                 .squared = batch->squared,
                                 .ordinary_error = method->ordinary_error};
}

static fsvm_status solve_linear(fsvm_matrix matrix, const fsvm_batch *batch,
                                const fsvm_held_out_method *method, const fsvm_simd *simd,
                                fsvm_team team, fsvm_held_out out, fsvm_arena *arena)
{
    const int is_l1 = method->linear.solver == FSVM_PROXIMAL_NEWTON;
    fsvm_matrix transposed;
    FSVM_TRY(is_l1 ? transpose(&matrix, batch, &transposed, arena)
                   : factor_if_wide(&matrix, batch, method, simd, team, arena));
    const fsvm_index d = matrix.n_columns, length = d + 1 + batch->size;
    const fsvm_index step = fsvm_min(team.threads + MOST_WEIGHTS / length, batch->n_variants);
    double *unknowns = fsvm_arena_take(arena, step * length, sizeof *unknowns);
    fsvm_linear_problem *problems = fsvm_arena_take(arena, step, sizeof *problems);
    fsvm_linear_solution *solved = fsvm_arena_take(arena, step, sizeof *solved);
    FSVM_TRY(arena->status);
    for (fsvm_index first = 0; first < batch->n_variants; first += step) {
        const fsvm_index count = fsvm_min(step, batch->n_variants - first);
        memset(unknowns, 0, (size_t)(count * length) * sizeof *unknowns);
        for (fsvm_index k = 0; k < count; k++) {
            double *w = unknowns + k * length;
            problems[k] = linear_problem(batch, first + k, method);
            solved[k] = (fsvm_linear_solution){.w = w, .beta = w + d + 1};
        }
        FSVM_TRY(fsvm_linear_solve(is_l1 ? &transposed : &matrix, problems, solved, count,
                                   &method->linear, simd, team));
        for (const fsvm_linear_solution *s = solved; s < solved + count; s++) {
            *out.stops++ = (uint8_t)s->stop;
            for (fsvm_index t = 0; t < out.places.count; t++) {
                const fsvm_row row = fsvm_matrix_row(&matrix, batch->rows[out.places.index[t]]);
                *out.values++ = fsvm_row_dot(simd->table[FSVM_DOUBLE]->sum, row, s->w) + s->w[d];
            }
        }
    }
    return FSVM_OK;
}

fsvm_status fsvm_held_out_solve(const fsvm_matrix *matrix, const fsvm_batch *batch,
                                const fsvm_held_out_method *method, const fsvm_simd *simd,
                                fsvm_team team, fsvm_held_out out, fsvm_arena *arena)
{
    return method->is_linear ? solve_linear(*matrix, batch, method, simd, team, out, arena)
                             : solve_kernel(matrix, batch, method, simd, team, out, arena);
}
