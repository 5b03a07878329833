/* Working-set selection for SMO. Each search writes an entry's index over the last bits of its
 * score, so that a plain vector maximum finds both. Scores that differ only by rounding then tie,
 * and the index decides. */
#include <float.h>

#include "simd/vector.h"

#if FSVM_BITS == 32
enum { TAG_BITS = 11 };
#define LOWEST (-FLT_MAX)
#else
enum { TAG_BITS = FSVM_BUCKET_TAG_BITS };
#define LOWEST (-DBL_MAX)
#endif

static const real_bits TAG_MASK = ((real_bits)1 << TAG_BITS) - 1;

INLINE vec tagged(vec score, mask tag)
{
    const mask rounded = (mask)((bits)score + (1u << (TAG_BITS - 1)));
    return (vec)((rounded & ~TAG_MASK) | tag);
}

INLINE int tag_of(real key)
{
    real_bits pattern;
    memcpy(&pattern, &key, sizeof key);
    return (int)(pattern & TAG_MASK);
}

INLINE mask lane_numbers(void)
{
    mask numbers = {0};
    for (int l = 0; l < LANES; l++)
        numbers[l] = l;
    return numbers;
}

static int update(void *up_array, void *low_array, const void *row_i, const void *row_j,
                  double step, int count)
{
    real *up = up_array, *low = low_array;
    vec best = splat(LOWEST);
    mask index = lane_numbers();
    for (int k = 0; k < count; k += LANES, index += (real_bits)LANES) {
        const vec difference = load((const real *)row_i + k) - load((const real *)row_j + k);
        const vec score = load(up + k) - (real)step * difference;
        store(up + k, score);
        store(low + k, load(low + k) - (real)step * difference);
        best = larger(best, tagged(score, index));
    }
    /* A NaN's tag is arbitrary, and must still be an index. */
    return (int)fsvm_min(tag_of(largest_lane(best)), count - 1);
}

static fsvm_partner partner(const void *low, const void *row_i, const void *diagonal_array, int i,
                            double top, double least_curvature, int count)
{
    const real *diagonal = diagonal_array;
    const vec own = splat(diagonal[i]), least = splat((real)least_curvature);
    vec best = splat(0), largest_gap = splat(LOWEST);
    mask index = lane_numbers();
    for (int k = 0; k < count; k += LANES, index += (real_bits)LANES) {
        const vec gap = (real)top - load((const real *)low + k);
        const vec curvature = own + load(diagonal + k) - 2 * load((const real *)row_i + k);
        const vec violation = larger(gap, splat(0));
        largest_gap = larger(largest_gap, gap);
        best = larger(best, tagged(violation * violation / larger(curvature, least), index));
    }
    const real key = largest_lane(best), gap = largest_lane(largest_gap);
    return (fsvm_partner){.index = (int)fsvm_min(tag_of(key), count - 1),
                          .gain = gap > 0 ? key : 0,
                          .least_low = top - gap};
}

#if FSVM_BITS == 64
static void buckets(const double *residual, const double *offset, double level, double sign,
                    fsvm_index count, double *best, int n_buckets)
{
    for (int b = 0; b < n_buckets; b++)
        best[b] = LOWEST;
    mask tag = {0};
    for (fsvm_index first = 0; first < count; first += n_buckets, tag += 1) {
        const fsvm_index length = fsvm_min(n_buckets, count - first);
        for (fsvm_index b = 0; b < length; b += LANES) {
            const vec score = load(residual + first + b) + load(offset + first + b) - level;
            store(best + b, larger(load(best + b), tagged(sign * score, tag)));
        }
    }
}
#endif

const fsvm_selection_ops VARIANT(selection) = {
    .update = update,
    .partner = partner,
#if FSVM_BITS == 64
    .buckets = buckets,
#endif
};
