#include "data/row_products.h"

#include <string.h>

#include "data/panel.h"

/* The features are cut into slices that do not depend on the threads, and their sums are added in
 * order. */
enum {
    MOST_SLICES = 16,
    PARTIAL_BYTES = 8 << 20, /* of all the slices' sums, beyond two */
    BAND = 168,              /* features of a panel that fit in the L1 cache, and no power of two */
    TILE_ROWS = 32,
    WIDEST_PANEL = 3 * FSVM_MAX_LANES / 2,
};

static const double ZEROS[TILE_ROWS];

typedef struct {
    const fsvm_rows *rows;
    const fsvm_table *table;
    fsvm_team team;
    fsvm_index slices;
    double *out, *partials, *bands;
} summing;

/* Adds the products of the rows from `column` on with the next few of them. */
static void add_panel(const fsvm_table *table, const fsvm_rows *band, fsvm_index column, int used,
                      double *sum)
{
    const fsvm_index n = band->count;
    const int width = (int)fsvm_round_up(used, table->lanes);
    fsvm_index chosen[WIDEST_PANEL];
    double panel[BAND * WIDEST_PANEL], tile[TILE_ROWS * WIDEST_PANEL];
    for (int j = 0; j < width; j++)
        chosen[j] = fsvm_min(column + j, n - 1);
    fsvm_panel_pack(panel, width, band, chosen, 1);
    for (fsvm_index top = column; top < n; top += TILE_ROWS) {
        const int height = (int)fsvm_min(TILE_ROWS, n - top);
        fsvm_row rows[TILE_ROWS];
        for (int i = 0; i < TILE_ROWS; i++)
            rows[i] = fsvm_rows_get(band, fsvm_min(top + i, n - 1));
        const fsvm_operands operands = {rows,
                                        (int)fsvm_round_up(height, FSVM_TILE_ROW_MULTIPLE),
                                        {panel, band->n_features, width},
                                        ZEROS,
                                        ZEROS};
        table->tile->dense_dot(&operands, tile);
        for (int i = 0; i < height; i++)
            for (int j = 0; j < used; j++)
                sum[(top + i) * n + column + j] += tile[i * width + j];
    }
}

static void slice_task(void *context, fsvm_index slice, int worker)
{
    const summing *job = context;
    const fsvm_index n = job->rows->count, n_features = job->rows->n_features;
    const fsvm_index end = n_features * (slice + 1) / job->slices;
    const int widest = (int)fsvm_min(job->table->tile->dense_width, WIDEST_PANEL);
    double *sum = slice == 0 ? job->out : job->partials + (slice - 1) * n * n;
    double *values = job->bands + worker * n * BAND;
    memset(sum, 0, (size_t)(n * n) * sizeof *sum);
    for (fsvm_index first = n_features * slice / job->slices; first < end; first += BAND) {
        const fsvm_index length = fsvm_min(BAND, end - first);
        for (fsvm_index i = 0; i < n; i++)
            fsvm_rows_copy(job->rows, i, first, length, values + i * length);
        const fsvm_matrix matrix = fsvm_matrix_of(n, length, values);
        const fsvm_rows band = fsvm_rows_borrow(&matrix);
        for (fsvm_index column = 0; column < n; column += widest)
            add_panel(job->table, &band, column, (int)fsvm_min(widest, n - column), sum);
        if (fsvm_monitor_poll(job->team.monitor) != FSVM_OK)
            return;
    }
}

static fsvm_status compute(summing *job, fsvm_arena *arena)
{
    const fsvm_index n = job->rows->count;
    job->partials = fsvm_arena_take(arena, (job->slices - 1) * n * n, sizeof(double));
    job->bands = fsvm_arena_take(arena, job->team.threads * n * BAND, sizeof(double));
    FSVM_TRY(arena->status);
    FSVM_TRY(fsvm_threads_run(job->team, job->slices, slice_task, job));
    for (fsvm_index slice = 1; slice < job->slices; slice++)
        job->table->sum->axpy(job->out, 1, job->partials + (slice - 1) * n * n, n * n);
    for (fsvm_index i = 0; i < n; i++)
        for (fsvm_index j = 0; j < i; j++)
            job->out[j * n + i] = job->out[i * n + j];
    return FSVM_OK;
}

fsvm_status fsvm_row_products_add(fsvm_rows *rows, const fsvm_simd *simd, fsvm_team team,
                                  fsvm_arena *arena)
{
    if (rows->layout != FSVM_DENSE || !fsvm_rows_are_wide(rows->count, rows->n_features))
        return FSVM_OK;
    double *out = fsvm_arena_take(arena, rows->count * rows->count, sizeof *out);
    FSVM_TRY(arena->status);
    rows->products = out;
    const fsvm_index bytes = rows->count * rows->count * (fsvm_index)sizeof(double);
    const fsvm_index most =
        fsvm_min(2 + PARTIAL_BYTES / (bytes + 1), rows->n_features / (8 * BAND));
    summing job = {.rows = rows, .table = simd->table[FSVM_DOUBLE], .slices = 2, .out = out};
    while (2 * job.slices <= fsvm_min(most, MOST_SLICES))
        job.slices *= 2;
    team.threads = (int)fsvm_min(team.threads, job.slices);
    job.team = fsvm_threads_for(team, 0.02 * (double)(rows->count * rows->stored));
    fsvm_arena scratch = {0};
    const fsvm_status status = compute(&job, &scratch);
    fsvm_arena_release(&scratch);
    return status;
}
