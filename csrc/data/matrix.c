#include "data/matrix.h"

#include <string.h>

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

fsvm_status fsvm_matrix_reorder(fsvm_matrix *matrix, const fsvm_index *order, fsvm_arena *arena)
{
    if (!matrix->indptr) {
        matrix->order = order;
        return FSVM_OK;
    }
    double *values = fsvm_arena_take(arena, fsvm_matrix_stored(matrix), sizeof *values);
    int32_t *indices = fsvm_arena_take(arena, fsvm_matrix_stored(matrix), sizeof *indices);
    fsvm_index *indptr = fsvm_arena_take_zeroed(arena, matrix->n_rows + 1, sizeof *indptr);
    FSVM_TRY(arena->status);
    for (fsvm_index i = 0; i < matrix->n_rows; i++) {
        const fsvm_row row = fsvm_matrix_row(matrix, order[i]);
        memcpy(values + indptr[i], row.values, (size_t)row.length * sizeof *values);
        memcpy(indices + indptr[i], row.features, (size_t)row.length * sizeof *indices);
        indptr[i + 1] = indptr[i] + row.length;
    }
    *matrix =
        (fsvm_matrix){matrix->n_rows, matrix->n_columns, values, indices, indptr, NULL, 0, NULL};
    return FSVM_OK;
}

/* Inlined with a constant precision, and where it can be with a constant step. */
static inline void copy_values(fsvm_precision precision, const void *values, fsvm_index step,
                               fsvm_index count, const double *centre, double *out)
{
    for (fsvm_index k = 0; centre && k < count; k++)
        out[k] = fsvm_real_get(precision, values, k * step) - centre[k];
    for (fsvm_index k = 0; !centre && k < count; k++)
        out[k] = fsvm_real_get(precision, values, k * step);
}

void fsvm_matrix_copy(const fsvm_matrix *matrix, fsvm_index i, fsvm_index first, fsvm_index count,
                      const double *centre, double *out)
{
    const fsvm_index step = matrix->by_column ? matrix->n_rows : 1;
    const fsvm_index row = matrix->order ? matrix->order[i] : i;
    const fsvm_index at = (matrix->by_column ? row : row * matrix->n_columns) + first * step;
    centre = centre ? centre + first : NULL;
    if (matrix->floats && step == 1)
        copy_values(FSVM_SINGLE, matrix->floats + at, 1, count, centre, out);
    else if (matrix->floats)
        copy_values(FSVM_SINGLE, matrix->floats + at, step, count, centre, out);
    else if (step == 1)
        copy_values(FSVM_DOUBLE, matrix->values + at, 1, count, centre, out);
    else
        copy_values(FSVM_DOUBLE, matrix->values + at, step, count, centre, out);
}

fsvm_row fsvm_matrix_read(const fsvm_matrix *matrix, fsvm_index i, double *scratch)
{
    if (fsvm_matrix_is_plain(matrix))
        return fsvm_matrix_row(matrix, i);
    fsvm_matrix_copy(matrix, i, 0, matrix->n_columns, NULL, scratch);
    return (fsvm_row){scratch, NULL, matrix->n_columns};
}

const double *fsvm_matrix_dense_row(const fsvm_matrix *matrix, fsvm_index i, double *scratch)
{
    const fsvm_row row = fsvm_matrix_read(matrix, i, scratch);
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
enum { WAYS = 4 };

/* It depends on the shape alone, for the same reason. */
static fsvm_index rows_per_task(const fsvm_matrix *matrix)
{
    return fsvm_min(256, fsvm_chunks(matrix->n_rows, 16));
}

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
    double origin, *scratch;
    moments *of_task;
} variance_job;

static void variance_task(void *context, fsvm_index task, int worker)
{
    const variance_job *job = context;
    const fsvm_matrix *matrix = job->matrix;
    double *scratch = job->scratch + worker * fsvm_matrix_scratch_length(matrix);
    const fsvm_index first = task * rows_per_task(matrix);
    moments total = {0, 0, 0};
    for (fsvm_index i = first; i < fsvm_min(first + rows_per_task(matrix), matrix->n_rows); i++) {
        const double weight = job->weights ? job->weights[i] : 1;
        const moments row =
            row_moments(fsvm_matrix_read(matrix, i, scratch), matrix->n_columns, job->origin);
        if (weight > 0)
            total = merge(total, (moments){weight * row.weight, row.mean, weight * row.squares});
    }
    job->of_task[task] = total;
}

static fsvm_status find_moments(variance_job *job, fsvm_team team, moments *total,
                                fsvm_arena *arena)
{
    const fsvm_matrix *matrix = job->matrix;
    const fsvm_index tasks = fsvm_chunks(matrix->n_rows, rows_per_task(matrix));
    job->of_task = fsvm_arena_take(arena, tasks, sizeof(moments));
    job->scratch =
        fsvm_arena_take(arena, team.threads * fsvm_matrix_scratch_length(matrix), sizeof(double));
    FSVM_TRY(arena->status);
    fsvm_index heaviest = 0;
    for (fsvm_index i = 1; job->weights && i < matrix->n_rows; i++)
        heaviest = job->weights[i] > job->weights[heaviest] ? i : heaviest;
    job->origin = first_non_zero(fsvm_matrix_read(matrix, heaviest, job->scratch));
    FSVM_TRY(fsvm_threads_run(team, tasks, variance_task, job));
    for (fsvm_index task = 0; task < tasks; task++)
        *total = merge(*total, job->of_task[task]);
    return FSVM_OK;
}

fsvm_status fsvm_matrix_variance(const fsvm_matrix *matrix, const double *weights, fsvm_team team,
                                 double *variance)
{
    fsvm_arena arena = {0};
    variance_job job = {.matrix = matrix, .weights = weights};
    moments total = {0, 0, 0};
    team = fsvm_threads_for(team, (double)fsvm_matrix_stored(matrix));
    const fsvm_status status =
        matrix->n_rows > 0 ? find_moments(&job, team, &total, &arena) : FSVM_OK;
    *variance = total.weight > 0 ? total.squares / total.weight : 0;
    fsvm_arena_release(&arena);
    return status;
}
