/* A borrowed view of a matrix: dense, or CSR whose indices rise within each row. Whoever builds one
 * has checked that every index is in range.
 *
 * A plain matrix holds float64 values row by row, as CSR always does. Training data may also be
 * float32, stored by column or viewed in another order. Such a matrix is only read, by the
 * functions that take scratch. */
#ifndef FSVM_DATA_MATRIX_H
#define FSVM_DATA_MATRIX_H

#include "base/arena.h"
#include "base/threads.h"
#include "simd/simd.h"

typedef struct {
    fsvm_index n_rows, n_columns;
    const double *values; /* NULL if they are float32 */
    const int32_t *indices;
    const fsvm_index *indptr; /* NULL if dense */
    const float *floats;
    int by_column;
    const fsvm_index *order; /* NULL, or the stored row that each dense row is */
} fsvm_matrix;

static inline fsvm_matrix fsvm_matrix_of(fsvm_index n_rows, fsvm_index n_columns,
                                         const double *values)
{
    return (fsvm_matrix){.n_rows = n_rows, .n_columns = n_columns, .values = values};
}

static inline int fsvm_matrix_is_plain(const fsvm_matrix *matrix)
{
    return !matrix->floats && !matrix->by_column && !matrix->order;
}

/* Returns a view of row i. The matrix must be plain. */
static inline fsvm_row fsvm_matrix_row(const fsvm_matrix *matrix, fsvm_index i)
{
    if (!matrix->indptr)
        return (fsvm_row){matrix->values + i * matrix->n_columns, NULL, matrix->n_columns};
    const fsvm_index start = matrix->indptr[i];
    return (fsvm_row){matrix->values + start, matrix->indices + start,
                      matrix->indptr[i + 1] - start};
}

static inline fsvm_index fsvm_matrix_stored(const fsvm_matrix *matrix)
{
    return matrix->indptr ? matrix->indptr[matrix->n_rows] - matrix->indptr[0]
                          : matrix->n_rows * matrix->n_columns;
}

/* Rows this short are not worth a call through the table. */
enum { FSVM_SHORT_ROW = 8 };

/* These two take a row of doubles, and a dense vector. */
static inline double fsvm_row_dot(const fsvm_sum_ops *sum, fsvm_row row, const double *vector)
{
    const double *values = row.values;
    double sums[4] = {0, 0, 0, 0};
    if (!row.features) {
        if (row.length > FSVM_SHORT_ROW)
            return sum->dot(values, vector, row.length);
        for (fsvm_index e = 0; e < row.length; e++)
            sums[0] += values[e] * vector[e];
        return sums[0];
    }
    fsvm_index e = 0;
    for (; e + 4 <= row.length; e += 4)
        for (int way = 0; way < 4; way++)
            sums[way] += values[e + way] * vector[row.features[e + way]];
    for (; e < row.length; e++)
        sums[0] += values[e] * vector[row.features[e]];
    return (sums[0] + sums[1]) + (sums[2] + sums[3]);
}

static inline void fsvm_row_add(const fsvm_sum_ops *sum, fsvm_row row, double factor,
                                double *vector)
{
    const double *values = row.values;
    if (row.features) {
        for (fsvm_index e = 0; e < row.length; e++)
            vector[row.features[e]] += factor * values[e];
    } else if (row.length > FSVM_SHORT_ROW) {
        sum->axpy(vector, factor, values, row.length);
    } else {
        for (fsvm_index e = 0; e < row.length; e++)
            vector[e] += factor * values[e];
    }
}

/* The view of count rows of a plain matrix, from first on. */
fsvm_matrix fsvm_matrix_slice(const fsvm_matrix *matrix, fsvm_index first, fsvm_index count);

/* Puts the rows of a matrix that has its own order in this one, which it borrows. Sparse rows are
 * copied. */
fsvm_status fsvm_matrix_reorder(fsvm_matrix *matrix, const fsvm_index *order, fsvm_arena *arena);

/* Copies count values of a dense row from column `first` on, less the centre unless that is NULL.
 */
void fsvm_matrix_copy(const fsvm_matrix *matrix, fsvm_index i, fsvm_index first, fsvm_index count,
                      const double *centre, double *out);

/* Row i in double precision. scratch is for n_columns values, and is not used by a plain matrix. */
fsvm_row fsvm_matrix_read(const fsvm_matrix *matrix, fsvm_index i, double *scratch);

static inline fsvm_index fsvm_matrix_scratch_length(const fsvm_matrix *matrix)
{
    return fsvm_matrix_is_plain(matrix) ? 0 : matrix->n_columns;
}

/* Row i as n_columns values: in the matrix itself if it is plain and dense, else in scratch. */
const double *fsvm_matrix_dense_row(const fsvm_matrix *matrix, fsvm_index i, double *scratch);

/* The variance of all entries, where row i counts weights[i] times (once if weights is NULL). The
 * same bits for a dense matrix and its CSR form. */
fsvm_status fsvm_matrix_variance(const fsvm_matrix *matrix, const double *weights, fsvm_team team,
                                 double *variance);

#endif
