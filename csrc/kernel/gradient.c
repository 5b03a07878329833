/* As in prediction, the new rows x are the columns of the tiles. Each tile of kernel derivatives is
 * multiplied by the vectors z, so a gradient takes two matrix products where a prediction takes
 * one.
 *
 * Where the points allow |x - z|^2 to be expanded, the sum of w (z - x) is expanded too, as (the
 * sum of w z) - (the sum of w) x. It then needs the same product as the terms of x.z do. Otherwise
 * each difference is formed before it is weighted. */
#include "kernel/gradient.h"

#include <string.h>

#include "data/panel.h"
#include "kernel/derivative.h"

enum {
    FEW_ROWS = 4,           /* up to here, preparing the vectors would cost more than it saves */
    TASK_BYTES = 128 << 10, /* of a task's panels: part of an L2 cache */
    LEAST_TASKS = 32,
};

/* One thread's scratch space. A line has a value for each column, and is split by panel. */
typedef struct {
    fsvm_columns columns;
    fsvm_tiler tiler;
    fsvm_derivative derivative;
    double *x, *sums;                        /* a line for each feature */
    double *totals[FSVM_N_MEASURES];         /* one line: the sums of the derivatives */
    double *stored_weights[FSVM_N_MEASURES]; /* see fsvm_gradient_ops */
    const double *coefficients;              /* of the current sweep's vectors */
} workspace;

typedef struct {
    fsvm_points points;
    fsvm_rows batch;
    const double *coefficients;
    fsvm_team team;
    workspace *workers;
    double *out;
} differentiation;

static void add_tile(workspace *own, const fsvm_tile *tile, fsvm_measure measure,
                     const double *derivatives)
{
    const fsvm_gradient_ops *ops = own->columns.table->gradient;
    const fsvm_index n_features = own->columns.source->n_features,
                     start = tile->first_column * n_features;
    const fsvm_operands in = {.rows = own->tiler.rows + tile->first_row,
                              .n_rows = tile->n_rows,
                              .panel = {own->x + start, n_features, tile->width}};
    if (own->columns.points->rows[FSVM_DOUBLE].layout == FSVM_DENSE)
        ops->dense(measure, &in, derivatives, own->sums + start);
    else
        ops->sparse(measure, &in, derivatives, own->sums + start,
                    own->stored_weights[measure]
                        ? own->stored_weights[measure] + start + tile->first_column
                        : NULL);
}

static void add_expanded_tile(workspace *own, const fsvm_tile *tile)
{
    const fsvm_sum_ops *sum = own->columns.table->sum;
    double *combined = NULL;
    for (int measure = 0; measure < FSVM_N_MEASURES; measure++) {
        double *derivatives = own->derivative.by_measure[measure];
        if (!derivatives)
            continue;
        sum->columns(derivatives, tile->n_rows, tile->width, own->derivative.ones,
                     own->totals[measure] + tile->first_column);
        if (combined)
            sum->axpy(derivatives, 1, combined, tile->n_rows * tile->width);
        combined = derivatives;
    }
    add_tile(own, tile, FSVM_PRODUCT, combined);
}

static void visit_tile(void *context, const fsvm_tile *tile)
{
    workspace *own = context;
    fsvm_derivative_find(&own->derivative, tile, own->coefficients + tile->first_row);
    if (!own->columns.points->direct) {
        add_expanded_tile(own, tile);
        return;
    }
    for (int measure = 0; measure < FSVM_N_MEASURES; measure++)
        if (own->derivative.by_measure[measure])
            add_tile(own, tile, (fsvm_measure)measure, own->derivative.by_measure[measure]);
}

static int width_at(const fsvm_columns *columns, int first)
{
    return (int)fsvm_min(columns->panel_width, columns->padded_count - first);
}

static void start_task(workspace *own, fsvm_index first_row)
{
    fsvm_columns *columns = &own->columns;
    const fsvm_rows *batch = columns->source;
    fsvm_columns_pack(columns, NULL, first_row,
                      (int)fsvm_min(columns->capacity, batch->count - first_row));
    for (int j = 0; j < columns->count; j += columns->panel_width)
        fsvm_panel_pack(own->x + j * batch->n_features, width_at(columns, j), batch,
                        columns->chosen + j, 1);
    const size_t line = (size_t)columns->padded_count * sizeof(double);
    memset(own->sums, 0, (size_t)batch->n_features * line);
    for (int measure = 0; measure < FSVM_N_MEASURES; measure++) {
        memset(own->totals[measure], 0, line);
        if (own->stored_weights[measure])
            memset(own->stored_weights[measure], 0, (size_t)(batch->n_features + 1) * line);
    }
}

/* Adds the terms of the sparse vectors' implicit zeros, for the panel at column `first`. */
static void add_implicit_zeros(workspace *own, fsvm_measure measure, int first)
{
    const fsvm_index n_features = own->columns.source->n_features,
                     width = width_at(&own->columns, first);
    const double *stored_weights = own->stored_weights[measure] + first * (n_features + 1),
                 *all = stored_weights + n_features * width;
    const double *x = own->x + first * n_features;
    double *sums = own->sums + first * n_features;
    for (fsvm_index k = 0; k < n_features; k++, stored_weights += width, x += width, sums += width)
        for (fsvm_index j = 0; j < width; j++)
            sums[j] += (all[j] - stored_weights[j]) * fsvm_measure_direction(measure, x[j], 0);
}

