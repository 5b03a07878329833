/* A least-recently-used cache of kernel rows, in single precision and in one allocation. Every
 * operation on one row takes constant time. */
#ifndef FSVM_KERNEL_CACHE_H
#define FSVM_KERNEL_CACHE_H

#include "base/arena.h"
#include "base/threads.h"

typedef struct {
    fsvm_index key, older, newer;
} fsvm_cache_slot;

typedef struct {
    float *slab;
    fsvm_index slab_length, row_length;
    fsvm_index n_keys, capacity, used;
    fsvm_index *slot_of;    /* for each key, or -1 */
    fsvm_cache_slot *slots; /* a ring in order of use, through a sentinel at n_keys */
} fsvm_cache;

/* For the keys 0 .. n_keys - 1, and rows of at most that length, in at most this many bytes. Starts
 * as after fsvm_cache_clear(cache, n_keys). Failure is left in the arena. */
void fsvm_cache_init(fsvm_cache *cache, fsvm_index n_keys, double bytes, fsvm_arena *arena);

/* Forgets every row, and sets the length of those to come. */
void fsvm_cache_clear(fsvm_cache *cache, fsvm_index row_length);

/* The key's row or NULL. find marks the row as most recently used, and peek does not. */
float *fsvm_cache_find(fsvm_cache *cache, fsvm_index key);
const float *fsvm_cache_peek(const fsvm_cache *cache, fsvm_index key);

/* Room for the row of a key that has none. It is evicted once `capacity` other rows have been used.
 * NULL if not even one row fits. */
float *fsvm_cache_claim(fsvm_cache *cache, fsvm_index key);

/* Evicts a key's row, if it has one. */
void fsvm_cache_drop(fsvm_cache *cache, fsvm_index key);

/* Keeps only the listed entries of every row, so that more rows fit. The list is ascending. */
fsvm_status fsvm_cache_compact(fsvm_cache *cache, const fsvm_index *kept, fsvm_index count,
                               fsvm_team team);

#endif
