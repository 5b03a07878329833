#include "data/rows.h"

#include "base/random.h"

/* Densities at which the layout changes. A sparse product costs about 1.5 times a dense one for
 * each entry that it touches. */
static const double DENSE_FROM = 0.5, INVERTED_BELOW = 0.03;

enum {
    INVERTED_FEATURES = 256, /* with fewer, a panel is cheap however empty */
    SAMPLE = 32,             /* rows from which the centre is estimated */
    COMMON = 4,              /* occurrences in them that make a value the mode */
    ROWS_PER_TASK = 128,
};

static fsvm_layout layout_for(fsvm_index non_zeros, const fsvm_matrix *matrix)
{
    const double entries = (double)matrix->n_rows * (double)matrix->n_columns;
    if ((double)non_zeros >= DENSE_FROM * entries)
        return FSVM_DENSE;
    const int very_sparse = (double)non_zeros < INVERTED_BELOW * entries;
    return very_sparse && matrix->n_columns > INVERTED_FEATURES ? FSVM_INVERTED : FSVM_SPARSE;
}

fsvm_rows fsvm_rows_borrow(const fsvm_matrix *matrix)
{
    const fsvm_index stored = fsvm_matrix_stored(matrix);
    const int inverted = layout_for(stored, matrix) == FSVM_INVERTED;
    return (fsvm_rows){.layout =
                           !matrix->indptr ? FSVM_DENSE : (inverted ? FSVM_INVERTED : FSVM_SPARSE),
                       .precision = FSVM_DOUBLE,
                       .count = matrix->n_rows,
                       .n_features = matrix->n_columns,
                       .stored = stored,
                       .values = matrix->values,
                       .features = matrix->indices,
                       .starts = matrix->indptr};
}

static fsvm_index count_non_zeros(const double *values, fsvm_index count)
{
    fsvm_index non_zeros = 0;
    for (fsvm_index e = 0; e < count; e++)
        non_zeros += values[e] != 0;
    return non_zeros;
}

static int needs_inverted_index(const fsvm_matrix *matrix)
{
    fsvm_index non_zeros = 0;
    for (fsvm_index i = 0; i < matrix->n_rows && layout_for(non_zeros, matrix) == FSVM_INVERTED;
         i++) {
        const fsvm_row row = fsvm_matrix_row(matrix, i);
        non_zeros += count_non_zeros(row.values, row.length);
    }
    return layout_for(non_zeros, matrix) == FSVM_INVERTED;
}

static double typical_value(const double *sample)
{
    double mode = 0, median = 0;
    int most = 0;
    for (int a = 0; a < SAMPLE; a++) {
        int equal = 0, below = 0;
        for (int b = 0; b < SAMPLE; b++) {
            equal += sample[b] == sample[a];
            below += sample[b] < sample[a];
        }
        if (2 * equal > SAMPLE)
            return sample[a];
        if (equal > most) {
            most = equal;
            mode = sample[a];
        }
        if (below <= SAMPLE / 2 && SAMPLE / 2 < below + equal)
            median = sample[a];
    }
    return most >= COMMON ? mode : median;
}

const double *fsvm_rows_find_centre(const fsvm_matrix *matrix, fsvm_arena *arena)
{
    if (matrix->n_rows == 0 || needs_inverted_index(matrix))
        return NULL;
    double *centre = fsvm_arena_take(arena, matrix->n_columns, sizeof *centre);
    if (!centre)
        return NULL;

    fsvm_random random = {0};
    fsvm_row sampled[SAMPLE];
    fsvm_index next[SAMPLE] = {0};
    for (int s = 0; s < SAMPLE; s++)
        sampled[s] = fsvm_matrix_row(matrix, fsvm_random_below(&random, matrix->n_rows));
    for (fsvm_index k = 0; k < matrix->n_columns; k++) {
        double sample[SAMPLE];
        for (int s = 0; s < SAMPLE; s++) {
            const int stored = !matrix->indptr ||
                               (next[s] < sampled[s].length && sampled[s].features[next[s]] == k);
            sample[s] = stored ? ((const double *)sampled[s].values)[next[s]++] : 0;
        }
        centre[k] = typical_value(sample);
    }
    return centre;
}

typedef struct {
    const fsvm_matrix *matrix;
    const double *centre;
    const fsvm_sum_ops *sum;
    fsvm_rows *rows;
    double *scratch; /* one dense row for each worker, where sparse rows must be centred */
    /* The arrays of rows that are still to be written. NULL for those that are not wanted. */
    double *values, *squared_norm, *centre_product;
    int32_t *features;
    fsvm_index *starts;
    double half_centre_square;
} preparation;

/* Row i, made dense if a centre is to be taken off it. */
static fsvm_row source_row(const preparation *job, fsvm_index i, int worker)
{
    const fsvm_index n_features = job->matrix->n_columns;
    if (!job->scratch)
        return fsvm_matrix_row(job->matrix, i);
    return (fsvm_row){fsvm_matrix_dense_row(job->matrix, i, job->scratch + worker * n_features),
                      NULL, n_features};
}

static void count_task(void *context, fsvm_index task, int worker)
{
    const preparation *job = context;
    const fsvm_index end = fsvm_min((task + 1) * ROWS_PER_TASK, job->matrix->n_rows);
    for (fsvm_index i = task * ROWS_PER_TASK; i < end; i++) {
        const fsvm_row row = source_row(job, i, worker);
        const double *values = row.values;
        fsvm_index non_zeros = job->centre ? 0 : count_non_zeros(values, row.length);
        for (fsvm_index k = 0; job->centre && k < row.length; k++)
            non_zeros += values[k] != job->centre[k];
        job->starts[i + 1] = non_zeros;
    }
}

