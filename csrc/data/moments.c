#include "data/moments.h"

#include <string.h>

/* The rows are cut into slices by their number alone. Each slice has a sum of its own, and those
 * are added in order, so the threads leave no trace in the result. */
enum {
    MOST_SLICES = 16,
    PARTIAL_BYTES = 16 << 20, /* of all the slices' sums, beyond two */
    CHUNK = 128,              /* rows that are packed at a time */
    BAND = 32,
    WIDEST_PANEL = 3 * FSVM_MAX_LANES / 2,
    SHALLOW = 6, /* features up to which a tile would be mostly padding */
};

static const double ZEROS[BAND];

typedef struct {
    const fsvm_moments *moments;
    const fsvm_index *chosen;
    const double *weights;
    fsvm_index count, slices;
} addition;

static double scalar_cost(const fsvm_rows *rows)
{
    const double length = (double)rows->stored / (double)fsvm_max(rows->count, 1) + 2;
    return 0.4 * length * length;
}

static double tile_cost(const fsvm_rows *rows)
{
    const double depth = (double)rows->depth;
    return 0.025 * depth * (depth + 2 * WIDEST_PANEL) + depth;
}

static int uses_tiles(const fsvm_rows *rows)
{
    return rows->depth > SHALLOW && tile_cost(rows) < scalar_cost(rows);
}

double fsvm_moments_cost(const fsvm_rows *rows)
{
    return uses_tiles(rows) ? tile_cost(rows) : scalar_cost(rows);
}

static fsvm_index scratch_length(const fsvm_moments *moments)
{
    return uses_tiles(moments->rows) ? (moments->size + WIDEST_PANEL) * CHUNK : 0;
}

static fsvm_index slices_for(const fsvm_moments *moments, fsvm_index count)
{
    const double overhead = 30e3 + 8 * (double)(moments->size * moments->size);
    const double worthwhile = (double)count * fsvm_moments_cost(moments->rows) / overhead;
    fsvm_index slices = 1;
    while (2 * slices <= moments->most_slices && 2 * (double)slices <= worthwhile)
        slices *= 2;
    return slices;
}

void fsvm_moments_init(fsvm_moments *moments, const fsvm_rows *rows, const fsvm_simd *simd,
                       fsvm_team team, fsvm_arena *arena)
{
    const fsvm_index size = rows->depth + 1, entries = size * size;
    const fsvm_index fitting = 2 + PARTIAL_BYTES / (fsvm_index)sizeof(double) / entries;
    *moments = (fsvm_moments){.rows = rows,
                              .table = simd->table[FSVM_DOUBLE],
                              .team = team,
                              .size = size,
                              .most_slices = (int)fsvm_min(MOST_SLICES, fitting)};
    moments->most_slices = (int)slices_for(moments, rows->count);
    moments->team.threads = (int)fsvm_min(team.threads, moments->most_slices);
    moments->matrix = fsvm_arena_take_zeroed(arena, entries, sizeof(double));
    moments->partials =
        fsvm_arena_take(arena, (moments->most_slices - 1) * entries, sizeof(double));
    moments->scratch =
        fsvm_arena_take(arena, moments->team.threads * scratch_length(moments), sizeof(double));
}

void fsvm_moments_clear(fsvm_moments *moments)
{
    memset(moments->matrix, 0, (size_t)(moments->size * moments->size) * sizeof(double));
}

static void add_row(fsvm_row row, double weight, fsvm_index size, double *sum)
{
    const double *values = row.values;
    double *last = sum + (size - 1) * size;
    for (fsvm_index a = 0; a < row.length; a++) {
        const fsvm_index feature = row.features ? row.features[a] : a;
        const double weighted = weight * values[a];
        double *line = sum + feature * size;
        for (fsvm_index b = 0; b <= a; b++)
            line[row.features ? row.features[b] : b] += weighted * values[b];
        last[feature] += weighted;
    }
    last[size - 1] += weight;
}

