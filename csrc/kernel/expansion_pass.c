/* In a batch, new rows are the columns of the tiles, so each has a lane to itself and sums need no
 * shuffles. A row that goes alone is summed as a tile of one column, in the same order. */
#include "kernel/expansion_pass.h"

#include <string.h>

#include "base/atomic.h"
#include "data/panel.h"

enum {
    TASK_BYTES = 128 << 10,    /* of a task's packed rows and sums: part of a second-level cache */
    MOST_TASK_BYTES = 4 << 20, /* of its sums, even if that leaves the tiles narrow */
    LEAST_TASKS = 32,          /* to balance the threads, where there are rows enough */
    LEAST_TASK_ROWS = 32,
    LEAST_INDEXED_ROWS = 64,
    POLL_PERIOD = 8 * FSVM_SWEEP_ROWS, /* vectors */
    /* Single precision is given up once this many more rows are in doubt than are settled. */
    MOST_EXCESS_DOUBTS = 64,
};

typedef struct {
    fsvm_columns columns;
    fsvm_tiler tiler;
    /* For each panel, n_outputs lines of its width. In single precision, one more line of all the
     * columns follows those, for the bound on rounding. */
    double *sums;
    float *single_sums; /* the same, since they last moved into the sums */
    double *values;     /* NULL, or for each row its kernel values. sums is then for one row */
    double *scratch, *answers;
    fsvm_status status;
} workspace;

typedef struct {
    fsvm_expansion_pass pass;
    fsvm_points swept; /* for packed vectors: their points, with the new rows in their place */
    fsvm_list listed;
    fsvm_index task_rows;
    workspace *workers;
    fsvm_index excess_doubts; /* atomic */
} prediction;

typedef struct {
    const prediction *job;
    workspace *own;
    fsvm_index first_vector;
} sweep;

static const fsvm_table *double_table(const fsvm_predictor *model)
{
    return model->simd->table[FSVM_DOUBLE];
}

static fsvm_index row_at(const prediction *job, fsvm_index place)
{
    return job->listed.index ? job->listed.index[place] : place;
}

static void answer(const prediction *job, workspace *own, fsvm_decisions decisions,
                   fsvm_index first)
{
    const fsvm_expansion_pass *pass = &job->pass;
    const fsvm_index width = fsvm_voting_width(pass->voting);
    double *out = pass->out;
    if (!fsvm_voting_answer(pass->voting, &decisions, double_table(pass->model)->sum, own->scratch,
                            job->listed.index ? own->answers : out + first * width))
        own->status = FSVM_OVERFLOW;
    for (fsvm_index i = 0; job->listed.index && i < decisions.n_rows; i++)
        memcpy(out + row_at(job, first + i) * width, own->answers + i * width,
               (size_t)width * sizeof *out);
}

/* Adds the terms of some vectors to the sums of every output. */
static void add_terms(const fsvm_predictor *model, const fsvm_table *table, const fsvm_tile *tile,
                      fsvm_index first_vector, void *sums)
{
    /* Values that a batch may skip count as 0 wherever they are computed. */
    if (model->points.locality && table->precision == FSVM_DOUBLE)
        table->map->zero_below((void *)tile->values, fsvm_locality_negligible(model->points.kernel),
                               fsvm_round_up(tile->n_rows * tile->width, table->lanes));
    if (model->n_outputs == 1) {
        table->sum->columns(tile->values, tile->n_rows, tile->width,
                            model->coefficients + first_vector, sums);
        return;
    }
    fsvm_sparse_weights sparse = model->sparse_weights;
    sparse.starts += first_vector;
    table->sum->sparse_columns(tile->values, tile->n_rows, tile->width, sparse, sums);
}

/* ---- Rows whose kernel values are all at hand ---- */

typedef struct {
    const fsvm_predictor *model;
    const double *values;
} query;

static double class_sum(const query *q, fsvm_index label, fsvm_index line)
{
    const fsvm_expansion *model = &q->model->expansion;
    const fsvm_index start = q->model->class_starts[label];
    const fsvm_row values = {q->values + start, NULL, model->class_sizes[label]};
    return fsvm_row_dot(double_table(q->model)->sum, values,
                        model->coefficients + line * model->n_vectors + start);
}

static double pair_sum(const query *q, fsvm_index first, fsvm_index second)
{
    return class_sum(q, first, second - 1) + class_sum(q, second, first);
}

