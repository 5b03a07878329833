#include "base/unique.h"

#include "base/arena.h"

fsvm_status fsvm_unique_find(fsvm_items items, fsvm_index *ids, fsvm_index *n_unique)
{
    fsvm_index n_slots = 2;
    while (n_slots < 2 * items.count)
        n_slots *= 2;
    fsvm_arena arena = {0};
    /* Open addressing. A slot holds 0, or 1 more than the index of a first occurrence. */
    fsvm_index *slots = fsvm_arena_take_zeroed(&arena, n_slots, sizeof *slots);
    FSVM_TRY(arena.status);

    *n_unique = 0;
    for (fsvm_index i = 0; i < items.count; i++) {
        fsvm_index at = (fsvm_index)(items.hashes[i] & (uint64_t)(n_slots - 1)), first;
        while ((first = slots[at] - 1) >= 0 &&
               !(items.hashes[first] == items.hashes[i] && items.same(items.context, first, i)))
            at = (at + 1) & (n_slots - 1);
        if (first < 0)
            slots[at] = i + 1;
        ids[i] = first < 0 ? (*n_unique)++ : ids[first];
    }
    fsvm_arena_release(&arena);
    return FSVM_OK;
}