/* The tile's rows are features, and it sums over the chunk's data rows. */
static void transpose_chunk(const addition *job, fsvm_index first, int count, double *features)
{
    const fsvm_rows *rows = job->moments->rows;
    if (rows->layout != FSVM_DENSE)
        memset(features, 0, (size_t)rows->depth * CHUNK * sizeof *features);
    for (int r = 0; r < count; r++) {
        const fsvm_row row = fsvm_rows_get(rows, job->chosen[first + r]);
        for (fsvm_index e = 0; e < row.length; e++)
            features[(row.features ? row.features[e] : e) * count + r] =
                ((const double *)row.values)[e];
        features[rows->depth * count + r] = 1;
    }
}

static void add_chunk(const addition *job, fsvm_index first, int count, double *scratch,
                      double *sum)
{
    const fsvm_table *table = job->moments->table;
    const fsvm_index size = job->moments->size;
    double *features = scratch, *panel = scratch + size * CHUNK, tile[BAND * WIDEST_PANEL];
    transpose_chunk(job, first, count, features);
    const int widest = (int)fsvm_min(table->tile->dense_width, WIDEST_PANEL);
    for (fsvm_index column = 0; column < size; column += widest) {
        const int used = (int)fsvm_min(widest, size - column);
        const int width = (int)fsvm_round_up(used, table->lanes);
        for (int j = 0; j < width; j++) {
            const double *feature = features + fsvm_min(column + j, size - 1) * count;
            for (int r = 0; r < count; r++)
                panel[r * width + j] = job->weights[first + r] * feature[r];
        }
        for (fsvm_index top = column; top < size; top += BAND) {
            const int height = (int)fsvm_min(BAND, size - top);
            fsvm_row rows[BAND];
            for (int i = 0; i < BAND; i++)
                rows[i] = (fsvm_row){features + fsvm_min(top + i, size - 1) * count, NULL, count};
            const fsvm_operands operands = {rows,
                                            (int)fsvm_round_up(height, FSVM_TILE_ROW_MULTIPLE),
                                            {panel, count, width},
                                            ZEROS,
                                            ZEROS};
            table->tile->dense_dot(&operands, tile);
            for (int i = 0; i < height; i++)
                for (int j = 0; j < used; j++)
                    sum[(top + i) * size + column + j] += tile[i * width + j];
        }
    }
}

static void slice_task(void *context, fsvm_index slice, int worker)
{
    const addition *job = context;
    const fsvm_moments *moments = job->moments;
    const fsvm_index entries = moments->size * moments->size;
    const fsvm_index end = job->count * (slice + 1) / job->slices;
    double *sum = slice == 0 ? moments->matrix : moments->partials + (slice - 1) * entries;
    if (slice > 0)
        memset(sum, 0, (size_t)entries * sizeof *sum);
    const int tiled = uses_tiles(moments->rows);
    for (fsvm_index first = job->count * slice / job->slices; first < end; first += CHUNK) {
        const int count = (int)fsvm_min(CHUNK, end - first);
        if (tiled)
            add_chunk(job, first, count, moments->scratch + worker * scratch_length(moments), sum);
        for (fsvm_index r = first; !tiled && r < first + count; r++)
            add_row(fsvm_rows_get(moments->rows, job->chosen[r]), job->weights[r], moments->size,
                    sum);
        if (fsvm_monitor_poll(moments->team.monitor) != FSVM_OK)
            return;
    }
}

fsvm_status fsvm_moments_add(fsvm_moments *moments, const fsvm_index *chosen, const double *weights,
                             fsvm_index count)
{
    const fsvm_index entries = moments->size * moments->size;
    addition job = {moments, chosen, weights, count, slices_for(moments, count)};
    FSVM_TRY(fsvm_threads_run(moments->team, job.slices, slice_task, &job));
    for (fsvm_index slice = 1; slice < job.slices; slice++)
        moments->table->sum->axpy(moments->matrix, 1, moments->partials + (slice - 1) * entries,
                                  entries);
    return FSVM_OK;
}
