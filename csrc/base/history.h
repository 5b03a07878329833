/* Checkpoints of a solver's progress, in a buffer of fixed size. When it fills, every second
 * checkpoint goes, so a fit of any length is covered evenly. The latest checkpoint is always kept.
 */
#ifndef FSVM_BASE_HISTORY_H
#define FSVM_BASE_HISTORY_H

#include "base/status.h"

typedef struct {
    double iterations, dual_objective, violation, active_rows, seconds;
} fsvm_checkpoint;

/* Starts zeroed but for the buffer. With no capacity it records nothing. */
typedef struct {
    fsvm_checkpoint *checkpoints;
    fsvm_index capacity; /* even */
    fsvm_index count, seen;
    int halvings;
} fsvm_history;

void fsvm_history_record(fsvm_history *history, fsvm_checkpoint checkpoint);

#endif
