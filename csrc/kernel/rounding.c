#include "kernel/rounding.h"

#include <float.h>
#include <math.h>

/* The unit of rounding, with a margin for products of errors, for underflow, and for the errors of
 * double precision. */
static const double UNIT = 1.05 * FLT_EPSILON / 2;

enum {
    ARGUMENT_ROUNDINGS = 5,
    VALUE_ROUNDINGS = 10,  /* the exponential's series and steps, the weight, and their product */
    SKIPPED_ROUNDINGS = 2, /* a value that is skipped is below epsilon, which is two units */
    LONGEST_ROW = 1 << 16,
};

static double argument_error(const fsvm_points *points, fsvm_index length)
{
    return (double)(length + ARGUMENT_ROUNDINGS) * UNIT *
           points->kernel->steps[0].parameters.gamma / log(2);
}

int fsvm_rounding_is_bounded(const fsvm_points *points)
{
    const fsvm_rows *rows = &points->rows[FSVM_DOUBLE];
    return fsvm_expression_is_one(points->kernel, FSVM_EXPONENTIAL) &&
           fsvm_expression_uses(points->kernel, FSVM_SQUARED_DISTANCE) && points->has_single &&
           !points->direct && rows->n_features <= LONGEST_ROW &&
           argument_error(points, rows->n_features) * 4 * rows->largest_squared_norm <= 1;
}

void fsvm_rounding_add(fsvm_rounding *rounding, const fsvm_points *points, fsvm_list columns,
                       const double *weights)
{
    for (fsvm_index j = 0; j < columns.count; j++) {
        const double square = points->rows[FSVM_DOUBLE].squared_norm[columns.index[j]];
        rounding->norm_sums[0] += fabs(weights[j]);
        rounding->norm_sums[1] += fabs(weights[j]) * sqrt(square);
        rounding->norm_sums[2] += fabs(weights[j]) * square;
    }
}

double fsvm_rounding_bound(const fsvm_rounding *rounding, const fsvm_points *points, fsvm_index row)
{
    const fsvm_rows *rows = &points->rows[FSVM_DOUBLE];
    const double *norm_sums = rounding->norm_sums, square = rows->squared_norm[row];
    /* The sum of |weight| (|x| + |z|)^2. */
    const double squares = square * norm_sums[0] + 2 * sqrt(square) * norm_sums[1] + norm_sums[2];
    /* Each lane adds up its part of a block of columns, and the lanes are then added. */
    const int lanes = points->simd->table[FSVM_SINGLE]->lanes;
    const int roundings = VALUE_ROUNDINGS + (points->locality ? SKIPPED_ROUNDINGS : 0) +
                          FSVM_MAX_COLUMNS / lanes + lanes;
    return argument_error(points, fsvm_rows_length(rows, row)) * squares +
           roundings * UNIT * norm_sums[0];
}
