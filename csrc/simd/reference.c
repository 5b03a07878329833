/* The table in strict C99: the fallback for any compiler, and the plainest statement of each
 * function. */
#include <float.h>
#include <math.h>
#include <string.h>

#include "simd/variant.h"

enum { PANEL_WIDTH = 16 };

static void dot_tile(const fsvm_operands *in, void *tile)
{
    const int width = in->panel.width;
    for (int i = 0; i < in->n_rows; i++) {
        const fsvm_row row = in->rows[i];
        real *out = (real *)tile + i * width;
        for (int j = 0; j < width; j++)
            out[j] = ((const real *)in->row_offset)[i] + ((const real *)in->column_offset)[j];
        for (fsvm_index e = 0; e < row.length; e++) {
            const real value = ((const real *)row.values)[e];
            const fsvm_index feature = row.features ? row.features[e] : e;
            const real *line = (const real *)in->panel.values + feature * width;
            for (int j = 0; j < width; j++)
                out[j] += value * line[j];
        }
    }
}

static void distance_tile(fsvm_measure measure, const fsvm_operands *in, void *tile)
{
    const int width = in->panel.width;
    for (int i = 0; i < in->n_rows; i++) {
        real *out = (real *)tile + i * width;
        memset(out, 0, (size_t)width * sizeof *out);
        for (fsvm_index k = 0; k < in->panel.n_features; k++) {
            const real value = ((const real *)in->rows[i].values)[k];
            const real *line = (const real *)in->panel.values + k * width;
            for (int j = 0; j < width; j++)
                out[j] += (real)fsvm_measure_term(measure, value, line[j]);
        }
    }
}

static void map_exp2(void *array, fsvm_index count)
{
    for (real *value = array; count-- > 0; value++)
        *value = *value > EXP2_CUTOFF ? (real)exp2(*value) : 0;
}

static void map_tanh(void *array, fsvm_index count)
{
    for (real *value = array; count-- > 0; value++)
        *value = (real)tanh(*value);
}

static void map_cos(void *array, fsvm_index count)
{
    for (real *value = array; count-- > 0; value++)
        *value = (real)cos(*value);
}

static void map_power(void *array, fsvm_index count, int degree)
{
    for (real *value = array; count-- > 0; value++)
        *value = (real)pow(*value, degree);
}

static void map_multiply(void *values, const void *factors, fsvm_index count)
{
    for (fsvm_index i = 0; i < count; i++)
        ((real *)values)[i] *= ((const real *)factors)[i];
}

static void map_scale(void *values, double factor, fsvm_index count)
{
    for (fsvm_index i = 0; i < count; i++)
        ((real *)values)[i] *= (real)factor;
}

static void map_shift(void *values, double addend, fsvm_index count)
{
    for (fsvm_index i = 0; i < count; i++)
        ((real *)values)[i] += (real)addend;
}

static void map_zero_below(void *array, double limit, fsvm_index count)
{
    for (real *value = array; count-- > 0; value++)
        *value = *value < (real)limit ? 0 : *value;
}

static void map_affine(void *out, const void *tile, int n_rows, int width, double scale,
                       const void *row_offset, const void *column_offset)
{
    for (int i = 0; i < n_rows; i++)
        for (int j = 0; j < width; j++)
            ((real *)out)[i * width + j] =
                (real)scale * ((const real *)tile)[i * width + j] +
                (((const real *)row_offset)[i] + ((const real *)column_offset)[j]);
}

static void map_add_linear(void *out, const void *addend, const void *tile, int n_rows, int width,
                           double scale, const void *row_offset, const void *column_offset)
{
    for (int i = 0, at = 0; i < n_rows; i++) {
        for (int j = 0; j < width; j++, at++) {
            const real term = ((const real *)row_offset)[i] + ((const real *)column_offset)[j];
            ((real *)out)[at] =
                ((const real *)addend)[at] + (real)scale * (((const real *)tile)[at] + term);
        }
    }
}

