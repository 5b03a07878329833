/* Compiled with no instruction-set flags, because it runs before any is known to be safe. */
#include <string.h>

#include "simd/integer.h"

#define DECLARE(name, isa, integer_isa)                                                            \
    extern const fsvm_table fsvm_table_##isa##_f32, fsvm_table_##isa##_f64;                        \
    extern const fsvm_integer_ops fsvm_integer_##integer_isa;                                      \
    static const fsvm_simd name = {                                                                \
        #isa, {&fsvm_table_##isa##_f32, &fsvm_table_##isa##_f64}, &fsvm_integer_##integer_isa}

DECLARE(reference, reference, reference);
#ifdef FSVM_HAVE_BASELINE
DECLARE(baseline, baseline, reference);
#endif
#ifdef FSVM_HAVE_NEON
DECLARE(neon, neon, neon);
#endif
#ifdef FSVM_HAVE_AVX2
DECLARE(avx2, avx2, avx2);
#endif
#ifdef FSVM_HAVE_AVX512
DECLARE(avx512, avx512, avx512);
DECLARE(avx512_without_extensions, avx512, avx2);
#endif

#ifdef FSVM_HAVE_AVX2
#include <cpuid.h>

/* The registers that the system saves, as bits of XCR0. */
enum { SAVES_YMM = 0x6, SAVES_ZMM = 0xe6 };

/* __builtin_cpu_supports would need a runtime library that clang-cl does not link. The features
 * are bits of EBX and ECX in leaf 7. */
static int supports(unsigned in_b, unsigned in_c, unsigned registers)
{
    const unsigned basics = bit_OSXSAVE | bit_AVX | bit_FMA;
    unsigned a, b, c, d;
    if (!__get_cpuid(1, &a, &b, &c, &d) || (c & basics) != basics)
        return 0;
    __asm__ volatile("xgetbv" : "=a"(a), "=d"(d) : "c"(0));
    return (a & registers) == registers && __get_cpuid_count(7, 0, &a, &b, &c, &d) &&
           (b & in_b) == in_b && (c & in_c) == in_c;
}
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
    if (supports(bit_AVX2, 0, SAVES_YMM))
        usable[count++] = &avx2;
#endif
#ifdef FSVM_HAVE_AVX512
    if (supports(bit_AVX512F | bit_AVX512BW, bit_AVX512VNNI | bit_AVX512VPOPCNTDQ, SAVES_ZMM))
        usable[count++] = &avx512;
    else if (supports(bit_AVX512F | bit_AVX2, 0, SAVES_ZMM))
        usable[count++] = &avx512_without_extensions;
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
