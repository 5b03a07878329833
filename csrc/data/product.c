#include "data/product.h"

#include <string.h>

#include "base/arena.h"

enum {
    TASK_ROWS = 192,    /* more amortise packing a panel; fewer fit in the L2 cache */
    TASK_COLUMNS = 480, /* a multiple of every table's panel width */
    PANEL_FEATURES = 256,
    TILE_ROWS = 32,
    WIDEST_PANEL = 3 * FSVM_MAX_LANES / 2,
};

static const double ZEROS[TILE_ROWS];

typedef struct {
    double panel[PANEL_FEATURES * WIDEST_PANEL], tile[TILE_ROWS * WIDEST_PANEL];
} workspace;

typedef struct {
    fsvm_product of;
    fsvm_index n_features, n_columns;
    const fsvm_table *table;
    fsvm_monitor *monitor;
    workspace *workers; /* NULL if the product goes row by row */
} multiplication;

typedef struct {
    fsvm_index first, count;
} span;

static span span_from(fsvm_index first, fsvm_index most, fsvm_index end)
{
    return (span){first, fsvm_min(most, end - first)};
}

/* A dense row is summed a panel of features at a time, so that it has the bits that tiles give. */
static void add_multiples(const multiplication *job, fsvm_row row, span columns, double *out)
{
    const fsvm_sum_ops *sum = job->table->sum;
    const double *right = job->of.right.values + columns.first, *values = row.values;
    const fsvm_index step = row.features ? row.length : PANEL_FEATURES;
    double part[TASK_COLUMNS];
    for (fsvm_index first = 0; first < row.length; first += step) {
        memset(part, 0, (size_t)columns.count * sizeof *part);
        for (fsvm_index e = first; e < fsvm_min(first + step, row.length); e++)
            sum->axpy(part, values[e],
                      right + (row.features ? row.features[e] : e) * job->n_columns, columns.count);
        sum->axpy(out, 1, part, columns.count);
    }
}

static void add_row(const multiplication *job, fsvm_index i, span columns)
{
    double *out = job->of.out + i * job->n_columns + columns.first;
    const fsvm_row row = fsvm_matrix_row(&job->of.left, i);
    if (!job->of.transposed) {
        add_multiples(job, row, columns, out);
        return;
    }
    for (fsvm_index j = 0; j < columns.count; j++)
        out[j] += fsvm_row_dot(job->table->sum, row,
                               job->of.right.values + (columns.first + j) * job->n_features);
}

static fsvm_panel pack(const multiplication *job, span features, span columns, double *panel)
{
    const fsvm_index width = fsvm_round_up(columns.count, job->table->lanes);
    const fsvm_index down = job->of.transposed ? 1 : job->n_columns;
    const fsvm_index across = job->of.transposed ? job->n_features : 1;
    const double *right = job->of.right.values + features.first * down + columns.first * across;
    for (fsvm_index k = 0; k < features.count; k++) {
        for (fsvm_index j = 0; j < columns.count; j++)
            panel[k * width + j] = right[k * down + j * across];
        for (fsvm_index j = columns.count; j < width; j++)
            panel[k * width + j] = 0;
    }
    return (fsvm_panel){panel, features.count, (int)width};
}

static void add_panel(const multiplication *job, span rows, span features, span columns,
                      workspace *own)
{
    fsvm_row band[TILE_ROWS];
    fsvm_operands operands = {band, 0, pack(job, features, columns, own->panel), ZEROS, ZEROS};
    for (fsvm_index first = rows.first; first < rows.first + rows.count; first += TILE_ROWS) {
        const fsvm_index count = fsvm_min(TILE_ROWS, rows.first + rows.count - first);
        operands.n_rows = (int)fsvm_round_up(count, FSVM_TILE_ROW_MULTIPLE);
        for (int i = 0; i < operands.n_rows; i++) {
            const double *row = fsvm_matrix_row(&job->of.left, first + i % count).values;
            band[i] = (fsvm_row){row + features.first, NULL, features.count};
        }
        job->table->tile->dense_dot(&operands, own->tile);
        double *out = job->of.out + first * job->n_columns + columns.first;
        for (fsvm_index i = 0; i < count; i++, out += job->n_columns)
            for (fsvm_index j = 0; j < columns.count; j++)
                out[j] += own->tile[i * operands.panel.width + j];
    }
}