static double pair_value(const void *context, fsvm_index first, fsvm_index second)
{
    const query *q = context;
    return pair_sum(q, first, second) +
           q->model->intercepts[fsvm_pair_number(first, second, q->model->expansion.n_classes)];
}

static int votes_on_demand(const fsvm_expansion_pass *pass)
{
    return fsvm_voting_can_be_on_demand(pass->voting) &&
           pass->model->expansion.n_classes >= FSVM_LEAST_CLASSES_ON_DEMAND;
}

static void sum_values(const query *q, double *sums)
{
    const fsvm_predictor *model = q->model;
    const fsvm_index k = model->expansion.n_classes;
    if (fsvm_predictor_has_too_many_pairs(model)) {
        for (fsvm_index first = 0; first < k; first++)
            for (fsvm_index second = first + 1; second < k; second++)
                *sums++ = pair_sum(q, first, second);
        return;
    }
    const fsvm_tile column = {q->values, 0, (int)model->expansion.n_vectors, 0, 1};
    memset(sums, 0, (size_t)model->n_outputs * sizeof *sums);
    add_terms(model, double_table(model), &column, 0, sums);
}

/* Returns how far a pair's value can be from the one that sum_values gives in another order. */
static double order_error(const query *q)
{
    double largest = 0;
    for (fsvm_index s = 0; s < q->model->expansion.n_vectors; s++)
        largest = fsvm_greater(largest, fabs(q->values[s]));
    return q->model->order_rounding * largest;
}

static void answer_by_values(const prediction *job, workspace *own, const double *values,
                             fsvm_index place)
{
    const fsvm_expansion_pass *pass = &job->pass;
    const query q = {pass->model, values};
    if (votes_on_demand(pass)) {
        fsvm_index *winner = (fsvm_index *)pass->out + row_at(job, place);
        *winner = fsvm_voting_winner(pass->voting, pair_value, &q, order_error(&q), own->scratch);
        if (*winner != FSVM_IN_DOUBT)
            return;
    }
    sum_values(&q, own->sums);
    answer(job, own, (fsvm_decisions){own->sums, pass->model->intercepts, 1, 1, 0}, place);
}

static void row_task(void *context, fsvm_index place, int worker)
{
    const prediction *job = context;
    workspace *own = &job->workers[worker];
    fsvm_packed_vectors_compute(job->pass.packed, &job->swept, row_at(job, place), &own->tiler,
                                own->values);
    answer_by_values(job, own, own->values, place);
}

/* ---- Batches ---- */

static void keep_tile(void *context, const fsvm_tile *tile)
{
    const sweep *state = context;
    const fsvm_index n_vectors = state->job->pass.model->expansion.n_vectors;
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
    const fsvm_predictor *model = state->job->pass.model;
    add_terms(model, double_table(model), tile, state->first_vector + tile->first_row,
              state->own->sums + tile->first_column * model->n_outputs);
}

static void sum_single_tile(void *context, const fsvm_tile *tile)
{
    const sweep *state = context;
    const fsvm_predictor *model = state->job->pass.model;
    const fsvm_columns *columns = &state->own->columns;
    const fsvm_index vector = state->first_vector + tile->first_row;
    float *sums = state->own->single_sums;
    add_terms(model, columns->table, tile, vector, sums + tile->first_column * model->n_outputs);
    columns->table->sum->columns(
        tile->values, tile->n_rows, tile->width, model->label_rounding.weights + vector,
        sums + columns->padded_count * model->n_outputs + tile->first_column);
}

/* Returns the number of the task's rows, which it packs. */
static int pack_rows(const prediction *job, workspace *own, fsvm_index first)
{
    const int count = (int)fsvm_min(job->task_rows, job->listed.count - first);
    fsvm_columns_pack(&own->columns, job->listed.index, first, count);
    return count;
}

/* Visits the tiles of up to count vectors. Returns whether the work goes on. */
static int sweep_vectors(const prediction *job, workspace *own, fsvm_index first, fsvm_index count,
                         fsvm_tile_visitor visit)
{
    const fsvm_expansion *model = &job->pass.model->expansion;
    const fsvm_index end = fsvm_min(first + count, model->n_vectors);
    for (sweep state = {job, own, first}; state.first_vector < end;
         state.first_vector += FSVM_SWEEP_ROWS) {
        fsvm_tiler_sweep(&own->tiler, &own->columns, model->support, state.first_vector,
                         (int)fsvm_min(FSVM_SWEEP_ROWS, end - state.first_vector), visit, &state);
        if (state.first_vector % POLL_PERIOD == 0 &&
            fsvm_monitor_poll(job->pass.team.monitor) != FSVM_OK)
            return 0;
    }
    return 1;
}

