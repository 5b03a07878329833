#include "kernel/hyperplanes.h"

#include <math.h>
#include <string.h>

#include "data/product.h"

enum {
    /* Packing weights costs less for a long list of rows, and threads need several lists. */
    LEAST_TASK_ROWS = 64,
    MOST_TASK_ROWS = 512,
    TASKS_WANTED = 8,
    MOST_TASK_VALUES = 1 << 19, /* of a task's sums */
    TILE_SPEEDUP = 6,           /* of a product by tiles over dot products one by one */
};

typedef struct {
    double *sums, *scratch;
    fsvm_status status;
} workspace;

typedef struct {
    const fsvm_hyperplanes *planes;
    const double *intercepts;
    const fsvm_matrix *x;
    const fsvm_voting *voting;
    const fsvm_simd *simd;
    fsvm_monitor *monitor;
    fsvm_index task_rows;
    workspace *workers;
    void *out;
} prediction;

typedef struct {
    const prediction *job;
    fsvm_row row;
} query;

static const fsvm_sum_ops *sum_ops(const prediction *job)
{
    return job->simd->table[FSVM_DOUBLE]->sum;
}

static double pair_value(const void *context, fsvm_index first, fsvm_index second)
{
    const query *q = context;
    const fsvm_index pair = fsvm_pair_number(first, second, q->job->voting->n_classes);
    const double *w = fsvm_matrix_row(&q->job->planes->weights, pair).values;
    return fsvm_row_dot(sum_ops(q->job), q->row, w) + q->job->intercepts[pair];
}

