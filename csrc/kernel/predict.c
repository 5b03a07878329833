#include "kernel/predict.h"

#include <string.h>

#include "kernel/gram.h"

enum {
    FEW_ROWS = 4,           /* up to here, preparing the vectors would cost more than it saves */
    LONE_ROWS = 2,          /* and up to here, a panel of them would be mostly padding */
    BATCH_VALUES = 1 << 21, /* of new rows, copied at a time */
    TASK_BYTES = 128 << 10, /* of a task's packed rows and sums: part of a second-level cache */
    LEAST_TASKS = 32,       /* to share out evenly, where there are rows enough */
};

typedef struct {
    fsvm_columns columns;
    fsvm_tiler tiler;
    double *sums; /* for each panel, n_outputs lines of its width */
} workspace;

/* New rows are the columns of the tiles, so each has a lane to itself and sums need no shuffles. */
typedef struct {
    const fsvm_expansion *model;
    const fsvm_points *points;
    fsvm_team team;
    fsvm_routes routes; /* for several outputs */
    const fsvm_rows *batch;
    workspace *workers;
    double *out;
} prediction;

typedef struct {
    const prediction *job;
    workspace *own;
    fsvm_index first_vector;
} sweep;

/* Most vectors support only a few of their class's pairs, so the zeros are left out. */
static fsvm_status find_routes(const fsvm_expansion *model, fsvm_routes *routes, fsvm_arena *arena)
{
    fsvm_index count = 0;
    for (fsvm_index e = 0; e < model->n_lines * model->n_vectors; e++)
        count += model->coefficients[e] != 0;
    fsvm_index *starts = fsvm_arena_take(arena, model->n_vectors + 1, sizeof *starts);
    int32_t *outputs = fsvm_arena_take(arena, count + 1, sizeof *outputs);
    double *weights = fsvm_arena_take(arena, count + 1, sizeof *weights);
    FSVM_TRY(arena->status);

    fsvm_index at = starts[0] = 0;
    for (fsvm_index group = 0; group < model->n_groups; group++) {
        for (fsvm_index s = model->group_starts[group]; s < model->group_starts[group + 1]; s++) {
            for (fsvm_index line = 0; line < model->n_lines; line++) {
                weights[at] = model->coefficients[line * model->n_vectors + s];
                outputs[at] = model->outputs[group * model->n_lines + line];
                at += weights[at] != 0 && at < count;
            }
            starts[s + 1] = at;
        }
    }
    *routes = (fsvm_routes){starts, outputs, weights};
    return FSVM_OK;
}

static int is_plain_sum(const fsvm_expansion *model)
{
    return model->n_outputs == 1 && model->n_lines == 1;
}

static void sum_tile(void *context, const fsvm_tile *tile)
{
    const sweep *state = context;
    const fsvm_expansion *model = state->job->model;
    const fsvm_sum_ops *sum = state->own->columns.table->sum;
    const fsvm_index vector = state->first_vector + tile->first_row;
    double *sums = state->own->sums + tile->first_column * model->n_outputs;
    if (is_plain_sum(model)) {
        sum->columns(tile->values, tile->n_rows, tile->width, model->coefficients + vector, sums);
    } else {
        fsvm_routes routes = state->job->routes;
        routes.starts += vector;
        sum->routed(tile->values, tile->n_rows, tile->width, routes, sums);
    }
}

static void unpack_sums(const workspace *own, fsvm_index n_outputs, double *out)
{
    const fsvm_columns *columns = &own->columns;
    for (int first = 0; first < columns->count; first += columns->panel_width) {
        const fsvm_index width = fsvm_min(columns->panel_width, columns->padded_count - first);
        const double *sums = own->sums + first * n_outputs;
        for (int j = 0; j < fsvm_min(width, columns->count - first); j++)
            for (fsvm_index output = 0; output < n_outputs; output++)
                out[(first + j) * n_outputs + output] = sums[output * width + j];
    }
}

static void predict_task(void *context, fsvm_index task, int worker)
{
    const prediction *job = context;
    const fsvm_expansion *model = job->model;
    workspace *own = &job->workers[worker];
    const fsvm_index first = task * own->columns.capacity;
    fsvm_columns_pack(&own->columns, NULL, first,
                      (int)fsvm_min(own->columns.capacity, job->batch->count - first));
    memset(own->sums, 0, (size_t)(own->columns.padded_count * model->n_outputs) * sizeof(double));

    for (fsvm_index s = 0; s < model->n_vectors; s += FSVM_SWEEP_ROWS) {
        sweep state = {job, own, s};
        fsvm_tiler_sweep(&own->tiler, &own->columns, model->support, s,
                         (int)fsvm_min(FSVM_SWEEP_ROWS, model->n_vectors - s), sum_tile, &state);
        if (fsvm_monitor_poll(job->team.monitor) != FSVM_OK)
            return;
    }
    unpack_sums(own, model->n_outputs, job->out + first * model->n_outputs);
}