/* Returns the sums of the panel that starts at this column. */
static fsvm_decisions panel_decisions(const fsvm_predictor *model, const workspace *own, int column)
{
    const fsvm_columns *columns = &own->columns;
    const fsvm_index width = fsvm_min(columns->panel_width, columns->padded_count - column);
    return (fsvm_decisions){own->sums + column * model->n_outputs, model->intercepts,
                            fsvm_min(width, columns->count - column), width, 1};
}

static void values_task(void *context, fsvm_index task, int worker)
{
    const prediction *job = context;
    const fsvm_index first = task * job->task_rows;
    const fsvm_index n_vectors = job->pass.model->expansion.n_vectors;
    workspace *own = &job->workers[worker];
    const int count = pack_rows(job, own, first);
    if (!sweep_vectors(job, own, 0, n_vectors, keep_tile))
        return;
    for (int j = 0; j < count; j++)
        answer_by_values(job, own, own->values + j * n_vectors, first + j);
}

static void sums_task(void *context, fsvm_index task, int worker)
{
    const prediction *job = context;
    const fsvm_predictor *model = job->pass.model;
    const fsvm_index first = task * job->task_rows;
    workspace *own = &job->workers[worker];
    const int count = pack_rows(job, own, first);
    memset(own->sums, 0, (size_t)(own->columns.padded_count * model->n_outputs) * sizeof(double));
    if (!sweep_vectors(job, own, 0, model->expansion.n_vectors, sum_tile))
        return;
    for (int j = 0; j < count; j += own->columns.panel_width)
        answer(job, own, panel_decisions(model, own, j), first + j);
}

static int sum_in_single(const prediction *job, workspace *own)
{
    const fsvm_predictor *model = job->pass.model;
    const fsvm_index length = own->columns.padded_count * (model->n_outputs + 1);
    const fsvm_index terms = fsvm_predictor_single_terms(model);
    memset(own->sums, 0, (size_t)length * sizeof(double));
    for (fsvm_index first = 0; first < model->expansion.n_vectors; first += terms) {
        memset(own->single_sums, 0, (size_t)length * sizeof(float));
        if (!sweep_vectors(job, own, first, terms, sum_single_tile))
            return 0;
        double_table(model)->sum->axpy_floats(own->sums, 1, own->single_sums, NULL, length);
    }
    return 1;
}

static fsvm_index sure_winner(const prediction *job, const workspace *own, int column)
{
    const fsvm_predictor *model = job->pass.model;
    const fsvm_columns *columns = &own->columns;
    const double error = fsvm_weighted_rounding_bound(
        &model->label_rounding, job->pass.rows->squared_norm[columns->chosen[column]],
        own->sums[columns->padded_count * model->n_outputs + column]);
    const int lane = column % columns->panel_width;
    const fsvm_decisions panel = panel_decisions(model, own, column - lane);
    return fsvm_voting_sure_winner(job->pass.voting, &panel, lane, error);
}

/* Which rows are left in doubt may depend on the threads. Their winners do not. */
static void single_task(void *context, fsvm_index task, int worker)
{
    prediction *job = context;
    const fsvm_index first = task * job->task_rows;
    workspace *own = &job->workers[worker];
    const int count = pack_rows(job, own, first);
    const int has_sums =
        fsvm_atomic_load(&job->excess_doubts) < MOST_EXCESS_DOUBTS && sum_in_single(job, own);
    fsvm_index excess = 0, *winners = job->pass.out;
    for (int j = 0; j < count; j++) {
        const fsvm_index winner = has_sums ? sure_winner(job, own, j) : FSVM_IN_DOUBT;
        winners[row_at(job, first + j)] = winner;
        excess += winner == FSVM_IN_DOUBT ? 1 : -1;
    }
    fsvm_atomic_add(&job->excess_doubts, excess);
}

/* ---- The pass ---- */

static int keeps_values(const fsvm_expansion_pass *pass)
{
    return pass->packed || fsvm_predictor_has_too_many_pairs(pass->model) || votes_on_demand(pass);
}

static fsvm_task task_of(const fsvm_expansion_pass *pass)
{
    if (keeps_values(pass))
        return pass->packed ? row_task : values_task;
    return pass->rows->precision == FSVM_SINGLE ? single_task : sums_task;
}

