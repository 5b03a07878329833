#include "data/centre.h"

#include <string.h>

#include "base/random.h"
#include "data/rows.h"

enum {
    SAMPLE = 32, /* rows from which the centre is estimated */
    COMMON = 4,  /* occurrences in them that make a value the mode */
    WIDTH = 32,  /* columns that are sorted side by side, in vector code */
    COLUMNS_PER_TASK = 16 * WIDTH,
};

typedef struct {
    const fsvm_matrix *matrix;
    fsvm_index rows[SAMPLE];
    double *centre;
} sampling;

static void order_pairs(double *restrict low, double *restrict high)
{
    for (int k = 0; k < WIDTH; k++) {
        const double a = low[k], b = high[k];
        low[k] = a < b ? a : b;
        high[k] = a > b ? a : b;
    }
}

/* Batcher's odd-even merge sort, whose comparisons do not depend on the values. */
static void sort_columns(double sample[SAMPLE][WIDTH])
{
    for (int sorted = 1; sorted < SAMPLE; sorted *= 2)
        for (int gap = sorted; gap > 0; gap /= 2)
            for (int first = gap & (sorted - 1); first + gap < SAMPLE; first += 2 * gap)
                for (int s = first; s < first + gap; s++)
                    if ((s ^ (s + gap)) < 2 * sorted)
                        order_pairs(sample[s], sample[s + gap]);
}

static void find_typical(double sorted[SAMPLE][WIDTH], double typical[WIDTH])
{
    double repeats[WIDTH], longest[WIDTH];
    for (int k = 0; k < WIDTH; k++) {
        repeats[k] = 1;
        longest[k] = COMMON - 1;
        typical[k] = sorted[SAMPLE / 2][k];
    }
    for (int s = 1; s < SAMPLE; s++) {
        for (int k = 0; k < WIDTH; k++) {
            const double value = sorted[s][k], known = typical[k], most = longest[k];
            const double length = 1 + repeats[k] * (value == sorted[s - 1][k] ? 1.0 : 0.0);
            typical[k] = length > most ? value : known;
            longest[k] = length > most ? length : most;
            repeats[k] = length;
        }
    }
}

static int are_mostly_zero(double sample[SAMPLE][WIDTH])
{
    double non_zeros[WIDTH] = {0}, most = 0;
    for (int s = 0; s < SAMPLE; s++)
        for (int k = 0; k < WIDTH; k++)
            non_zeros[k] += sample[s][k] != 0 ? 1.0 : 0.0;
    for (int k = 0; k < WIDTH; k++)
        most = fsvm_greater(most, non_zeros[k]);
    return 2 * most < SAMPLE;
}

/* *next is where the last call for this row stopped, if the matrix is sparse. */
static void read_columns(const fsvm_matrix *matrix, fsvm_index i, fsvm_index first, int count,
                         fsvm_index *next, double out[WIDTH])
{
    memset(out, 0, WIDTH * sizeof *out);
    if (!matrix->indptr) {
        fsvm_matrix_copy(matrix, i, first, count, NULL, out);
        return;
    }
    const fsvm_row row = fsvm_matrix_row(matrix, i);
    for (; *next < row.length && row.features[*next] < first + count; ++*next)
        if (row.features[*next] >= first)
            out[row.features[*next] - first] = ((const double *)row.values)[*next];
}

static void centre_task(void *context, fsvm_index task, int worker)
{
    const sampling *job = context;
    const fsvm_index end = fsvm_min((task + 1) * COLUMNS_PER_TASK, job->matrix->n_columns);
    fsvm_index next[SAMPLE] = {0};
    for (fsvm_index first = task * COLUMNS_PER_TASK; first < end; first += WIDTH) {
        const int count = (int)fsvm_min(WIDTH, end - first);
        double sample[SAMPLE][WIDTH], typical[WIDTH] = {0};
        for (int s = 0; s < SAMPLE; s++)
            read_columns(job->matrix, job->rows[s], first, count, &next[s], sample[s]);
        if (!are_mostly_zero(sample)) {
            sort_columns(sample);
            find_typical(sample, typical);
        }
        memcpy(job->centre + first, typical, (size_t)count * sizeof *typical);
    }
    (void)worker;
}

fsvm_status fsvm_centre_find(const fsvm_matrix *matrix, fsvm_team team, fsvm_arena *arena,
                             const double **centre)
{
    *centre = NULL;
    if (matrix->n_rows == 0 || fsvm_rows_are_very_sparse(matrix))
        return FSVM_OK;
    sampling job = {.matrix = matrix,
                    .centre = fsvm_arena_take(arena, matrix->n_columns, sizeof(double))};
    FSVM_TRY(arena->status);
    fsvm_random random = {0};
    for (int s = 0; s < SAMPLE; s++)
        job.rows[s] = fsvm_random_below(&random, matrix->n_rows);
    *centre = job.centre;
    return fsvm_threads_run(fsvm_threads_for(team, 100 * (double)matrix->n_columns),
                            fsvm_chunks(matrix->n_columns, COLUMNS_PER_TASK), centre_task, &job);
}
