/* The data of linear problems, and its products with vectors.
 *
 * Rows are held less a centre c wherever that makes them sparse or removes a large offset, and have
 * a constant 1 as their last feature. So a vector has depth + 1 entries, and as a model its last is
 * the centred intercept b + c.w. */
#ifndef FSVM_LINEAR_DESIGN_H
#define FSVM_LINEAR_DESIGN_H

#include "data/rows.h"

enum { FSVM_MOST_SLICES = 16 };

/* Some of the rows. They are cut into slices by their number alone, and the slices' sums are added
 * in order, so the threads leave no trace in a result. */
typedef struct {
    const fsvm_rows *rows;
    const fsvm_simd *simd;
    const fsvm_sum_ops *sum;
    const fsvm_index *chosen;
    fsvm_index count, depth;
    fsvm_team team;
    int slices;
    double *partials;
} fsvm_design;

/* FSVM_OVERFLOW if squares of the values do not fit in double precision. */
fsvm_status fsvm_design_prepare(fsvm_rows *rows, const fsvm_matrix *matrix, const fsvm_simd *simd,
                                fsvm_team team, fsvm_arena *arena);

/* Failure is left in the arena. */
fsvm_design fsvm_design_of(const fsvm_rows *rows, const fsvm_index *chosen, fsvm_index count,
                           const fsvm_simd *simd, fsvm_team team, fsvm_arena *arena);

/* No more rows than the design has, sharing its scratch space. */
fsvm_design fsvm_design_part(const fsvm_design *design, const fsvm_index *chosen, fsvm_index count);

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

/* The same with every entry squared. */
fsvm_status fsvm_design_combine_squares(const fsvm_design *design, const double *factors,
                                        double *out);

/* Of the columns, and last of the constant feature. */
fsvm_status fsvm_design_find_norms(const fsvm_design *design, double *out);

/* c.vector, over the features. */
static inline double fsvm_design_centre_dot(const fsvm_design *design, const double *vector)
{
    return design->rows->centre ? design->sum->dot(design->rows->centre, vector, design->depth) : 0;
}

static inline double fsvm_design_centre(const fsvm_design *design, fsvm_index feature)
{
    return design->rows->centre ? design->rows->centre[feature] : 0;
}

static inline fsvm_row fsvm_design_row(const fsvm_design *design, fsvm_index i)
{
    return fsvm_rows_get(design->rows, design->chosen[i]);
}

static inline double fsvm_design_dot(const fsvm_design *design, fsvm_index i, const double *vector)
{
    return fsvm_row_dot(design->sum, fsvm_design_row(design, i), vector) + vector[design->depth];
}

static inline void fsvm_design_add(const fsvm_design *design, fsvm_index i, double factor,
                                   double *vector)
{
    fsvm_row_add(design->sum, fsvm_design_row(design, i), factor, vector);
    vector[design->depth] += factor;
}

#endif
