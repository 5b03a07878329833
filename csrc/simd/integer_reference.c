/* The integer tile in strict C99, for any compiler and any processor. */
#include "simd/integer.h"

enum { LANES = 8, WIDTH = 2 * LANES };

/* Adds neighbouring fields, of one bit, then two, four, eight and sixteen. */
static uint32_t count_bits(uint32_t x)
{
    x -= x >> 1 & 0x55555555u;
    x = (x & 0x33333333u) + (x >> 2 & 0x33333333u);
    x = (x + (x >> 4)) & 0x0f0f0f0fu;
    x += x >> 8;
    return (x + (x >> 16)) & 0x3fu;
}

static inline uint32_t sum_of_word(fsvm_integer_sum kind, uint32_t x, uint32_t z)
{
    if (kind == FSVM_BIT_PRODUCTS)
        return count_bits(x & z);
    uint32_t sum = 0;
    for (int shift = 0; shift < 32; shift += 8) {
        const uint32_t a = x >> shift & 0xffu, b = z >> shift & 0xffu;
        sum += kind == FSVM_BYTE_PRODUCTS ? a * b : (a < b ? a : b);
    }
    return sum;
}

static void integer_tile(const fsvm_integer_formula *formula, const fsvm_operands *in, void *tile)
{
    const fsvm_index width = in->panel.width;
    const int norm = fsvm_integer_norm_word(formula->sum);
    for (int i = 0; i < in->n_rows; i++) {
        for (fsvm_index j = 0; j < width; j += LANES) {
            const uint32_t *x = in->rows[i].values, *z = (const uint32_t *)in->panel.values + j;
            uint32_t sums[LANES] = {0};
            for (fsvm_index k = FSVM_HEADER_WORDS; k < in->panel.n_features; k++)
                for (int l = 0; l < LANES; l++)
                    sums[l] += sum_of_word(formula->sum, x[k], z[k * width + l]);
            for (int l = 0; l < LANES; l++) {
                const uint32_t measure =
                    formula->is_distance ? x[norm] + z[norm * width + l] - 2 * sums[l] : sums[l];
                fsvm_real_set(formula->precision, tile, i * width + j + l,
                              formula->scale * measure + formula->constant);
            }
        }
    }
}

const fsvm_integer_ops fsvm_integer_reference = {integer_tile, LANES, WIDTH, {10, 20, 20}};