static fsvm_index rows_per_task(const fsvm_expansion_pass *pass, fsvm_index count)
{
    if (pass->packed)
        return 1;
    const fsvm_index outputs =
        keeps_values(pass) ? pass->model->expansion.n_vectors + 1 : pass->model->n_outputs;
    const fsvm_index most =
        fsvm_min(count, 1 + MOST_TASK_BYTES / (fsvm_index)sizeof(double) / outputs);
    /* Look-ups in an index cost less for a long list of rows. */
    if (pass->points->rows[FSVM_DOUBLE].layout == FSVM_INVERTED)
        return fsvm_min(most, fsvm_max(fsvm_chunks(count, LEAST_TASKS / 4), LEAST_INDEXED_ROWS));
    const fsvm_index packed_bytes =
        fsvm_points_are_precomputed(pass->points) ? 0 : fsvm_panel_point_bytes(pass->rows);
    const fsvm_index fitting =
        TASK_BYTES / (packed_bytes + (outputs + 1) * (fsvm_index)sizeof(double));
    return fsvm_min(most, fsvm_max(fsvm_min(fitting, count / LEAST_TASKS), LEAST_TASK_ROWS));
}

/* Returns the rows that a task can take, which may be more or fewer than are wanted. */
static fsvm_index init_tiles(const prediction *job, workspace *own, fsvm_index wanted,
                             fsvm_arena *arena)
{
    const fsvm_expansion_pass *pass = &job->pass;
    if (pass->packed) {
        fsvm_packed_vectors_init_tiler(pass->packed, &job->swept, &own->tiler, arena);
        return 1;
    }
    fsvm_columns_init(&own->columns, pass->points, pass->rows, wanted, arena);
    fsvm_tiler_init(&own->tiler, &own->columns, arena);
    own->columns.locality = pass->locality;
    return own->columns.capacity;
}

static void init_sums(const prediction *job, workspace *own, fsvm_arena *arena)
{
    const fsvm_expansion_pass *pass = &job->pass;
    const fsvm_index n_rows = fsvm_min(job->task_rows, job->listed.count);
    const fsvm_index length =
        (keeps_values(pass) ? 1 : job->task_rows) * (pass->model->n_outputs + 1);
    own->sums = fsvm_arena_take(arena, length, sizeof(double));
    own->scratch =
        fsvm_arena_take(arena, fsvm_voting_scratch(pass->voting, n_rows), sizeof(double));
    if (pass->rows->precision == FSVM_SINGLE)
        own->single_sums = fsvm_arena_take(arena, length, sizeof(float));
    if (job->listed.index)
        own->answers = fsvm_arena_take(
            arena, (keeps_values(pass) ? 1 : n_rows) * fsvm_voting_width(pass->voting),
            sizeof(double));
    if (keeps_values(pass))
        own->values = fsvm_arena_take(
            arena, n_rows * pass->model->expansion.n_vectors + FSVM_MAX_LANES, sizeof(double));
    own->status = FSVM_OK;
}

fsvm_status fsvm_expansion_pass_run(const fsvm_expansion_pass *pass, fsvm_list listed,
                                    fsvm_arena *arena)
{
    prediction job = {.pass = *pass, .swept = *pass->points, .listed = listed};
    job.swept.rows[FSVM_DOUBLE] = *pass->rows;
    const double row_cost =
        fsvm_voting_cost(pass->voting) + (double)pass->model->expansion.n_vectors *
                                             fsvm_points_cost(pass->points, pass->rows->precision);
    const fsvm_index wanted = rows_per_task(pass, listed.count);
    fsvm_team team = fsvm_threads_for(pass->team, (double)listed.count * row_cost);
    team.threads = (int)fsvm_min(team.threads, fsvm_chunks(listed.count, wanted));
    job.workers = fsvm_arena_take(arena, team.threads, sizeof *job.workers);
    for (int w = 0; job.workers && w < team.threads; w++) {
        job.task_rows = init_tiles(&job, &job.workers[w], wanted, arena);
        init_sums(&job, &job.workers[w], arena);
    }
    FSVM_TRY(arena->status);
    FSVM_TRY(fsvm_threads_run(team, fsvm_chunks(listed.count, job.task_rows), task_of(pass), &job));
    for (int w = 0; w < team.threads; w++)
        FSVM_TRY(job.workers[w].status);
    return FSVM_OK;
}
