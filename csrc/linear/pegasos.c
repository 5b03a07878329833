#include "linear/pegasos.h"

#include "linear/design.h"

enum { POLL_PERIOD = 4096, PADDING = 16 /* keeps workers off each other's cache lines */ };

typedef struct {
    const fsvm_pegasos *pegasos;
    const fsvm_sum_ops *sum;
    fsvm_monitor *monitor;
    double *factors; /* of a batch's rows in g_t, for each worker */
} epoch;

/* Adds g_t of one batch to sums and lags. Returns its entry for the intercept. */
static double take_step(const epoch *job, fsvm_index model, const fsvm_index *rows,
                        fsvm_index count, double t, double *factors)
{
    const fsvm_pegasos *pegasos = job->pegasos;
    const fsvm_index n_features = pegasos->data->n_columns;
    double *sums = pegasos->sums + model * (n_features + 1),
           *lags = pegasos->lags + model * (n_features + 1);
    const double scale = 1 / (pegasos->alpha * (t - 1 + pegasos->delay));
    for (fsvm_index r = 0; r < count; r++) {
        const double sign = pegasos->labels[rows[r]] == pegasos->first_class + model ? 1 : -1;
        const double product =
            fsvm_row_dot(job->sum, fsvm_matrix_row(pegasos->data, rows[r]), sums);
        const int violated = sign * (scale * product + sums[n_features]) < 1;
        factors[r] = violated ? sign * pegasos->weights[rows[r]] / (double)count : 0;
    }
    double total = 0;
    for (fsvm_index r = 0; r < count; r++) {
        if (factors[r] == 0)
            continue;
        const fsvm_row row = fsvm_matrix_row(pegasos->data, rows[r]);
        fsvm_row_add(job->sum, row, factors[r], sums);
        fsvm_row_add(job->sum, row, factors[r] * t * (t - 1) / 2, lags);
        total += factors[r];
    }
    return total;
}

static void model_task(void *context, fsvm_index model, int worker)
{
    const epoch *job = context;
    const fsvm_pegasos *pegasos = job->pegasos;
    const fsvm_index last = (model + 1) * (pegasos->data->n_columns + 1) - 1;
    double t = pegasos->steps_done, intercept_sum = pegasos->lags[last];
    for (fsvm_index first = 0, polled = 0; first < pegasos->visits; first += pegasos->batch_size) {
        const fsvm_index count = fsvm_min(pegasos->batch_size, pegasos->visits - first);
        const double subgradient =
            take_step(job, model, pegasos->order + first, count, ++t,
                      job->factors + worker * (pegasos->batch_size + PADDING));
        if (pegasos->fit_intercept)
            pegasos->sums[last] += subgradient / (pegasos->alpha * (t + pegasos->delay));
        intercept_sum += t * (t + pegasos->delay) * pegasos->sums[last];
        if (first - polled >= POLL_PERIOD) {
            polled = first;
            if (fsvm_monitor_poll(job->monitor) != FSVM_OK)
                return;
        }
    }
    pegasos->lags[last] = intercept_sum;
}

fsvm_status fsvm_pegasos_run(const fsvm_pegasos *pegasos, const fsvm_simd *simd, fsvm_team team)
{
    fsvm_arena arena = {0};
    team = fsvm_threads_for(team, 30 * (double)(pegasos->visits * pegasos->n_models));
    team.threads = (int)fsvm_min(team.threads, pegasos->n_models);
    epoch job = {
        pegasos, simd->table[FSVM_DOUBLE]->sum, team.monitor,
        fsvm_arena_take(&arena, team.threads * (pegasos->batch_size + PADDING), sizeof(double))};
    const fsvm_status status =
        job.factors ? fsvm_threads_run_long(team, pegasos->n_models, model_task, &job)
                    : arena.status;
    fsvm_arena_release(&arena);
    return status;
}