static void clear(const multiplication *job, span rows, span columns)
{
    double *out = job->of.out + rows.first * job->n_columns + columns.first;
    if (columns.count == job->n_columns)
        memset(out, 0, (size_t)(rows.count * columns.count) * sizeof *out);
    else
        for (fsvm_index i = 0; i < rows.count; i++)
            memset(out + i * job->n_columns, 0, (size_t)columns.count * sizeof *out);
}

static void add_by_rows(const multiplication *job, span rows, span columns)
{
    for (fsvm_index i = 0; i < rows.count; i++) {
        if (i > 0 && i % TILE_ROWS == 0 && fsvm_monitor_poll(job->monitor) != FSVM_OK)
            return;
        add_row(job, rows.first + i, columns);
    }
}

/* A matrix times a vector, with nothing but the dot product in the loop. */
static void add_to_column(const multiplication *job, span rows)
{
    const fsvm_product of = job->of;
    for (fsvm_index i = rows.first; i < rows.first + rows.count; i++) {
        const fsvm_row row = fsvm_matrix_row(&of.left, i);
        of.out[i] += fsvm_row_dot(job->table->sum, row, of.right.values);
    }
}

static void add_by_panels(const multiplication *job, span rows, span columns, workspace *own)
{
    const fsvm_index width = fsvm_min(job->table->tile->dense_width, WIDEST_PANEL);
    const fsvm_index end = columns.first + columns.count;
    for (fsvm_index k = 0; k < job->n_features; k += PANEL_FEATURES) {
        if (k > 0 && fsvm_monitor_poll(job->monitor) != FSVM_OK)
            return;
        for (fsvm_index j = columns.first; j < end; j += width)
            add_panel(job, rows, span_from(k, PANEL_FEATURES, job->n_features),
                      span_from(j, width, end), own);
    }
}

static void product_task(void *context, fsvm_index task, int worker)
{
    const multiplication *job = context;
    const fsvm_index across = fsvm_chunks(job->n_columns, TASK_COLUMNS);
    const span rows = span_from(task / across * TASK_ROWS, TASK_ROWS, job->of.left.n_rows);
    const span columns = span_from(task % across * TASK_COLUMNS, TASK_COLUMNS, job->n_columns);
    clear(job, rows, columns);
    if (job->workers)
        add_by_panels(job, rows, columns, &job->workers[worker]);
    else if (job->of.transposed && job->n_columns == 1)
        add_to_column(job, rows);
    else
        add_by_rows(job, rows, columns);
}

fsvm_status fsvm_product_compute(const fsvm_product *product, const fsvm_simd *simd, fsvm_team team)
{
    const fsvm_matrix *left = &product->left, *right = &product->right;
    multiplication job = {.of = *product,
                          .n_features = product->transposed ? right->n_columns : right->n_rows,
                          .n_columns = product->transposed ? right->n_rows : right->n_columns,
                          .table = simd->table[FSVM_DOUBLE],
                          .monitor = team.monitor};
    const int tiled = !left->indptr && left->n_rows > FSVM_FEW_FOR_TILES &&
                      (job.n_columns > FSVM_FEW_FOR_TILES || !product->transposed);
    const double nanoseconds_per_value = 0.5 + (tiled ? 0.05 : 0.3) * (double)job.n_columns;
    team = fsvm_threads_for(team, nanoseconds_per_value * (double)fsvm_matrix_stored(left));
    fsvm_arena arena = {0};
    if (tiled)
        job.workers = fsvm_arena_take(&arena, team.threads, sizeof *job.workers);
    const fsvm_index tasks =
        fsvm_chunks(left->n_rows, TASK_ROWS) * fsvm_chunks(job.n_columns, TASK_COLUMNS);
    const fsvm_status status =
        arena.status == FSVM_OK ? fsvm_threads_run(team, tasks, product_task, &job) : arena.status;
    fsvm_arena_release(&arena);
    return status;
}