static void finish_panel(workspace *own, int first, double *out)
{
    const fsvm_index n_features = own->columns.source->n_features,
                     width = width_at(&own->columns, first);
    const double *centre = own->columns.source->centre;
    const double *x = own->x + first * n_features, *sums = own->sums + first * n_features;
    for (int measure = 0; measure < FSVM_N_MEASURES; measure++)
        if (own->stored_weights[measure])
            add_implicit_zeros(own, (fsvm_measure)measure, first);
    for (int j = 0; j < fsvm_min(width, own->columns.count - first); j++, out += n_features) {
        const double of_centre = own->totals[FSVM_PRODUCT][first + j];
        const double of_x = own->totals[FSVM_SQUARED_DISTANCE][first + j];
        for (fsvm_index k = 0; k < n_features; k++)
            out[k] = sums[k * width + j] - of_x * x[k * width + j] +
                     (centre ? of_centre * centre[k] : 0);
    }
}

static void run_task(void *context, fsvm_index task, int worker)
{
    const differentiation *job = context;
    workspace *own = &job->workers[worker];
    const fsvm_index n_vectors = job->points.rows[FSVM_DOUBLE].count;
    const fsvm_index first_row = task * own->columns.capacity;
    start_task(own, first_row);
    for (fsvm_index s = 0; s < n_vectors; s += FSVM_SWEEP_ROWS) {
        own->coefficients = job->coefficients + s;
        fsvm_tiler_sweep(&own->tiler, &own->columns, NULL, s,
                         (int)fsvm_min(FSVM_SWEEP_ROWS, n_vectors - s), visit_tile, own);
        if (fsvm_monitor_poll(job->team.monitor) != FSVM_OK)
            return;
    }
    for (int j = 0; j < own->columns.count; j += own->columns.panel_width)
        finish_panel(own, j, job->out + (first_row + j) * job->batch.n_features);
}

static void workspace_init(workspace *own, const differentiation *job, fsvm_arena *arena)
{
    const fsvm_points *points = &job->points;
    const fsvm_index n_features = job->batch.n_features, count = job->batch.count;
    const fsvm_index fitting = TASK_BYTES / (3 * (fsvm_index)sizeof(double) * (n_features + 1));
    const fsvm_index rows = fsvm_min(count, fsvm_max(fsvm_min(fitting, count / LEAST_TASKS), 32));
    *own = (workspace){0};
    fsvm_columns_init(&own->columns, points, &job->batch, rows, arena);
    fsvm_tiler_init(&own->tiler, &own->columns, arena);
    fsvm_derivative_init(&own->derivative, &own->columns, arena);

    const fsvm_index line = own->columns.capacity;
    own->x = fsvm_arena_take(arena, n_features * line, sizeof(double));
    own->sums = fsvm_arena_take(arena, n_features * line, sizeof(double));
    for (int measure = 0; measure < FSVM_N_MEASURES; measure++)
        own->totals[measure] = fsvm_arena_take(arena, line, sizeof(double));
    if (!points->direct || points->rows[FSVM_DOUBLE].layout == FSVM_DENSE)
        return;
    for (int measure = 0; measure < FSVM_N_MEASURES; measure++)
        if (measure != FSVM_PRODUCT && fsvm_expression_uses(points->kernel, (fsvm_measure)measure))
            own->stored_weights[measure] =
                fsvm_arena_take(arena, (n_features + 1) * line, sizeof(double));
}

static fsvm_status differentiate(differentiation *job, const fsvm_matrix *vectors,
                                 const fsvm_matrix *x, fsvm_arena *arena)
{
    fsvm_points *points = &job->points;
    if (x->n_rows > FEW_ROWS)
        FSVM_TRY(
            fsvm_points_prepare(points, vectors, points->kernel, points->simd, job->team, arena));
    points->skips_map = 1;
    FSVM_TRY(fsvm_points_prepare_others(points, &job->batch, x, job->team, arena));
    job->team = fsvm_threads_for(job->team, 2 * (double)x->n_rows * (double)vectors->n_rows *
                                                fsvm_points_cost(points, FSVM_DOUBLE));
    job->workers = fsvm_arena_take(arena, job->team.threads, sizeof *job->workers);
    for (int w = 0; job->workers && w < job->team.threads; w++)
        workspace_init(&job->workers[w], job, arena);
    FSVM_TRY(arena->status);
    return fsvm_threads_run(job->team, fsvm_chunks(x->n_rows, job->workers->columns.capacity),
                            run_task, job);
}

fsvm_status fsvm_gradient_sums(const fsvm_kernel *kernel, const fsvm_matrix *vectors,
                               const double *coefficients, const fsvm_matrix *x,
                               const fsvm_simd *simd, fsvm_team team, double *out)
{
    if (x->n_rows == 0 || vectors->n_rows == 0) {
        memset(out, 0, (size_t)(x->n_rows * x->n_columns) * sizeof *out);
        return FSVM_OK;
    }
    differentiation job = {.points = fsvm_points_borrow(vectors, kernel, simd),
                           .coefficients = coefficients,
                           .team = team,
                           .out = out};
    fsvm_arena arena = {0};
    const fsvm_status status = differentiate(&job, vectors, x, &arena);
    fsvm_arena_release(&arena);
    return status;
}
