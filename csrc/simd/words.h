/* Vectors of 32-bit words, and the three sums of integer.h within each word. The extension that GCC
 * and Clang share has no such operations, so each instruction set spells them with intrinsics. */
#ifndef FSVM_SIMD_WORDS_H
#define FSVM_SIMD_WORDS_H

#include <stdint.h>

#include "simd/inline.h"

typedef uint32_t words __attribute__((vector_size(FSVM_VECTOR_BYTES)));

/* Each set defines these, and its WORD_COSTS. add_byte_products adds the products of x with
 * z - BYTE_BIAS, because the instruction of AVX-512 takes one operand as signed. */
INLINE words add_bits(words sum, words x);
INLINE words add_byte_products(words sum, words x, words z);
INLINE words add_byte_minima(words sum, words x, words z);

#if FSVM_VECTOR_BYTES == 64
#include <immintrin.h>

#define WORD_COSTS 1.5, 1, 1.5
enum { BYTE_BIAS = 128 };

INLINE words add_bits(words sum, words x)
{
    return sum + (words)_mm512_popcnt_epi32((__m512i)x);
}

INLINE words add_byte_products(words sum, words x, words z)
{
    return (words)_mm512_dpbusd_epi32((__m512i)sum, (__m512i)x, (__m512i)(z ^ 0x80808080u));
}

INLINE words add_byte_minima(words sum, words x, words z)
{
    const __m512i minima = _mm512_min_epu8((__m512i)x, (__m512i)z);
    return (words)_mm512_dpbusd_epi32((__m512i)sum, minima, _mm512_set1_epi8(1));
}

#elif FSVM_VECTOR_BYTES == 32
#include <immintrin.h>

#define WORD_COSTS 6, 3, 3
enum { BYTE_BIAS = 0 };

INLINE words add_bytes(words sum, __m256i bytes)
{
    const __m256i pairs = _mm256_maddubs_epi16(bytes, _mm256_set1_epi8(1));
    return sum + (words)_mm256_madd_epi16(pairs, _mm256_set1_epi16(1));
}

/* Looks up each half of a byte (Mula, Kurz and Lemire, 2018). */
INLINE words add_bits(words sum, words x)
{
    const __m256i counts =
        _mm256_broadcastsi128_si256(_mm_setr_epi8(0, 1, 1, 2, 1, 2, 2, 3, 1, 2, 2, 3, 2, 3, 3, 4));
    const __m256i low = _mm256_shuffle_epi8(counts, (__m256i)(x & 0x0f0f0f0fu));
    const __m256i high = _mm256_shuffle_epi8(counts, (__m256i)(x >> 4 & 0x0f0f0f0fu));
    return add_bytes(sum, _mm256_add_epi8(low, high));
}

/* The instruction for products of bytes saturates, so they are widened to 16 bits. */
INLINE words add_byte_products(words sum, words x, words z)
{
    const __m256i even = _mm256_madd_epi16((__m256i)(x & 0x00ff00ffu), (__m256i)(z & 0x00ff00ffu));
    const __m256i odd =
        _mm256_madd_epi16(_mm256_srli_epi16((__m256i)x, 8), _mm256_srli_epi16((__m256i)z, 8));
    return sum + ((words)even + (words)odd);
}

INLINE words add_byte_minima(words sum, words x, words z)
{
    return add_bytes(sum, _mm256_min_epu8((__m256i)x, (__m256i)z));
}

#else
#include <arm_neon.h>

/* These count instructions, and were not timed. */
#define WORD_COSTS 4, 6, 3
enum { BYTE_BIAS = 0 };

INLINE words add_bytes(words sum, uint8x16_t bytes)
{
    return (words)vpadalq_u16((uint32x4_t)sum, vpaddlq_u8(bytes));
}

INLINE words add_bits(words sum, words x)
{
    return add_bytes(sum, vcntq_u8((uint8x16_t)x));
}

INLINE words add_byte_products(words sum, words x, words z)
{
    const uint8x16_t a = (uint8x16_t)x, b = (uint8x16_t)z;
    const uint32x4_t low = vpaddlq_u16(vmull_u8(vget_low_u8(a), vget_low_u8(b)));
    const uint32x4_t high = vpaddlq_u16(vmull_high_u8(a, b));
    return sum + (words)vpaddq_u32(low, high);
}

INLINE words add_byte_minima(words sum, words x, words z)
{
    return add_bytes(sum, vminq_u8((uint8x16_t)x, (uint8x16_t)z));
}

#endif
#endif
