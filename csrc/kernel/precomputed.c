#include "kernel/precomputed.h"

#include <float.h>
#include <math.h>
#include <string.h>

#include "base/random.h"

enum {
    CHUNK = 1024, /* sums in a task: they stay in the L1 cache */
    BAND = 16,    /* rows of a square in a task: they are mirrored while in the L1 cache */
    /* If at least one entry in this many is needed, reading whole rows is faster than gathering. */
    STREAM_RATIO = 5,
    MOST_SLICES = 32, /* of the rows, each with its own partial sums of the columns */
};

/* Nanoseconds an entry. */
static const double STREAM_COST = 0.25, GATHER_COST = 1;

/* Single-precision entries are clamped to this range, to avoid denormals and infinities. The
 * diagonal is far inside it (see points.c). A clamped entry can only make a step worse, because the
 * gradient is always updated in double precision. */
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

fsvm_status fsvm_precomputed_square(fsvm_gram *gram, fsvm_list points, void *out, fsvm_index stride)
{
    reading job = {gram, points, points, NULL, NULL, out, stride};
    const fsvm_index entries = points.count * (points.count + 1) / 2;
    gram->entries += entries;
    return fsvm_threads_run(fsvm_threads_for(gram->team, GATHER_COST * (double)entries),
                            fsvm_chunks(points.count, BAND), band_task, &job);
}

static void block_task(void *context, fsvm_index task, int worker)
{
    const reading *job = context;
    const fsvm_rows *matrix = &job->gram->columns.points->rows[FSVM_DOUBLE];
    for (fsvm_index i = task * BAND; i < fsvm_min((task + 1) * BAND, job->rows.count); i++) {
        const double *values = fsvm_rows_get(matrix, listed(job->rows, i)).values;
        double *out = (double *)job->square + i * job->stride;
        for (fsvm_index j = 0; j < job->columns.count; j++)
            out[j] = values[listed(job->columns, j)];
    }
    (void)worker;
}

fsvm_status fsvm_precomputed_block(fsvm_gram *gram, fsvm_list rows, fsvm_list columns, double *out,
                                   fsvm_index stride)
{
    reading job = {gram, rows, columns, NULL, NULL, out, stride};
    gram->entries += rows.count * columns.count;
    return fsvm_threads_run(
        fsvm_threads_for(gram->team, GATHER_COST * (double)(rows.count * columns.count)),
        fsvm_chunks(rows.count, BAND), block_task, &job);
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

static void gather_task(void *context, fsvm_index task, int worker)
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

fsvm_status fsvm_precomputed_apply(fsvm_gram *gram, fsvm_list rows, fsvm_list columns,
                                   const double *weights, double *sums)
{
    const fsvm_list all = {NULL, gram->columns.source->count};
    const int streams = STREAM_RATIO * rows.count >= all.count;
    reading job = {gram, streams ? all : rows, columns, weights, gram->precomputed_sums, NULL, 0};
    const double cost =
        (streams ? STREAM_COST : GATHER_COST) * (double)job.rows.count * (double)columns.count;
    gram->entries += rows.count * columns.count;
    memset(job.sums, 0, (size_t)job.rows.count * sizeof *job.sums);
    FSVM_TRY(fsvm_threads_run(fsvm_threads_for(gram->team, cost),
                              fsvm_chunks(job.rows.count, CHUNK),
                              streams ? stream_task : gather_task, &job));
    for (fsvm_index i = 0; i < rows.count; i++)
        sums[i] += job.sums[streams ? listed(rows, i) : i];
    return FSVM_OK;
}

typedef struct {
    const fsvm_matrix *matrix;
    const fsvm_sum_ops *sum;
    fsvm_index slice_rows;
    double *probe, *right, *left;
} probing;

static void probe_task(void *context, fsvm_index slice, int worker)
{
    const probing *job = context;
    const fsvm_index n = job->matrix->n_rows, first = slice * job->slice_rows;
    double *left = memset(job->left + slice * n, 0, (size_t)n * sizeof *left);
    for (fsvm_index i = first; i < fsvm_min(first + job->slice_rows, n); i++) {
        job->right[i] = job->sum->dot(job->matrix->values + i * n, job->probe, n);
        job->sum->axpy(left, job->probe[i], job->matrix->values + i * n, n);
    }
    (void)worker;
}

static fsvm_status probe(probing *job, fsvm_team team, double *asymmetry)
{
    const fsvm_index n = job->matrix->n_rows, slices = fsvm_chunks(n, job->slice_rows);
    for (fsvm_index i = 0; i < n; i++)
        job->probe[i] =
            ((double)(fsvm_random_hash(i, 1) >> 12) + 0.5 - 0x1p51) * 0x1p-51 / (double)n;
    FSVM_TRY(fsvm_threads_run(fsvm_threads_for(team, STREAM_COST * (double)n * (double)n), slices,
                              probe_task, job));
    for (fsvm_index slice = 1; slice < slices; slice++)
        job->sum->axpy(job->left, 1, job->left + slice * n, n);
    double difference = 0, size = DBL_MIN;
    int finite = 1;
    for (fsvm_index i = 0; i < n; i++) {
        finite &= isfinite(job->right[i]) != 0;
        difference = fsvm_greater(difference, fabs(job->left[i] - job->right[i]));
        size = fsvm_greater(size, fabs(job->left[i]));
    }
    *asymmetry = finite ? difference / size : NAN;
    return FSVM_OK;
}

fsvm_status fsvm_precomputed_check(const fsvm_matrix *matrix, const fsvm_simd *simd, fsvm_team team,
                                   double *asymmetry)
{
    const fsvm_index n = matrix->n_rows,
                     slice_rows = fsvm_max(fsvm_chunks(n, MOST_SLICES), 4 * BAND);
    fsvm_arena arena = {0};
    double *values = fsvm_arena_take(&arena, (2 + fsvm_chunks(n, slice_rows)) * n, sizeof *values);
    fsvm_status status = arena.status;
    if (status == FSVM_OK)
        status = probe(&(probing){matrix, simd->table[FSVM_DOUBLE]->sum, slice_rows, values,
                                  values + n, values + 2 * n},
                       team, asymmetry);
    fsvm_arena_release(&arena);
    return status;
}
