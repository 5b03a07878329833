/* SplitMix64 (Steele, Lea and Flood, 2014). Each user holds its own state. */
#ifndef FSVM_BASE_RANDOM_H
#define FSVM_BASE_RANDOM_H

#include <string.h>

#include "base/status.h"

#define FSVM_RANDOM_STRIDE UINT64_C(0x9e3779b97f4a7c15)

typedef struct {
    uint64_t state;
} fsvm_random;

static inline uint64_t fsvm_random_scramble(uint64_t bits)
{
    bits = (bits ^ (bits >> 30)) * UINT64_C(0xbf58476d1ce4e5b9);
    bits = (bits ^ (bits >> 27)) * UINT64_C(0x94d049bb133111eb);
    return bits ^ (bits >> 31);
}

/* A hash of an index and a value together. */
static inline uint64_t fsvm_random_hash(fsvm_index index, double value)
{
    uint64_t bits;
    value += 0.0; /* -0 becomes 0 */
    memcpy(&bits, &value, sizeof bits);
    return fsvm_random_scramble(bits + (uint64_t)index * FSVM_RANDOM_STRIDE);
}

static inline uint64_t fsvm_random_next(fsvm_random *random)
{
    return fsvm_random_scramble(random->state += FSVM_RANDOM_STRIDE);
}

/* Uniform on 0 .. count - 1, for count up to 2^32. */
static inline fsvm_index fsvm_random_below(fsvm_random *random, fsvm_index count)
{
    return (fsvm_index)(((fsvm_random_next(random) >> 32) * (uint64_t)count) >> 32);
}

static inline void fsvm_random_shuffle(fsvm_random *random, fsvm_index *items, fsvm_index count)
{
    for (fsvm_index at = count - 1; at > 0; at--) {
        const fsvm_index other = fsvm_random_below(random, at + 1), item = items[at];
        items[at] = items[other];
        items[other] = item;
    }
}

#endif
