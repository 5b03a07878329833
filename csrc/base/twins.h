/* Finds the items of a list that are the same, in linear time. */
#ifndef FSVM_BASE_TWINS_H
#define FSVM_BASE_TWINS_H

#include "base/status.h"

typedef struct {
    fsvm_index count;
    const uint64_t *hashes; /* well mixed, and equal for items that are the same */
    int (*same)(const void *context, fsvm_index a, fsvm_index b);
    const void *context;
} fsvm_items;

/* Numbers the kinds of item in the order in which they first appear. Fills in the kind of each
 * item, and the number of kinds. */
fsvm_status fsvm_twins_find(fsvm_items items, fsvm_index *kinds, fsvm_index *n_kinds);

#endif
