/* Weighted sums of a tile, along either axis, and of plain arrays. */
#include "simd/vector.h"

/* Vectors of a row handled at once: their weights or sums stay in registers. */
enum { STRIP = 4 };

INLINE void rows_strip(const real *tile, int n_rows, fsvm_index width, const real *weights,
                       real *partials, int vectors)
{
    vec weight[STRIP];
    UNROLLED_FOR (int v = 0; v < vectors; v++)
        weight[v] = load(weights + v * LANES);
    for (int i = 0; i < n_rows; i++, tile += width, partials += LANES) {
        vec sum = load(partials);
        UNROLLED_FOR (int v = 0; v < vectors; v++)
            sum += weight[v] * load(tile + v * LANES);
        store(partials, sum);
    }
}

static void sum_rows(const void *array, int n_rows, int width, const void *factors, void *partials)
{
    const real *tile = array, *weights = factors;
    int j = 0;
    for (; j + STRIP * LANES <= width; j += STRIP * LANES)
        rows_strip(tile + j, n_rows, width, weights + j, partials, STRIP);
    if (width - j == 3 * LANES)
        rows_strip(tile + j, n_rows, width, weights + j, partials, 3);
    else if (width - j == 2 * LANES)
        rows_strip(tile + j, n_rows, width, weights + j, partials, 2);
    else if (width - j == LANES)
        rows_strip(tile + j, n_rows, width, weights + j, partials, 1);
}

static void fold(const void *partials, int n_rows, double *sums)
{
    for (int i = 0; i < n_rows; i++)
        sums[i] = lane_sum(load((const real *)partials + i * LANES));
}

/* Each group of rows is summed by itself, which shortens the chain of dependent additions. */
enum { GROUP = FSVM_TILE_ROW_MULTIPLE };

INLINE void add_group(const real *tile, int count, fsvm_index width, const double *weights,
                      vec *total, int vectors)
{
    vec sum[STRIP] = {{0}};
    UNROLLED_FOR (int i = 0; i < GROUP; i++)
        UNROLLED_FOR (int v = 0; v < vectors; v++)
            if (i < count)
                sum[v] = multiply_add_lanes(splat((real)weights[i]),
                                            load(tile + i * width + v * LANES), sum[v]);
    UNROLLED_FOR (int v = 0; v < vectors; v++)
        total[v] += sum[v];
}

INLINE void columns_strip(const real *tile, int n_rows, fsvm_index width, const double *weights,
                          real *sums, int vectors)
{
    vec total[STRIP];
    UNROLLED_FOR (int v = 0; v < vectors; v++)
        total[v] = load(sums + v * LANES);
    int i = 0;
    for (; i + GROUP <= n_rows; i += GROUP)
        add_group(tile + i * width, GROUP, width, weights + i, total, vectors);
    if (i < n_rows)
        add_group(tile + i * width, n_rows - i, width, weights + i, total, vectors);
    UNROLLED_FOR (int v = 0; v < vectors; v++)
        store(sums + v * LANES, total[v]);
}

static real add_one_column(real total, const real *values, int n_rows, const double *weights)
{
    for (int first = 0; first < n_rows; first += GROUP) {
        real sum = 0;
        for (int i = first; i < first + GROUP && i < n_rows; i++)
            sum = multiply_add((real)weights[i], values[i], sum);
        total += sum;
    }
    return total;
}

static void sum_columns(const void *array, int n_rows, int width, const double *weights, void *out)
{
    const real *tile = array;
    real *sums = out;
    if (width == 1) {
        *sums = add_one_column(*sums, tile, n_rows, weights);
        return;
    }
    int j = 0;
    for (; j + STRIP * LANES <= width; j += STRIP * LANES)
        columns_strip(tile + j, n_rows, width, weights, sums + j, STRIP);
    if (width - j == 3 * LANES)
        columns_strip(tile + j, n_rows, width, weights, sums + j, 3);
    else if (width - j == 2 * LANES)
        columns_strip(tile + j, n_rows, width, weights, sums + j, 2);
    else if (width - j == LANES)
        columns_strip(tile + j, n_rows, width, weights, sums + j, 1);
}