/* Whether the few values that decide each winner cost less than those of all the pairs. */
static int votes_on_demand(const prediction *job)
{
    const double k = (double)job->voting->n_classes, rows = (double)job->x->n_rows;
    return fsvm_voting_can_be_on_demand(job->voting) && job->planes->by_output &&
           rows * k * log(k) < (double)job->voting->n_pairs * (1 + rows / TILE_SPEEDUP);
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

/* A product would take a few rows by dot products, and a batch by tiles, which round differently.
 * With the weights as the left factor, each row has tiles too. */
static fsvm_status multiply_weights_by_rows(const prediction *job, const fsvm_matrix *x,
                                            double *sums)
{
    for (fsvm_index i = 0; i < x->n_rows; i++) {
        const fsvm_matrix column = fsvm_matrix_of(x->n_columns, 1, fsvm_matrix_row(x, i).values);
        const fsvm_product product = {job->planes->weights, column, 0,
                                      sums + i * job->voting->n_pairs};
        FSVM_TRY(fsvm_product_compute(&product, job->simd, (fsvm_team){1, job->monitor}));
    }
    return FSVM_OK;
}

static fsvm_status compute_sums(const prediction *job, const fsvm_matrix *x, double *sums)
{
    const fsvm_hyperplanes *planes = job->planes;
    const fsvm_index n_outputs = job->voting->n_pairs;
    if (planes->by_output && !x->indptr && x->n_rows <= FSVM_FEW_FOR_TILES &&
        n_outputs > FSVM_FEW_FOR_TILES)
        return multiply_weights_by_rows(job, x, sums);
    if (!planes->features) {
        const fsvm_product product = {*x, planes->weights, planes->by_output, sums};
        return fsvm_product_compute(&product, job->simd, (fsvm_team){1, job->monitor});
    }
    memset(sums, 0, (size_t)(x->n_rows * n_outputs) * sizeof *sums);
    for (fsvm_index i = 0; i < x->n_rows; i++)
        add_sparse_planes(planes, sum_ops(job), fsvm_matrix_row(x, i), sums + i * n_outputs);
    return FSVM_OK;
}

static void answer_rows(const prediction *job, workspace *own, fsvm_index first, fsvm_index count)
{
    const fsvm_matrix x = fsvm_matrix_slice(job->x, first, count);
    if (own->status == FSVM_OK)
        own->status = compute_sums(job, &x, own->sums);
    const fsvm_decisions decisions = {own->sums, job->intercepts, x.n_rows, 1,
                                      job->voting->n_pairs};
    if (own->status == FSVM_OK &&
        !fsvm_voting_answer(job->voting, &decisions, sum_ops(job), own->scratch,
                            (double *)job->out + first * fsvm_voting_width(job->voting)))
        own->status = FSVM_OVERFLOW;
}

static void answers_task(void *context, fsvm_index task, int worker)
{
    const prediction *job = context;
    const fsvm_index first = task * job->task_rows;
    answer_rows(job, &job->workers[worker], first,
                fsvm_min(job->task_rows, job->x->n_rows - first));
}

/* Returns how far a dot product with this row can be from the one that a tile gives. Sparse rows
 * have no tiles. */
static double order_error(const prediction *job, fsvm_row row)
{
    if (row.features)
        return 0;
    const double norm = sqrt(sum_ops(job)->dot(row.values, row.values, row.length));
    return 2 * DBL_EPSILON * (double)row.length * norm * job->planes->largest_norm;
}

static void winners_task(void *context, fsvm_index task, int worker)
{
    const prediction *job = context;
    workspace *own = &job->workers[worker];
    fsvm_index *winners = job->out;
    const fsvm_index end = fsvm_min((task + 1) * job->task_rows, job->x->n_rows);
    for (fsvm_index i = task * job->task_rows; i < end; i++) {
        const query q = {job, fsvm_matrix_row(job->x, i)};
        winners[i] =
            fsvm_voting_winner(job->voting, pair_value, &q, order_error(job, q.row), own->scratch);
        if (winners[i] == FSVM_IN_DOUBT)
            answer_rows(job, own, i, 1);
    }
}

static fsvm_index rows_per_task(fsvm_index count, fsvm_index n_outputs)
{
    const fsvm_index even_share = fsvm_min(fsvm_chunks(count, TASKS_WANTED), MOST_TASK_ROWS);
    const fsvm_index most = fsvm_min(count, 1 + MOST_TASK_VALUES / n_outputs);
    return fsvm_min(fsvm_max(even_share, LEAST_TASK_ROWS), most);
}

/* Returns the estimated time for all the rows, in nanoseconds. */
static double cost_of(const fsvm_matrix *x, const fsvm_voting *voting)
{
    const double per_value = 0.3 + (x->indptr ? 1 : 0.05) * (double)voting->n_pairs;
    return (double)x->n_rows * fsvm_voting_cost(voting) + (double)fsvm_matrix_stored(x) * per_value;
}

void fsvm_hyperplanes_prepare(fsvm_hyperplanes *planes, const fsvm_simd *simd)
{
    double largest = 0;
    for (fsvm_index i = 0; planes->by_output && i < planes->weights.n_rows; i++) {
        const fsvm_row w = fsvm_matrix_row(&planes->weights, i);
        largest =
            fsvm_greater(largest, simd->table[FSVM_DOUBLE]->sum->dot(w.values, w.values, w.length));
    }
    planes->largest_norm = sqrt(largest);
}

fsvm_status fsvm_hyperplanes_predict(const fsvm_hyperplanes *planes, const double *intercepts,
                                     const fsvm_matrix *x, const fsvm_voting *voting,
                                     const fsvm_simd *simd, fsvm_team team, void *out,
                                     fsvm_arena *arena)
{
    prediction job = {.planes = planes,
                      .intercepts = intercepts,
                      .x = x,
                      .voting = voting,
                      .simd = simd,
                      .monitor = team.monitor,
                      .task_rows = rows_per_task(x->n_rows, voting->n_pairs),
                      .out = out};
    const fsvm_index tasks = fsvm_chunks(x->n_rows, job.task_rows);
    team = fsvm_threads_for(team, cost_of(x, voting));
    team.threads = (int)fsvm_min(team.threads, tasks);
    job.workers = fsvm_arena_take(arena, team.threads, sizeof *job.workers);
    for (int w = 0; job.workers && w < team.threads; w++) {
        workspace *own = &job.workers[w];
        own->sums = fsvm_arena_take(arena, job.task_rows * voting->n_pairs, sizeof(double));
        own->scratch =
            fsvm_arena_take(arena, fsvm_voting_scratch(voting, job.task_rows), sizeof(double));
        own->status = FSVM_OK;
    }
    FSVM_TRY(arena->status);
    FSVM_TRY(
        fsvm_threads_run(team, tasks, votes_on_demand(&job) ? winners_task : answers_task, &job));
    for (int w = 0; w < team.threads; w++)
        FSVM_TRY(job.workers[w].status);
    return FSVM_OK;
}
