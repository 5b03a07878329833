/* The inner loops, as one table of functions for each instruction set and precision.
 *
 * A void pointer here is an array of the table's own real type. A tile is a small row-major array
 * of dot products, distances or kernel values. Its width is a multiple of the table's lanes. */
#ifndef FSVM_SIMD_SIMD_H
#define FSVM_SIMD_SIMD_H

#include <float.h>
#include <math.h>

#include "base/status.h"

typedef enum { FSVM_SINGLE, FSVM_DOUBLE } fsvm_precision;

enum {
    FSVM_MAX_LANES = 16,
    FSVM_TILE_ROW_MULTIPLE = 8, /* micro-kernels take this many rows at once, or a divisor */
    FSVM_MAX_SELECTION = 2048,  /* the most scores whose index fits in the last bits of a float */
    FSVM_BUCKET_TAG_BITS = 22,
};

/* One point. In a dense row, features is NULL and there is a value for every feature. */
typedef struct {
    const void *values;
    const int32_t *features;
    fsvm_index length;
} fsvm_row;

/* A few points, transposed so that each has a lane: feature k of point j is values[k * width + j].
 */
typedef struct {
    const void *values;
    fsvm_index n_features;
    int width;
} fsvm_panel;

/* The two sides of a tile. Dense rows are one, or a multiple of FSVM_TILE_ROW_MULTIPLE. */
typedef struct {
    const fsvm_row *rows;
    int n_rows;
    fsvm_panel panel;
    const void *row_offset, *column_offset; /* added to dot products only */
} fsvm_operands;

/* The sum over the features of a point x and a row z that a kernel is a function of. Its derivative
 * in x is a constant times the direction given here. Switches over it have no default, so that the
 * compiler lists those that a new measure needs. */
typedef enum {
    FSVM_PRODUCT,            /* x.z, with direction z */
    FSVM_SQUARED_DISTANCE,   /* |x - z|_2^2, with direction z - x */
    FSVM_MANHATTAN_DISTANCE, /* |x - z|_1, with direction sign(z - x) */
    FSVM_CHI2_DISTANCE, /* the sum of (x - z)^2 / (x + z), with direction 4 (z / (x + z))^2 - 1 */
    /* These two are x.z over the norms. Their derivatives have parts along z and along x. */
    FSVM_COSINE,   /* x.z / (|x| |z|), or 0 if a row is empty */
    FSVM_TANIMOTO, /* x.z / (|x|^2 + |z|^2 - x.z), or 1 if both are */
} fsvm_measure;

enum { FSVM_N_MEASURES = FSVM_TANIMOTO + 1 };

static inline int fsvm_measure_is_normalised(fsvm_measure measure)
{
    return measure == FSVM_COSINE || measure == FSVM_TANIMOTO;
}

static inline int fsvm_measure_is_distance(fsvm_measure measure)
{
    return measure != FSVM_PRODUCT && !fsvm_measure_is_normalised(measure);
}

/* What one feature adds to the measure's sum. */
static inline double fsvm_measure_term(fsvm_measure measure, double x, double z)
{
    switch (measure) {
    case FSVM_SQUARED_DISTANCE:
        return (x - z) * (x - z);
    case FSVM_MANHATTAN_DISTANCE:
        return fabs(x - z);
    case FSVM_CHI2_DISTANCE:
        return (x - z) * ((x - z) / fsvm_greater(x + z, DBL_MIN));
    case FSVM_PRODUCT:
    case FSVM_COSINE:
    case FSVM_TANIMOTO:
        break;
    }
    return x * z;
}

/* That direction, in one feature. */
static inline double fsvm_measure_direction(fsvm_measure measure, double x, double z)
{
    switch (measure) {
    case FSVM_SQUARED_DISTANCE:
        return z - x;
    case FSVM_MANHATTAN_DISTANCE:
        return (z > x) - (z < x);
    case FSVM_CHI2_DISTANCE:
        return x + z > 0 ? 4 * (z / (x + z)) * (z / (x + z)) - 1 : -1;
    case FSVM_PRODUCT:
    case FSVM_COSINE:
    case FSVM_TANIMOTO:
        break;
    }
    return z;
}

/* A sparse matrix of coefficients, in CSR form: row i of a tile, times weights[e], is added to
 * output outputs[e], for starts[i] <= e < starts[i + 1]. */
typedef struct {
    const fsvm_index *starts;
    const int32_t *outputs;
    const double *weights;
} fsvm_sparse_weights;

typedef struct {
    double value;
    int32_t feature;
    int32_t point; /* or -1 - k for the k-th dense feature */
} fsvm_posting;

/* The entries of count points, hashed by their feature: see data/inverted.h. */
typedef struct {
    int count;
    int bucket_bits;
    fsvm_index *starts; /* of each bucket's postings */
    fsvm_posting *postings;
    double *dense_features; /* count values for each feature that many points have */
} fsvm_postings;

