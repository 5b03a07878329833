#include "data/weighted_gram.h"

#include <string.h>

/* The rows are cut into slices that do not depend on the threads. Each slice has a sum of its own,
 * and those are added in order, so the result is the same on any number of threads. */
enum {
    MOST_SLICES = 16,
    PARTIAL_BYTES = 16 << 20, /* of all the slices' sums, beyond two */
    CHUNK = 128,              /* rows that are packed at a time */
    BAND = 32,
    WIDEST_PANEL = 3 * FSVM_MAX_LANES / 2,
    FEW_FEATURES = 6, /* features up to which a tile would be mostly padding */
};

static const double ZEROS[BAND];

typedef struct {
    const fsvm_weighted_gram *gram;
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
    const double n_features = (double)rows->n_features;
    return 0.025 * n_features * (n_features + 2 * WIDEST_PANEL) + n_features;
}

static int uses_tiles(const fsvm_rows *rows)
{
    return rows->n_features > FEW_FEATURES && tile_cost(rows) < scalar_cost(rows);
}

double fsvm_weighted_gram_cost(const fsvm_rows *rows)
{
    return uses_tiles(rows) ? tile_cost(rows) : scalar_cost(rows);
}

static fsvm_index scratch_length(const fsvm_weighted_gram *gram)
{
    return uses_tiles(gram->rows) ? (gram->size + WIDEST_PANEL) * CHUNK + gram->size : gram->size;
}

static fsvm_index slices_for(const fsvm_weighted_gram *gram, fsvm_index count)
{
    const double overhead = 30e3 + 8 * (double)(gram->size * gram->size);
    const double worthwhile = (double)count * fsvm_weighted_gram_cost(gram->rows) / overhead;
    fsvm_index slices = 1;
    while (2 * slices <= gram->most_slices && 2 * (double)slices <= worthwhile)
        slices *= 2;
    return slices;
}

void fsvm_weighted_gram_init(fsvm_weighted_gram *gram, const fsvm_rows *rows, const fsvm_simd *simd,
                             fsvm_team team, fsvm_arena *arena)
{
    const fsvm_index size = rows->n_features + 1, entries = size * size;
    const fsvm_index fitting = 2 + PARTIAL_BYTES / (fsvm_index)sizeof(double) / entries;
    *gram = (fsvm_weighted_gram){.rows = rows,
                                 .table = simd->table[FSVM_DOUBLE],
                                 .team = team,
                                 .size = size,
                                 .most_slices = (int)fsvm_min(MOST_SLICES, fitting)};
    gram->most_slices = (int)slices_for(gram, rows->count);
    gram->team.threads = (int)fsvm_min(team.threads, gram->most_slices);
    gram->matrix = fsvm_arena_take_zeroed(arena, entries, sizeof(double));
    gram->partials = fsvm_arena_take(arena, (gram->most_slices - 1) * entries, sizeof(double));
    gram->scratch =
        fsvm_arena_take(arena, gram->team.threads * scratch_length(gram), sizeof(double));
}

void fsvm_weighted_gram_clear(fsvm_weighted_gram *gram)
{
    memset(gram->matrix, 0, (size_t)(gram->size * gram->size) * sizeof(double));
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
static void transpose_chunk(const addition *job, fsvm_index first, int count, double *row_scratch,
                            double *features)
{
    const fsvm_rows *rows = job->gram->rows;
    if (rows->layout != FSVM_DENSE)
        memset(features, 0, (size_t)rows->n_features * CHUNK * sizeof *features);
    for (int r = 0; r < count; r++) {
        const fsvm_row row = fsvm_rows_read(rows, job->chosen[first + r], row_scratch);
        for (fsvm_index e = 0; e < row.length; e++)
            features[(row.features ? row.features[e] : e) * count + r] =
                ((const double *)row.values)[e];
        features[rows->n_features * count + r] = 1;
    }
}

static void add_chunk(const addition *job, fsvm_index first, int count, double *scratch,
                      double *sum)
{
    const fsvm_table *table = job->gram->table;
    const fsvm_index size = job->gram->size;
    double *features = scratch + size, *panel = features + size * CHUNK, tile[BAND * WIDEST_PANEL];
    transpose_chunk(job, first, count, scratch, features);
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
    const fsvm_weighted_gram *gram = job->gram;
    const fsvm_index entries = gram->size * gram->size;
    const fsvm_index end = job->count * (slice + 1) / job->slices;
    double *sum = slice == 0 ? gram->matrix : gram->partials + (slice - 1) * entries;
    if (slice > 0)
        memset(sum, 0, (size_t)entries * sizeof *sum);
    double *scratch = gram->scratch + worker * scratch_length(gram);
    const int tiled = uses_tiles(gram->rows);
    for (fsvm_index first = job->count * slice / job->slices; first < end; first += CHUNK) {
        const int count = (int)fsvm_min(CHUNK, end - first);
        if (tiled)
            add_chunk(job, first, count, scratch, sum);
        for (fsvm_index r = first; !tiled && r < first + count; r++)
            add_row(fsvm_rows_read(gram->rows, job->chosen[r], scratch), job->weights[r],
                    gram->size, sum);
        if (fsvm_monitor_poll(gram->team.monitor) != FSVM_OK)
            return;
    }
}

fsvm_status fsvm_weighted_gram_add(fsvm_weighted_gram *gram, const fsvm_index *chosen,
                                   const double *weights, fsvm_index count)
{
    const fsvm_index entries = gram->size * gram->size;
    addition job = {gram, chosen, weights, count, slices_for(gram, count)};
    FSVM_TRY(fsvm_threads_run(gram->team, job.slices, slice_task, &job));
    for (fsvm_index slice = 1; slice < job.slices; slice++)
        gram->table->sum->axpy(gram->matrix, 1, gram->partials + (slice - 1) * entries, entries);
    return FSVM_OK;
}
