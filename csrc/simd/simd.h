/* The inner loops, as one table of functions for each instruction set and precision.
 *
 * A void pointer here is an array of the table's own real type. A tile is a small row-major array
 * of kernel values, or of what will become them, whose width is a multiple of the table's lanes. */
#ifndef FSVM_SIMD_SIMD_H
#define FSVM_SIMD_SIMD_H

#include "base/status.h"

typedef enum { FSVM_SINGLE, FSVM_DOUBLE } fsvm_precision;

enum {
    FSVM_MAX_LANES = 16,
    FSVM_TILE_ROW_MULTIPLE = 8, /* micro-kernels take this many rows at once, or a divisor */
    FSVM_MAX_SWEEP = 2048,      /* the most entries whose index fits in a sweep's sort key */
    FSVM_BUCKET_TAG_BITS = 22,
};

/* One point. A dense row has no features, and as many values as the panel is deep. */
typedef struct {
    const void *values;
    const int32_t *features;
    fsvm_index length;
} fsvm_row;

/* A few points side by side: feature k of point j is values[k * width + j]. */
typedef struct {
    const void *values;
    fsvm_index depth;
    int width;
} fsvm_panel;

/* Rows against a panel. The number of rows is a multiple of FSVM_TILE_ROW_MULTIPLE. */
typedef struct {
    const fsvm_row *rows;
    int n_rows;
    fsvm_panel panel;
    const void *row_term, *column_term; /* for products only */
} fsvm_operands;

/* What the micro-kernels sum over the features. */
typedef enum {
    FSVM_PRODUCT,
    FSVM_SQUARED_DISTANCE,
    FSVM_MANHATTAN_DISTANCE,
    FSVM_N_MEASURES
} fsvm_measure;

/* Row i adds weights[e] times itself to output outputs[e], for starts[i] <= e < starts[i + 1]. */
typedef struct {
    const fsvm_index *starts;
    const int32_t *outputs;
    const double *weights;
} fsvm_routes;

/* The second variable of a pair update. */
typedef struct {
    int index;
    double gain;        /* twice the fall of the objective that an unclipped step would give */
    double lowest_fall; /* over all entries, not the chosen one's */
} fsvm_partner;

typedef struct {
    /* tile[i][j] = row_term[i] + column_term[j] + row i . point j */
    void (*dense_dot)(const fsvm_operands *operands, void *tile);
    void (*sparse_dot)(const fsvm_operands *operands, void *tile);
    /* tile[i][j] = the squared Euclidean, or the Manhattan, distance of dense row i from point j */
    void (*squared_distance)(const fsvm_operands *operands, void *tile);
    void (*manhattan_distance)(const fsvm_operands *operands, void *tile);
    /* out[i] = the measure of a dense point against the i-th of count rows that lie end to end */
    void (*line)(fsvm_measure kind, fsvm_row point, const void *rows, fsvm_index count, void *out);
    int dense_width, sparse_width; /* the panels that suit the two products best */
} fsvm_tile_ops;

/* All in place, on count values: a multiple of the lanes. */
typedef struct {
    /* 2^x for x up to about 0. What would be near underflow is 0, so no denormal arises. */
    void (*exp2)(void *values, fsvm_index count);
    void (*tanh)(void *values, fsvm_index count);
    /* For |x| up to 2^52, or 2^23 in single precision. It errs by a few roundings of 1 + |x|. */
    void (*cos)(void *values, fsvm_index count);
    void (*power)(void *values, fsvm_index count, int degree);
    void (*multiply)(void *values, const void *factors, fsvm_index count);
    void (*scale)(void *values, double factor, fsvm_index count);
    /* out[i][j] = scale * tile[i][j] + row_term[i] + column_term[j] */
    void (*affine)(void *out, const void *tile, int n_rows, int width, double scale,
                   const void *row_term, const void *column_term);
    /* out[i][j] = addend[i][j] + scale * (tile[i][j] + row_term[i] + column_term[j]) */
    void (*add_linear)(void *out, const void *addend, const void *tile, int n_rows, int width,
                       double scale, const void *row_term, const void *column_term);
} fsvm_map_ops;

