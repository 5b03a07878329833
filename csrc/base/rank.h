#ifndef FSVM_BASE_RANK_H
#define FSVM_BASE_RANK_H

#include "base/status.h"

/* The value that sorting in ascending order would put at values[rank], in linear time on average.
 * Both arrays hold count values, and both are overwritten. */
double fsvm_rank_select(double *values, double *scratch, fsvm_index count, fsvm_index rank);

/* A stable counting sort by keys below n_keys. Fills order with the indices 0 .. count - 1, and
 * starts with the n_keys + 1 places in it where the key changes. */
void fsvm_rank_by_key(const uint16_t *keys, fsvm_index count, int n_keys, fsvm_index *starts,
                      fsvm_index *order);

#endif
