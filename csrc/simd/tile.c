/* Micro-kernels: a block of accumulators stays in registers while the features stream past. */
#include "simd/vector.h"

/* The accumulators, one row of the panel and one broadcast value must fit in the registers. */
enum {
    DOT_ROWS = FSVM_REGISTERS >= 32 ? 8 : 4,
    DISTANCE_ROWS = DOT_ROWS / 2, /* a difference needs a register of its own */

    DENSE_VECTORS = 3,
    /* Enough to hide the latency of an FMA. 128 floats would fit too few features in the cache. */
    SPARSE_VECTORS = LANES == 16 ? 6 : 8,
};

/* Cache blocking of sparse products. It pays only if a row has enough entries in each band. */
enum { BAND_ROWS = 32, BAND_LINES = 128, LEAST_BAND_ENTRIES = 12 };

INLINE vec accumulate(fsvm_measure measure, vec sum, vec x, vec z)
{
    switch (measure) {
    case FSVM_SQUARED_DISTANCE:
        return multiply_add_lanes(x - z, x - z, sum);
    case FSVM_MANHATTAN_DISTANCE:
        return sum + magnitude(x - z);
    case FSVM_CHI2_DISTANCE:
        return multiply_add_lanes(x - z, (x - z) / larger(x + z, splat(LEAST_NORMAL)), sum);
    case FSVM_PRODUCT:
    case FSVM_COSINE:
    case FSVM_TANIMOTO:
        break;
    }
    return multiply_add_lanes(x, z, sum);
}

/* All rows, `height` at a time, against `vectors` vectors of the panel from `column` on. */
INLINE void dense_strip(const fsvm_operands *in, real *tile, int column, int vectors, int height,
                        fsvm_measure measure)
{
    const fsvm_index width = in->panel.width, n_features = in->panel.n_features;
    const real *row_offset = in->row_offset, *column_offset = in->column_offset;
    const real *panel = (const real *)in->panel.values + column;
    const fsvm_row *rows = in->rows;
    const int n_rows = in->n_rows;

    for (int i = 0; i < n_rows; i += height) {
        const real *x[FSVM_TILE_ROW_MULTIPLE];
        vec sum[FSVM_TILE_ROW_MULTIPLE][DENSE_VECTORS];
        UNROLLED_FOR (int r = 0; r < height; r++) {
            x[r] = rows[i + r].values;
            UNROLLED_FOR (int v = 0; v < vectors; v++)
                sum[r][v] = measure == FSVM_PRODUCT
                                ? row_offset[i + r] + load(column_offset + column + v * LANES)
                                : splat(0);
        }
        const real *features = panel;
        for (fsvm_index k = 0; k < n_features; k++, features += width) {
            vec z[DENSE_VECTORS];
            UNROLLED_FOR (int v = 0; v < vectors; v++)
                z[v] = load(features + v * LANES);
            UNROLLED_FOR (int r = 0; r < height; r++) {
                const vec value = splat(x[r][k]);
                UNROLLED_FOR (int v = 0; v < vectors; v++)
                    sum[r][v] = accumulate(measure, sum[r][v], value, z[v]);
            }
        }
        UNROLLED_FOR (int r = 0; r < height; r++)
            UNROLLED_FOR (int v = 0; v < vectors; v++)
                store(tile + (i + r) * width + column + v * LANES, sum[r][v]);
    }
}

/* A strip of a single vector has a height of its own. */
INLINE void dense_strips(const fsvm_operands *in, real *tile, int height, int narrow_height,
                         fsvm_measure measure)
{
    const int width = in->panel.width;
    int column = 0;
    for (; column + DENSE_VECTORS * LANES <= width; column += DENSE_VECTORS * LANES)
        dense_strip(in, tile, column, DENSE_VECTORS, height, measure);
    if (width - column == 2 * LANES)
        dense_strip(in, tile, column, 2, height, measure);
    else if (width - column == LANES)
        dense_strip(in, tile, column, 1, narrow_height, measure);
}

INLINE void dense_tile(const fsvm_operands *in, real *tile, fsvm_measure measure)
{
    /* A single vector needs more rows, to have enough sums in flight. */
    if (in->n_rows > 1)
        dense_strips(in, tile, measure == FSVM_PRODUCT ? DOT_ROWS : DISTANCE_ROWS,
                     FSVM_TILE_ROW_MULTIPLE, measure);
    else
        dense_strips(in, tile, 1, 1, measure);
}

static void dense_dot(const fsvm_operands *in, void *tile)
{
    dense_tile(in, tile, FSVM_PRODUCT);
}

