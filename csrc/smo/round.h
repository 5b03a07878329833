/* One round of block SMO: choose a block of variables, optimise it alone, and add the effect of
 * those that moved to the residuals of the active rows. */
#ifndef FSVM_SMO_ROUND_H
#define FSVM_SMO_ROUND_H

#include "smo/selection.h"
#include "smo/steering.h"
#include "smo/verdict.h"

typedef struct {
    fsvm_run *run;
    fsvm_active active;
    fsvm_selection selection;
    fsvm_steering steering;
    fsvm_extremes extremes; /* of the active rows, after the last round */

    int wide, block_size; /* a wide block is solved directly: see crawl.h */
    int capacity, has_been_wide;
    fsvm_block block;
    fsvm_index *variables; /* of the block */
    double *lower, *upper, *changes;

    fsvm_index n_free;
    double effort; /* pair updates for each variable of a block, lately */

    /* Of the descent in hand. */
    fsvm_index count;
    const double *origin;    /* the last point whose residual was exact */
    double squared_movement; /* from there */
    int needs_double;
} fsvm_rounds;

/* For wide blocks of up to capacity. Call fsvm_rounds_finish in the end, also after a failure. */
fsvm_status fsvm_rounds_init(fsvm_rounds *rounds, fsvm_run *run, int capacity);
void fsvm_rounds_finish(fsvm_rounds *rounds);

/* Starts a descent from a residual and its extremes, on all the rows that the last verdict has not
 * retired. */
void fsvm_rounds_begin(fsvm_rounds *rounds, const fsvm_verdict *verdict, const double *residual,
                       const fsvm_extremes *extremes);

fsvm_status fsvm_rounds_next(fsvm_rounds *rounds);

/* Goes over to wide blocks of this size, or for 0 to small ones. Failure is left in the arena. */
void fsvm_rounds_resize(fsvm_rounds *rounds, int wide_size);

static inline double fsvm_rounds_violation(const fsvm_rounds *rounds)
{
    return fsvm_extremes_violation(&rounds->extremes);
}

static inline double fsvm_rounds_tolerance(const fsvm_rounds *rounds)
{
    return fsvm_run_tolerance(rounds->run, &rounds->extremes);
}

#endif
