/* Left-looking, a panel of columns at a time, so that nearly all the work is in the dot tile. */
#include "data/cholesky.h"

#include <float.h>
#include <math.h>
#include <string.h>

#include "data/product.h"

enum { WIDEST_PANEL = 3 * FSVM_MAX_LANES / 2, BAND = 64 };

static const double ZEROS[BAND];

typedef struct {
    const fsvm_cholesky *cholesky;
    fsvm_index first; /* column */
    int width;
    double least[WIDEST_PANEL], inverse[WIDEST_PANEL]; /* of the panel's pivots */
} step;

static int panel_width(const fsvm_cholesky *cholesky)
{
    return (int)fsvm_min(cholesky->table->tile->dense_width, WIDEST_PANEL);
}

void fsvm_cholesky_init(fsvm_cholesky *cholesky, fsvm_index size, const fsvm_simd *simd,
                        fsvm_arena *arena)
{
    *cholesky = (fsvm_cholesky){.table = simd->table[FSVM_DOUBLE], .size = size};
    cholesky->matrix = fsvm_arena_take(arena, size * size, sizeof(double));
    cholesky->panel = fsvm_arena_take(arena, size * WIDEST_PANEL, sizeof(double));
}

static double *row_of(const fsvm_cholesky *cholesky, fsvm_index i)
{
    return cholesky->matrix + fsvm_min(i, cholesky->size - 1) * cholesky->size;
}

/* Fills a tile with the products of the columns to the left of the panel, for count rows. */
static void multiply_left(const step *at, fsvm_index first, int count, double *tile)
{
    const fsvm_cholesky *cholesky = at->cholesky;
    const int padded = (int)fsvm_round_up(count, FSVM_TILE_ROW_MULTIPLE);
    fsvm_row rows[BAND];
    for (int i = 0; i < padded; i++)
        rows[i] = (fsvm_row){row_of(cholesky, first + fsvm_min(i, count - 1)), NULL, at->first};
    const fsvm_operands operands = {
        rows, padded, {cholesky->panel, at->first, panel_width(cholesky)}, ZEROS, ZEROS};
    cholesky->table->tile->dense_dot(&operands, tile);
}

static void factor_diagonal_block(step *at)
{
    double tile[BAND * WIDEST_PANEL];
    multiply_left(at, at->first, at->width, tile);
    for (int i = 0; i < at->width; i++) {
        double *row = row_of(at->cholesky, at->first + i) + at->first;
        for (int j = 0; j <= i; j++) {
            const double *above = row_of(at->cholesky, at->first + j) + at->first;
            double value = row[j] - tile[i * panel_width(at->cholesky) + j];
            for (int k = 0; k < j; k++)
                value -= row[k] * above[k];
            /* A negative pivot can only be rounding error, and its size is an estimate of that. */
            row[j] = j < i ? value * at->inverse[j] : sqrt(fsvm_greater(at->least[j], fabs(value)));
        }
        at->inverse[i] = 1 / row[i];
    }
}

/* Finishes the panel's entries in a band of rows below its diagonal block. Each row has a lane, and
 * the entries are kept with the other sign, so that substitution only adds. */
static void band_task(void *context, fsvm_index task, int worker)
{
    const step *at = context;
    const fsvm_cholesky *cholesky = at->cholesky;
    const fsvm_index first = at->first + at->width + task * BAND;
    const int count = (int)fsvm_min(BAND, cholesky->size - first);
    const int lanes = (int)fsvm_round_up(count, cholesky->table->lanes);
    double tile[BAND * WIDEST_PANEL], columns[WIDEST_PANEL * BAND];
    multiply_left(at, first, count, tile);
    for (int i = 0; i < lanes; i++) {
        const double *row = row_of(cholesky, first + i) + at->first;
        for (int j = 0; j < at->width; j++)
            columns[j * lanes + i] = i < count ? row[j] - tile[i * at->width + j] : 0;
    }
    for (int j = 0; j < at->width; j++) {
        const double *above = row_of(cholesky, at->first + j) + at->first;
        cholesky->table->sum->columns(columns, j, lanes, above, columns + j * lanes);
        cholesky->table->map->scale(columns + j * lanes, -at->inverse[j], lanes);
    }
    for (int i = 0; i < count; i++) {
        double *row = row_of(cholesky, first + i) + at->first;
        for (int j = 0; j < at->width; j++)
            row[j] = -columns[j * lanes + i];
    }
    (void)worker;
}

