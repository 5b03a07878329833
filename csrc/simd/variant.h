/* Names the real type and the symbols of one compilation of a table's sources. The build defines
 * FSVM_ISA and FSVM_BITS. */
#ifndef FSVM_SIMD_VARIANT_H
#define FSVM_SIMD_VARIANT_H

#include "simd/simd.h"

#define PASTE(name, isa, bits) fsvm_##name##_##isa##_f##bits
#define EXPAND(name, isa, bits) PASTE(name, isa, bits)
#define VARIANT(name) EXPAND(name, FSVM_ISA, FSVM_BITS)

/* 2^x is flushed to 0 below EXP2_CUTOFF. That is well above underflow, so that a kernel value times
 * a small coefficient is not denormal either. */
#if FSVM_BITS == 32
typedef float real;
typedef int32_t real_bits;
#define PRECISION FSVM_SINGLE
#define MANTISSA_BITS 23
#define EXP2_CUTOFF -80
#define LEAST_NORMAL FLT_MIN
#else
typedef double real;
typedef int64_t real_bits;
#define PRECISION FSVM_DOUBLE
#define MANTISSA_BITS 52
#define EXP2_CUTOFF -900
#define LEAST_NORMAL DBL_MIN
#endif

#if defined(FSVM_VECTOR_BYTES) && (defined(__FMA__) || defined(__ARM_FEATURE_FMA))
#define IS_FUSED 1
#else
#define IS_FUSED 0
#endif

/* For sums that must have the same bits in several loops. Left to itself, a compiler may fuse the
 * products in one loop and not in its twin. */
static inline real multiply_add(real a, real b, real c)
{
#if IS_FUSED && FSVM_BITS == 32
    return __builtin_fmaf(a, b, c);
#elif IS_FUSED
    return __builtin_fma(a, b, c);
#else
    return a * b + c;
#endif
}

int VARIANT(find_codes)(fsvm_levels levels, const void *values, fsvm_index count,
                        unsigned char *codes);
void VARIANT(add_postings)(const fsvm_postings *index, fsvm_row row, void *sums);

extern const fsvm_tile_ops VARIANT(tile);
extern const fsvm_map_ops VARIANT(map);
extern const fsvm_sum_ops VARIANT(sum);
extern const fsvm_derivative_ops VARIANT(derivative);
extern const fsvm_selection_ops VARIANT(selection);
extern const fsvm_shapley_ops VARIANT(shapley);

#endif
