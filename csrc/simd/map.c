/* The functions that turn a tile of products or distances into kernel values. */
#include "simd/exp2.h"

static const real LOG2_E = (real)1.4426950408889634;

static void map_exp2(void *array, fsvm_index count)
{
    real *values = array;
    fsvm_index i = 0;
    for (; i + INTERLEAVE * LANES <= count; i += INTERLEAVE * LANES)
        exp2_vectors(values + i, INTERLEAVE);
    for (; i < count; i += LANES)
        exp2_vectors(values + i, 1);
}

/* tanh|x| = -m / (2 + m) with m = expm1(-2|x|), which stays accurate near 0. */
static void map_tanh(void *array, fsvm_index count)
{
    real *values = array;
    for (fsvm_index i = 0; i < count; i += LANES) {
        const vec x = load(values + i);
        const vec argument = larger(magnitude(x) * (-2 * LOG2_E), splat(EXP2_CUTOFF));
        vec fraction;
        bits exponent;
        split_exp2(&argument, 1, 0, &exponent, &fraction);
        const vec whole = (vec)((bits)splat(1) + exponent);
        const vec m = whole * fraction + (whole - 1);
        const vec result = (vec)((mask)magnitude(m / (2 + m)) | (mask)sign_bit(x));
        store(values + i, choose(x == x, result, x));
    }
}

/* The Taylor series of sin(u) / u in u^2, highest power first. Up to pi/2 it errs by 1e-18. */
static const double SINE_SERIES[] = {1 / 51090942171709440000.0,
                                     -1 / 121645100408832000.0,
                                     1 / 355687428096000.0,
                                     -1 / 1307674368000.0,
                                     1 / 6227020800.0,
                                     -1 / 39916800.0,
                                     1 / 362880.0,
                                     -1 / 5040.0,
                                     1 / 120.0,
                                     -1 / 6.0,
                                     1};
static const double TURN = 6.283185307179586;

/* With r the angle's distance from a whole number of turns, cos(r) = sin(pi/2 - r). */
INLINE void cos_vectors(real *values, int count)
{
    vec u[INTERLEAVE], square[INTERLEAVE], series[INTERLEAVE];
    UNROLLED_FOR (int v = 0; v < count; v++) {
        const vec turns = load(values + v * LANES) * (real)(1 / TURN);
        u[v] = (real)TURN * ((real)0.25 - magnitude(turns - ((turns + ROUNDER) - ROUNDER)));
        square[v] = u[v] * u[v];
        series[v] = splat((real)SINE_SERIES[0]);
    }
    UNROLLED_FOR (size_t term = 1; term < sizeof SINE_SERIES / sizeof *SINE_SERIES; term++)
        UNROLLED_FOR (int v = 0; v < count; v++)
            series[v] = series[v] * square[v] + (real)SINE_SERIES[term];
    UNROLLED_FOR (int v = 0; v < count; v++)
        store(values + v * LANES, series[v] * u[v]);
}

static void map_cos(void *array, fsvm_index count)
{
    real *values = array;
    fsvm_index i = 0;
    for (; i + INTERLEAVE * LANES <= count; i += INTERLEAVE * LANES)
        cos_vectors(values + i, INTERLEAVE);
    for (; i < count; i += LANES)
        cos_vectors(values + i, 1);
}

INLINE void power_loop(real *values, fsvm_index count, int degree)
{
    for (fsvm_index i = 0; i < count; i += LANES) {
        vec base = load(values + i), result = degree & 1 ? base : splat(1);
        for (int rest = degree >> 1; rest > 0; rest >>= 1) {
            base *= base;
            if (rest & 1)
                result *= base;
        }
        store(values + i, result);
    }
}

static void map_power(void *values, fsvm_index count, int degree)
{
    if (degree == 0)
        power_loop(values, count, 0);
    else if (degree == 2)
        power_loop(values, count, 2);
    else if (degree == 3)
        power_loop(values, count, 3);
    else
        power_loop(values, count, degree);
}

static void map_multiply(void *array, const void *factors, fsvm_index count)
{
    real *values = array;
    for (fsvm_index i = 0; i < count; i += LANES)
        store(values + i, load(values + i) * load((const real *)factors + i));
}

static void map_scale(void *array, double factor, fsvm_index count)
{
    real *values = array;
    for (fsvm_index i = 0; i < count; i += LANES)
        store(values + i, load(values + i) * (real)factor);
}

static void map_shift(void *array, double addend, fsvm_index count)
{
    real *values = array;
    for (fsvm_index i = 0; i < count; i += LANES)
        store(values + i, load(values + i) + (real)addend);
}

