/* Finds the items of a list that are the same, in linear time. */
#ifndef FSVM_BASE_UNIQUE_H
#define FSVM_BASE_UNIQUE_H

#include "base/status.h"

typedef struct {
    fsvm_index count;
    const uint64_t *hashes; /* well mixed, and equal for items that are the same */
    int (*same)(const void *context, fsvm_index a, fsvm_index b);
    const void *context;
} fsvm_items;

/* Numbers the unique items in the order in which they first appear, and gives each item the number
 * of its first occurrence. */
fsvm_status fsvm_unique_find(fsvm_items items, fsvm_index *ids, fsvm_index *n_unique);

#endif