static fsvm_index rows_per_task(const prediction *job)
{
    const fsvm_index count = job->batch->count;
    if (job->points->rows[FSVM_DOUBLE].layout == FSVM_WIDE) /* look-ups cost less in a long list */
        return fsvm_min(count, fsvm_max(fsvm_chunks(count, LEAST_TASKS / 4), 64));
    const fsvm_index depth = fsvm_points_are_precomputed(job->points) ? 0 : job->batch->depth;
    const fsvm_index fitting =
        TASK_BYTES / (fsvm_index)sizeof(double) / (depth + job->model->n_outputs + 1);
    return fsvm_min(count, fsvm_max(fsvm_min(fitting, count / LEAST_TASKS), 32));
}

static fsvm_status predict_batch(prediction job, const fsvm_matrix *x, fsvm_arena *arena)
{
    fsvm_rows batch;
    FSVM_TRY(fsvm_points_prepare_others(job.points, &batch, x, job.team, arena));
    job.batch = &batch;
    job.team = fsvm_threads_for(job.team, (double)x->n_rows * (double)job.model->n_vectors *
                                              fsvm_points_cost(job.points, FSVM_DOUBLE));
    job.workers = fsvm_arena_take(arena, job.team.threads, sizeof *job.workers);
    FSVM_TRY(arena->status);
    for (int w = 0; w < job.team.threads; w++) {
        workspace *own = &job.workers[w];
        fsvm_columns_init(&own->columns, job.points, &batch, rows_per_task(&job), arena);
        fsvm_tiler_init(&own->tiler, &own->columns, arena);
        own->sums =
            fsvm_arena_take(arena, own->columns.capacity * job.model->n_outputs, sizeof *own->sums);
    }
    FSVM_TRY(arena->status);
    return fsvm_threads_run(job.team, fsvm_chunks(x->n_rows, job.workers->columns.capacity),
                            predict_task, &job);
}

static fsvm_status predict_many(const fsvm_expansion *model, const fsvm_matrix *x,
                                const fsvm_simd *simd, fsvm_team team, double *sums,
                                fsvm_arena *arena)
{
    fsvm_points points;
    const fsvm_matrix *vectors = model->support ? x : model->vectors;
    FSVM_TRY(fsvm_points_prepare(&points, vectors, model->kernel, simd, team, arena));
    prediction job = {.model = model, .points = &points, .team = team};
    if (!is_plain_sum(model))
        FSVM_TRY(find_routes(model, &job.routes, arena));

    const fsvm_index row_values = points.rows[FSVM_DOUBLE].centre
                                      ? x->n_columns
                                      : fsvm_chunks(fsvm_matrix_stored(x), x->n_rows);
    const fsvm_index batch = fsvm_max(BATCH_VALUES / (row_values + 2), FSVM_MAX_COLUMNS);
    for (fsvm_index first = 0; first < x->n_rows; first += batch) {
        const fsvm_matrix slice = fsvm_matrix_slice(x, first, fsvm_min(batch, x->n_rows - first));
        fsvm_arena scratch = {0};
        job.out = sums + first * model->n_outputs;
        const fsvm_status status = predict_batch(job, &slice, &scratch);
        fsvm_arena_release(&scratch);
        FSVM_TRY(status);
    }
    return FSVM_OK;
}

typedef struct {
    double *values; /* a line for each new row, with a value for each vector */
    fsvm_index stride, first_vector;
    int n_rows;
} kernel_lines;

static void transpose_tile(void *context, const fsvm_tile *tile)
{
    const kernel_lines *lines = context;
    for (int j = 0; j < tile->width && tile->first_column + j < lines->n_rows; j++) {
        double *out = lines->values + (tile->first_column + j) * lines->stride +
                      lines->first_vector + tile->first_row;
        for (int i = 0; i < tile->n_rows; i++)
            out[i] = ((const double *)tile->values)[i * tile->width + j];
    }
}

static fsvm_status fill_lines(const fsvm_points *points, const fsvm_matrix *x, kernel_lines lines,
                              fsvm_team team, fsvm_arena *arena)
{
    const fsvm_rows *vectors = &points->rows[FSVM_DOUBLE];
    if (x->n_rows <= LONE_ROWS && !x->indptr && vectors->layout == FSVM_DENSE &&
        points->kernel->n_steps == 1) {
        for (fsvm_index i = 0; i < x->n_rows; i++)
            fsvm_tiler_line(points, fsvm_matrix_row(x, i), lines.values + i * lines.stride);
        return FSVM_OK;
    }
    fsvm_rows rows;
    fsvm_columns columns;
    fsvm_tiler tiler;
    FSVM_TRY(fsvm_points_prepare_others(points, &rows, x, team, arena));
    fsvm_columns_init(&columns, points, &rows, x->n_rows, arena);
    fsvm_tiler_init(&tiler, &columns, arena);
    FSVM_TRY(arena->status);
    fsvm_columns_pack(&columns, NULL, 0, lines.n_rows);
    for (; lines.first_vector < vectors->count; lines.first_vector += FSVM_SWEEP_ROWS)
        fsvm_tiler_sweep(&tiler, &columns, NULL, lines.first_vector,
                         (int)fsvm_min(FSVM_SWEEP_ROWS, vectors->count - lines.first_vector),
                         transpose_tile, &lines);
    return FSVM_OK;
}

