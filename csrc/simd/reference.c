/* The table in strict C99: the fallback for any compiler, and what the tests hold the others to. */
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
            out[j] = ((const real *)in->row_term)[i] + ((const real *)in->column_term)[j];
        for (fsvm_index e = 0; e < row.length; e++) {
            const real value = ((const real *)row.values)[e];
            const fsvm_index feature = row.features ? row.features[e] : e;
            const real *line = (const real *)in->panel.values + feature * width;
            for (int j = 0; j < width; j++)
                out[j] += value * line[j];
        }
    }
}

static void distance_tile(const fsvm_operands *in, real *tile, int squared)
{
    const int width = in->panel.width;
    for (int i = 0; i < in->n_rows; i++) {
        real *out = tile + i * width;
        memset(out, 0, (size_t)width * sizeof *out);
        for (fsvm_index k = 0; k < in->panel.depth; k++) {
            const real value = ((const real *)in->rows[i].values)[k];
            const real *line = (const real *)in->panel.values + k * width;
            for (int j = 0; j < width; j++) {
                const real difference = value - line[j];
                out[j] += squared ? difference * difference : (real)fabs(difference);
            }
        }
    }
}

static void squared_distance(const fsvm_operands *in, void *tile)
{
    distance_tile(in, tile, 1);
}

static void manhattan_distance(const fsvm_operands *in, void *tile)
{
    distance_tile(in, tile, 0);
}

static void line(fsvm_measure kind, fsvm_row point, const void *rows, fsvm_index count, void *out)
{
    const real *x = point.values, *z = rows;
    for (fsvm_index i = 0; i < count; i++, z += point.length) {
        real sum = 0;
        for (fsvm_index k = 0; k < point.length; k++) {
            const real distance = (real)fabs(x[k] - z[k]);
            sum += kind == FSVM_PRODUCT
                       ? x[k] * z[k]
                       : (kind == FSVM_SQUARED_DISTANCE ? distance * distance : distance);
        }
        ((real *)out)[i] = sum;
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

static void map_affine(void *out, const void *tile, int n_rows, int width, double scale,
                       const void *row_term, const void *column_term)
{
    for (int i = 0; i < n_rows; i++)
        for (int j = 0; j < width; j++)
            ((real *)out)[i * width + j] =
                (real)scale * ((const real *)tile)[i * width + j] +
                (((const real *)row_term)[i] + ((const real *)column_term)[j]);
}

static void map_add_linear(void *out, const void *addend, const void *tile, int n_rows, int width,
                           double scale, const void *row_term, const void *column_term)
{
    for (int i = 0, at = 0; i < n_rows; i++) {
        for (int j = 0; j < width; j++, at++) {
            const real term = ((const real *)row_term)[i] + ((const real *)column_term)[j];
            ((real *)out)[at] =
                ((const real *)addend)[at] + (real)scale * (((const real *)tile)[at] + term);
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

static void sum_routed(const void *tile, int n_rows, int width, fsvm_routes routes, void *sums)
{
    for (int i = 0; i < n_rows; i++)
        for (fsvm_index e = routes.starts[i]; e < routes.starts[i + 1]; e++)
            axpy((real *)sums + (fsvm_index)routes.outputs[e] * width, routes.weights[e],
                 (const real *)tile + i * width, width);
}

static void pull_sparse(fsvm_direction kind, const fsvm_operands *in, const void *weights,
                        void *sums, void *met)
{
    const fsvm_index width = in->panel.width;
    const int counts = met && kind != FSVM_ALONG_ROW;
    for (int i = 0; i < in->n_rows; i++) {
        const fsvm_row row = in->rows[i];
        const real *weight = (const real *)weights + i * width;
        for (fsvm_index e = 0; e < row.length; e++) {
            const fsvm_index at = (row.features ? row.features[e] : e) * width;
            for (fsvm_index j = 0; j < width; j++) {
                const real x =
                    kind == FSVM_ALONG_ROW ? 0 : ((const real *)in->panel.values)[at + j];
                const real d = ((const real *)row.values)[e] - x;
                ((real *)sums)[at + j] +=
                    weight[j] * (kind == FSVM_ALONG_SIGN ? (real)((d > 0) - (d < 0)) : d);
            }
            if (counts)
                axpy((real *)met + at, 1, weight, width);
        }
        if (counts)
            axpy((real *)met + in->panel.depth * width, 1, weight, width);
    }
}

static void pull_dense(fsvm_direction kind, const fsvm_operands *in, const void *weights,
                       void *sums)
{
    pull_sparse(kind, in, weights, sums, NULL);
}

static int update(void *rise_array, void *fall_array, const void *row_i, const void *row_j,
                  double step, int count)
{
    real *rise = rise_array, *fall = fall_array;
    int best = 0;
    for (int k = 0; k < count; k++) {
        const real change = (real)step * (((const real *)row_i)[k] - ((const real *)row_j)[k]);
        rise[k] -= change;
        fall[k] -= change;
        if (rise[k] >= rise[best])
            best = k;
    }
    return best;
}

static fsvm_partner partner(const void *fall_array, const void *row_i, const void *diagonal_array,
                            int i, double top, double least_curvature, int count)
{
    const real *fall = fall_array, *diagonal = diagonal_array;
    fsvm_partner best = {.lowest_fall = INFINITY};
    for (int k = 0; k < count; k++) {
        const double gap = top - fall[k];
        const double curvature = diagonal[i] + diagonal[k] - 2 * ((const real *)row_i)[k];
        const double gain = gap > 0 ? gap * gap / fsvm_greater(curvature, least_curvature) : 0;
        best.lowest_fall = fsvm_lesser(best.lowest_fall, fall[k]);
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

const fsvm_tile_ops VARIANT(tile) = {dot_tile, dot_tile,    squared_distance, manhattan_distance,
                                     line,     PANEL_WIDTH, PANEL_WIDTH};
const fsvm_map_ops VARIANT(map) = {map_exp2,     map_tanh,  map_cos,    map_power,
                                   map_multiply, map_scale, map_affine, map_add_linear};
const fsvm_sum_ops VARIANT(sum) = {sum_rows, fold, sum_columns, sum_routed, axpy, dot};
const fsvm_pull_ops VARIANT(pull) = {pull_dense, pull_sparse};
const fsvm_sweep_ops VARIANT(sweep) = {update, partner, buckets};

const fsvm_table VARIANT(table) = {
    .precision = PRECISION,
    .lanes = 1,
    .tile = &VARIANT(tile),
    .map = &VARIANT(map),
    .sum = &VARIANT(sum),
    .pull = &VARIANT(pull),
    .sweep = &VARIANT(sweep),
};
