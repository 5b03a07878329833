/* Points as the tiles read them: with a centre subtracted, in one precision, and in the layout that
 * suits the density of the result. The layout depends on the values alone, never on how the matrix
 * was stored.
 *
 * Dense rows in double precision may be left in place. They are then widened and centred each time
 * that they are read, with the same results as from a copy. */
#ifndef FSVM_DATA_ROWS_H
#define FSVM_DATA_ROWS_H

#include <string.h>

#include "base/arena.h"
#include "data/grid.h"

typedef enum {
    FSVM_DENSE,
    FSVM_SPARSE,   /* multiplied by dense panels */
    FSVM_INVERTED, /* so sparse that it is multiplied by an inverted index: see inverted.h */
    FSVM_INTEGER,  /* encoded on a grid, and the same for both precisions: see grid.h */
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
    const double *products; /* NULL, or (x - c).(z - c) for all pairs: see row_products.h */
    int in_place;           /* whether there are no values, and the source is read */
    fsvm_matrix source;
    fsvm_grid grid; /* of integer rows, whose values are words and whose centre is its origin */
} fsvm_rows;

/* Returns the words of row i of integer rows. */
static inline const uint32_t *fsvm_rows_words(const fsvm_rows *rows, fsvm_index i)
{
    return (const uint32_t *)rows->values + i * rows->grid.n_words;
}

/* Returns a view of row i. The rows must be neither integer nor read in place. */
static inline fsvm_row fsvm_rows_get(const fsvm_rows *rows, fsvm_index i)
{
    if (rows->layout == FSVM_DENSE)
        return (fsvm_row){fsvm_real_at(rows->precision, rows->values, i * rows->n_features), NULL,
                          rows->n_features};
    const fsvm_index start = rows->starts[i];
    return (fsvm_row){fsvm_real_at(rows->precision, rows->values, start), rows->features + start,
                      rows->starts[i + 1] - start};
}

static inline fsvm_index fsvm_rows_length(const fsvm_rows *rows, fsvm_index i)
{
    return rows->layout == FSVM_DENSE ? rows->n_features : rows->starts[i + 1] - rows->starts[i];
}

static inline fsvm_index fsvm_rows_scratch_length(const fsvm_rows *rows)
{
    if (rows->layout == FSVM_INTEGER)
        return fsvm_grid_scratch_length(&rows->grid);
    return rows->in_place ? rows->n_features : 0;
}

static inline fsvm_row fsvm_rows_read(const fsvm_rows *rows, fsvm_index i, double *scratch)
{
    if (rows->layout == FSVM_INTEGER)
        return fsvm_grid_decode(&rows->grid, fsvm_rows_words(rows, i), scratch);
    if (!rows->in_place)
        return fsvm_rows_get(rows, i);
    fsvm_matrix_copy(&rows->source, i, 0, rows->n_features, rows->centre, scratch);
    return (fsvm_row){scratch, NULL, rows->n_features};
}

/* The features, or the rows, from first up to end. */
typedef struct {
    fsvm_index first, end;
} fsvm_span;

/* The entries of a row that lie in a span. A sparse row keeps the numbers of its features. */
fsvm_row fsvm_row_within(fsvm_precision precision, fsvm_row row, fsvm_span span);

/* The sum of squares of row i's values in a span, with the same bits in any layout. */
double fsvm_rows_squared_norm(const fsvm_rows *rows, fsvm_index i, fsvm_span span);

/* A few values of a row at a time, for callers with no scratch space. */
enum { FSVM_SEGMENT = 256 };

static inline const double *fsvm_rows_segment(const fsvm_rows *rows, fsvm_index i, fsvm_index first,
                                              fsvm_index count, double *scratch)
{
    if (!rows->in_place)
        return (const double *)fsvm_rows_get(rows, i).values + first;
    fsvm_matrix_copy(&rows->source, i, first, count, rows->centre, scratch);
    return scratch;
}