fsvm_status fsvm_cholesky_factor(const fsvm_cholesky *cholesky, fsvm_team team)
{
    const int width = panel_width(cholesky);
    const double ridge = (32 + (double)cholesky->size) * DBL_EPSILON;
    for (fsvm_index first = 0; first < cholesky->size; first += width) {
        step at = {cholesky, first, (int)fsvm_min(width, cholesky->size - first), {0}, {0}};
        for (int j = 0; j < width; j++) {
            double *row = row_of(cholesky, first + j);
            for (fsvm_index k = 0; k < first; k++)
                cholesky->panel[k * width + j] = row[k];
            if (j < at.width) {
                at.least[j] = fsvm_greater(ridge * row[first + j], DBL_MIN);
                row[first + j] += at.least[j];
            }
        }
        factor_diagonal_block(&at);
        const fsvm_index below = cholesky->size - first - at.width;
        FSVM_TRY(fsvm_threads_run(fsvm_threads_for(team, 0.05 * (double)(below * first * width)),
                                  fsvm_chunks(below, BAND), band_task, &at));
    }
    return FSVM_OK;
}

void fsvm_cholesky_solve(const fsvm_cholesky *cholesky, double *vector)
{
    const fsvm_sum_ops *sum = cholesky->table->sum;
    for (fsvm_index i = 0; i < cholesky->size; i++) {
        const double *row = row_of(cholesky, i);
        vector[i] = (vector[i] - sum->dot(row, vector, i)) / row[i];
    }
    for (fsvm_index i = cholesky->size - 1; i >= 0; i--) {
        const double *row = row_of(cholesky, i);
        vector[i] /= row[i];
        sum->axpy(vector, -vector[i], row, i);
    }
}

/* Replaces the factor by the transpose of its inverse. scratch has the size of the matrix. */
static void invert_factor(const fsvm_cholesky *cholesky, double *scratch)
{
    const fsvm_index n = cholesky->size;
    memset(scratch, 0, (size_t)(n * n) * sizeof *scratch);
    for (fsvm_index i = 0; i < n; i++) {
        const double *row = row_of(cholesky, i), pivot = 1 / row[i];
        for (fsvm_index k = 0; k < i; k++)
            cholesky->table->sum->axpy(scratch + i * n, -row[k] * pivot, scratch + k * n,
                                       fsvm_min(fsvm_round_up(k + 1, FSVM_MAX_LANES), n));
        scratch[i * n + i] = pivot;
    }
    for (fsvm_index i = 0; i < n; i++)
        for (fsvm_index k = 0; k < n; k++)
            cholesky->matrix[i * n + k] = scratch[k * n + i];
}

fsvm_status fsvm_cholesky_invert(const fsvm_matrix *matrix, const fsvm_simd *simd, fsvm_team team,
                                 double *out)
{
    const fsvm_index n = matrix->n_rows;
    fsvm_arena arena = {0};
    fsvm_cholesky cholesky;
    fsvm_cholesky_init(&cholesky, n, simd, &arena);
    fsvm_status status = arena.status;
    if (status == FSVM_OK) {
        memcpy(cholesky.matrix, matrix->values, (size_t)(n * n) * sizeof *out);
        status = fsvm_cholesky_factor(&cholesky, team);
    }
    if (status == FSVM_OK) {
        invert_factor(&cholesky, out);
        const fsvm_matrix root = fsvm_matrix_of(n, n, cholesky.matrix);
        status = fsvm_product_compute(&(fsvm_product){root, root, 1, out}, simd, team);
    }
    fsvm_arena_release(&arena);
    return status;
}
