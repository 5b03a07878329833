#include "kernel/gram.h"

#include <float.h>
#include <math.h>
#include <string.h>

#include "kernel/precomputed.h"

enum {
    TASKS_WANTED = 32,
    LEAST_TASK_ROWS = 32, /* fewer would not repay reading the panels */
    ROW_OVERHEAD = 48, /* loading a row and summing its values cost as much as this many values */
};

struct fsvm_gram_worker {
    fsvm_tiler tiler;
    void *partials;
};

/* One block of columns against a range of rows. Task t has rows from first_row + t * task_rows. */
typedef struct {
    fsvm_gram *gram;
    fsvm_list rows;
    fsvm_index first_row, first_column, task_rows;

    void *out;
    fsvm_index stride;
    int is_triangle; /* whether the panels above the diagonal are left out */

    double *sums;
    double weight_scale; /* brings the weights into the range of single precision */
    float *const *keep;

    /* By symmetry, the rows from mirror_from to mirror_to also give the entries above the diagonal,
     * which add to the sums of the columns. Each task has its own line of mirrored, and the lines
     * are added in order, so the result does not depend on the threads. */
    fsvm_index mirror_from, mirror_to;
    const double *row_weights; /* divided by row_scale */
    double row_scale;
    void *mirrored;
} pass;

typedef struct {
    const pass *pass;
    fsvm_index task, first_row;
    int n_rows;
    void *partials; /* of each row's sum: NULL until a tile comes, as all may be skipped */
    struct fsvm_gram_worker *worker;
} sweep;

void fsvm_gram_init(fsvm_gram *gram, const fsvm_points *points, const fsvm_rows *source,
                    fsvm_index capacity, fsvm_team team, fsvm_arena *arena)
{
    const size_t size = fsvm_real_size(source->precision);
    *gram = (fsvm_gram){.team = team, .cost = fsvm_points_cost(points, source->precision)};
    fsvm_columns_init(&gram->columns, points, source, capacity, arena);
    gram->weights = fsvm_arena_take(arena, gram->columns.capacity, size);
    if (fsvm_points_are_precomputed(points))
        gram->precomputed_sums =
            fsvm_arena_take(arena, source->count, sizeof *gram->precomputed_sums);
    gram->workers = fsvm_arena_take(arena, team.threads, sizeof *gram->workers);
    for (int w = 0; gram->workers && w < team.threads; w++) {
        fsvm_tiler_init(&gram->workers[w].tiler, &gram->columns, arena);
        gram->workers[w].partials = fsvm_arena_take(arena, FSVM_SWEEP_ROWS * FSVM_MAX_LANES, size);
    }
}

static fsvm_precision precision_of(const fsvm_gram *gram)
{
    return gram->columns.table->precision;
}

static void pack_task(void *columns, fsvm_index panel, int worker)
{
    fsvm_columns_pack_panel(columns, (int)panel);
    (void)worker;
}

static fsvm_status pack_columns(pass *job, fsvm_list columns, fsvm_index first)
{
    job->first_column = first;
    fsvm_columns *packed = &job->gram->columns;
    const int is_among_points = packed->source == &packed->points->rows[precision_of(job->gram)];
    packed->locality = job->sums && is_among_points ? packed->points->locality : NULL;
    const int panels = fsvm_columns_choose(packed, columns.index, first,
                                           (int)fsvm_min(packed->capacity, columns.count - first));
    const double values = (double)packed->count * (double)packed->source->n_features;
    return fsvm_threads_run(fsvm_threads_for(job->gram->team, values), panels, pack_task, packed);
}

static double scale_of(const fsvm_gram *gram, const double *weights, fsvm_index count)
{
    double scale = DBL_MIN;
    if (precision_of(gram) == FSVM_DOUBLE)
        return 1;
    for (fsvm_index j = 0; j < count; j++)
        scale = fsvm_greater(scale, fabs(weights[j]));
    return scale;
}

static void pack_weights(pass *job, const double *weights)
{
    const fsvm_columns *columns = &job->gram->columns;
    weights += job->first_column;
    job->weight_scale = scale_of(job->gram, weights, columns->count);
    for (int j = 0; j < columns->padded_count; j++)
        fsvm_real_set(precision_of(job->gram), job->gram->weights, j,
                      j < columns->count ? weights[j] / job->weight_scale : 0);
}

