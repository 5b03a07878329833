/* A loop whose bounds are constant after inlining keeps its arrays in registers once unrolled. */
#ifndef FSVM_SIMD_INLINE_H
#define FSVM_SIMD_INLINE_H

#define INLINE static inline __attribute__((always_inline))
#ifdef __clang__
#define UNROLLED_FOR _Pragma("unroll") for
#else
#define UNROLLED_FOR _Pragma("GCC unroll 16") for
#endif

#endif
