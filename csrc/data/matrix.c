#include "data/matrix.h"

#include <string.h>

#include "base/arena.h"

fsvm_matrix fsvm_matrix_slice(const fsvm_matrix *matrix, fsvm_index first, fsvm_index count)
{
    fsvm_matrix slice = *matrix;
    slice.n_rows = count;
    if (matrix->indptr)
        slice.indptr += first;
    else
        slice.values += first * matrix->n_columns;
    return slice;
}

const double *fsvm_matrix_dense_row(const fsvm_matrix *matrix, fsvm_index i, double *scratch)
{
    const fsvm_row row = fsvm_matrix_row(matrix, i);
    const double *values = row.values;
    if (!matrix->indptr)
        return values;
    memset(scratch, 0, (size_t)matrix->n_columns * sizeof *scratch);
    for (fsvm_index e = 0; e < row.length; e++)
        scratch[row.features[e]] = values[e];
    return scratch;
}

/* Column k goes to partial sum k % WAYS. The sums are then independent, so they vectorise, and are
 * the same whether or not zeros are stored. */
enum { WAYS = 4, ROWS_PER_TASK = 256 };

typedef struct {
    double weight, mean, squares; /* squares: of the deviations from the mean */
} moments;

typedef struct {
    double sum[WAYS], squares[WAYS], count[WAYS];
} deviations;

static inline void add_deviation(deviations *total, int way, double value, double shift)
{
    const double present = value != 0 ? 1 : 0, deviation = value - present * shift;
    total->sum[way] += deviation;
    total->squares[way] += deviation * deviation;
    total->count[way] += present;
}

/* Chan, Golub and LeVeque's rule for the moments of a union. */
static moments merge(moments a, moments b)
{
    if (a.weight == 0 || b.weight == 0)
        return a.weight == 0 ? b : a;
    const double weight = a.weight + b.weight, fraction = b.weight / weight, gap = b.mean - a.mean;
    return (moments){weight, a.mean + fraction * gap,
                     a.squares + b.squares + gap * gap * a.weight * fraction};
}

static double total_of(const double *ways)
{
    return (ways[0] + ways[1]) + (ways[2] + ways[3]);
}

static double first_non_zero(fsvm_row row)
{
    const double *values = row.values;
    double value = 0;
    for (fsvm_index e = 0; e < row.length && value == 0; e++)
        value = values[e];
    return value;
}

/* So that an offset does not cancel, deviations are taken from the row's first non-zero, and the
 * mean from an origin that all rows share. */
static moments row_moments(fsvm_row row, fsvm_index n_columns, double origin)
{
    const double *values = row.values, shift = first_non_zero(row);
    deviations total = {{0}, {0}, {0}};
    fsvm_index e = 0;
    for (; !row.features && e + WAYS <= row.length; e += WAYS)
        for (int way = 0; way < WAYS; way++)
            add_deviation(&total, way, values[e + way], shift);
    deviations rest = total;
    for (; e < row.length; e++)
        add_deviation(&rest, (int)((row.features ? row.features[e] : e) % WAYS), values[e], shift);

    const double count = total_of(rest.count), sum = total_of(rest.sum);
    const double mean = count > 0 ? sum / count : 0;
    const moments non_zeros = {count, shift - origin + mean, total_of(rest.squares) - sum * mean};
    return merge(non_zeros, (moments){(double)n_columns - count, -origin, 0});
}

typedef struct {
    const fsvm_matrix *matrix;
    const double *weights;
    double origin;
    moments *of_task;
} variance_job;

static void variance_task(void *context, fsvm_index task, int worker)
{
    const variance_job *job = context;
    const fsvm_index end = fsvm_min((task + 1) * ROWS_PER_TASK, job->matrix->n_rows);
    moments total = {0, 0, 0};
    for (fsvm_index i = task * ROWS_PER_TASK; i < end; i++) {
        const double weight = job->weights ? job->weights[i] : 1;
        const moments row =
            row_moments(fsvm_matrix_row(job->matrix, i), job->matrix->n_columns, job->origin);
        if (weight > 0)
            total = merge(total, (moments){weight * row.weight, row.mean, weight * row.squares});
    }
    job->of_task[task] = total;
    (void)worker;
}

fsvm_status fsvm_matrix_variance(const fsvm_matrix *matrix, const double *weights, fsvm_team team,
                                 double *variance)
{
    const fsvm_index tasks = fsvm_chunks(matrix->n_rows, ROWS_PER_TASK);
    fsvm_arena arena = {0};
    fsvm_index heaviest = 0;
    for (fsvm_index i = 1; weights && i < matrix->n_rows; i++)
        heaviest = weights[i] > weights[heaviest] ? i : heaviest;
    const double origin = tasks > 0 ? first_non_zero(fsvm_matrix_row(matrix, heaviest)) : 0;
    variance_job job = {matrix, weights, origin, fsvm_arena_take(&arena, tasks, sizeof(moments))};
    fsvm_status status = arena.status;
    if (status == FSVM_OK)
        status = fsvm_threads_run(fsvm_threads_for(team, (double)fsvm_matrix_stored(matrix)), tasks,
                                  variance_task, &job);
    moments total = {0, 0, 0};
    for (fsvm_index task = 0; status == FSVM_OK && task < tasks; task++)
        total = merge(total, job.of_task[task]);
    *variance = total.weight > 0 ? total.squares / total.weight : 0;
    fsvm_arena_release(&arena);
    return status;
}
