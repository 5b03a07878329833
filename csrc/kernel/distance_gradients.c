#include "kernel/distance_gradients.h"

#include <string.h>

/* The derivative tile takes three vectors of points at once. */
enum { TILE_VECTORS = 3 };

typedef struct {
    const fsvm_matrix *x;
    const double *weights;
    int width;
    double *panel, *tile, *sums;
} strip;

/* Packs the points from `first` on, and their columns of the weights. The last point fills up. */
static void pack(const strip *own, fsvm_index first, int count)
{
    const fsvm_index n = own->x->n_rows, d = own->x->n_columns;
    for (int j = 0; j < own->width; j++) {
        const double *point = own->x->values + (first + fsvm_min(j, count - 1)) * d;
        for (fsvm_index k = 0; k < d; k++)
            own->panel[k * own->width + j] = point[k];
    }
    for (fsvm_index i = 0; i < n; i++)
        memcpy(own->tile + i * own->width, own->weights + i * n + first,
               (size_t)count * sizeof(double));
    memset(own->sums, 0, (size_t)(d * own->width) * sizeof(double));
}

fsvm_status fsvm_distance_gradients_compute(fsvm_measure measure, const fsvm_matrix *x,
                                            const double *weights, const fsvm_simd *simd,
                                            double *out)
{
    const fsvm_table *table = simd->table[FSVM_DOUBLE];
    const fsvm_index n = x->n_rows, d = x->n_columns;
    const int width = TILE_VECTORS * table->lanes;
    fsvm_arena arena = {0};
    strip own = {.x = x, .weights = weights, .width = width};
    own.panel = fsvm_arena_take(&arena, d * width, sizeof(double));
    own.sums = fsvm_arena_take(&arena, d * width, sizeof(double));
    own.tile = fsvm_arena_take_zeroed(&arena, n * width, sizeof(double));
    fsvm_row *rows = fsvm_arena_take(&arena, n, sizeof *rows);
    const fsvm_status status = arena.status;

    for (fsvm_index i = 0; status == FSVM_OK && i < n; i++)
        rows[i] = fsvm_matrix_row(x, i);
    const fsvm_operands operands = {rows, (int)n, {own.panel, d, width}, NULL, NULL};
    for (fsvm_index first = 0; status == FSVM_OK && first < n; first += width) {
        const int count = (int)fsvm_min(width, n - first);
        pack(&own, first, count);
        table->derivative->dense(measure, &operands, own.tile, own.sums);
        for (int j = 0; j < count; j++)
            for (fsvm_index k = 0; k < d; k++)
                out[(first + j) * d + k] = own.sums[k * width + j];
    }
    fsvm_arena_release(&arena);
    return status;
}