static void copy_dense(const preparation *job, fsvm_index i)
{
    const fsvm_index n_features = job->matrix->n_columns;
    double *out = job->values + i * n_features;
    const double *values = fsvm_matrix_dense_row(job->matrix, i, out);
    for (fsvm_index k = 0; k < n_features; k++)
        out[k] = job->centre ? values[k] - job->centre[k] : values[k];
}

static void copy_sparse(const preparation *job, fsvm_index i, int worker)
{
    const fsvm_row row = source_row(job, i, worker);
    const double *values = row.values;
    /* Every entry is written, and a zero is then overwritten, which avoids a branch. */
    for (fsvm_index e = 0, at = job->starts[i], end = job->starts[i + 1]; at < end; e++) {
        const double centre = job->centre ? job->centre[e] : 0;
        job->values[at] = values[e] - centre;
        job->features[at] = row.features ? row.features[e] : (int32_t)e;
        at += values[e] != centre;
    }
}

static void fill_task(void *context, fsvm_index task, int worker)
{
    const preparation *job = context;
    const fsvm_index end = fsvm_min((task + 1) * ROWS_PER_TASK, job->matrix->n_rows);
    for (fsvm_index i = task * ROWS_PER_TASK; i < end; i++) {
        if (job->features)
            copy_sparse(job, i, worker);
        else if (job->values)
            copy_dense(job, i);
        const fsvm_row row = fsvm_rows_get(job->rows, i);
        job->squared_norm[i] = job->sum->dot(row.values, row.values, row.length);
        if (job->centre_product)
            job->centre_product[i] =
                fsvm_row_dot(job->sum, row, job->centre) + job->half_centre_square;
    }
}

/* Call once starts holds the number of non-zeros in each row. */
static void choose_storage(preparation *job, int must_be_sparse, fsvm_arena *arena)
{
    const fsvm_matrix *matrix = job->matrix;
    fsvm_rows *rows = job->rows;
    job->starts[0] = 0;
    for (fsvm_index i = 0; i < matrix->n_rows; i++)
        job->starts[i + 1] += job->starts[i];
    const fsvm_index non_zeros = job->starts[matrix->n_rows];

    *rows = fsvm_rows_borrow(matrix);
    rows->layout = must_be_sparse ? FSVM_INVERTED : layout_for(non_zeros, matrix);
    const int dense = rows->layout == FSVM_DENSE;
    if (!job->centre && dense == !matrix->indptr && (dense || matrix->indptr[0] == 0))
        return;
    rows->stored = dense ? matrix->n_rows * matrix->n_columns : non_zeros;
    rows->values = job->values = fsvm_arena_take(arena, rows->stored, sizeof(double));
    rows->features = job->features =
        dense ? NULL : fsvm_arena_take(arena, rows->stored, sizeof(int32_t));
    rows->starts = job->starts;
}

fsvm_status fsvm_rows_prepare(fsvm_rows *rows, const fsvm_matrix *matrix, fsvm_rows_recipe recipe,
                              const fsvm_simd *simd, fsvm_team team, fsvm_arena *arena)
{
    const fsvm_index count = matrix->n_rows, n_features = matrix->n_columns;
    const fsvm_index tasks = fsvm_chunks(count, ROWS_PER_TASK);
    team = fsvm_threads_for(team, (double)fsvm_matrix_stored(matrix));
    preparation job = {.matrix = matrix,
                       .centre = recipe.centre,
                       .sum = simd->table[FSVM_DOUBLE]->sum,
                       .rows = rows};
    job.starts = fsvm_arena_take(arena, count + 1, sizeof *job.starts);
    job.squared_norm = fsvm_arena_take(arena, count, sizeof(double));
    if (recipe.centre && matrix->indptr)
        job.scratch = fsvm_arena_take(arena, team.threads * n_features, sizeof(double));
    if (recipe.centre && recipe.needs_centre_product) {
        job.centre_product = fsvm_arena_take(arena, count, sizeof(double));
        job.half_centre_square = job.sum->dot(recipe.centre, recipe.centre, n_features) / 2;
    }
    FSVM_TRY(arena->status);

    FSVM_TRY(fsvm_threads_run(team, tasks, count_task, &job));
    choose_storage(&job, recipe.must_be_sparse, arena);
    FSVM_TRY(arena->status);
    FSVM_TRY(fsvm_threads_run(team, tasks, fill_task, &job));

    rows->centre = recipe.centre;
    rows->squared_norm = job.squared_norm;
    rows->centre_product = job.centre_product;
    for (fsvm_index i = 0; i < count; i++)
        rows->largest_squared_norm = fsvm_greater(job.squared_norm[i], rows->largest_squared_norm);
    return FSVM_OK;
}

fsvm_status fsvm_rows_narrow(fsvm_rows *single, const fsvm_rows *rows, fsvm_arena *arena)
{
    const double *doubles = rows->values;
    float *floats = fsvm_arena_take(arena, rows->stored, sizeof *floats);
    FSVM_TRY(arena->status);
    for (fsvm_index e = 0; e < rows->stored; e++)
        floats[e] = (float)doubles[e];
    *single = *rows;
    single->precision = FSVM_SINGLE;
    single->values = floats;
    return FSVM_OK;
}
