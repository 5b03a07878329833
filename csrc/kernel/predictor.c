#include "kernel/predictor.h"

#include <math.h>
#include <string.h>

#include "data/product.h"
#include "kernel/tiler.h"

enum {
    BATCH_VALUES = 1 << 21,    /* of new rows, copied at a time */
    TASK_BYTES = 128 << 10,    /* of a task's packed rows and sums: part of a second-level cache */
    MOST_TASK_BYTES = 4 << 20, /* of its sums, even if that leaves the tiles narrow */
    LEAST_TASKS = 32,          /* to balance the threads, where there are rows enough */
    TILE_SPEEDUP = 6,          /* of a product by tiles over dot products one by one */
    /* With more pairs, the sparse weights and the sums of a panel would take several times the
     * model's memory. */
    MOST_SPARSE_PAIRS = 1 << 15,
    /* From this many classes, finding the winner needs so few pairs that each is summed alone. */
    LEAST_CLASSES_ON_DEMAND = 64,
    LEAST_SORTED_ROWS = 512, /* fewer new rows lie too far apart for their tiles to be skipped */
};

typedef struct {
    fsvm_columns columns;
    fsvm_tiler tiler;
    double *sums;   /* for each panel, n_outputs lines of its width */
    double *values; /* or else, for each row, its kernel values. sums is then for one row */
    double *scratch;
    fsvm_status status;
} workspace;

/* New rows are the columns of the tiles, so each has a lane to itself and sums need no shuffles. */
typedef struct {
    const fsvm_predictor *model;
    const fsvm_voting *voting;
    fsvm_points points;
    fsvm_team team;
    const fsvm_matrix *x;
    const fsvm_locality *locality; /* NULL, or what x is sorted by */
    fsvm_rows rows;                /* x in the frame of the points */
    fsvm_index task_rows;
    workspace *workers;
    double *out;
} prediction;

typedef struct {
    const fsvm_predictor *model;
    workspace *own;
    fsvm_index first_vector;
} sweep;

static fsvm_index pair_number(fsvm_index label, fsvm_index line, fsvm_index n_classes)
{
    return line < label ? fsvm_pair_number(line, label, n_classes)
                        : fsvm_pair_number(label, line + 1, n_classes);
}

static int has_too_many_pairs(const fsvm_predictor *predictor)
{
    return predictor->expansion.n_classes > 1 && predictor->n_outputs > MOST_SPARSE_PAIRS;
}

/* Most vectors support only a few of their class's pairs, so the zeros are left out. */
static fsvm_status list_sparse_weights(fsvm_predictor *predictor, const fsvm_index *order,
                                       fsvm_arena *arena)
{
    const fsvm_expansion *model = &predictor->expansion;
    const fsvm_index n_lines = model->n_classes > 1 ? model->n_classes - 1 : predictor->n_outputs;
    fsvm_index count = 0;
    for (fsvm_index e = 0; e < n_lines * model->n_vectors; e++)
        count += model->coefficients[e] != 0;
    fsvm_index *starts = fsvm_arena_take(arena, model->n_vectors + 1, sizeof *starts);
    int32_t *outputs = fsvm_arena_take(arena, count + 1, sizeof *outputs);
    double *weights = fsvm_arena_take(arena, count + 1, sizeof *weights);
    FSVM_TRY(arena->status);

    fsvm_index at = starts[0] = 0;
    for (fsvm_index point = 0; point < model->n_vectors; point++) {
        const fsvm_index s = order ? order[point] : point;
        fsvm_index label = 0;
        while (s >= predictor->class_starts[label + 1])
            label++;
        for (fsvm_index line = 0; line < n_lines; line++) {
            weights[at] = model->coefficients[line * model->n_vectors + s];
            outputs[at] =
                (int32_t)(model->n_classes > 1 ? pair_number(label, line, model->n_classes) : line);
            at += weights[at] != 0 && at < count;
        }
        starts[point + 1] = at;
    }
    predictor->sparse_weights = (fsvm_sparse_weights){starts, outputs, weights};
    return FSVM_OK;
}

