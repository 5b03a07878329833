/* One pass of coordinate descent over the active rows, in random order and with shrinking. */
#ifndef FSVM_LINEAR_EPOCH_H
#define FSVM_LINEAR_EPOCH_H

#include "base/random.h"
#include "linear/design.h"

typedef struct {
    const fsvm_design *design;
    fsvm_random random;
    fsvm_index *active, count;
    fsvm_index visits;     /* in all epochs */
    double threshold;      /* rows that are settled by more than this are shrunk */
    double gap, violation; /* the sum and the largest in the last epoch, at each row's visit */
} fsvm_epoch;

/* Optimises one row, and adds to the gap and the violation. Returns whether the row stays active.
 */
typedef int (*fsvm_visit)(void *context, fsvm_index i);

/* Inline, so that the visit is too. */
static inline fsvm_status fsvm_epoch_run(fsvm_epoch *epoch, fsvm_visit visit, void *context)
{
    enum { POLL_PERIOD = 1024, LOOK_AHEAD = 3 };
    const fsvm_design *design = epoch->design;
    const fsvm_index count = epoch->count;
    fsvm_index *active = epoch->active, kept = 0;
    fsvm_random_shuffle(&epoch->random, active, count);
    epoch->gap = epoch->violation = 0;
    for (fsvm_index at = 0; at < count; at++) {
        fsvm_row_prefetch(fsvm_design_row(design, active[fsvm_min(at + LOOK_AHEAD, count - 1)]));
        active[kept] = active[at];
        kept += visit(context, active[at]);
        if (at % POLL_PERIOD == 0)
            FSVM_TRY(fsvm_monitor_poll(design->team.monitor));
    }
    epoch->visits += fsvm_max(count, 1);
    epoch->count = kept;
    epoch->threshold = epoch->violation;
    return FSVM_OK;
}

/* The work so far, in passes over all the rows. */
static inline fsvm_index fsvm_epoch_passes(const fsvm_epoch *epoch)
{
    return epoch->visits / epoch->design->count;
}

#endif