static inline void fsvm_rows_copy(const fsvm_rows *rows, fsvm_index i, fsvm_index first,
                                  fsvm_index count, double *out)
{
    const double *values = fsvm_rows_segment(rows, i, first, count, out);
    if (values != out)
        memcpy(out, values, (size_t)count * sizeof *out);
}

/* The feature of each value of row i, or NULL if it is dense. */
static inline const int32_t *fsvm_rows_features(const fsvm_rows *rows, fsvm_index i)
{
    return rows->layout == FSVM_DENSE ? NULL : rows->features + rows->starts[i];
}

/* These two take rows in double precision that were prepared for FSVM_VECTOR_ACCESS. */
static inline double fsvm_rows_dot(const fsvm_sum_ops *sum, const fsvm_rows *rows, fsvm_index i,
                                   const double *vector)
{
    return rows->in_place ? sum->dot_floats(rows->source.floats + i * rows->n_features,
                                            rows->centre, vector, rows->n_features)
                          : fsvm_row_dot(sum, fsvm_rows_get(rows, i), vector);
}

static inline void fsvm_rows_add(const fsvm_sum_ops *sum, const fsvm_rows *rows, fsvm_index i,
                                 double factor, double *vector)
{
    if (rows->in_place)
        sum->axpy_floats(vector, factor, rows->source.floats + i * rows->n_features, rows->centre,
                         rows->n_features);
    else
        fsvm_row_add(sum, fsvm_rows_get(rows, i), factor, vector);
}

/* A view of the matrix, with no copy and no norms. */
fsvm_rows fsvm_rows_borrow(const fsvm_matrix *matrix);

/* Returns the layout of real rows that have this many non-zeros on average. */
fsvm_layout fsvm_rows_layout_for(double length, fsvm_index n_features);

/* Whether the matrix is so sparse that its layout would be FSVM_INVERTED. */
int fsvm_rows_are_very_sparse(const fsvm_matrix *matrix);

/* Whether dense rows of this shape are worth replacing by their products with each other. Those
 * take count^2 values, which is then at most half of what the rows take. */
static inline int fsvm_rows_are_wide(fsvm_index count, fsvm_index n_features)
{
    return count <= 1024 && n_features >= fsvm_max(2 * count, 512);
}

/* How the rows will be read, which decides whether they can be left in place. */
typedef enum {
    FSVM_POINTER_ACCESS, /* by fsvm_rows_get */
    FSVM_TILE_ACCESS,    /* by fsvm_rows_read, and each time for many kernel values */
    FSVM_VECTOR_ACCESS,  /* by fsvm_rows_dot and fsvm_rows_add */
} fsvm_access;

typedef struct {
    fsvm_access access;
    const double *centre;
    int needs_centre_product;
    int must_be_sparse;
    /* Whether norms and centre products are summed feature by feature. That is slower, but a row's
     * then do not depend on the layout, and so not on the other rows. */
    int sums_in_order;
} fsvm_rows_recipe;

/* Prepares the rows in double precision. Borrows from the matrix where a copy would be the same. */
fsvm_status fsvm_rows_prepare(fsvm_rows *rows, const fsvm_matrix *matrix, fsvm_rows_recipe recipe,
                              const fsvm_simd *simd, fsvm_team team, fsvm_arena *arena);

/* Makes integer rows, and counts those that are off the grid. is_on_grid gets a flag for each row.
 * If it is NULL, the first row that is off the grid may end the work. */
fsvm_status fsvm_rows_encode(fsvm_rows *rows, const fsvm_matrix *matrix, const fsvm_grid *grid,
                             char *is_on_grid, fsvm_index *n_off_grid, const fsvm_simd *simd,
                             fsvm_team team, fsvm_arena *arena);

/* A single-precision copy, which shares all but the values. Integer rows share those too. */
fsvm_status fsvm_rows_narrow(fsvm_rows *single, const fsvm_rows *rows, fsvm_team team,
                             fsvm_arena *arena);

#endif
