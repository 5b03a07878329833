/* The product that turns a tile of weights into gradients. It is the dot tile transposed: a few
 * features' sums stay in registers while the rows stream past. */
#include "simd/vector.h"

enum {
    ROW_FEATURES = FSVM_REGISTERS >= 32 ? 8 : 4,
    DIFFERENCE_FEATURES = ROW_FEATURES / 2, /* the points' own values need registers too */
    VECTORS = 3,
};

INLINE vec accumulate(fsvm_direction kind, vec sum, vec weight, vec z, vec x)
{
    if (kind == FSVM_ALONG_ROW)
        return sum + weight * z;
    if (kind == FSVM_ALONG_DIFFERENCE)
        return sum + weight * (z - x);
    return sum + (vec)(((mask)weight ^ (mask)sign_bit(z - x)) & (mask)(z != x));
}

/* `features` lines of the sums from `first` on, and `vectors` vectors of each from `column` on. */
INLINE void dense_block(fsvm_direction kind, const fsvm_operands *in, const real *weights,
                        real *sums, fsvm_index first, int features, int column, int vectors)
{
    const fsvm_index width = in->panel.width, corner = first * width + column;
    const real *panel = (const real *)in->panel.values + corner;
    const fsvm_row *rows = in->rows, *end = rows + in->n_rows;
    vec sum[ROW_FEATURES][VECTORS];
    UNROLLED_FOR (int k = 0; k < features; k++)
        UNROLLED_FOR (int v = 0; v < vectors; v++)
            sum[k][v] = load(sums + corner + k * width + v * LANES);
    for (weights += column; rows < end; rows++, weights += width) {
        const real *z = (const real *)rows->values + first;
        UNROLLED_FOR (int k = 0; k < features; k++)
            UNROLLED_FOR (int v = 0; v < vectors; v++)
                sum[k][v] = accumulate(kind, sum[k][v], load(weights + v * LANES), splat(z[k]),
                                       load(panel + k * width + v * LANES));
    }
    UNROLLED_FOR (int k = 0; k < features; k++)
        UNROLLED_FOR (int v = 0; v < vectors; v++)
            store(sums + corner + k * width + v * LANES, sum[k][v]);
}

INLINE void dense_strip(fsvm_direction kind, const fsvm_operands *in, const real *weights,
                        real *sums, int column, int vectors)
{
    const int features = kind == FSVM_ALONG_ROW ? ROW_FEATURES : DIFFERENCE_FEATURES;
    fsvm_index k = 0;
    for (; k + features <= in->panel.depth; k += features)
        dense_block(kind, in, weights, sums, k, features, column, vectors);
    for (; k < in->panel.depth; k++)
        dense_block(kind, in, weights, sums, k, 1, column, vectors);
}

INLINE void dense_loop(fsvm_direction kind, const fsvm_operands *in, const real *weights,
                       real *sums)
{
    int column = 0;
    for (; column + VECTORS * LANES <= in->panel.width; column += VECTORS * LANES)
        dense_strip(kind, in, weights, sums, column, VECTORS);
    for (; column < in->panel.width; column += LANES)
        dense_strip(kind, in, weights, sums, column, 1);
}

static void pull_dense(fsvm_direction kind, const fsvm_operands *in, const void *weights,
                       void *sums)
{
    if (kind == FSVM_ALONG_ROW)
        dense_loop(FSVM_ALONG_ROW, in, weights, sums);
    else if (kind == FSVM_ALONG_DIFFERENCE)
        dense_loop(FSVM_ALONG_DIFFERENCE, in, weights, sums);
    else
        dense_loop(FSVM_ALONG_SIGN, in, weights, sums);
}

INLINE void add_vectors(real *line, const vec *weight, int vectors)
{
    UNROLLED_FOR (int v = 0; v < vectors; v++)
        store(line + v * LANES, load(line + v * LANES) + weight[v]);
}

enum { SPARSE_VECTORS = 4 };

INLINE void sparse_strip(fsvm_direction kind, const fsvm_operands *in, const real *weights,
                         real *sums, real *met, int column, int vectors)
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
                      accumulate(kind, load(sums + at + v * LANES), weight[v], z,
                                 load(panel + at + v * LANES)));
            if (kind != FSVM_ALONG_ROW)
                add_vectors(met + at, weight, vectors);
        }
        if (kind != FSVM_ALONG_ROW)
            add_vectors(met + in->panel.depth * width + column, weight, vectors);
    }
}

INLINE void sparse_loop(fsvm_direction kind, const fsvm_operands *in, const real *weights,
                        real *sums, real *met)
{
    int column = 0;
    for (; column + SPARSE_VECTORS * LANES <= in->panel.width; column += SPARSE_VECTORS * LANES)
        sparse_strip(kind, in, weights, sums, met, column, SPARSE_VECTORS);
    for (; column < in->panel.width; column += LANES)
        sparse_strip(kind, in, weights, sums, met, column, 1);
}

static void pull_sparse(fsvm_direction kind, const fsvm_operands *in, const void *weights,
                        void *sums, void *met)
{
    if (kind == FSVM_ALONG_ROW)
        sparse_loop(FSVM_ALONG_ROW, in, weights, sums, met);
    else if (kind == FSVM_ALONG_DIFFERENCE)
        sparse_loop(FSVM_ALONG_DIFFERENCE, in, weights, sums, met);
    else
        sparse_loop(FSVM_ALONG_SIGN, in, weights, sums, met);
}

const fsvm_pull_ops VARIANT(pull) = {.dense = pull_dense, .sparse = pull_sparse};
