/* As in prediction, the new rows x are the columns of the tiles. Each tile of kernel derivatives is
 * multiplied by the vectors z, so df/dx takes two matrix products where a prediction takes
 * one.
 *
 * Where the points allow |x - z|^2 to be expanded, the sum of w (z - x) is expanded too, as (the
 * sum of w z) - (the sum of w) x. It then needs the same product as the terms of x.z do. Otherwise
 * each difference is formed before it is weighted. */
#include "kernel/input_derivatives.h"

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
    double *x, *sums; /* a line for each feature */
    /* For each part of the derivative: one line that multiplies -x or, for x.z, the centre; and for
     * a distance of sparse rows, the lines of fsvm_derivative_ops. */
    double *totals[FSVM_MAX_STEPS], *stored_weights[FSVM_MAX_STEPS];
    const double *coefficients; /* of the current sweep's vectors */
} workspace;

typedef struct {
    fsvm_points points;
    fsvm_rows batch;
    const double *coefficients;
    fsvm_team team;
    workspace *workers;
    double *out;
} differentiation;

static fsvm_measure measure_of(const workspace *own, int part)
{
    return own->derivative.parts[part].step->term->measure;
}

static fsvm_span span_of(const workspace *own, int part)
{
    return fsvm_step_span(own->derivative.parts[part].step, own->columns.source->n_features);
}

/* Whether the part's tile is multiplied by the vectors, and not by their differences from x. */
static int is_product(const workspace *own, int part)
{
    return !own->columns.points->direct || !fsvm_measure_is_distance(measure_of(own, part));
}

static void add_tile(workspace *own, const fsvm_tile *tile, int part)
{
    const fsvm_derivative_ops *ops = own->columns.table->derivative;
    const fsvm_measure measure = is_product(own, part) ? FSVM_PRODUCT : measure_of(own, part);
    const fsvm_index n_features = own->columns.source->n_features,
                     start = tile->first_column * n_features;
    const fsvm_operands all = {.rows = own->tiler.rows + tile->first_row,
                               .n_rows = tile->n_rows,
                               .panel = {own->x + start, n_features, tile->width}};
    fsvm_row rows[FSVM_SWEEP_ROWS];
    const fsvm_operands in = fsvm_operands_within(all, FSVM_DOUBLE, span_of(own, part), rows);
    const double *derivatives = own->derivative.parts[part].tile;
    double *stored = own->stored_weights[part];
    if (own->columns.points->rows[FSVM_DOUBLE].layout == FSVM_DENSE)
        ops->dense(measure, &in, derivatives,
                   own->sums + start + span_of(own, part).first * tile->width);
    else
        ops->sparse(measure, &in, derivatives, own->sums + start,
                    stored ? stored + start + tile->first_column : NULL);
}

static void visit_tile(void *context, const fsvm_tile *tile)
{
    workspace *own = context;
    const fsvm_sum_ops *sum = own->columns.table->sum;
    const fsvm_derivative_part *parts = own->derivative.parts;
    const int n_parts = own->derivative.n_parts;
    fsvm_derivative_find(&own->derivative, &own->tiler, tile, own->coefficients + tile->first_row);
    for (int p = 0; p < n_parts; p++)
        if (is_product(own, p))
            sum->columns(parts[p].of_x ? parts[p].of_x : parts[p].tile, tile->n_rows, tile->width,
                         own->derivative.ones, own->totals[p] + tile->first_column);
    for (int p = 0; p < n_parts; p++) {
        const int joins_next = p + 1 < n_parts && is_product(own, p) && is_product(own, p + 1) &&
                               fsvm_steps_see_the_same(parts[p].step, parts[p + 1].step);
        if (joins_next)
            sum->axpy(parts[p + 1].tile, 1, parts[p].tile, tile->n_rows * tile->width);
        else
            add_tile(own, tile, p);
    }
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
    for (int part = 0; part < own->derivative.n_parts; part++) {
        memset(own->totals[part], 0, line);
        if (own->stored_weights[part])
            memset(own->stored_weights[part], 0, (size_t)(batch->n_features + 1) * line);
    }
}

/* Adds what the tiles left out of a part, for the panel at column `first`: the terms of x, of the
 * centre, and of the sparse vectors' implicit zeros. */
static void finish_part(workspace *own, int part, int first)
{
    const fsvm_index n_features = own->columns.source->n_features,
                     width = width_at(&own->columns, first);
    const fsvm_measure measure = measure_of(own, part);
    const double *x = own->x + first * n_features, *totals = own->totals[part] + first;
    const double *stored = own->stored_weights[part], *centre = own->columns.source->centre;
    const fsvm_span span = span_of(own, part);
    double *sums = own->sums + first * n_features;
    stored = stored ? stored + first * (n_features + 1) : NULL;
    for (fsvm_index k = span.first; k < span.end; k++) {
        for (fsvm_index j = 0, at = k * width; j < width; j++, at++) {
            if (stored)
                sums[at] += (stored[n_features * width + j] - stored[at]) *
                            fsvm_measure_direction(measure, x[at], 0);
            else
                sums[at] += totals[j] * (measure != FSVM_PRODUCT ? -x[at] : centre ? centre[k] : 0);
        }
    }
}

static void finish_panel(workspace *own, int first, double *out)
{
    const fsvm_index n_features = own->columns.source->n_features,
                     width = width_at(&own->columns, first);
    for (int part = 0; part < own->derivative.n_parts; part++)
        finish_part(own, part, first);
    const double *sums = own->sums + first * n_features;
    for (int j = 0; j < fsvm_min(width, own->columns.count - first); j++, out += n_features)
        for (fsvm_index k = 0; k < n_features; k++)
            out[k] = sums[k * width + j];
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
    for (int part = 0; part < own->derivative.n_parts; part++) {
        own->totals[part] = fsvm_arena_take(arena, line, sizeof(double));
        if (!is_product(own, part) && points->rows[FSVM_DOUBLE].layout != FSVM_DENSE)
            own->stored_weights[part] =
                fsvm_arena_take(arena, (n_features + 1) * line, sizeof(double));
    }
}

static fsvm_status differentiate(differentiation *job, const fsvm_matrix *vectors,
                                 const fsvm_matrix *x, fsvm_arena *arena)
{
    fsvm_points *points = &job->points;
    if (x->n_rows > FEW_ROWS)
        FSVM_TRY(fsvm_points_prepare(points, vectors, points->kernel,
                                     (fsvm_points_recipe){.needs_reals = 1}, points->simd,
                                     job->team, arena));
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

fsvm_status fsvm_input_derivatives_compute(const fsvm_kernel *kernel, const fsvm_matrix *vectors,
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
