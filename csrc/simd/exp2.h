/* 2^x on a few vectors at once. */
#ifndef FSVM_SIMD_EXP2_H
#define FSVM_SIMD_EXP2_H

#include "simd/vector.h"

/* (2^f - 1) / f on |f| <= 1/2, highest power first: the minimax fit for the relative error of 2^f,
 * which is 9e-8 in single and 2e-16 in double precision. 2^0 is exactly 1. */
#if FSVM_BITS == 32
static const real EXP2_SERIES[] = {0.00132647084f, 0.00967151393f, 0.0555073381f, 0.240222421f,
                                   0.693146978f};
#else
static const real EXP2_SERIES[] = {
    7.038183143196469e-09,  1.0208323763886474e-07, 1.3215653580480707e-06, 1.5252659423228015e-05,
    0.00015403529994254832, 0.0013333558225809045,  0.009618129107983157,   0.05550410866448176,
    0.240226506959091,      0.6931471805599492};
#endif

enum {
    EXP2_TERMS = sizeof EXP2_SERIES / sizeof *EXP2_SERIES,
    INTERLEAVE = 4, /* Horner's rule is one long chain, so several run side by side */
};

/* Adding this rounds to an integer, and leaves that integer in the last bits. */
static const real ROUNDER = (real)1.5 * (real)((real_bits)1 << MANTISSA_BITS);

/* Splits each x as n + f, with n an integer. exponent is n, shifted into the exponent bits of a
 * real, and fraction is 2^f - 1 + constant. */
INLINE void split_exp2(const vec *x, int count, real constant, bits *exponent, vec *fraction)
{
    vec f[INTERLEAVE];
    UNROLLED_FOR (int v = 0; v < count; v++) {
        const vec rounded = x[v] + ROUNDER;
        f[v] = x[v] - (rounded - ROUNDER);
        exponent[v] = (bits)rounded << MANTISSA_BITS;
        fraction[v] = splat(EXP2_SERIES[0]);
    }
    UNROLLED_FOR (int term = 1; term < EXP2_TERMS; term++)
        UNROLLED_FOR (int v = 0; v < count; v++)
            fraction[v] = fraction[v] * f[v] + EXP2_SERIES[term];
    UNROLLED_FOR (int v = 0; v < count; v++)
        fraction[v] = fraction[v] * f[v] + constant;
}

#if defined(X86) && FSVM_VECTOR_BYTES == 64

/* One instruction of AVX-512 looks up 2^(j / 2^TABLE_BITS) in two registers. What is left of x is
 * then so small that a shorter series has the same error (Tang, 1989). */
#if FSVM_BITS == 32
#define X86_REAL(operation) _mm512_##operation##_ps
#define IS_GREATER(a, b) _mm512_cmp_ps_mask(a, b, _CMP_GT_OQ)
enum { TABLE_BITS = 5 };
static const real SHORT_SERIES[] = {0.240228742f, 0.693157315f};
static const real POWERS[] = {
    1.0f,        1.0218972f,  1.04427373f, 1.06714046f, 1.09050775f, 1.1143868f,  1.13878858f,
    1.1637249f,  1.18920708f, 1.21524739f, 1.24185777f, 1.26905096f, 1.29683959f, 1.32523668f,
    1.35425556f, 1.38390994f, 1.41421354f, 1.44518077f, 1.47682619f, 1.50916445f, 1.54221082f,
    1.5759809f,  1.61049032f, 1.64575553f, 1.68179286f, 1.71861935f, 1.75625217f, 1.79470909f,
    1.8340081f,  1.87416768f, 1.91520655f, 1.95714414f};
#else
#define X86_REAL(operation) _mm512_##operation##_pd
#define IS_GREATER(a, b) _mm512_cmp_pd_mask(a, b, _CMP_GT_OQ)
enum { TABLE_BITS = 4 };
static const real SHORT_SERIES[] = {0.00015403807652007975, 0.0013333818790889056,
                                    0.009618129105817413,   0.055504108652096984,
                                    0.24022650695910105,    0.6931471805599468};
static const real POWERS[] = {1.0,
                              1.0442737824274138,
                              1.0905077326652577,
                              1.1387886347566916,
                              1.189207115002721,
                              1.241857812073484,
                              1.2968395546510096,
                              1.3542555469368927,
                              1.4142135623730951,
                              1.4768261459394993,
                              1.5422108254079407,
                              1.6104903319492543,
                              1.681792830507429,
                              1.7562521603732995,
                              1.8340080864093424,
                              1.9152065613971474};
#endif

enum { INDEX_SHIFT = MANTISSA_BITS - TABLE_BITS };

/* The shift that puts the whole part of x in the exponent also puts the table's index just below
 * it. So each entry has its index taken off there, which the compiler does once and for all. */
INLINE vec load_powers(int first)
{
    bits index = {0};
    UNROLLED_FOR (int l = 0; l < LANES; l++)
        index[l] = (unsigned)(first + l);
    return (vec)((bits)load(POWERS + first) - (index << INDEX_SHIFT));
}

INLINE vec exp2_vector(vec x)
{
    const real rounder = ROUNDER / (1 << TABLE_BITS);
    const vec rounded = x + rounder, f = x - (rounded - rounder);
    const vec entry = X86_REAL(permutex2var)(load_powers(0), (__m512i)rounded, load_powers(LANES));
    vec series = splat(SHORT_SERIES[0]);
    UNROLLED_FOR (size_t term = 1; term < sizeof SHORT_SERIES / sizeof *SHORT_SERIES; term++)
        series = series * f + SHORT_SERIES[term];
    const vec power = (vec)((bits)entry + ((bits)rounded << INDEX_SHIFT));
    return X86_REAL(maskz_fmadd)(IS_GREATER(x, splat(EXP2_CUTOFF)), power, series * f, power);
}

INLINE void exp2_vectors(real *values, int count)
{
    for (int v = 0; v < count; v++)
        store(values + v * LANES, exp2_vector(load(values + v * LANES)));
}

#else

INLINE void exp2_vectors(real *values, int count)
{
    vec x[INTERLEAVE], fraction[INTERLEAVE];
    bits exponent[INTERLEAVE];
    UNROLLED_FOR (int v = 0; v < count; v++)
        x[v] = load(values + v * LANES);
    split_exp2(x, count, 1, exponent, fraction);
    UNROLLED_FOR (int v = 0; v < count; v++) {
        const mask in_range = load(values + v * LANES) > (real)EXP2_CUTOFF;
        store(values + v * LANES, (vec)(((bits)fraction[v] + exponent[v]) & (bits)in_range));
    }
}

#endif
#endif
