#include "kernel/pairwise.h"

#include "kernel/gram.h"

/* Prepares x as the points and y as their columns, on a grid only if both are on it. */
static fsvm_status prepare_both(fsvm_points *points, fsvm_rows *others, const fsvm_kernel *kernel,
                                const fsvm_matrix *x, const fsvm_matrix *y, const fsvm_simd *simd,
                                fsvm_team team, fsvm_arena *arena)
{
    FSVM_TRY(fsvm_points_prepare(points, x, kernel, (fsvm_points_recipe){0}, simd, team, arena));
    *others = points->rows[FSVM_DOUBLE];
    if (!y)
        return FSVM_OK;
    if (fsvm_points_are_integer(points)) {
        fsvm_index n_off_grid;
        FSVM_TRY(fsvm_rows_encode(others, y, &points->rows[FSVM_DOUBLE].grid, NULL, &n_off_grid,
                                  simd, team, arena));
        if (n_off_grid == 0)
            return FSVM_OK;
        FSVM_TRY(fsvm_points_prepare(points, x, kernel, (fsvm_points_recipe){.needs_reals = 1},
                                     simd, team, arena));
    }
    return fsvm_points_prepare_others(points, others, y, team, arena);
}

static fsvm_status pairwise(const fsvm_kernel *kernel, const fsvm_matrix *x, const fsvm_matrix *y,
                            const fsvm_simd *simd, fsvm_team team, double *out, fsvm_arena *arena)
{
    fsvm_points points;
    fsvm_rows others;
    FSVM_TRY(prepare_both(&points, &others, kernel, x, y, simd, team, arena));
    fsvm_gram gram;
    fsvm_gram_init(&gram, &points, &others, others.count, team, arena);
    FSVM_TRY(arena->status);
    const fsvm_list rows = {NULL, x->n_rows}, columns = {NULL, others.count};
    return y ? fsvm_gram_block(&gram, rows, columns, out, others.count)
             : fsvm_gram_square(&gram, rows, out, others.count);
}

fsvm_status fsvm_pairwise_matrix(const fsvm_kernel *kernel, const fsvm_matrix *x,
                                 const fsvm_matrix *y, const fsvm_simd *simd, fsvm_team team,
                                 double *out)
{
    fsvm_arena arena = {0};
    const fsvm_status status = pairwise(kernel, x, y, simd, team, out, &arena);
    fsvm_arena_release(&arena);
    return status;
}

fsvm_status fsvm_pairwise_apply(const fsvm_kernel *kernel, const fsvm_matrix *x,
                                const fsvm_index *columns, fsvm_index count, const double *weights,
                                const fsvm_simd *simd, fsvm_team team, double *sums)
{
    fsvm_arena arena = {0};
    fsvm_points points;
    fsvm_gram gram;
    const fsvm_points_recipe recipe = {.is_for_fit = 1, .wants_single = 1};
    fsvm_status status = fsvm_points_prepare(&points, x, kernel, recipe, simd, team, &arena);
    if (status == FSVM_OK) {
        const fsvm_precision precision = points.has_single ? FSVM_SINGLE : FSVM_DOUBLE;
        fsvm_gram_init(&gram, &points, &points.rows[precision], count, team, &arena);
        status = arena.status;
    }
    if (status == FSVM_OK)
        status = fsvm_gram_apply(&gram, (fsvm_list){NULL, x->n_rows}, (fsvm_list){columns, count},
                                 weights, NULL, sums);
    fsvm_arena_release(&arena);
    return status;
}
