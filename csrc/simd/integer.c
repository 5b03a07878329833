/* The integer micro-kernels, blocked in registers as those of tile.c are. The build defines
 * FSVM_INTEGER_OPS, the name of this compilation's table. */
#include "simd/integer.h"

#include <string.h>

#include "simd/words.h"

enum {
    LANES = FSVM_VECTOR_BYTES / sizeof(uint32_t),
    /* Only AVX-512 needs so few temporaries that a larger block fits in the registers. */
    ROWS = FSVM_VECTOR_BYTES == 64 ? 8 : 4,
    VECTORS = FSVM_REGISTERS >= 32 ? 3 : 2,
};

typedef int32_t integers __attribute__((vector_size(FSVM_VECTOR_BYTES)));
typedef float floats __attribute__((vector_size(FSVM_VECTOR_BYTES)));
typedef int32_t half_integers __attribute__((vector_size(FSVM_VECTOR_BYTES / 2)));
typedef double doubles __attribute__((vector_size(FSVM_VECTOR_BYTES)));

INLINE words load(const uint32_t *address)
{
    words v;
    memcpy(&v, address, sizeof v);
    return v;
}

INLINE words accumulate(fsvm_integer_sum kind, words sum, words x, words z)
{
    if (kind == FSVM_BIT_PRODUCTS)
        return add_bits(sum, x & z);
    return kind == FSVM_BYTE_PRODUCTS ? add_byte_products(sum, x, z) : add_byte_minima(sum, x, z);
}

INLINE void store(const fsvm_integer_formula *formula, void *tile, fsvm_index at, words measures)
{
    if (formula->precision == FSVM_SINGLE) {
        const floats values =
            __builtin_convertvector((integers)measures, floats) * (float)formula->scale +
            (float)formula->constant;
        memcpy((float *)tile + at, &values, sizeof values);
        return;
    }
    half_integers halves[2];
    memcpy(halves, &measures, sizeof halves);
    UNROLLED_FOR (int half = 0; half < 2; half++) {
        const doubles values =
            __builtin_convertvector(halves[half], doubles) * formula->scale + formula->constant;
        memcpy((double *)tile + at + half * LANES / 2, &values, sizeof values);
    }
}

/* All rows, `height` at a time, against `vectors` vectors of the panel from `column` on. Sums are
 * unsigned, so that they may wrap around on the way to a result that is in range. */
INLINE void strip(const fsvm_integer_formula *formula, const fsvm_operands *in, void *tile,
                  int column, int vectors, int height, fsvm_integer_sum kind)
{
    const fsvm_index width = in->panel.width, n_words = in->panel.n_features;
    const uint32_t *panel = (const uint32_t *)in->panel.values + column;
    const uint32_t bias = kind == FSVM_BYTE_PRODUCTS ? BYTE_BIAS : 0;
    const int norm = fsvm_integer_norm_word(kind);

    for (int i = 0, n_rows = in->n_rows; i < n_rows; i += height) {
        const uint32_t *x[ROWS];
        words sum[ROWS][VECTORS];
        UNROLLED_FOR (int r = 0; r < height; r++) {
            x[r] = in->rows[i + r].values;
            UNROLLED_FOR (int v = 0; v < vectors; v++)
                sum[r][v] = (words){0} + bias * x[r][FSVM_SUM_WORD];
        }
        for (fsvm_index k = FSVM_HEADER_WORDS; k < n_words; k++) {
            words z[VECTORS];
            UNROLLED_FOR (int v = 0; v < vectors; v++)
                z[v] = load(panel + k * width + v * LANES);
            UNROLLED_FOR (int r = 0; r < height; r++)
                UNROLLED_FOR (int v = 0; v < vectors; v++)
                    sum[r][v] = accumulate(kind, sum[r][v], (words){0} + x[r][k], z[v]);
        }
        if (formula->is_distance)
            UNROLLED_FOR (int r = 0; r < height; r++)
                UNROLLED_FOR (int v = 0; v < vectors; v++)
                    sum[r][v] = x[r][norm] + load(panel + norm * width + v * LANES) - 2 * sum[r][v];
        UNROLLED_FOR (int r = 0; r < height; r++)
            UNROLLED_FOR (int v = 0; v < vectors; v++)
                store(formula, tile, (i + r) * width + column + v * LANES, sum[r][v]);
    }
}

INLINE void strips(const fsvm_integer_formula *formula, const fsvm_operands *in, void *tile,
                   int height, fsvm_integer_sum kind)
{
    int column = 0;
    for (; column + VECTORS * LANES <= in->panel.width; column += VECTORS * LANES)
        strip(formula, in, tile, column, VECTORS, height, kind);
    for (; column < in->panel.width; column += LANES)
        strip(formula, in, tile, column, 1, height, kind);
}

/* The formula is a copy, which the compiler knows that no store to the tile can change. */
INLINE void tile_of_height(fsvm_integer_formula formula, const fsvm_operands *in, void *tile,
                           int height)
{
    if (formula.sum == FSVM_BIT_PRODUCTS)
        strips(&formula, in, tile, height, FSVM_BIT_PRODUCTS);
    else if (formula.sum == FSVM_BYTE_PRODUCTS)
        strips(&formula, in, tile, height, FSVM_BYTE_PRODUCTS);
    else
        strips(&formula, in, tile, height, FSVM_BYTE_MINIMA);
}

static void integer_tile(const fsvm_integer_formula *formula, const fsvm_operands *in, void *tile)
{
    if (in->n_rows == 1)
        tile_of_height(*formula, in, tile, 1);
    else
        tile_of_height(*formula, in, tile, ROWS);
}

const fsvm_integer_ops FSVM_INTEGER_OPS = {integer_tile, LANES, VECTORS * LANES, {WORD_COSTS}};