static inline uint32_t fsvm_postings_bucket(const fsvm_postings *index, int32_t feature)
{
    return (uint32_t)feature * UINT32_C(0x9e3779b1) >> (32 - index->bucket_bits);
}

/* Returns the values of the dense feature that a posting stands for. */
static inline const double *fsvm_postings_dense(const fsvm_postings *index, fsvm_posting posting)
{
    return index->dense_features + (fsvm_index)(-1 - posting.point) * index->count;
}

/* The second variable of a pair update. */
typedef struct {
    int index;
    double gain;      /* twice the decrease of the objective that an unclipped step would give */
    double least_low; /* the minimum of low over all variables: M(alpha) */
} fsvm_partner;

typedef struct {
    /* tile[i][j] = row_offset[i] + column_offset[j] + row i . point j */
    void (*dense_dot)(const fsvm_operands *operands, void *tile);
    void (*sparse_dot)(const fsvm_operands *operands, void *tile);
    /* tile[i][j] = a distance of dense row i from point j */
    void (*distance)(fsvm_measure measure, const fsvm_operands *operands, void *tile);
    /* sums[j] += a sparse row . point j */
    void (*add_postings)(const fsvm_postings *index, fsvm_row row, void *sums);
    int dense_width, sparse_width; /* the fastest panel width for each of the two products */
} fsvm_tile_ops;

/* The values origin + step * code, for the codes from 0 to top. */
typedef struct {
    double origin, step;
    int top;
    /* A value has a code if it is within this multiple of its height above the origin. A few
     * roundings let k / 255 pass, however it was computed. */
    double tolerance;
} fsvm_levels;

/* All but the last are in place, on count values: a multiple of the lanes. */
typedef struct {
    /* 2^x for x up to about 0. Results near underflow are flushed to 0, as denormals are slow. */
    void (*exp2)(void *values, fsvm_index count);
    void (*tanh)(void *values, fsvm_index count);
    /* For |x| up to 2^52, or 2^23 in single precision. It errs by a few roundings of 1 + |x|. */
    void (*cos)(void *values, fsvm_index count);
    void (*power)(void *values, fsvm_index count, int degree);
    void (*multiply)(void *values, const void *factors, fsvm_index count);
    void (*scale)(void *values, double factor, fsvm_index count);
    void (*shift)(void *values, double addend, fsvm_index count);
    void (*zero_below)(void *values, double limit, fsvm_index count);
    /* out[i][j] = scale * tile[i][j] + row_offset[i] + column_offset[j] */
    void (*affine)(void *out, const void *tile, int n_rows, int width, double scale,
                   const void *row_offset, const void *column_offset);
    /* out[i][j] = addend[i][j] + scale * (tile[i][j] + row_offset[i] + column_offset[j]) */
    void (*add_linear)(void *out, const void *addend, const void *tile, int n_rows, int width,
                       double scale, const void *row_offset, const void *column_offset);
    /* P(s) exp(-s) at s = sqrt(value), where P is 1, 1 + s or 1 + s + s^2 / 3 by the degree. */
    void (*matern)(void *values, fsvm_index count, int degree);
    /* A normalised measure from a tile of products. Each row and column comes with 1 / |x| for the
     * cosine, and with |x|^2 for Tanimoto's. */
    void (*normalise)(fsvm_measure measure, void *out, const void *tile, int n_rows, int width,
                      const void *of_row, const void *of_column);
    /* Writes the nearest code of any count of values, and returns whether they all have one. */
    int (*find_codes)(fsvm_levels levels, const void *values, fsvm_index count,
                      unsigned char *codes);
} fsvm_map_ops;

typedef struct {
    /* Adds tile[i] . weights to the `lanes` partial sums of each row i. */
    void (*rows)(const void *tile, int n_rows, int width, const void *weights, void *partials);
    /* sums[i] = the total of row i's partial sums */
    void (*fold)(const void *partials, int n_rows, double *sums);
    /* sums[j] += the sum over i of weights[i] * tile[i][j]. The width may also be 1. A column's
     * bits depend neither on the width, nor on where a multiple of FSVM_TILE_ROW_MULTIPLE rows ends
     * a call. */
    void (*columns)(const void *tile, int n_rows, int width, const double *weights, void *sums);
    /* The same with sparse weights for several outputs, each of `width` sums. */
    void (*sparse_columns)(const void *tile, int n_rows, int width, fsvm_sparse_weights sparse,
                           void *sums);
    /* These two take any count. */
    void (*axpy)(void *y, double a, const void *x, fsvm_index count);
    double (*dot)(const void *x, const void *y, fsvm_index count);
    /* The same, bit for bit, with x - centre in place of x. The centre may be NULL. */
    void (*axpy_floats)(void *y, double a, const float *x, const void *centre, fsvm_index count);
    double (*dot_floats)(const float *x, const void *centre, const void *y, fsvm_index count);
} fsvm_sum_ops;