static fsvm_status prepare_points(fsvm_predictor *predictor, fsvm_team team, fsvm_arena *arena)
{
    const fsvm_expansion *model = &predictor->expansion;
    fsvm_matrix vectors = model->vectors;
    const fsvm_locality *locality = NULL;
    predictor->points = fsvm_points_borrow(&vectors, &model->kernel, predictor->simd);
    if (model->support || model->n_vectors == 0)
        return FSVM_OK;
    /* Votes on demand read the kernel values class by class. */
    if (model->n_classes < LEAST_CLASSES_ON_DEMAND)
        FSVM_TRY(fsvm_locality_find(&locality, &vectors, &model->kernel, team, arena));
    FSVM_TRY(fsvm_points_prepare(&predictor->points, &vectors, &model->kernel, predictor->simd,
                                 team, arena));
    predictor->points.locality = locality;
    return FSVM_OK;
}

fsvm_status fsvm_predictor_prepare(fsvm_predictor *predictor, fsvm_team team, fsvm_arena *arena)
{
    const fsvm_expansion *model = &predictor->expansion;
    FSVM_TRY(prepare_points(predictor, team, arena));
    const fsvm_locality *locality = predictor->points.locality;
    const fsvm_index *order = locality ? locality->leaves.order : NULL;
    fsvm_index *starts = predictor->class_starts =
        fsvm_arena_take_zeroed(arena, model->n_classes + 1, sizeof *starts);
    double *sorted = fsvm_arena_take(arena, order ? model->n_vectors : 0, sizeof *sorted);
    FSVM_TRY(arena->status);
    for (fsvm_index label = 0; label < model->n_classes; label++)
        starts[label + 1] = starts[label] + model->class_sizes[label];
    for (fsvm_index point = 0; order && point < model->n_vectors; point++)
        sorted[point] = model->coefficients[order[point]];
    predictor->coefficients = order ? sorted : model->coefficients;
    const int uses_sparse_weights = predictor->n_outputs > 1 && !has_too_many_pairs(predictor);
    return uses_sparse_weights ? list_sparse_weights(predictor, order, arena) : FSVM_OK;
}

static void answer(const prediction *job, workspace *own, fsvm_decisions decisions, fsvm_index row)
{
    decisions.intercepts = job->model->intercepts;
    if (!fsvm_voting_answer(job->voting, &decisions, job->model->simd->table[FSVM_DOUBLE]->sum,
                            own->scratch, job->out + row * fsvm_voting_width(job->voting)))
        own->status = FSVM_OVERFLOW;
}

/* One new row: its features for hyperplanes, and otherwise its kernel values. */
typedef struct {
    const fsvm_predictor *model;
    fsvm_index n_classes;
    fsvm_row row;
} query;

static double plane_value(const void *context, fsvm_index first, fsvm_index second)
{
    const query *q = context;
    const fsvm_index pair = fsvm_pair_number(first, second, q->n_classes);
    const double *w = fsvm_matrix_row(&q->model->planes.weights, pair).values;
    return fsvm_row_dot(q->model->simd->table[FSVM_DOUBLE]->sum, q->row, w) +
           q->model->intercepts[pair];
}

static double class_sum(const query *q, fsvm_index label, fsvm_index line)
{
    const fsvm_expansion *model = &q->model->expansion;
    const fsvm_index start = q->model->class_starts[label];
    const fsvm_row values = {(const double *)q->row.values + start, NULL,
                             model->class_sizes[label]};
    return fsvm_row_dot(q->model->simd->table[FSVM_DOUBLE]->sum, values,
                        model->coefficients + line * model->n_vectors + start);
}

static double pair_sum(const query *q, fsvm_index first, fsvm_index second)
{
    return class_sum(q, first, second - 1) + class_sum(q, second, first);
}

static double expansion_value(const void *context, fsvm_index first, fsvm_index second)
{
    const query *q = context;
    return pair_sum(q, first, second) +
           q->model->intercepts[fsvm_pair_number(first, second, q->n_classes)];
}

/* Whether the few values that decide each winner cost less than those of all the pairs. */
static int votes_on_demand(const prediction *job)
{
    const fsvm_voting *voting = job->voting;
    const double k = (double)voting->n_classes, rows = (double)job->x->n_rows;
    if (voting->answer != FSVM_WINNERS || voting->ranks || k <= 2)
        return 0;
    if (!job->model->planes.weights.values)
        return k >= LEAST_CLASSES_ON_DEMAND;
    return job->model->planes.by_output &&
           rows * k * log(k) < (double)voting->n_pairs * (1 + rows / TILE_SPEEDUP);
}

