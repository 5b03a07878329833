/* Scratch memory that is released all at once.
 *
 * A failure is sticky, so a function takes all it needs and then checks once. An arena starts
 * zeroed, and belongs to one thread at a time. */
#ifndef FSVM_BASE_ARENA_H
#define FSVM_BASE_ARENA_H

#include "base/status.h"

typedef struct {
    struct fsvm_allocation *newest;
    fsvm_status status;
} fsvm_arena;

/* Room for count items, aligned to a cache line. NULL, and arena->status says so, on failure. */
void *fsvm_arena_take(fsvm_arena *arena, fsvm_index count, size_t size);
void *fsvm_arena_take_zeroed(fsvm_arena *arena, fsvm_index count, size_t size);

void fsvm_arena_release(fsvm_arena *arena);

#endif