/* The derivative tile. For row i and point j, adds weights[i][j] times the measure's direction to
 * column j of sums, which is laid out as the panel is. Any number of rows will do. */
typedef struct {
    void (*dense)(fsvm_measure measure, const fsvm_operands *operands, const void *weights,
                  void *sums);
    /* Covers only the features that each row stores. For a distance, the caller must add the terms
     * of the implicit zeros. So that it can, line k of stored_weights sums the weights of the rows
     * that store feature k, and line n_features sums those of all rows. */
    void (*sparse)(fsvm_measure measure, const fsvm_operands *operands, const void *weights,
                   void *sums, void *stored_weights);
} fsvm_derivative_ops;

/* SMO's working-set selection (Fan, Chen and Lin, 2005). Scores are finite, and their count is a
 * multiple of FSVM_MAX_LANES. Only leading bits are compared, so a maximum is found to a relative
 * 2^-11 (single) or 2^-28 (double). */
typedef struct {
    /* Subtracts step * (row_i - row_j) from both arrays, and returns where up is largest. */
    int (*update)(void *up, void *low, const void *row_i, const void *row_j, double step,
                  int count);
    /* Among low[j] < top, the j with the largest (top - low[j])^2 / curvature, where curvature =
     * max(diagonal[i] + diagonal[j] - 2 row_i[j], least_curvature). The gain is 0 if none is. */
    fsvm_partner (*partner)(const void *low, const void *row_i, const void *diagonal, int i,
                            double top, double least_curvature, int count);
    /* Double only. best[b] = the largest sign * (residual[i] + offset[i] - level) over the
     * i = b + tag * n_buckets below count, with tag in place of its last FSVM_BUCKET_TAG_BITS. */
    void (*buckets)(const double *residual, const double *offset, double level, double sign,
                    fsvm_index count, double *best, int n_buckets);
} fsvm_selection_ops;

/* A quadrature on [0, 1], whose count is a multiple of FSVM_NODE_GROUP. */
typedef struct {
    const double *nodes, *weights;
    int count;
} fsvm_quadrature;

enum { FSVM_NODE_GROUP = 4, FSVM_FACTOR_WIDTH = FSVM_MAX_LANES };

/* Two lists of factors, a and b. Each factor is a line of FSVM_FACTOR_WIDTH independent values.
 * order lists the factors, first the n_unequal that may differ between a and b. */
typedef struct {
    const void *a, *b;
    const fsvm_index *order;
    fsvm_index n_unequal, count;
} fsvm_factors;

typedef struct {
    /* sums[j] += (a[j] - b[j]) times the integral of the product of t a[k] + (1 - t) b[k] over all
     * k but j. scratch has FSVM_NODE_GROUP lines for each factor. */
    void (*integrate)(const fsvm_factors *factors, fsvm_quadrature rule, void *scratch, void *sums);
} fsvm_shapley_ops;

typedef struct {
    fsvm_precision precision;
    int lanes;
    const fsvm_tile_ops *tile;
    const fsvm_map_ops *map;
    const fsvm_sum_ops *sum;
    const fsvm_derivative_ops *derivative;
    const fsvm_selection_ops *selection;
    const fsvm_shapley_ops *shapley;
} fsvm_table;

typedef struct fsvm_integer_ops fsvm_integer_ops; /* see integer.h */

typedef struct {
    const char *name;
    const fsvm_table *table[2]; /* by precision */
    const fsvm_integer_ops *integer;
} fsvm_simd;

/* The instruction sets of this build that this processor runs, slowest first. NULL past the end. */
const fsvm_simd *fsvm_simd_available(int index);

/* The set of that name, or the fastest for NULL. NULL if it is not available. */
const fsvm_simd *fsvm_simd_find(const char *name);

/* For code outside the tables that fills or reads their arrays. */

static inline void fsvm_prefetch(const void *address)
{
#if defined(__GNUC__) || defined(__clang__)
    __builtin_prefetch(address);
    /* GCC deletes the calls of a function that does nothing but prefetch. */
    __asm__ volatile("");
#else
    (void)address;
#endif
}

/* For loops that visit rows of doubles in random order. The processor fetches the rest of a longer
 * row by itself. */
static inline void fsvm_row_prefetch(fsvm_row row)
{
    const fsvm_index length = fsvm_min(row.length, row.features ? 192 : 32);
    for (fsvm_index e = 0; e < length; e += 16) {
        fsvm_prefetch((const double *)row.values + e);
        fsvm_prefetch((const double *)row.values + fsvm_min(e + 8, length - 1));
        if (row.features)
            fsvm_prefetch(row.features + e);
    }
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