INLINE void sparse_columns_loop(const real *tile, int n_rows, fsvm_index width,
                                fsvm_sparse_weights sparse, real *sums)
{
    for (int i = 0; i < n_rows; i++, tile += width) {
        for (fsvm_index e = sparse.starts[i], end = sparse.starts[i + 1]; e < end; e++) {
            real *output = sums + sparse.outputs[e] * width;
            const real weight = (real)sparse.weights[e];
            if (width == 1)
                *output = multiply_add(weight, *tile, *output);
            for (fsvm_index j = 0; j + LANES <= width; j += LANES)
                store(output + j,
                      multiply_add_lanes(splat(weight), load(tile + j), load(output + j)));
        }
    }
}

static void sum_sparse_columns(const void *tile, int n_rows, int width, fsvm_sparse_weights sparse,
                               void *sums)
{
    if (width == 1)
        sparse_columns_loop(tile, n_rows, 1, sparse, sums);
    else if (width == 3 * LANES)
        sparse_columns_loop(tile, n_rows, 3 * LANES, sparse, sums);
    else
        sparse_columns_loop(tile, n_rows, width, sparse, sums);
}

/* An array of reals, or of floats less a centre. Its form is a constant wherever it is inlined. */
typedef struct {
    enum { REALS, FLOATS, CENTRED_FLOATS } form;
    const void *values;
    const real *centre;
} operand;

INLINE vec vector_at(operand x, fsvm_index i)
{
    if (x.form == REALS)
        return load((const real *)x.values + i);
    const vec v = load_floats((const float *)x.values + i);
    return x.form == FLOATS ? v : v - load(x.centre + i);
}

INLINE real value_at(operand x, fsvm_index i)
{
    if (x.form == REALS)
        return ((const real *)x.values)[i];
    const real value = ((const float *)x.values)[i];
    return x.form == FLOATS ? value : value - x.centre[i];
}

INLINE void add_multiple(real *y, real a, operand x, fsvm_index count)
{
    fsvm_index i = 0;
    for (; i + 2 * LANES <= count; i += 2 * LANES) {
        store(y + i, multiply_add_lanes(splat(a), vector_at(x, i), load(y + i)));
        store(y + i + LANES,
              multiply_add_lanes(splat(a), vector_at(x, i + LANES), load(y + i + LANES)));
    }
    for (; i < count; i++)
        y[i] = multiply_add(a, value_at(x, i), y[i]);
}

INLINE real sum_products(operand x, const real *y, fsvm_index count)
{
    vec sum[STRIP] = {{0}};
    fsvm_index i = 0;
    for (; i + STRIP * LANES <= count; i += STRIP * LANES)
        UNROLLED_FOR (int v = 0; v < STRIP; v++)
            sum[v] += vector_at(x, i + v * LANES) * load(y + i + v * LANES);
    for (; i + LANES <= count; i += LANES)
        sum[0] += vector_at(x, i) * load(y + i);
    real total = lane_sum((sum[0] + sum[1]) + (sum[2] + sum[3]));
    for (; i < count; i++)
        total = multiply_add(value_at(x, i), y[i], total);
    return total;
}

static void axpy(void *y, double a, const void *x, fsvm_index count)
{
    add_multiple(y, (real)a, (operand){REALS, x, NULL}, count);
}

static double dot(const void *x, const void *y, fsvm_index count)
{
    return sum_products((operand){REALS, x, NULL}, y, count);
}

static void axpy_floats(void *y, double a, const float *x, const void *centre, fsvm_index count)
{
    if (centre)
        add_multiple(y, (real)a, (operand){CENTRED_FLOATS, x, centre}, count);
    else
        add_multiple(y, (real)a, (operand){FLOATS, x, NULL}, count);
}

static double dot_floats(const float *x, const void *centre, const void *y, fsvm_index count)
{
    return centre ? sum_products((operand){CENTRED_FLOATS, x, centre}, y, count)
                  : sum_products((operand){FLOATS, x, NULL}, y, count);
}

const fsvm_sum_ops VARIANT(sum) = {
    .rows = sum_rows,
    .fold = fold,
    .columns = sum_columns,
    .sparse_columns = sum_sparse_columns,
    .axpy = axpy,
    .dot = dot,
    .axpy_floats = axpy_floats,
    .dot_floats = dot_floats,
};
