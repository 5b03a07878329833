/* Vectors of FSVM_VECTOR_BYTES, in the extension that GCC and Clang share. */
#ifndef FSVM_SIMD_VECTOR_H
#define FSVM_SIMD_VECTOR_H

#include <string.h>

#include "simd/inline.h"
#include "simd/variant.h"

typedef real vec __attribute__((vector_size(FSVM_VECTOR_BYTES)));
typedef real_bits mask __attribute__((vector_size(FSVM_VECTOR_BYTES)));
#if FSVM_BITS == 32
typedef uint32_t bits __attribute__((vector_size(FSVM_VECTOR_BYTES)));
#else
typedef uint64_t bits __attribute__((vector_size(FSVM_VECTOR_BYTES)));
#endif

enum { LANES = FSVM_VECTOR_BYTES / sizeof(real) };

INLINE vec load(const real *address)
{
    vec v;
    memcpy(&v, address, sizeof v);
    return v;
}

INLINE vec load_floats(const float *address)
{
    float floats __attribute__((vector_size(LANES * sizeof(float))));
    memcpy(&floats, address, sizeof floats);
    return __builtin_convertvector(floats, vec);
}

INLINE void store(real *address, vec v)
{
    memcpy(address, &v, sizeof v);
}

INLINE vec splat(real value)
{
    return value - (vec){0};
}

INLINE vec choose(mask condition, vec yes, vec no)
{
    return (vec)((condition & (mask)yes) | (~condition & (mask)no));
}

INLINE vec sign_bit(vec v)
{
    return (vec)((mask)v & (mask)splat((real)-0.0));
}

INLINE vec magnitude(vec v)
{
    return (vec)((mask)v & ~(mask)splat((real)-0.0));
}

/* The extension has no maximum, and compilers do not find the instruction from a comparison. */
#if defined(__AVX512F__) && FSVM_VECTOR_BYTES == 64
#define X86(operation) _mm512_##operation
#elif defined(__AVX__) && FSVM_VECTOR_BYTES == 32
#define X86(operation) _mm256_##operation
#elif defined(__SSE2__) && FSVM_VECTOR_BYTES == 16
#define X86(operation) _mm_##operation
#endif

#ifdef X86
#include <immintrin.h>
#elif defined(__aarch64__) && FSVM_VECTOR_BYTES == 16
#define NEON
#include <arm_neon.h>
#endif

/* multiply_add in each lane. */
INLINE vec multiply_add_lanes(vec a, vec b, vec c)
{
#if !IS_FUSED
    return a * b + c;
#elif defined(X86) && FSVM_BITS == 32
    return X86(fmadd_ps)(a, b, c);
#elif defined(X86)
    return X86(fmadd_pd)(a, b, c);
#elif defined(NEON) && FSVM_BITS == 32
    return (vec)vfmaq_f32((float32x4_t)c, (float32x4_t)a, (float32x4_t)b);
#elif defined(NEON)
    return (vec)vfmaq_f64((float64x2_t)c, (float64x2_t)a, (float64x2_t)b);
#else
    for (int l = 0; l < LANES; l++)
        c[l] = multiply_add(a[l], b[l], c[l]);
    return c;
#endif
}

INLINE vec larger(vec a, vec b)
{
#if defined(X86) && FSVM_BITS == 32
    return X86(max_ps)(a, b);
#elif defined(X86)
    return X86(max_pd)(a, b);
#else
    return choose(a > b, a, b);
#endif
}

/* The values must not be negative. */
INLINE vec square_root(vec v)
{
#if defined(X86) && FSVM_BITS == 32
    return X86(sqrt_ps)(v);
#elif defined(X86)
    return X86(sqrt_pd)(v);
#else
    for (int l = 0; l < LANES; l++)
        v[l] = (real)sqrt(v[l]);
    return v;
#endif
}

/* Returns v with each lane l in the place of lane l ^ distance. */
INLINE vec exchange(vec v, int distance)
{
    vec exchanged = v;
    UNROLLED_FOR (int l = 0; l < LANES; l++)
        exchanged[l] = v[l ^ distance];
    return exchanged;
}

/* These two halve the lanes in registers. The loops count up, or they would not be unrolled. */
INLINE real largest_lane(vec v)
{
    UNROLLED_FOR (int round = 1; round <= 4; round++)
        if (LANES >> round > 0)
            v = larger(v, exchange(v, LANES >> round));
    return v[0];
}

INLINE real lane_sum(vec v)
{
    UNROLLED_FOR (int round = 1; round <= 4; round++)
        if (LANES >> round > 0)
            v += exchange(v, LANES >> round);
    return v[0];
}

#endif