static void map_zero_below(void *array, double limit, fsvm_index count)
{
    real *values = array;
    for (fsvm_index i = 0; i < count; i += LANES) {
        const vec value = load(values + i);
        store(values + i, choose(value < (real)limit, splat(0), value));
    }
}

typedef struct {
    const real *tile, *row_offset, *column_offset, *addend;
    int n_rows, width;
    real scale;
} affine_operands;

enum { AFFINE_VECTORS = 3 }; /* the width of a dense panel */

INLINE void affine_strip(real *out, affine_operands in, int adds, fsvm_index at, int vectors)
{
    vec column[AFFINE_VECTORS];
    UNROLLED_FOR (int v = 0; v < vectors; v++)
        column[v] = load(in.column_offset + at + v * LANES);
    for (int i = 0; i < in.n_rows; i++, at += in.width) {
        const vec row = splat(in.row_offset[i]);
        UNROLLED_FOR (int v = 0; v < vectors; v++) {
            const vec value = load(in.tile + at + v * LANES), term = row + column[v];
            store(out + at + v * LANES,
                  adds ? load(in.addend + at + v * LANES) + in.scale * (value + term)
                       : in.scale * value + term);
        }
    }
}

INLINE void affine_loop(real *out, affine_operands in, int adds)
{
    int j = 0;
    for (; j + AFFINE_VECTORS * LANES <= in.width; j += AFFINE_VECTORS * LANES)
        affine_strip(out, in, adds, j, AFFINE_VECTORS);
    for (; j < in.width; j += LANES)
        affine_strip(out, in, adds, j, 1);
}

static void map_affine(void *out, const void *tile, int n_rows, int width, double scale,
                       const void *row_offset, const void *column_offset)
{
    affine_loop(
        out, (affine_operands){tile, row_offset, column_offset, NULL, n_rows, width, (real)scale},
        0);
}

static void map_add_linear(void *out, const void *addend, const void *tile, int n_rows, int width,
                           double scale, const void *row_offset, const void *column_offset)
{
    affine_loop(
        out, (affine_operands){tile, row_offset, column_offset, addend, n_rows, width, (real)scale},
        1);
}

INLINE void matern_vectors(real *values, int count, int degree)
{
    vec polynomial[INTERLEAVE];
    UNROLLED_FOR (int v = 0; v < count; v++) {
        /* An expanded distance can round to below 0. The cap keeps infinity times 0 out. */
        const vec u = -larger(-larger(load(values + v * LANES), splat(0)), splat((real)-1e9));
        const vec s = square_root(u);
        polynomial[v] = degree == 2 ? 1 + s + u * (real)(1.0 / 3) : 1 + s;
        store(values + v * LANES, s * -LOG2_E);
    }
    exp2_vectors(values, count);
    UNROLLED_FOR (int v = 0; v < count; v++)
        if (degree > 0)
            store(values + v * LANES, load(values + v * LANES) * polynomial[v]);
}

static void map_matern(void *array, fsvm_index count, int degree)
{
    real *values = array;
    fsvm_index i = 0;
    for (; i + INTERLEAVE * LANES <= count; i += INTERLEAVE * LANES)
        matern_vectors(values + i, INTERLEAVE, degree);
    for (; i < count; i += LANES)
        matern_vectors(values + i, 1, degree);
}

static void map_normalise(fsvm_measure measure, void *out, const void *tile, int n_rows, int width,
                          const void *of_row, const void *of_column)
{
    for (fsvm_index i = 0, at = 0; i < n_rows; i++) {
        const vec row = splat(((const real *)of_row)[i]);
        for (int j = 0; j < width; j += LANES, at += LANES) {
            const vec product = load((const real *)tile + at);
            const vec column = load((const real *)of_column + j), divisor = row + column - product;
            store((real *)out + at, measure == FSVM_COSINE
                                        ? product * (row * column)
                                        : choose(divisor > 0, product / divisor, splat(1)));
        }
    }
}

const fsvm_map_ops VARIANT(map) = {
    .exp2 = map_exp2,
    .tanh = map_tanh,
    .cos = map_cos,
    .power = map_power,
    .multiply = map_multiply,
    .scale = map_scale,
    .shift = map_shift,
    .zero_below = map_zero_below,
    .affine = map_affine,
    .add_linear = map_add_linear,
    .matern = map_matern,
    .normalise = map_normalise,
    .find_codes = VARIANT(find_codes),
};
