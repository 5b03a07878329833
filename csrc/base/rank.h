#ifndef FSVM_BASE_RANK_H
#define FSVM_BASE_RANK_H

#include "base/status.h"

/* The value that sorting in ascending order would put at values[rank], in linear time on average.
 * Both arrays hold count values, and both are overwritten. */
double fsvm_rank_select(double *values, double *scratch, fsvm_index count, fsvm_index rank);

#endif
