/* Points as the tiles read them: with a centre subtracted, in one precision, and in the layout that
 * suits the density of the result. The layout depends on the values alone, never on how the matrix
 * was stored. */
#ifndef FSVM_DATA_ROWS_H
#define FSVM_DATA_ROWS_H

#include "base/arena.h"
#include "data/matrix.h"

typedef enum {
    FSVM_DENSE,
    FSVM_SPARSE,   /* multiplied by dense panels */
    FSVM_INVERTED, /* so sparse that it is multiplied by an inverted index: see inverted.h */
} fsvm_layout;

typedef struct {
    fsvm_layout layout;
    fsvm_precision precision;
    fsvm_index count, n_features, stored;
    const void *values;
    const int32_t *features;
    const fsvm_index *starts;
    const double *centre;         /* NULL for the origin */
    const double *squared_norm;   /* of x - c; NULL if the rows are only borrowed */
    const double *centre_product; /* s, such that x.z = (x - c).(z - c) + s(x) + s(z); NULL for 0 */
    double largest_squared_norm;
} fsvm_rows;

static inline fsvm_row fsvm_rows_get(const fsvm_rows *rows, fsvm_index i)
{
    if (rows->layout == FSVM_DENSE)
        return (fsvm_row){fsvm_real_at(rows->precision, rows->values, i * rows->n_features), NULL,
                          rows->n_features};
    const fsvm_index start = rows->starts[i];
    return (fsvm_row){fsvm_real_at(rows->precision, rows->values, start), rows->features + start,
                      rows->starts[i + 1] - start};
}

/* A view of the matrix, with no copy and no norms. */
fsvm_rows fsvm_rows_borrow(const fsvm_matrix *matrix);

/* A typical value of each column: its most common one, which keeps one-hot and pixel columns sparse
 * even after scaling, or else its median. NULL if the matrix is too sparse to be centred, or if the
 * arena fails. */
const double *fsvm_rows_find_centre(const fsvm_matrix *matrix, fsvm_arena *arena);

typedef struct {
    const double *centre;
    int needs_centre_product;
    int must_be_sparse;
} fsvm_rows_recipe;

/* In double precision. Borrows from the matrix where a copy would be the same. */
fsvm_status fsvm_rows_prepare(fsvm_rows *rows, const fsvm_matrix *matrix, fsvm_rows_recipe recipe,
                              const fsvm_simd *simd, fsvm_team team, fsvm_arena *arena);

/* A single-precision copy, which shares all but the values. */
fsvm_status fsvm_rows_narrow(fsvm_rows *single, const fsvm_rows *rows, fsvm_arena *arena);

#endif