static void find_winner(const prediction *job, workspace *own,
                        double (*value)(const void *, fsvm_index, fsvm_index), fsvm_row row,
                        fsvm_index i)
{
    const query q = {job->model, job->voting->n_classes, row};
    fsvm_index *winners = (fsvm_index *)job->out;
    if ((winners[i] = fsvm_voting_winner(job->voting, value, &q, own->scratch)) < 0)
        own->status = FSVM_OVERFLOW;
}

static void answer_by_values(const prediction *job, workspace *own, const double *values,
                             fsvm_index i)
{
    const fsvm_expansion *model = &job->model->expansion;
    const query q = {job->model, model->n_classes, {values, NULL, model->n_vectors}};
    if (votes_on_demand(job)) {
        find_winner(job, own, expansion_value, q.row, i);
        return;
    }
    for (fsvm_index first = 0, pair = 0; first < model->n_classes; first++)
        for (fsvm_index second = first + 1; second < model->n_classes; second++)
            own->sums[pair++] = pair_sum(&q, first, second);
    answer(job, own, (fsvm_decisions){own->sums, NULL, 1, 1, 0}, i);
}

static void keep_tile(void *context, const fsvm_tile *tile)
{
    const sweep *state = context;
    const fsvm_index n_vectors = state->model->expansion.n_vectors;
    const double *values = tile->values;
    double *out = state->own->values + state->first_vector + tile->first_row;
    for (fsvm_index j = 0;
         j < fsvm_min(tile->width, state->own->columns.count - tile->first_column); j++)
        for (int i = 0; i < tile->n_rows; i++)
            out[(tile->first_column + j) * n_vectors + i] = values[i * tile->width + j];
}

static void sum_tile(void *context, const fsvm_tile *tile)
{
    const sweep *state = context;
    const fsvm_predictor *model = state->model;
    const fsvm_sum_ops *sum = state->own->columns.table->sum;
    const fsvm_index vector = state->first_vector + tile->first_row;
    double *sums = state->own->sums + tile->first_column * model->n_outputs;
    if (model->n_outputs == 1) {
        sum->columns(tile->values, tile->n_rows, tile->width, model->coefficients + vector, sums);
    } else {
        fsvm_sparse_weights sparse = model->sparse_weights;
        sparse.starts += vector;
        sum->sparse_columns(tile->values, tile->n_rows, tile->width, sparse, sums);
    }
}

static void expansion_task(void *context, fsvm_index task, int worker)
{
    const prediction *job = context;
    const fsvm_expansion *model = &job->model->expansion;
    const fsvm_index first = task * job->task_rows, n_outputs = job->model->n_outputs;
    workspace *own = &job->workers[worker];
    const fsvm_columns *columns = &own->columns;
    fsvm_columns_pack(&own->columns, NULL, first,
                      (int)fsvm_min(job->task_rows, job->x->n_rows - first));
    if (!own->values)
        memset(own->sums, 0, (size_t)(columns->padded_count * n_outputs) * sizeof(double));

    for (fsvm_index s = 0; s < model->n_vectors; s += FSVM_SWEEP_ROWS) {
        sweep state = {job->model, own, s};
        fsvm_tiler_sweep(&own->tiler, columns, model->support, s,
                         (int)fsvm_min(FSVM_SWEEP_ROWS, model->n_vectors - s),
                         own->values ? keep_tile : sum_tile, &state);
        if (s % (8 * FSVM_SWEEP_ROWS) == 0 && fsvm_monitor_poll(job->team.monitor) != FSVM_OK)
            return;
    }
    for (int j = 0; own->values && j < columns->count; j++)
        answer_by_values(job, own, own->values + j * model->n_vectors, first + j);
    for (int j = 0; !own->values && j < columns->count; j += columns->panel_width) {
        const fsvm_index width = fsvm_min(columns->panel_width, columns->padded_count - j);
        answer(job, own,
               (fsvm_decisions){own->sums + j * n_outputs, NULL,
                                fsvm_min(width, columns->count - j), width, 1},
               first + j);
    }
}

