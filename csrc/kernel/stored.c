#include "kernel/stored.h"

#include <math.h>
#include <string.h>

enum {
    CHUNK = 1024, /* sums in a task: they stay in the nearest cache */
    BAND = 16,    /* rows of a square in a task: they are mirrored while in the nearest cache */
    /* Where one entry in this many is wanted, streaming whole rows beats picking from them. */
    STREAM_SHARE = 5,
};

/* Nanoseconds an entry. */
static const double STREAM_COST = 0.25, PICK_COST = 1;

/* Single precision is offered only for a diagonal far inside these. What lies beyond them would be
 * slow or infinite there, and can only misdirect a step, as all sums are exact. */
static const double LEAST_SINGLE = 1e-25, MOST_SINGLE = 1e25;

typedef struct {
    const fsvm_gram *gram;
    fsvm_list rows, columns;
    const double *weights;
    double *sums;
    void *square;
    fsvm_index stride;
} reading;

static fsvm_index listed(fsvm_list list, fsvm_index i)
{
    return list.index ? list.index[i] : i;
}

static const double *values_of(const reading *job, fsvm_index column)
{
    const fsvm_rows *matrix = &job->gram->columns.points->rows[FSVM_DOUBLE];
    return fsvm_rows_get(matrix, listed(job->columns, column)).values;
}

static inline double narrowed(double value)
{
    const double size = fabs(value);
    if (size >= LEAST_SINGLE && size <= MOST_SINGLE)
        return value;
    return size < LEAST_SINGLE ? 0 : copysign(MOST_SINGLE, value);
}

static inline void fill_band(fsvm_precision precision, const reading *job, fsvm_index first)
{
    const fsvm_list points = job->rows;
    const fsvm_index last = fsvm_min(first + BAND, points.count), stride = job->stride;
    void *out = job->square;
    for (fsvm_index i = first; i < last; i++) {
        const double *values = values_of(job, i);
        for (fsvm_index j = 0; j <= i; j++) {
            const double value = values[listed(points, j)];
            fsvm_real_set(precision, out, i * stride + j,
                          precision == FSVM_DOUBLE ? value : narrowed(value));
        }
    }
    for (fsvm_index j = 0; j < last; j++)
        for (fsvm_index i = fsvm_max(first, j + 1); i < last; i++)
            fsvm_real_set(precision, out, j * stride + i,
                          fsvm_real_get(precision, out, i * stride + j));
}

static void band_task(void *context, fsvm_index task, int worker)
{
    const reading *job = context;
    if (job->gram->columns.table->precision == FSVM_DOUBLE)
        fill_band(FSVM_DOUBLE, job, task * BAND);
    else
        fill_band(FSVM_SINGLE, job, task * BAND);
    (void)worker;
}

fsvm_status fsvm_stored_square(fsvm_gram *gram, fsvm_list points, void *out, fsvm_index stride)
{
    reading job = {gram, points, points, NULL, NULL, out, stride};
    const fsvm_index entries = points.count * (points.count + 1) / 2;
    gram->entries += entries;
    return fsvm_threads_run(fsvm_threads_for(gram->team, PICK_COST * (double)entries),
                            fsvm_chunks(points.count, BAND), band_task, &job);
}

static void stream_task(void *context, fsvm_index task, int worker)
{
    const reading *job = context;
    const fsvm_sum_ops *sum = job->gram->columns.points->simd->table[FSVM_DOUBLE]->sum;
    const fsvm_index first = task * CHUNK, count = fsvm_min(CHUNK, job->rows.count - first);
    for (fsvm_index j = 0; j < job->columns.count; j++)
        sum->axpy(job->sums + first, job->weights[j], values_of(job, j) + first, count);
    (void)worker;
}

static void pick_task(void *context, fsvm_index task, int worker)
{
    const reading *job = context;
    const fsvm_list rows = job->rows;
    const fsvm_index first = task * CHUNK, last = fsvm_min(first + CHUNK, rows.count);
    for (fsvm_index j = 0; j < job->columns.count; j++) {
        const double *values = values_of(job, j), weight = job->weights[j];
        for (fsvm_index i = first; i < last; i++)
            job->sums[i] += weight * values[listed(rows, i)];
    }
    (void)worker;
}

fsvm_status fsvm_stored_apply(fsvm_gram *gram, fsvm_list rows, fsvm_list columns,
                              const double *weights, double *sums)
{
    const fsvm_list all = {NULL, gram->columns.source->count};
    const int streams = STREAM_SHARE * rows.count >= all.count;
    reading job = {gram, streams ? all : rows, columns, weights, gram->line, NULL, 0};
    const double cost =
        (streams ? STREAM_COST : PICK_COST) * (double)job.rows.count * (double)columns.count;
    gram->entries += rows.count * columns.count;
    memset(job.sums, 0, (size_t)job.rows.count * sizeof *job.sums);
    FSVM_TRY(fsvm_threads_run(fsvm_threads_for(gram->team, cost),
                              fsvm_chunks(job.rows.count, CHUNK), streams ? stream_task : pick_task,
                              &job));
    for (fsvm_index i = 0; i < rows.count; i++)
        sums[i] += job.sums[streams ? listed(rows, i) : i];
    return FSVM_OK;
}