typedef struct {
    /* Adds tile[i] . weights to the `lanes` partial sums of each row i. */
    void (*rows)(const void *tile, int n_rows, int width, const void *weights, void *partials);
    /* sums[i] = the total of row i's partial sums */
    void (*fold)(const void *partials, int n_rows, double *sums);
    /* sums[j] += the sum over i of weights[i] * tile[i][j] */
    void (*columns)(const void *tile, int n_rows, int width, const double *weights, void *sums);
    /* The same into several outputs, each of `width` sums. */
    void (*routed)(const void *tile, int n_rows, int width, fsvm_routes routes, void *sums);
    /* These two take any count. */
    void (*axpy)(void *y, double a, const void *x, fsvm_index count);
    double (*dot)(const void *x, const void *y, fsvm_index count);
} fsvm_sum_ops;

/* What a row z adds to the gradient at a point x: a multiple of z, of z - x or of sign(z - x). */
typedef enum {
    FSVM_ALONG_ROW,
    FSVM_ALONG_DIFFERENCE,
    FSVM_ALONG_SIGN,
    FSVM_N_DIRECTIONS
} fsvm_direction;

/* Add weights[i][j] times that direction, for row i and point j, to column j of sums, which is laid
 * out as the panel is. Any number of rows will do. */
typedef struct {
    void (*dense)(fsvm_direction kind, const fsvm_operands *operands, const void *weights,
                  void *sums);
    /* For the features that each row stores. The others count too, except along the row; so the
     * weights are then also added to those features' lines of met, and to one more after the last.
     */
    void (*sparse)(fsvm_direction kind, const fsvm_operands *operands, const void *weights,
                   void *sums, void *met);
} fsvm_pull_ops;

/* Searches over finite scores, of which there are a multiple of FSVM_MAX_LANES. They compare only
 * the leading bits, so they find a maximum to within 2^-11 (single) or 2^-28 (double) of itself. */
typedef struct {
    /* Subtracts step * (row_i - row_j) from both arrays, and returns where rise is largest. */
    int (*update)(void *rise, void *fall, const void *row_i, const void *row_j, double step,
                  int count);
    /* Among fall[j] < top, the j with the largest (top - fall[j])^2 / curvature, where curvature =
     * max(diagonal[i] + diagonal[j] - 2 row_i[j], least_curvature). The gain is 0 if none is. */
    fsvm_partner (*partner)(const void *fall, const void *row_i, const void *diagonal, int i,
                            double top, double least_curvature, int count);
    /* Double only. best[b] = the largest sign * (residual[i] + offset[i] - level) over the
     * i = b + tag * n_buckets below count, with tag in place of its last FSVM_BUCKET_TAG_BITS. */
    void (*buckets)(const double *residual, const double *offset, double level, double sign,
                    fsvm_index count, double *best, int n_buckets);
} fsvm_sweep_ops;

typedef struct {
    fsvm_precision precision;
    int lanes;
    const fsvm_tile_ops *tile;
    const fsvm_map_ops *map;
    const fsvm_sum_ops *sum;
    const fsvm_pull_ops *pull;
    const fsvm_sweep_ops *sweep;
} fsvm_table;

typedef struct {
    const char *name;
    const fsvm_table *table[2]; /* by precision */
} fsvm_simd;

/* The instruction sets of this build that this processor runs, slowest first. NULL past the end. */
const fsvm_simd *fsvm_simd_available(int index);

/* The set of that name, or the fastest for NULL. NULL if it is not available. */
const fsvm_simd *fsvm_simd_find(const char *name);

/* For code outside the tables that fills or reads their arrays. */

/* Asks for the start of a row of doubles that will be read soon, and out of order. */
static inline void fsvm_row_prefetch(fsvm_row row)
{
#ifdef __GNUC__
    for (fsvm_index e = 0; e < fsvm_min(row.length, 32); e += 8) {
        __builtin_prefetch((const double *)row.values + e);
        if (row.features)
            __builtin_prefetch(row.features + e);
    }
#else
    (void)row;
#endif
}

static inline size_t fsvm_real_size(fsvm_precision precision)
{
    return precision == FSVM_DOUBLE ? sizeof(double) : sizeof(float);
}

static inline void *fsvm_real_at(fsvm_precision precision, const void *array, fsvm_index i)
{
    return (char *)array + (size_t)i * fsvm_real_size(precision);
}

static inline double fsvm_real_get(fsvm_precision precision, const void *array, fsvm_index i)
{
    return precision == FSVM_DOUBLE ? ((const double *)array)[i] : ((const float *)array)[i];
}

static inline void fsvm_real_set(fsvm_precision precision, void *array, fsvm_index i, double value)
{
    if (precision == FSVM_DOUBLE)
        ((double *)array)[i] = value;
    else
        ((float *)array)[i] = (float)value;
}

#endif
