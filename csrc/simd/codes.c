/* Rounds values to the codes of a grid. It is plain C without branches, which every table compiles
 * so that it is vectorised. */
#include "simd/variant.h"

int VARIANT(find_codes)(fsvm_levels levels, const void *array, fsvm_index count,
                        unsigned char *restrict codes)
{
    const real *values = array;
    const real origin = (real)levels.origin, step = (real)levels.step, top = (real)levels.top;
    const real per_step = 1 / step, tolerance = (real)levels.tolerance;
    /* A value also carries the rounding of the origin, but a far one would admit too much. */
    const real slack = (real)fsvm_lesser(fabs(levels.origin), levels.top * levels.step);
    real_bits misses = 0;
    for (fsvm_index e = 0; e < count; e++) {
        const real height = values[e] - origin, steps = height * per_step + (real)0.5;
        const real at_least_zero = steps > 0 ? steps : 0;
        const int code = (int)(at_least_zero < top ? at_least_zero : top);
        const real level = (real)code * step;
        misses |= !((real)fabs(height - level) <= tolerance * (level + slack));
        codes[e] = (unsigned char)code;
    }
    return misses == 0;
}