/* With few rows, tasks are smaller, so that many threads have work and the last task does not keep
 * them waiting. */
static fsvm_index task_rows_for(fsvm_index n_rows)
{
    fsvm_index rows = FSVM_SWEEP_ROWS;
    while (rows > LEAST_TASK_ROWS && n_rows < TASKS_WANTED * rows)
        rows /= 2;
    return rows;
}

static fsvm_status run_pass(pass *job, fsvm_task task)
{
    fsvm_gram *gram = job->gram;
    const fsvm_index n_rows = job->rows.count - job->first_row;
    const double work = (double)n_rows * (gram->columns.padded_count + ROW_OVERHEAD) * gram->cost;
    const fsvm_status status = fsvm_threads_run(fsvm_threads_for(gram->team, work),
                                                fsvm_chunks(n_rows, job->task_rows), task, job);
    gram->entries += n_rows * gram->columns.count;
    for (int w = 0; w < gram->team.threads; w++) {
        gram->entries -= gram->workers[w].tiler.skipped;
        gram->workers[w].tiler.skipped = 0;
    }
    return status;
}

static sweep sweep_task(const pass *job, fsvm_index task, int worker, fsvm_tile_visitor visit)
{
    const fsvm_index first_row = job->first_row + task * job->task_rows;
    sweep state = {.pass = job,
                   .task = task,
                   .first_row = first_row,
                   .n_rows = (int)fsvm_min(job->task_rows, job->rows.count - first_row),
                   .worker = &job->gram->workers[worker]};
    fsvm_columns columns = job->gram->columns;
    if (job->is_triangle) {
        const fsvm_index diagonal = first_row + state.n_rows - job->first_column;
        columns.count = (int)fsvm_min(columns.count, fsvm_round_up(diagonal, columns.panel_width));
        state.worker->tiler.skipped += state.n_rows * (job->gram->columns.count - columns.count);
    }
    fsvm_tiler_sweep(&state.worker->tiler, &columns, job->rows.index, first_row, state.n_rows,
                     visit, &state);
    return state;
}

static int real_columns(const pass *job, const fsvm_tile *tile)
{
    return (int)fsvm_min(tile->width, job->gram->columns.count - tile->first_column);
}

static void store_tile(void *context, const fsvm_tile *tile)
{
    const sweep *state = context;
    const pass *job = state->pass;
    const fsvm_precision precision = precision_of(job->gram);
    const fsvm_index corner =
        (state->first_row + tile->first_row) * job->stride + job->first_column + tile->first_column;
    const size_t bytes = (size_t)real_columns(job, tile) * fsvm_real_size(precision);
    for (int i = 0; i < tile->n_rows; i++)
        memcpy(fsvm_real_at(precision, job->out, corner + i * job->stride),
               fsvm_real_at(precision, tile->values, i * tile->width), bytes);
}

static void store_task(void *job, fsvm_index task, int worker)
{
    sweep_task(job, task, worker, store_tile);
}

fsvm_status fsvm_gram_block(fsvm_gram *gram, fsvm_list rows, fsvm_list columns, void *out,
                            fsvm_index stride)
{
    pass job = {.gram = gram,
                .rows = rows,
                .task_rows = task_rows_for(rows.count),
                .out = out,
                .stride = stride};
    for (fsvm_index j = 0; j < columns.count; j += gram->columns.capacity) {
        FSVM_TRY(pack_columns(&job, columns, j));
        FSVM_TRY(run_pass(&job, store_task));
    }
    return FSVM_OK;
}

/* Writes what a tile has below the diagonal to its mirror image, while the tile is in the cache. */
static inline void transpose_tile(fsvm_precision precision, const pass *job, const fsvm_tile *tile,
                                  fsvm_index top, fsvm_index left)
{
    const void *values = tile->values;
    const fsvm_index n_rows = tile->n_rows, width = tile->width;
    for (int j = 0, n_columns = real_columns(job, tile); j < n_columns; j++) {
        void *out = fsvm_real_at(precision, job->out, (left + j) * job->stride + top);
        for (fsvm_index i = fsvm_max(left + j + 1 - top, 0); i < n_rows; i++)
            fsvm_real_set(precision, out, i, fsvm_real_get(precision, values, i * width + j));
    }
}

