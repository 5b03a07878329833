/* The design matrix X of a linear problem, and its products with vectors.
 *
 * Rows are stored as x - c, for a centre c, if that makes them sparse or removes a large offset.
 * Each has a constant 1 as its last feature, so a vector has n_features + 1 entries. The last
 * entry of a model is the centred intercept b + c.w. */
#ifndef FSVM_LINEAR_DESIGN_H
#define FSVM_LINEAR_DESIGN_H

#include "data/rows.h"

enum { FSVM_MAX_SLICES = 16 };

/* A subset of the rows. A pass over it is cut into slices that do not depend on the number of
 * threads, and their sums are added in order, so neither does the result. */
typedef struct {
    const fsvm_rows *rows;
    const fsvm_simd *simd;
    const fsvm_sum_ops *sum;
    const fsvm_index *chosen;
    fsvm_index count, n_features;
    fsvm_team team;
    int slices;
    double *partials; /* a sum for each slice */
} fsvm_design;

/* Centres the rows if that pays. FSVM_OVERFLOW if their squared norms are too large. */
fsvm_status fsvm_design_prepare(fsvm_rows *rows, const fsvm_matrix *matrix, const fsvm_simd *simd,
                                fsvm_team team, fsvm_arena *arena);

/* Failure is left in the arena. */
fsvm_design fsvm_design_of(const fsvm_rows *rows, const fsvm_index *chosen, fsvm_index count,
                           const fsvm_simd *simd, fsvm_team team, fsvm_arena *arena);

/* A design with no more rows than the given one, whose scratch space it uses. */
fsvm_design fsvm_design_subset(const fsvm_design *design, const fsvm_index *chosen,
                               fsvm_index count);

/* A rough time for one product with all the rows, in nanoseconds. */
double fsvm_design_cost(const fsvm_design *design);

typedef struct {
    int index;
    fsvm_index first, end;
    double *sum; /* a vector that starts at 0, if the pass has a total */
} fsvm_slice;

typedef void (*fsvm_slice_task)(void *context, fsvm_slice slice);

/* Runs the task on every slice. Unless total is NULL, the slices' sums are added to it. */
fsvm_status fsvm_design_pass(const fsvm_design *design, fsvm_slice_task task, void *context,
                             double *total);

/* out = the sum of factors[i] times row i. */
fsvm_status fsvm_design_combine(const fsvm_design *design, const double *factors, double *out);

/* As fsvm_design_combine, but with every entry of the rows squared. NULL stands for factors of 1.
 */
fsvm_status fsvm_design_combine_squares(const fsvm_design *design, const double *factors,
                                        double *out);

/* The Euclidean norm of each column, with that of the constant feature last. */
fsvm_status fsvm_design_column_norms(const fsvm_design *design, double *out);

/* c.vector, over the features. */
static inline double fsvm_design_centre_dot(const fsvm_design *design, const double *vector)
{
    return design->rows->centre ? design->sum->dot(design->rows->centre, vector, design->n_features)
                                : 0;
}

static inline double fsvm_design_centre(const fsvm_design *design, fsvm_index feature)
{
    return design->rows->centre ? design->rows->centre[feature] : 0;
}

/* These two leave out the constant feature. */
static inline double fsvm_design_dot_features(const fsvm_design *design, fsvm_index i,
                                              const double *vector)
{
    return fsvm_rows_dot(design->sum, design->rows, design->chosen[i], vector);
}

static inline void fsvm_design_add_features(const fsvm_design *design, fsvm_index i, double factor,
                                            double *vector)
{
    fsvm_rows_add(design->sum, design->rows, design->chosen[i], factor, vector);
}

static inline double fsvm_design_dot(const fsvm_design *design, fsvm_index i, const double *vector)
{
    return fsvm_design_dot_features(design, i, vector) + vector[design->n_features];
}

static inline void fsvm_design_add(const fsvm_design *design, fsvm_index i, double factor,
                                   double *vector)
{
    fsvm_design_add_features(design, i, factor, vector);
    vector[design->n_features] += factor;
}

/* Prefetches row i, for loops that visit the rows in random order. */
static inline void fsvm_design_prefetch(const fsvm_design *design, fsvm_index i)
{
    const fsvm_rows *rows = design->rows;
    const fsvm_index row = design->chosen[i];
    fsvm_prefetch(rows->squared_norm + row);
    fsvm_row_prefetch(rows->in_place ? (fsvm_row){rows->source.floats + row * rows->n_features,
                                                  NULL, rows->n_features / 2}
                                     : fsvm_rows_get(rows, row));
}

#endif
