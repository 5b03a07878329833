#include "data/interpolation.h"

/* Returns where the segment that holds the value starts, among knots that are a stride apart. The
 * number of steps is fixed, so the bisection needs no branch that depends on the value. */
static fsvm_index find_segment(const double *knots, fsvm_index n_knots, fsvm_index stride,
                               double value)
{
    fsvm_index start = 0;
    for (fsvm_index n_segments = n_knots - 1; n_segments > 1; n_segments -= n_segments / 2) {
        const fsvm_index middle = start + n_segments / 2 * stride;
        start = knots[middle] <= value ? middle : start;
    }
    return start;
}

static double interpolate(const fsvm_interpolation *functions, fsvm_index j, double value)
{
    const double *knots = functions->knots.values + j, *heights = functions->heights + j;
    const fsvm_index stride = functions->knots.n_columns;
    const fsvm_index start = find_segment(knots, functions->knots.n_rows, stride, value);
    const fsvm_index end = start + stride;
    if (value >= knots[end])
        return heights[end];
    const double slope = (heights[end] - heights[start]) / (knots[end] - knots[start]);
    return heights[start] + slope * fsvm_greater(value - knots[start], 0);
}

void fsvm_interpolation_apply(const fsvm_interpolation *functions, const fsvm_matrix *x,
                              double *out)
{
    for (fsvm_index i = 0; i < x->n_rows; i++) {
        const double *row = x->values + i * x->n_columns;
        for (fsvm_index j = 0; j < functions->knots.n_columns; j++)
            *out++ = interpolate(functions, j, row[functions->columns[j]]);
    }
}
