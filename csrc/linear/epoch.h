/* An epoch of dual coordinate descent: it updates each active row once, in random order, and
 * shrinks the active set (Hsieh et al., 2008). */
#ifndef FSVM_LINEAR_EPOCH_H
#define FSVM_LINEAR_EPOCH_H

#include "base/random.h"
#include "linear/design.h"
#include "linear/policy.h"

typedef struct {
    const fsvm_design *design;
    fsvm_random random;
    fsvm_index *active, count;
    fsvm_index updates; /* in all epochs so far */
    /* A row that meets its KKT condition by more than this is shrunk. */
    double shrinking_threshold;
    /* The last epoch's sum of the rows' gaps and largest violation, each before its update. */
    double gap, violation;
} fsvm_epoch;

/* Optimises one row, and adds to gap and violation. Returns 0 to shrink the row, or else 1. */
typedef int (*fsvm_row_update)(void *context, fsvm_index i);

/* Inline, so that the compiler can inline the update too. */
static inline fsvm_status fsvm_epoch_run(fsvm_epoch *epoch, fsvm_row_update update, void *context)
{
    const fsvm_design *design = epoch->design;
    const fsvm_index count = epoch->count;
    fsvm_index *active = epoch->active, kept = 0;
    fsvm_random_shuffle(&epoch->random, active, count);
    epoch->gap = epoch->violation = 0;
    for (fsvm_index at = 0; at < count; at++) {
        fsvm_design_prefetch(design, active[fsvm_min(at + PREFETCH_DISTANCE, count - 1)]);
        active[kept] = active[at];
        kept += update(context, active[at]);
        if (at % EPOCH_POLL_PERIOD == 0)
            FSVM_TRY(fsvm_monitor_poll(design->team.monitor));
    }
    epoch->updates += fsvm_max(count, 1);
    epoch->count = kept;
    epoch->shrinking_threshold = SHRINKING_FRACTION * epoch->violation;
    return FSVM_OK;
}

/* The work so far, in passes over all the rows. */
static inline fsvm_index fsvm_epoch_passes(const fsvm_epoch *epoch)
{
    return epoch->updates / epoch->design->count;
}

#endif