static void add_sparse_planes(const fsvm_hyperplanes *planes, const fsvm_sum_ops *sum, fsvm_row row,
                              double *sums)
{
    const double *values = row.values;
    for (fsvm_index e = 0, low = 0; e < row.length; e++) {
        if (values[e] == 0)
            continue;
        const fsvm_index feature = row.features ? row.features[e] : e;
        for (fsvm_index count = planes->weights.n_rows - low; count > 0;) {
            const fsvm_index half = count / 2;
            const int is_later = planes->features[low + half] < feature;
            low += is_later ? half + 1 : 0;
            count = is_later ? count - half - 1 : half;
        }
        if (low < planes->weights.n_rows && planes->features[low] == feature)
            fsvm_row_add(sum, fsvm_matrix_row(&planes->weights, low), values[e], sums);
    }
}

static void winners_task(void *context, fsvm_index task, int worker)
{
    const prediction *job = context;
    const fsvm_index end = fsvm_min((task + 1) * job->task_rows, job->x->n_rows);
    for (fsvm_index i = task * job->task_rows; i < end; i++)
        find_winner(job, &job->workers[worker], plane_value, fsvm_matrix_row(job->x, i), i);
}

static void planes_task(void *context, fsvm_index task, int worker)
{
    const prediction *job = context;
    const fsvm_predictor *model = job->model;
    const fsvm_index first = task * job->task_rows, n_outputs = model->n_outputs;
    const fsvm_matrix x =
        fsvm_matrix_slice(job->x, first, fsvm_min(job->task_rows, job->x->n_rows - first));
    workspace *own = &job->workers[worker];
    if (model->planes.features) {
        memset(own->sums, 0, (size_t)(x.n_rows * n_outputs) * sizeof(double));
        for (fsvm_index i = 0; i < x.n_rows; i++)
            add_sparse_planes(&model->planes, model->simd->table[FSVM_DOUBLE]->sum,
                              fsvm_matrix_row(&x, i), own->sums + i * n_outputs);
    } else {
        const fsvm_product product = {x, model->planes.weights, model->planes.by_output, own->sums};
        const fsvm_status status =
            fsvm_product_compute(&product, model->simd, (fsvm_team){1, job->team.monitor});
        own->status = status != FSVM_OK ? status : own->status;
    }
    if (own->status == FSVM_OK)
        answer(job, own, (fsvm_decisions){own->sums, NULL, x.n_rows, 1, n_outputs}, first);
}

static int keeps_values(const prediction *job)
{
    return !job->model->planes.weights.values &&
           (has_too_many_pairs(job->model) || votes_on_demand(job));
}

static fsvm_index rows_per_task(const prediction *job)
{
    const fsvm_index count = job->x->n_rows;
    const fsvm_index outputs =
        keeps_values(job) ? job->model->expansion.n_vectors + 1 : job->model->n_outputs;
    const fsvm_index most =
        fsvm_min(count, 1 + MOST_TASK_BYTES / (fsvm_index)sizeof(double) / outputs);
    /* Packing weights, and look-ups in an index, cost less for a long list of rows. */
    if (job->model->planes.weights.values || job->points.rows[FSVM_DOUBLE].layout == FSVM_INVERTED)
        return fsvm_min(
            most, fsvm_max(fsvm_min(fsvm_chunks(count, LEAST_TASKS / 4), FSVM_MAX_COLUMNS), 64));
    const fsvm_index n_features = fsvm_points_are_precomputed(&job->points) ? 0 : job->x->n_columns;
    const fsvm_index fitting = TASK_BYTES / (fsvm_index)sizeof(double) / (n_features + outputs + 1);
    return fsvm_min(most, fsvm_max(fsvm_min(fitting, count / LEAST_TASKS), 32));
}

/* Returns the estimated time to predict one row, in nanoseconds. */
static double row_cost(const prediction *job)
{
    const fsvm_predictor *model = job->model;
    const double length = (double)fsvm_matrix_stored(job->x) / (double)job->x->n_rows;
    const double outputs = (double)model->n_outputs;
    const double voting = outputs * (job->voting->answer == FSVM_PROBABILITIES ? 30 : 2);
    if (model->planes.weights.values)
        return voting + length * (0.3 + (job->x->indptr ? 1 : 0.05) * outputs);
    return voting +
           (double)model->expansion.n_vectors * fsvm_points_cost(&job->points, FSVM_DOUBLE);
}