/* Reads each vector and each coefficient where it lies. */
static fsvm_status predict_few(const fsvm_expansion *model, const fsvm_matrix *x,
                               const fsvm_simd *simd, fsvm_team team, double *sums,
                               fsvm_arena *arena)
{
    const fsvm_points points = fsvm_points_borrow(model->vectors, model->kernel, simd);
    kernel_lines lines = {.stride = fsvm_round_up(model->n_vectors, FSVM_MAX_LANES),
                          .n_rows = (int)x->n_rows};
    lines.values = fsvm_arena_take(arena, x->n_rows * lines.stride, sizeof *lines.values);
    FSVM_TRY(arena->status);
    FSVM_TRY(fill_lines(&points, x, lines, team, arena));

    const fsvm_sum_ops *sum = simd->table[FSVM_DOUBLE]->sum;
    for (fsvm_index line = 0; line < model->n_lines; line++) {
        for (fsvm_index group = 0; group < model->n_groups; group++) {
            const fsvm_index start = model->group_starts[group];
            for (fsvm_index i = 0; i < x->n_rows; i++)
                sums[i * model->n_outputs + model->outputs[group * model->n_lines + line]] +=
                    sum->dot(model->coefficients + line * model->n_vectors + start,
                             lines.values + i * lines.stride + start,
                             model->group_starts[group + 1] - start);
        }
    }
    return FSVM_OK;
}

fsvm_status fsvm_predict_sums(const fsvm_expansion *model, const fsvm_matrix *x,
                              const fsvm_simd *simd, fsvm_team team, double *sums)
{
    const int few = x->n_rows <= FEW_ROWS && !model->support;
    if (few || model->n_vectors == 0)
        memset(sums, 0, (size_t)(x->n_rows * model->n_outputs) * sizeof *sums);
    if (x->n_rows == 0 || model->n_vectors == 0)
        return FSVM_OK;
    fsvm_arena arena = {0};
    const fsvm_status status = few ? predict_few(model, x, simd, team, sums, &arena)
                                   : predict_many(model, x, simd, team, sums, &arena);
    fsvm_arena_release(&arena);
    return status;
}

static fsvm_status pairwise(const fsvm_kernel *kernel, const fsvm_matrix *x, const fsvm_matrix *y,
                            const fsvm_simd *simd, fsvm_team team, double *out, fsvm_arena *arena)
{
    fsvm_points points;
    FSVM_TRY(fsvm_points_prepare(&points, x, kernel, simd, team, arena));
    fsvm_rows others = points.rows[FSVM_DOUBLE];
    if (y)
        FSVM_TRY(fsvm_points_prepare_others(&points, &others, y, team, arena));
    fsvm_gram gram;
    fsvm_gram_init(&gram, &points, &others, others.count, team, arena);
    FSVM_TRY(arena->status);
    const fsvm_list rows = {NULL, x->n_rows}, columns = {NULL, others.count};
    return y ? fsvm_gram_block(&gram, rows, columns, out, others.count)
             : fsvm_gram_square(&gram, rows, out, others.count);
}

fsvm_status fsvm_predict_pairwise(const fsvm_kernel *kernel, const fsvm_matrix *x,
                                  const fsvm_matrix *y, const fsvm_simd *simd, fsvm_team team,
                                  double *out)
{
    fsvm_arena arena = {0};
    const fsvm_status status = pairwise(kernel, x, y, simd, team, out, &arena);
    fsvm_arena_release(&arena);
    return status;
}

fsvm_status fsvm_predict_roughly(const fsvm_kernel *kernel, const fsvm_matrix *x,
                                 const fsvm_index *columns, fsvm_index count, const double *weights,
                                 const fsvm_simd *simd, fsvm_team team, double *sums)
{
    fsvm_arena arena = {0};
    fsvm_points points;
    fsvm_gram gram;
    fsvm_status status = fsvm_points_prepare_both(&points, x, kernel, simd, team, &arena);
    if (status == FSVM_OK) {
        const fsvm_precision precision = points.has_single ? FSVM_SINGLE : FSVM_DOUBLE;
        fsvm_gram_init(&gram, &points, &points.rows[precision], count, team, &arena);
        status = arena.status;
    }
    if (status == FSVM_OK)
        status = fsvm_gram_apply(&gram, (fsvm_list){NULL, x->n_rows}, (fsvm_list){columns, count},
                                 weights, NULL, sums);
    fsvm_arena_release(&arena);
    return status;
}
