/* Tiles of exact products and distances between points whose coordinates are bits or bytes.
 *
 * Such a point is an array of 32-bit words: a header, and then its coordinates, 32 or 4 to a word
 * and padded with zeros. A panel holds the words of its points as a panel of reals holds features.
 * Every measure follows from the headers and one sum over the coordinates, because
 *
 *     (x - z)^2 = x^2 + z^2 - 2 x z   and   |x - z| = x + z - 2 min(x, z).
 *
 * The sum of a point's squares must not exceed INT32_MAX, and nor must any distance. */
#ifndef FSVM_SIMD_INTEGER_H
#define FSVM_SIMD_INTEGER_H

#include "simd/simd.h"

/* The header has the sum of the coordinates, and the sum of their squares. */
enum { FSVM_SUM_WORD, FSVM_SQUARES_WORD, FSVM_HEADER_WORDS };

/* For bits, products and minima are the same. */
typedef enum { FSVM_BIT_PRODUCTS, FSVM_BYTE_PRODUCTS, FSVM_BYTE_MINIMA } fsvm_integer_sum;

/* A tile holds scale * m + constant, where m is the sum, or else the distance that it gives. */
typedef struct {
    fsvm_integer_sum sum;
    int is_distance;
    double scale, constant;
    fsvm_precision precision;
} fsvm_integer_formula;

struct fsvm_integer_ops {
    /* The panel's features are words, and its width is a multiple of the lanes. The rows are one,
     * or a multiple of FSVM_TILE_ROW_MULTIPLE. */
    void (*tile)(const fsvm_integer_formula *formula, const fsvm_operands *operands, void *tile);
    int lanes, width; /* the fastest panel width */
    /* For each sum, the time of a word over that of a feature in a dense product of floats. */
    double word_cost[FSVM_BYTE_MINIMA + 1];
};

/* Returns the word of the header that holds a point's sum with itself. */
static inline int fsvm_integer_norm_word(fsvm_integer_sum sum)
{
    return sum == FSVM_BYTE_PRODUCTS ? FSVM_SQUARES_WORD : FSVM_SUM_WORD;
}

#endif