static fsvm_status predict_batch(prediction job, fsvm_arena *arena)
{
    const int has_planes = job.model->planes.weights.values != NULL;
    if (!has_planes)
        FSVM_TRY(fsvm_points_prepare_others(&job.points, &job.rows, job.x, job.team, arena));
    job.task_rows = rows_per_task(&job);
    job.team = fsvm_threads_for(job.team, (double)job.x->n_rows * row_cost(&job));
    job.team.threads = (int)fsvm_min(job.team.threads, fsvm_chunks(job.x->n_rows, job.task_rows));
    job.workers = fsvm_arena_take(arena, job.team.threads, sizeof *job.workers);
    FSVM_TRY(arena->status);
    const fsvm_index wanted = job.task_rows;
    for (int w = 0; w < job.team.threads; w++) {
        workspace *own = &job.workers[w];
        if (!has_planes) {
            fsvm_columns_init(&own->columns, &job.points, &job.rows, wanted, arena);
            fsvm_tiler_init(&own->tiler, &own->columns, arena);
            own->columns.locality = job.locality;
            job.task_rows = own->columns.capacity;
        }
        const int by_values = keeps_values(&job);
        own->values = by_values ? fsvm_arena_take(arena,
                                                  fsvm_min(job.task_rows, job.x->n_rows) *
                                                      job.model->expansion.n_vectors,
                                                  sizeof(double))
                                : NULL;
        own->sums = fsvm_arena_take(arena, (by_values ? 1 : job.task_rows) * job.model->n_outputs,
                                    sizeof(double));
        own->scratch =
            fsvm_arena_take(arena, fsvm_voting_scratch(job.voting, job.task_rows), sizeof(double));
        own->status = FSVM_OK;
    }
    FSVM_TRY(arena->status);
    FSVM_TRY(fsvm_threads_run(job.team, fsvm_chunks(job.x->n_rows, job.task_rows),
                              !has_planes             ? expansion_task
                              : votes_on_demand(&job) ? winners_task
                                                      : planes_task,
                              &job));
    for (int w = 0; w < job.team.threads; w++)
        FSVM_TRY(job.workers[w].status);
    return FSVM_OK;
}

/* Sorts the new rows by the vectors' leaves, so that most tiles can be skipped. */
static fsvm_status predict_sorted(prediction job, fsvm_arena *arena)
{
    const fsvm_index width = fsvm_voting_width(job.voting);
    fsvm_matrix x = *job.x;
    fsvm_locality locality;
    double *out = job.out;
    job.x = &x;
    job.locality = &locality;
    job.out = fsvm_arena_take(arena, x.n_rows * width, sizeof *out);
    FSVM_TRY(fsvm_locality_of_others(&locality, job.points.locality, &x, job.points.kernel,
                                     job.team, arena));
    FSVM_TRY(predict_batch(job, arena));
    for (fsvm_index i = 0; i < x.n_rows; i++)
        memcpy(out + locality.leaves.order[i] * width, job.out + i * width,
               (size_t)width * sizeof *out);
    return FSVM_OK;
}

fsvm_status fsvm_predictor_run(const fsvm_predictor *predictor, const fsvm_matrix *x,
                               const fsvm_voting *voting, fsvm_team team, void *out)
{
    prediction job = {
        .model = predictor, .voting = voting, .points = predictor->points, .team = team};
    if (predictor->expansion.support)
        job.points = fsvm_points_borrow(x, &predictor->expansion.kernel, predictor->simd);
    const fsvm_index row_values = job.points.rows[FSVM_DOUBLE].centre
                                      ? x->n_columns
                                      : fsvm_chunks(fsvm_matrix_stored(x), fsvm_max(x->n_rows, 1));
    const fsvm_index batch = fsvm_max(BATCH_VALUES / (row_values + 2), FSVM_MAX_COLUMNS);
    for (fsvm_index first = 0; first < x->n_rows; first += batch) {
        const fsvm_matrix slice = fsvm_matrix_slice(x, first, fsvm_min(batch, x->n_rows - first));
        fsvm_arena scratch = {0};
        job.x = &slice;
        job.out = (double *)out + first * fsvm_voting_width(voting);
        const int sorts = job.points.locality && slice.n_rows >= LEAST_SORTED_ROWS;
        const fsvm_status status = (sorts ? predict_sorted : predict_batch)(job, &scratch);
        fsvm_arena_release(&scratch);
        FSVM_TRY(status);
    }
    return FSVM_OK;
}