static void store_symmetric_tile(void *context, const fsvm_tile *tile)
{
    const sweep *state = context;
    const pass *job = state->pass;
    const fsvm_precision precision = precision_of(job->gram);
    const fsvm_index top = state->first_row + tile->first_row;
    const fsvm_index left = job->first_column + tile->first_column;
    const fsvm_index n_columns = real_columns(job, tile);
    for (fsvm_index i = fsvm_max(left - top, 0); i < tile->n_rows; i++)
        memcpy(fsvm_real_at(precision, job->out, (top + i) * job->stride + left),
               fsvm_real_at(precision, tile->values, i * tile->width),
               (size_t)fsvm_min(n_columns, top + i + 1 - left) * fsvm_real_size(precision));
    if (precision == FSVM_DOUBLE)
        transpose_tile(FSVM_DOUBLE, job, tile, top, left);
    else
        transpose_tile(FSVM_SINGLE, job, tile, top, left);
}

static void store_symmetric_task(void *job, fsvm_index task, int worker)
{
    sweep_task(job, task, worker, store_symmetric_tile);
}

fsvm_status fsvm_gram_square(fsvm_gram *gram, fsvm_list points, void *out, fsvm_index stride)
{
    if (gram->precomputed_sums)
        return fsvm_precomputed_square(gram, points, out, stride);
    pass job = {.gram = gram,
                .rows = points,
                .task_rows = task_rows_for(points.count),
                .out = out,
                .stride = stride,
                .is_triangle = 1};
    for (fsvm_index j = 0; j < points.count; j += gram->columns.capacity) {
        FSVM_TRY(pack_columns(&job, points, j));
        job.first_row = j;
        FSVM_TRY(run_pass(&job, store_symmetric_task));
    }
    return FSVM_OK;
}

static inline void keep_column(fsvm_precision precision, const fsvm_tile *tile, int j, float *out)
{
    for (int i = 0; i < tile->n_rows; i++)
        out[i] = (float)fsvm_real_get(precision, tile->values, i * tile->width + j);
}

static void keep_tile(const sweep *state, const fsvm_tile *tile)
{
    const pass *job = state->pass;
    for (int j = 0; j < real_columns(job, tile); j++) {
        float *out = job->keep[job->first_column + tile->first_column + j];
        if (out && precision_of(job->gram) == FSVM_DOUBLE)
            keep_column(FSVM_DOUBLE, tile, j, out + state->first_row + tile->first_row);
        else if (out)
            keep_column(FSVM_SINGLE, tile, j, out + state->first_row + tile->first_row);
    }
}

static void mirror_tile(const sweep *state, const fsvm_tile *tile)
{
    const pass *job = state->pass;
    const fsvm_index top = state->first_row + tile->first_row;
    const fsvm_index from = fsvm_max(top, job->mirror_from);
    const fsvm_index to = fsvm_min(top + tile->n_rows, job->mirror_to);
    const fsvm_columns *columns = &job->gram->columns;
    const fsvm_precision precision = precision_of(job->gram);
    if (from < to)
        columns->table->sum->columns(
            fsvm_real_at(precision, tile->values, (from - top) * tile->width), (int)(to - from),
            tile->width, job->row_weights + from,
            fsvm_real_at(precision, job->mirrored,
                         state->task * columns->capacity + tile->first_column));
}

static void sum_tile(void *context, const fsvm_tile *tile)
{
    sweep *state = context;
    const fsvm_gram *gram = state->pass->gram;
    const fsvm_table *table = gram->columns.table;
    if (!state->partials)
        state->partials =
            memset(state->worker->partials, 0,
                   (size_t)(state->n_rows * table->lanes) * fsvm_real_size(table->precision));
    table->sum->rows(
        tile->values, tile->n_rows, tile->width,
        fsvm_real_at(table->precision, gram->weights, tile->first_column),
        fsvm_real_at(table->precision, state->partials, tile->first_row * table->lanes));
    if (state->pass->keep)
        keep_tile(state, tile);
    if (state->pass->mirrored)
        mirror_tile(state, tile);
}

