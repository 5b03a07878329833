#include "kernel/pairwise.h"

#include "kernel/gram.h"

static fsvm_status pairwise(const fsvm_kernel *kernel, const fsvm_matrix *x, const fsvm_matrix *y,
                            const fsvm_simd *simd, fsvm_team team, double *out, fsvm_arena *arena)
{
    fsvm_points points;
    FSVM_TRY(fsvm_points_prepare(&points, x, kernel, simd, team, arena));
    fsvm_rows others = points.rows[FSVM_DOUBLE];
    if (y)
        FSVM_TRY(fsvm_points_prepare_others(&points, &others, y, team, arena));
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
    fsvm_status status = fsvm_points_prepare_for_fit(&points, x, kernel, 1, simd, team, &arena);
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
