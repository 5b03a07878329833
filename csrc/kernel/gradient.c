/* As in prediction, the new rows are the columns of the tiles. Each tile of slopes is multiplied
 * back into the vectors that it came from, so a gradient is two products where a prediction is one.
 *
 * Differences are treated as the tiles treat distances. Where the centred points are near enough to
 * expand |x - z|^2, the sum of w (z - x) is taken as (the sum of w z) - (the sum of w) x, and joins
 * the product kernels' sum. Elsewhere each difference is formed before it is weighted. */
#include "kernel/gradient.h"

#include <string.h>

#include "data/panel.h"
#include "kernel/slopes.h"

enum {
    FEW_ROWS = 4,           /* up to here, preparing the vectors would cost more than it saves */
    TASK_BYTES = 128 << 10, /* of a task's panels: part of a second-level cache */
    LEAST_TASKS = 32,
};

/* The arrays of lines are laid out as panels are. */
typedef struct {
    fsvm_columns columns;
    fsvm_tiler tiler;
    fsvm_slopes slopes;
    double *x, *sums;                  /* a line for each feature */
    double *totals[FSVM_N_DIRECTIONS]; /* one line: the sums of the slopes */
    double *met[FSVM_N_DIRECTIONS];    /* for sparse differences; see fsvm_pull_ops */
    const double *coefficients;        /* of the sweep in hand */
} workspace;

typedef struct {
    fsvm_points points;
    fsvm_rows batch;
    const double *coefficients;
    fsvm_team team;
    workspace *workers;
    double *out;
} differentiation;

static void pull(workspace *own, const fsvm_tile *tile, fsvm_direction kind, const double *slopes)
{
    const fsvm_pull_ops *ops = own->columns.table->pull;
    const fsvm_index depth = own->columns.source->depth, start = tile->first_column * depth;
    const fsvm_operands in = {.rows = own->tiler.rows + tile->first_row,
                              .n_rows = tile->n_rows,
                              .panel = {own->x + start, depth, tile->width}};
    if (own->columns.points->rows[FSVM_DOUBLE].layout == FSVM_DENSE)
        ops->dense(kind, &in, slopes, own->sums + start);
    else
        ops->sparse(kind, &in, slopes, own->sums + start,
                    own->met[kind] ? own->met[kind] + start + tile->first_column : NULL);
}

static void pull_expanded(workspace *own, const fsvm_tile *tile)
{
    const fsvm_sum_ops *sum = own->columns.table->sum;
    double *combined = NULL;
    for (int kind = 0; kind < FSVM_N_DIRECTIONS; kind++) {
        double *slopes = own->slopes.along[kind];
        if (!slopes)
            continue;
        sum->columns(slopes, tile->n_rows, tile->width, own->slopes.ones,
                     own->totals[kind] + tile->first_column);
        if (combined)
            sum->axpy(slopes, 1, combined, tile->n_rows * tile->width);
        combined = slopes;
    }
    pull(own, tile, FSVM_ALONG_ROW, combined);
}

static void visit_tile(void *context, const fsvm_tile *tile)
{
    workspace *own = context;
    fsvm_slopes_find(&own->slopes, tile, own->coefficients + tile->first_row);
    if (!own->columns.points->direct) {
        pull_expanded(own, tile);
        return;
    }
    for (int kind = 0; kind < FSVM_N_DIRECTIONS; kind++)
        if (own->slopes.along[kind])
            pull(own, tile, (fsvm_direction)kind, own->slopes.along[kind]);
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
        fsvm_panel_pack(own->x + j * batch->depth, width_at(columns, j), batch, columns->chosen + j,
                        1);
    const size_t line = (size_t)columns->padded_count * sizeof(double);
    memset(own->sums, 0, (size_t)batch->depth * line);
    for (int kind = 0; kind < FSVM_N_DIRECTIONS; kind++) {
        memset(own->totals[kind], 0, line);
        if (own->met[kind])
            memset(own->met[kind], 0, (size_t)(batch->depth + 1) * line);
    }
}

/* Adds what the sparse vectors' zeros pull, for the panel that starts at column `first`. */
static void pull_zeros(workspace *own, fsvm_direction kind, int first)
{
    const fsvm_index depth = own->columns.source->depth, width = width_at(&own->columns, first);
    const double *met = own->met[kind] + first * (depth + 1), *all = met + depth * width;
    const double *x = own->x + first * depth;
    double *sums = own->sums + first * depth;
    for (fsvm_index k = 0; k < depth; k++, met += width, x += width, sums += width)
        for (fsvm_index j = 0; j < width; j++)
            sums[j] -=
                (all[j] - met[j]) * (kind == FSVM_ALONG_SIGN ? (x[j] > 0) - (x[j] < 0) : x[j]);
}

static void finish_panel(workspace *own, int first, double *out)
{
    const fsvm_index depth = own->columns.source->depth, width = width_at(&own->columns, first);
    const double *centre = own->columns.source->centre;
    const double *x = own->x + first * depth, *sums = own->sums + first * depth;
    for (int kind = 0; kind < FSVM_N_DIRECTIONS; kind++)
        if (own->met[kind])
            pull_zeros(own, (fsvm_direction)kind, first);
    for (int j = 0; j < fsvm_min(width, own->columns.count - first); j++, out += depth) {
        const double of_centre = own->totals[FSVM_ALONG_ROW][first + j];
        const double of_x = own->totals[FSVM_ALONG_DIFFERENCE][first + j];
        for (fsvm_index k = 0; k < depth; k++)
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
        finish_panel(own, j, job->out + (first_row + j) * job->batch.depth);
}

static void workspace_init(workspace *own, const differentiation *job, fsvm_arena *arena)
{
    const fsvm_points *points = &job->points;
    const fsvm_index depth = job->batch.depth, count = job->batch.count;
    const fsvm_index fitting = TASK_BYTES / (3 * (fsvm_index)sizeof(double) * (depth + 1));
    const fsvm_index rows = fsvm_min(count, fsvm_max(fsvm_min(fitting, count / LEAST_TASKS), 32));
    *own = (workspace){0};
    fsvm_columns_init(&own->columns, points, &job->batch, rows, arena);
    fsvm_tiler_init(&own->tiler, &own->columns, arena);
    fsvm_slopes_init(&own->slopes, &own->columns, arena);

    const fsvm_index line = own->columns.capacity;
    own->x = fsvm_arena_take(arena, depth * line, sizeof(double));
    own->sums = fsvm_arena_take(arena, depth * line, sizeof(double));
    for (int kind = 0; kind < FSVM_N_DIRECTIONS; kind++)
        own->totals[kind] = fsvm_arena_take(arena, line, sizeof(double));
    if (!points->direct || points->rows[FSVM_DOUBLE].layout == FSVM_DENSE)
        return;
    if (fsvm_expression_uses(points->kernel, FSVM_RBF))
        own->met[FSVM_ALONG_DIFFERENCE] =
            fsvm_arena_take(arena, (depth + 1) * line, sizeof(double));
    if (fsvm_expression_uses(points->kernel, FSVM_LAPLACIAN))
        own->met[FSVM_ALONG_SIGN] = fsvm_arena_take(arena, (depth + 1) * line, sizeof(double));
}

static fsvm_status differentiate(differentiation *job, const fsvm_matrix *vectors,
                                 const fsvm_matrix *x, fsvm_arena *arena)
{
    fsvm_points *points = &job->points;
    if (x->n_rows > FEW_ROWS)
        FSVM_TRY(
            fsvm_points_prepare(points, vectors, points->kernel, points->simd, job->team, arena));
    points->unmapped = 1;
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