static void distance(fsvm_measure measure, const fsvm_operands *in, void *tile)
{
    if (measure == FSVM_SQUARED_DISTANCE)
        dense_tile(in, tile, FSVM_SQUARED_DISTANCE);
    else if (measure == FSVM_MANHATTAN_DISTANCE)
        dense_tile(in, tile, FSVM_MANHATTAN_DISTANCE);
    else
        dense_tile(in, tile, FSVM_CHI2_DISTANCE);
}

/* Each non-zero of a row multiplies the panel's line for its feature. */
INLINE void sparse_strip(const fsvm_operands *in, real *tile, int column, int vectors,
                         fsvm_index width)
{
    const real *row_offset = in->row_offset,
               *column_offset = (const real *)in->column_offset + column;
    const real *panel = (const real *)in->panel.values + column;
    const fsvm_row *rows = in->rows;
    const int n_rows = in->n_rows;

    for (int i = 0; i < n_rows; i++) {
        const real *values = rows[i].values;
        const int32_t *features = rows[i].features;
        const fsvm_index length = rows[i].length;
        vec sum[SPARSE_VECTORS];
        UNROLLED_FOR (int v = 0; v < vectors; v++)
            sum[v] = row_offset[i] + load(column_offset + v * LANES);
        for (fsvm_index e = 0; e < length; e++) {
            const real *line = panel + features[e] * width;
            UNROLLED_FOR (int v = 0; v < vectors; v++)
                sum[v] = multiply_add_lanes(splat(values[e]), load(line + v * LANES), sum[v]);
        }
        UNROLLED_FOR (int v = 0; v < vectors; v++)
            store(tile + i * width + column + v * LANES, sum[v]);
    }
}

/* The same for a panel with too many features for the L1 cache. It is read in bands of BAND_LINES
 * features, each of which stays cached while BAND_ROWS rows use it. */
static void banded_sparse_tile(const fsvm_operands *in, real *tile)
{
    enum { WIDTH = SPARSE_VECTORS * LANES };
    const real *panel = in->panel.values, *row_offset = in->row_offset;
    for (int first = 0; first < in->n_rows; first += BAND_ROWS) {
        const int count = (int)fsvm_min(BAND_ROWS, in->n_rows - first);
        fsvm_index next[BAND_ROWS] = {0};
        for (fsvm_index start = 0; start < in->panel.n_features; start += BAND_LINES) {
            for (int i = 0; i < count; i++) {
                const fsvm_row row = in->rows[first + i];
                real *out = tile + (first + i) * WIDTH;
                vec sum[SPARSE_VECTORS];
                UNROLLED_FOR (int v = 0; v < SPARSE_VECTORS; v++)
                    sum[v] = start > 0 ? load(out + v * LANES)
                                       : row_offset[first + i] +
                                             load((const real *)in->column_offset + v * LANES);
                fsvm_index e = next[i];
                for (; e < row.length && row.features[e] < start + BAND_LINES; e++) {
                    const real *line = panel + (fsvm_index)row.features[e] * WIDTH;
                    const vec value = splat(((const real *)row.values)[e]);
                    UNROLLED_FOR (int v = 0; v < SPARSE_VECTORS; v++)
                        sum[v] = multiply_add_lanes(value, load(line + v * LANES), sum[v]);
                }
                next[i] = e;
                UNROLLED_FOR (int v = 0; v < SPARSE_VECTORS; v++)
                    store(out + v * LANES, sum[v]);
            }
        }
    }
}

static void sparse_dot(const fsvm_operands *in, void *tile)
{
    const int width = in->panel.width;
    if (width == SPARSE_VECTORS * LANES && in->panel.n_features > 2 * BAND_LINES &&
        in->rows[0].length * BAND_LINES >= LEAST_BAND_ENTRIES * in->panel.n_features) {
        banded_sparse_tile(in, tile);
        return;
    }
    if (width == SPARSE_VECTORS * LANES) {
        sparse_strip(in, tile, 0, SPARSE_VECTORS, SPARSE_VECTORS * LANES);
        return;
    }
    int column = 0;
    for (; column + 4 * LANES <= width; column += 4 * LANES)
        sparse_strip(in, tile, column, 4, width);
    if (width - column == 3 * LANES)
        sparse_strip(in, tile, column, 3, width);
    else if (width - column == 2 * LANES)
        sparse_strip(in, tile, column, 2, width);
    else if (width - column == LANES)
        sparse_strip(in, tile, column, 1, width);
}

const fsvm_tile_ops VARIANT(tile) = {
    .dense_dot = dense_dot,
    .sparse_dot = sparse_dot,
    .distance = distance,
    .add_postings = VARIANT(add_postings),
    .dense_width = DENSE_VECTORS * LANES,
    .sparse_width = SPARSE_VECTORS * LANES,
};