static void map_matern(void *array, fsvm_index count, int degree)
{
    for (real *value = array; count-- > 0; value++) {
        const double s = sqrt(fsvm_lesser(fsvm_greater(*value, 0), 1e9));
        const double decay = -s / log(2) > EXP2_CUTOFF ? exp(-s) : 0;
        *value = (real)((1 + (degree > 0) * s + (degree > 1) * s * s / 3) * decay);
    }
}

static void map_normalise(fsvm_measure measure, void *out, const void *tile, int n_rows, int width,
                          const void *of_row, const void *of_column)
{
    for (int i = 0, at = 0; i < n_rows; i++) {
        for (int j = 0; j < width; j++, at++) {
            const real product = ((const real *)tile)[at], row = ((const real *)of_row)[i];
            const real column = ((const real *)of_column)[j], divisor = row + column - product;
            ((real *)out)[at] = measure == FSVM_COSINE ? product * (row * column)
                                                       : (divisor > 0 ? product / divisor : 1);
        }
    }
}

static void axpy(void *y, double a, const void *x, fsvm_index count)
{
    for (fsvm_index i = 0; i < count; i++)
        ((real *)y)[i] += (real)a * ((const real *)x)[i];
}

static double dot(const void *x, const void *y, fsvm_index count)
{
    real total = 0;
    for (fsvm_index i = 0; i < count; i++)
        total += ((const real *)x)[i] * ((const real *)y)[i];
    return total;
}

static real centred(const float *x, const real *centre, fsvm_index i)
{
    return centre ? x[i] - centre[i] : x[i];
}

static void axpy_floats(void *y, double a, const float *x, const void *centre, fsvm_index count)
{
    for (fsvm_index i = 0; i < count; i++)
        ((real *)y)[i] += (real)a * centred(x, centre, i);
}

static double dot_floats(const float *x, const void *centre, const void *y, fsvm_index count)
{
    real total = 0;
    for (fsvm_index i = 0; i < count; i++)
        total += centred(x, centre, i) * ((const real *)y)[i];
    return total;
}

static void sum_rows(const void *tile, int n_rows, int width, const void *weights, void *partials)
{
    for (int i = 0; i < n_rows; i++)
        ((real *)partials)[i] += (real)dot((const real *)tile + i * width, weights, width);
}

static void fold(const void *partials, int n_rows, double *sums)
{
    for (int i = 0; i < n_rows; i++)
        sums[i] = ((const real *)partials)[i];
}

static void sum_columns(const void *tile, int n_rows, int width, const double *weights, void *sums)
{
    for (int i = 0; i < n_rows; i++)
        axpy(sums, weights[i], (const real *)tile + i * width, width);
}

static void sum_sparse_columns(const void *tile, int n_rows, int width, fsvm_sparse_weights sparse,
                               void *sums)
{
    for (int i = 0; i < n_rows; i++)
        for (fsvm_index e = sparse.starts[i]; e < sparse.starts[i + 1]; e++)
            axpy((real *)sums + (fsvm_index)sparse.outputs[e] * width, sparse.weights[e],
                 (const real *)tile + i * width, width);
}

static void sparse_derivative(fsvm_measure measure, const fsvm_operands *in, const void *weights,
                              void *sums, void *stored_weights)
{
    const fsvm_index width = in->panel.width;
    const int counts = stored_weights && measure != FSVM_PRODUCT;
    for (int i = 0; i < in->n_rows; i++) {
        const fsvm_row row = in->rows[i];
        const real *weight = (const real *)weights + i * width;
        for (fsvm_index e = 0; e < row.length; e++) {
            const fsvm_index at = (row.features ? row.features[e] : e) * width;
            const real *x = (const real *)in->panel.values + at, z = ((const real *)row.values)[e];
            for (fsvm_index j = 0; j < width; j++)
                ((real *)sums)[at + j] +=
                    weight[j] * (real)fsvm_measure_direction(measure, x[j], z);
            if (counts)
                axpy((real *)stored_weights + at, 1, weight, width);
        }
        if (counts)
            axpy((real *)stored_weights + in->panel.n_features * width, 1, weight, width);
    }
}

static void dense_derivative(fsvm_measure measure, const fsvm_operands *in, const void *weights,
                             void *sums)
{
    sparse_derivative(measure, in, weights, sums, NULL);
}

