#include "data/scaler.h"

#include <float.h>
#include <math.h>

/* Column j becomes (x - centres[j]) * factors[j]. */
typedef struct {
    double *centres, *factors;
} affine_map;

/* Two passes, of which the second also corrects the rounding of the first (Chan, Golub and LeVeque,
 * 1983). As in scikit-learn, a column is constant if its variance is within their error bound. */
static fsvm_status fit_standard(const fsvm_scaler *scaler, const fsvm_matrix *x,
                                const double *copies, affine_map map, fsvm_arena *arena)
{
    const fsvm_index d = x->n_columns;
    double *restrict means = map.centres, *restrict squares = map.factors, total = 0;
    double *restrict excess = fsvm_arena_take_zeroed(arena, d, sizeof *excess);
    FSVM_TRY(arena->status);
    for (fsvm_index i = 0; i < x->n_rows; i++) {
        const double *row = x->values + i * d, weight = copies[i];
        total += weight;
        for (fsvm_index j = 0; weight > 0 && j < d; j++)
            means[j] += weight * row[j];
    }
    for (fsvm_index j = 0; j < d; j++)
        means[j] /= total;
    for (fsvm_index i = 0; i < x->n_rows; i++) {
        const double *row = x->values + i * d, weight = copies[i];
        for (fsvm_index j = 0; weight > 0 && j < d; j++) {
            const double deviation = row[j] - means[j];
            excess[j] += weight * deviation;
            squares[j] += weight * deviation * deviation;
        }
    }
    for (fsvm_index j = 0; j < d; j++) {
        const double variance = (squares[j] - excess[j] * excess[j] / total) / total;
        const double mean_error = total * means[j] * DBL_EPSILON;
        if (!isfinite(variance))
            return FSVM_OVERFLOW;
        const int varies = variance > total * DBL_EPSILON * variance + mean_error * mean_error;
        squares[j] = scaler->with_std && varies ? 1 / sqrt(variance) : 1;
        means[j] = scaler->with_mean ? means[j] : 0;
    }
    return FSVM_OK;
}

static fsvm_status fit_min_max(const fsvm_scaler *scaler, const fsvm_matrix *x,
                               const double *copies, affine_map map)
{
    const fsvm_index d = x->n_columns;
    double *restrict least = map.centres, *restrict most = map.factors;
    for (fsvm_index j = 0; j < d; j++) {
        least[j] = INFINITY;
        most[j] = -INFINITY;
    }
    for (fsvm_index i = 0; i < x->n_rows; i++) {
        const double *row = x->values + i * d;
        for (fsvm_index j = 0; copies[i] > 0 && j < d; j++) {
            least[j] = fsvm_lesser(least[j], row[j]);
            most[j] = fsvm_greater(most[j], row[j]);
        }
    }
    for (fsvm_index j = 0; j < d; j++) {
        const double range = most[j] - least[j];
        if (!isfinite(range))
            return FSVM_OVERFLOW;
        most[j] = (scaler->high - scaler->low) / (range < scaler->least_range ? 1 : range);
    }
    return FSVM_OK;
}

static void apply(const fsvm_scaler *scaler, affine_map map, double *restrict row, fsvm_index count)
{
    const double low = scaler->low, high = scaler->high;
    for (fsvm_index j = 0; j < count; j++)
        row[j] = low + (row[j] - map.centres[j]) * map.factors[j];
    for (fsvm_index j = 0; scaler->clips && j < count; j++)
        row[j] = fsvm_lesser(fsvm_greater(row[j], low), high);
}

fsvm_status fsvm_scaler_transform(const fsvm_scaler *scaler, const fsvm_matrix *x,
                                  const fsvm_index *columns, fsvm_index count, const double *copies,
                                  double *out, fsvm_arena *arena)
{
    for (fsvm_index i = 0; i < x->n_rows; i++)
        for (fsvm_index j = 0; j < count; j++)
            out[i * count + j] = x->values[i * x->n_columns + columns[j]];
    if (scaler->kind == FSVM_NO_SCALER)
        return FSVM_OK;
    const affine_map map = {fsvm_arena_take_zeroed(arena, count, sizeof(double)),
                            fsvm_arena_take_zeroed(arena, count, sizeof(double))};
    FSVM_TRY(arena->status);
    const fsvm_matrix chosen = fsvm_matrix_of(x->n_rows, count, out);
    FSVM_TRY(scaler->kind == FSVM_STANDARD_SCALER
                 ? fit_standard(scaler, &chosen, copies, map, arena)
                 : fit_min_max(scaler, &chosen, copies, map));
    for (fsvm_index i = 0; i < x->n_rows; i++)
        apply(scaler, map, out + i * count, count);
    return FSVM_OK;
}
