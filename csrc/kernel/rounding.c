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

/* Weights within this factor of 1 neither overflow in single precision, nor underflow by much. */
static const double WEIGHT_RANGE = 1e12;

/* Returns D over (|x| + |z|)^2, where x is a point that stores this many values. */
static double error_rate(const fsvm_points *points, fsvm_index length)
{
    const fsvm_step *step = points->kernel->steps;
    const double rate = UNIT * step->parameters.gamma / log(2);
    if (!fsvm_points_are_integer(points))
        return (double)(length + ARGUMENT_ROUNDINGS) * rate;
    const int is_squared = step->term->measure == FSVM_SQUARED_DISTANCE;
    return ARGUMENT_ROUNDINGS * rate /
           (is_squared ? 1 : points->rows[FSVM_DOUBLE].grid.levels.step);
}

static double error_rate_of(const fsvm_points *points, fsvm_index point)
{
    const fsvm_rows *rows = &points->rows[FSVM_DOUBLE];
    return error_rate(points, fsvm_points_are_integer(points) ? 0 : fsvm_rows_length(rows, point));
}

int fsvm_rounding_is_bounded(const fsvm_points *points)
{
    const fsvm_rows *rows = &points->rows[FSVM_DOUBLE];
    const int is_expanded = !points->direct && rows->n_features <= LONGEST_ROW;
    return points->has_single && fsvm_expression_is_one(points->kernel, FSVM_EXPONENTIAL) &&
           (is_expanded || fsvm_points_are_integer(points)) &&
           error_rate(points, rows->n_features) * 4 * rows->largest_squared_norm <= 1;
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
    return error_rate_of(points, row) * squares + roundings * UNIT * norm_sums[0];
}

/* With f the fixed error and e the rate of a point z, its term errs by at most
 * |weight| K (f + 2 e (|x|^2 + |z|^2)). The weights put the mean |z|^2 in place of |x|^2. */
fsvm_weighted_rounding fsvm_weighted_rounding_of(const fsvm_points *points, double *sizes,
                                                 fsvm_index additions)
{
    const fsvm_rows *rows = &points->rows[FSVM_DOUBLE];
    fsvm_weighted_rounding rounding = {.fixed_error = (double)(VALUE_ROUNDINGS + additions) * UNIT};
    double total = 0;
    for (fsvm_index j = 0; j < rows->count; j++) {
        total += sizes[j];
        rounding.mean_square += rows->squared_norm[j] / (double)rows->count;
        rounding.largest_rate = fsvm_greater(rounding.largest_rate, error_rate_of(points, j));
    }
    for (fsvm_index j = 0; j < rows->count; j++)
        sizes[j] *= rounding.fixed_error +
                    2 * error_rate_of(points, j) * (rounding.mean_square + rows->squared_norm[j]);
    rounding.underflow = 2 * DBL_EPSILON * total;
    rounding.weights = total > 1 / WEIGHT_RANGE && total < WEIGHT_RANGE ? sizes : NULL;
    return rounding;
}

double fsvm_weighted_rounding_bound(const fsvm_weighted_rounding *rounding, double squared_norm,
                                    double weighted_sum)
{
    const double rate = rounding->largest_rate;
    if (!(rate * 4 * squared_norm <= 1))
        return INFINITY;
    /* A norm above the mean raises no term's bound by more than this factor. */
    const double growth = (rounding->fixed_error + 2 * rate * squared_norm) /
                          (rounding->fixed_error + 2 * rate * rounding->mean_square);
    return fsvm_greater(growth, 1) * weighted_sum + rounding->underflow;
}