static void sum_task(void *context, fsvm_index task, int worker)
{
    const pass *job = context;
    const sweep state = sweep_task(job, task, worker, sum_tile);
    if (!state.partials)
        return;
    double totals[FSVM_SWEEP_ROWS];
    job->gram->columns.table->sum->fold(state.partials, state.n_rows, totals);
    for (int i = 0; i < state.n_rows; i++)
        job->sums[state.first_row + i] += job->weight_scale * totals[i];
}

fsvm_status fsvm_gram_apply(fsvm_gram *gram, fsvm_list rows, fsvm_list columns,
                            const double *weights, float *const *keep, double *sums)
{
    if (gram->precomputed_sums && !keep)
        return fsvm_precomputed_apply(gram, rows, columns, weights, sums);
    pass job = {.gram = gram,
                .rows = rows,
                .task_rows = task_rows_for(rows.count),
                .sums = sums,
                .keep = keep};
    for (fsvm_index j = 0; keep && gram->columns.points->locality && j < columns.count; j++)
        if (keep[j]) /* for the tiles that are skipped */
            memset(keep[j], 0, (size_t)rows.count * sizeof *keep[j]);
    for (fsvm_index j = 0; j < columns.count; j += gram->columns.capacity) {
        FSVM_TRY(pack_columns(&job, columns, j));
        pack_weights(&job, weights);
        FSVM_TRY(run_pass(&job, sum_task));
    }
    return FSVM_OK;
}

static void add_mirrored(const pass *job, fsvm_index lines)
{
    const fsvm_columns *columns = &job->gram->columns;
    const fsvm_precision precision = precision_of(job->gram);
    for (fsvm_index line = 1; line < lines; line++)
        columns->table->sum->axpy(job->mirrored, 1,
                                  fsvm_real_at(precision, job->mirrored, line * columns->capacity),
                                  columns->count);
    for (int j = 0; j < columns->count; j++)
        job->sums[job->first_column + j] +=
            job->row_scale * fsvm_real_get(precision, job->mirrored, j);
}

static fsvm_status apply_leading(pass *job, const double *weights, fsvm_arena *arena)
{
    const fsvm_columns *columns = &job->gram->columns;
    const size_t line_bytes = (size_t)columns->capacity * fsvm_real_size(precision_of(job->gram));
    const fsvm_list leading = {job->rows.index, job->mirror_to};
    double *scaled = fsvm_arena_take(arena, leading.count, sizeof *scaled);
    job->mirrored = fsvm_arena_take(arena, fsvm_chunks(leading.count, job->task_rows), line_bytes);
    FSVM_TRY(arena->status);
    job->row_scale = scale_of(job->gram, weights, leading.count);
    job->row_weights = scaled;
    for (fsvm_index j = 0; j < leading.count; j++)
        scaled[j] = weights[j] / job->row_scale;

    for (fsvm_index j = 0; j < leading.count; j += columns->capacity) {
        const fsvm_index lines = fsvm_chunks(leading.count - j, job->task_rows);
        memset(job->mirrored, 0, (size_t)lines * line_bytes);
        FSVM_TRY(pack_columns(job, leading, j));
        pack_weights(job, weights);
        job->first_row = j;
        job->mirror_from = j + columns->count;
        FSVM_TRY(run_pass(job, sum_task));
        add_mirrored(job, lines);
    }
    return FSVM_OK;
}

fsvm_status fsvm_gram_apply_leading(fsvm_gram *gram, fsvm_list rows, fsvm_index n_columns,
                                    const double *weights, double *sums)
{
    if (gram->precomputed_sums)
        return fsvm_precomputed_apply(gram, rows, (fsvm_list){rows.index, n_columns}, weights,
                                      sums);
    fsvm_arena arena = {0};
    pass job = {.gram = gram,
                .rows = rows,
                .task_rows = task_rows_for(rows.count),
                .sums = sums,
                .mirror_to = n_columns};
    const fsvm_status status = apply_leading(&job, weights, &arena);
    fsvm_arena_release(&arena);
    return status;
}