static int update(void *up_array, void *low_array, const void *row_i, const void *row_j,
                  double step, int count)
{
    real *up = up_array, *low = low_array;
    int best = 0;
    for (int k = 0; k < count; k++) {
        const real change = (real)step * (((const real *)row_i)[k] - ((const real *)row_j)[k]);
        up[k] -= change;
        low[k] -= change;
        if (up[k] >= up[best])
            best = k;
    }
    return best;
}

static fsvm_partner partner(const void *low_array, const void *row_i, const void *diagonal_array,
                            int i, double top, double least_curvature, int count)
{
    const real *low = low_array, *diagonal = diagonal_array;
    fsvm_partner best = {.least_low = INFINITY};
    for (int k = 0; k < count; k++) {
        const double gap = top - low[k];
        const double curvature = diagonal[i] + diagonal[k] - 2 * ((const real *)row_i)[k];
        const double gain = gap > 0 ? gap * gap / fsvm_greater(curvature, least_curvature) : 0;
        best.least_low = fsvm_lesser(best.least_low, low[k]);
        if (gain >= best.gain) {
            best.gain = gain;
            best.index = k;
        }
    }
    return best;
}

static void buckets(const double *residual, const double *offset, double level, double sign,
                    fsvm_index count, double *best, int n_buckets)
{
    for (int b = 0; b < n_buckets; b++)
        best[b] = -DBL_MAX;
    for (fsvm_index i = 0; i < count; i++) {
        double key = sign * (residual[i] + offset[i] - level);
        uint64_t pattern;
        memcpy(&pattern, &key, sizeof key);
        pattern = pattern >> FSVM_BUCKET_TAG_BITS << FSVM_BUCKET_TAG_BITS;
        pattern |= (uint64_t)(i / n_buckets);
        memcpy(&key, &pattern, sizeof key);
        best[i % n_buckets] = fsvm_greater(best[i % n_buckets], key);
    }
}

static void integrate(const fsvm_factors *in, fsvm_quadrature rule, void *scratch, void *out)
{
    const real *a = in->a, *b = in->b;
    real *before = scratch, *sums = out;
    for (int lane = 0; lane < FSVM_FACTOR_WIDTH; lane++) {
        for (int node = 0; node < rule.count; node++) {
            real t = (real)rule.nodes[node], product = (real)rule.weights[node];
            for (fsvm_index j = 0, at = lane; j < in->count; j++, at += FSVM_FACTOR_WIDTH) {
                before[j] = product;
                product *= b[at] + t * (a[at] - b[at]);
            }
            product = 1;
            for (fsvm_index j = in->count; j-- > 0;) {
                const fsvm_index at = j * FSVM_FACTOR_WIDTH + lane;
                sums[at] += (a[at] - b[at]) * before[j] * product;
                product *= b[at] + t * (a[at] - b[at]);
            }
        }
    }
}

const fsvm_tile_ops VARIANT(tile) = {dot_tile,    dot_tile,   distance_tile, VARIANT(add_postings),
                                     PANEL_WIDTH, PANEL_WIDTH};
const fsvm_map_ops VARIANT(map) = {map_exp2,           map_tanh,       map_cos,    map_power,
                                   map_multiply,       map_scale,      map_shift,  map_zero_below,
                                   map_affine,         map_add_linear, map_matern, map_normalise,
                                   VARIANT(find_codes)};
const fsvm_sum_ops VARIANT(sum) = {sum_rows, fold, sum_columns, sum_sparse_columns,
                                   axpy,     dot,  axpy_floats, dot_floats};
const fsvm_derivative_ops VARIANT(derivative) = {dense_derivative, sparse_derivative};
const fsvm_selection_ops VARIANT(selection) = {update, partner, buckets};
const fsvm_shapley_ops VARIANT(shapley) = {integrate};

const fsvm_table VARIANT(table) = {
    .precision = PRECISION,
    .lanes = 1,
    .tile = &VARIANT(tile),
    .map = &VARIANT(map),
    .sum = &VARIANT(sum),
    .derivative = &VARIANT(derivative),
    .selection = &VARIANT(selection),
    .shapley = &VARIANT(shapley),
};
