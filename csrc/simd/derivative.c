/* The derivative tile: the product of a tile of weights with the rows that it came from. The sums
 * of a few features stay in registers while the loop goes over the rows. */
#include "simd/vector.h"

enum {
    PRODUCT_FEATURES = FSVM_REGISTERS >= 32 ? 8 : 4,
    DISTANCE_FEATURES = PRODUCT_FEATURES / 2, /* the points' own values need registers too */
    VECTORS = 3,
};

INLINE vec accumulate(fsvm_measure measure, vec sum, vec weight, vec z, vec x)
{
    switch (measure) {
    case FSVM_SQUARED_DISTANCE:
        return sum + weight * (z - x);
    case FSVM_MANHATTAN_DISTANCE:
        return sum + (vec)(((mask)weight ^ (mask)sign_bit(z - x)) & (mask)(z != x));
    case FSVM_CHI2_DISTANCE: {
        const vec ratio = z / larger(x + z, splat(LEAST_NORMAL));
        return sum + weight * (4 * ratio * ratio - 1);
    }
    case FSVM_PRODUCT:
    case FSVM_COSINE:
    case FSVM_TANIMOTO:
        break;
    }
    return sum + weight * z;
}

/* `features` lines of the sums from `first` on, and `vectors` vectors of each from `column` on. */
INLINE void dense_block(fsvm_measure measure, const fsvm_operands *in, const real *weights,
                        real *sums, fsvm_index first, int features, int column, int vectors)
{
    const fsvm_index width = in->panel.width, corner = first * width + column;
    const real *panel = (const real *)in->panel.values + corner;
    const fsvm_row *rows = in->rows, *end = rows + in->n_rows;
    vec sum[PRODUCT_FEATURES][VECTORS];
    UNROLLED_FOR (int k = 0; k < features; k++)
        UNROLLED_FOR (int v = 0; v < vectors; v++)
            sum[k][v] = load(sums + corner + k * width + v * LANES);
    for (weights += column; rows < end; rows++, weights += width) {
        const real *z = (const real *)rows->values + first;
        UNROLLED_FOR (int k = 0; k < features; k++)
            UNROLLED_FOR (int v = 0; v < vectors; v++)
                sum[k][v] = accumulate(measure, sum[k][v], load(weights + v * LANES), splat(z[k]),
                                       load(panel + k * width + v * LANES));
    }
    UNROLLED_FOR (int k = 0; k < features; k++)
        UNROLLED_FOR (int v = 0; v < vectors; v++)
            store(sums + corner + k * width + v * LANES, sum[k][v]);
}

INLINE void dense_strip(fsvm_measure measure, const fsvm_operands *in, const real *weights,
                        real *sums, int column, int vectors)
{
    const int features = measure == FSVM_PRODUCT ? PRODUCT_FEATURES : DISTANCE_FEATURES;
    fsvm_index k = 0;
    for (; k + features <= in->panel.n_features; k += features)
        dense_block(measure, in, weights, sums, k, features, column, vectors);
    for (; k < in->panel.n_features; k++)
        dense_block(measure, in, weights, sums, k, 1, column, vectors);
}

INLINE void dense_loop(fsvm_measure measure, const fsvm_operands *in, const real *weights,
                       real *sums)
{
    int column = 0;
    for (; column + VECTORS * LANES <= in->panel.width; column += VECTORS * LANES)
        dense_strip(measure, in, weights, sums, column, VECTORS);
    for (; column < in->panel.width; column += LANES)
        dense_strip(measure, in, weights, sums, column, 1);
}

static void dense_derivative(fsvm_measure measure, const fsvm_operands *in, const void *weights,
                             void *sums)
{
    switch (measure) {
    case FSVM_CHI2_DISTANCE:
        dense_loop(FSVM_CHI2_DISTANCE, in, weights, sums);
        break;
    case FSVM_PRODUCT:
    case FSVM_COSINE:
    case FSVM_TANIMOTO:
        dense_loop(FSVM_PRODUCT, in, weights, sums);
        break;
    case FSVM_SQUARED_DISTANCE:
        dense_loop(FSVM_SQUARED_DISTANCE, in, weights, sums);
        break;
    case FSVM_MANHATTAN_DISTANCE:
        dense_loop(FSVM_MANHATTAN_DISTANCE, in, weights, sums);
        break;
    }
}

INLINE void add_vectors(real *line, const vec *weight, int vectors)
{
    UNROLLED_FOR (int v = 0; v < vectors; v++)
        store(line + v * LANES, load(line + v * LANES) + weight[v]);
}

enum { SPARSE_VECTORS = 4 };

INLINE void sparse_strip(fsvm_measure measure, const fsvm_operands *in, const real *weights,
                         real *sums, real *stored_weights, int column, int vectors)
{
    const fsvm_index width = in->panel.width;
    const real *panel = in->panel.values;
    for (int i = 0; i < in->n_rows; i++) {
        const fsvm_row row = in->rows[i];
        vec weight[SPARSE_VECTORS];
        UNROLLED_FOR (int v = 0; v < vectors; v++)
            weight[v] = load(weights + i * width + column + v * LANES);
        for (fsvm_index e = 0; e < row.length; e++) {
            const fsvm_index at = row.features[e] * width + column;
            const vec z = splat(((const real *)row.values)[e]);
            UNROLLED_FOR (int v = 0; v < vectors; v++)
                store(sums + at + v * LANES,
                      accumulate(measure, load(sums + at + v * LANES), weight[v], z,
                                 load(panel + at + v * LANES)));
            if (measure != FSVM_PRODUCT)
                add_vectors(stored_weights + at, weight, vectors);
        }
        if (measure != FSVM_PRODUCT)
            add_vectors(stored_weights + in->panel.n_features * width + column, weight, vectors);
    }
}

INLINE void sparse_loop(fsvm_measure measure, const fsvm_operands *in, const real *weights,
                        real *sums, real *stored_weights)
{
    int column = 0;
    for (; column + SPARSE_VECTORS * LANES <= in->panel.width; column += SPARSE_VECTORS * LANES)
        sparse_strip(measure, in, weights, sums, stored_weights, column, SPARSE_VECTORS);
    for (; column < in->panel.width; column += LANES)
        sparse_strip(measure, in, weights, sums, stored_weights, column, 1);
}

static void sparse_derivative(fsvm_measure measure, const fsvm_operands *in, const void *weights,
                              void *sums, void *stored_weights)
{
    switch (measure) {
    case FSVM_CHI2_DISTANCE:
        sparse_loop(FSVM_CHI2_DISTANCE, in, weights, sums, stored_weights);
        break;
    case FSVM_PRODUCT:
    case FSVM_COSINE:
    case FSVM_TANIMOTO:
        sparse_loop(FSVM_PRODUCT, in, weights, sums, stored_weights);
        break;
    case FSVM_SQUARED_DISTANCE:
        sparse_loop(FSVM_SQUARED_DISTANCE, in, weights, sums, stored_weights);
        break;
    case FSVM_MANHATTAN_DISTANCE:
        sparse_loop(FSVM_MANHATTAN_DISTANCE, in, weights, sums, stored_weights);
        break;
    }
}

const fsvm_derivative_ops VARIANT(derivative) = {.dense = dense_derivative,
                                                 .sparse = sparse_derivative};
