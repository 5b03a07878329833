/* Compiled with no instruction-set flags, because it runs before any is known to be safe. */
#include <string.h>

#include "simd/simd.h"

#define DECLARE(isa)                                                                               \
    extern const fsvm_table fsvm_table_##isa##_f32, fsvm_table_##isa##_f64;                        \
    static const fsvm_simd isa = {#isa, {&fsvm_table_##isa##_f32, &fsvm_table_##isa##_f64}}

DECLARE(reference);
#ifdef FSVM_HAVE_BASELINE
DECLARE(baseline);
#endif
#ifdef FSVM_HAVE_NEON
DECLARE(neon);
#endif
#ifdef FSVM_HAVE_AVX2
DECLARE(avx2);
#endif
#ifdef FSVM_HAVE_AVX512
DECLARE(avx512);
#endif

const fsvm_simd *fsvm_simd_available(int index)
{
    const fsvm_simd *usable[5] = {NULL};
    int count = 0;
    usable[count++] = &reference;
#ifdef FSVM_HAVE_BASELINE
    usable[count++] = &baseline;
#endif
#ifdef FSVM_HAVE_NEON
    usable[count++] = &neon;
#endif
#ifdef FSVM_HAVE_AVX2
    if (__builtin_cpu_supports("avx2") && __builtin_cpu_supports("fma"))
        usable[count++] = &avx2;
#endif
#ifdef FSVM_HAVE_AVX512
    if (__builtin_cpu_supports("avx512f"))
        usable[count++] = &avx512;
#endif
    return index >= 0 && index < count ? usable[index] : NULL;
}

const fsvm_simd *fsvm_simd_find(const char *name)
{
    const fsvm_simd *found = NULL, *simd;
    for (int index = 0; (simd = fsvm_simd_available(index)); index++)
        if (!name || strcmp(name, simd->name) == 0)
            found = simd;
    return found;
}
