#include "linear/pegasos.h"

#include "linear/design.h"

enum { POLL_PERIOD = 4096, PADDING = 16 /* keeps workers off each other's cache lines */ };

typedef struct {
    const fsvm_pegasos *stream;
    const fsvm_sum_ops *sum;
    fsvm_monitor *monitor;
    double *pulls; /* of one batch, for each worker */
} epoch;

/* All rows of a batch are judged by the same model. Returns their mean pull. */
static double take_step(const epoch *job, fsvm_index model, const fsvm_index *rows,
                        fsvm_index count, double t, double *pulls)
{
    const fsvm_pegasos *stream = job->stream;
    const fsvm_index depth = stream->data->n_columns;
    double *sums = stream->sums + model * (depth + 1), *lags = stream->lags + model * (depth + 1);
    const double scale = 1 / (stream->alpha * (t - 1 + stream->delay));
    for (fsvm_index r = 0; r < count; r++) {
        const double sign = stream->labels[rows[r]] == stream->first_class + model ? 1 : -1;
        const double product = fsvm_row_dot(job->sum, fsvm_matrix_row(stream->data, rows[r]), sums);
        const int violated = sign * (scale * product + sums[depth]) < 1;
        pulls[r] = violated ? sign * stream->weights[rows[r]] / (double)count : 0;
    }
    double total = 0;
    for (fsvm_index r = 0; r < count; r++) {
        if (pulls[r] == 0)
            continue;
        const fsvm_row row = fsvm_matrix_row(stream->data, rows[r]);
        fsvm_row_add(job->sum, row, pulls[r], sums);
        fsvm_row_add(job->sum, row, pulls[r] * t * (t - 1) / 2, lags);
        total += pulls[r];
    }
    return total;
}

static void model_task(void *context, fsvm_index model, int worker)
{
    const epoch *job = context;
    const fsvm_pegasos *stream = job->stream;
    const fsvm_index last = (model + 1) * (stream->data->n_columns + 1) - 1;
    double t = stream->steps_done, intercept_lag = stream->lags[last];
    for (fsvm_index first = 0, polled = 0; first < stream->visits; first += stream->batch_size) {
        const fsvm_index count = fsvm_min(stream->batch_size, stream->visits - first);
        const double pull = take_step(job, model, stream->order + first, count, ++t,
                                      job->pulls + worker * (stream->batch_size + PADDING));
        if (stream->fit_intercept)
            stream->sums[last] += pull / (stream->alpha * (t + stream->delay));
        intercept_lag += t * (t + stream->delay) * stream->sums[last];
        if (first - polled >= POLL_PERIOD) {
            polled = first;
            if (fsvm_monitor_poll(job->monitor) != FSVM_OK)
                return;
        }
    }
    stream->lags[last] = intercept_lag;
}

fsvm_status fsvm_pegasos_run(const fsvm_pegasos *stream, const fsvm_simd *simd, fsvm_team team)
{
    fsvm_arena arena = {0};
    team = fsvm_threads_for(team, 30 * (double)(stream->visits * stream->n_models));
    team.threads = (int)fsvm_min(team.threads, stream->n_models);
    epoch job = {
        stream, simd->table[FSVM_DOUBLE]->sum, team.monitor,
        fsvm_arena_take(&arena, team.threads * (stream->batch_size + PADDING), sizeof(double))};
    const fsvm_status status =
        job.pulls ? fsvm_threads_run_long(team, stream->n_models, model_task, &job) : arena.status;
    fsvm_arena_release(&arena);
    return status;
}
