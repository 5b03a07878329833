/* Detects when SMO on small working sets will not finish, and sizes the active-set phase.
 *
 * With a huge C or a nearly singular kernel matrix, the free variables must move together, and
 * working sets that each hold a few of them undo one another's work. The remedy is one working set
 * with all of them, solved by the active-set method. That takes cubic time, so it waits until pair
 * updates have spent as much without halving the violation.
 *
 * A stagnant iterate has far more free variables than the optimum. So if they do not all fit, a
 * working set with only some is tried after a longer wait: those beyond the rank of the kernel
 * matrix then go to their bounds. */
#ifndef FSVM_SMO_STAGNATION_H
#define FSVM_SMO_STAGNATION_H

#include "base/status.h"

typedef struct {
    fsvm_index n_variables;
    int capacity; /* the largest working set that memory allows */

    double violation;                /* when it last halved */
    fsvm_index halved_at, next_test; /* in pair updates */
    fsvm_index spent;                /* pair updates since halved_at */
    fsvm_index spent_at_trial;       /* the same at the last FSVM_REMEDY_SOME_FREE */
    int is_test_due, has_stalled;

    /* Of the last active-set phase. */
    int size_limit, iterations;
    fsvm_index n_free;
} fsvm_stagnation;

typedef enum {
    FSVM_REMEDY_NONE,
    FSVM_REMEDY_ALL_FREE,
    FSVM_REMEDY_SOME_FREE, /* as many as the updates so far would have paid for */
    FSVM_REMEDY_LARGEST,   /* SMO has stalled, so the cost no longer matters */
} fsvm_remedy;

fsvm_stagnation fsvm_stagnation_start(fsvm_index n_variables, double cache_bytes);

/* Call after an outer iteration of SMO, with the fit's pair updates so far. */
void fsvm_stagnation_record(fsvm_stagnation *stagnation, double violation, fsvm_index updates,
                            int has_stalled);

/* The active-set phase that the record calls for, if any. */
fsvm_remedy fsvm_stagnation_remedy(const fsvm_stagnation *stagnation, fsvm_index n_free);

void fsvm_stagnation_begin_remedy(fsvm_stagnation *stagnation, fsvm_remedy remedy);

/* Call before each outer iteration of that phase. Returns the size of its working set, or 0 to go
 * back to SMO. The first is never 0. */
int fsvm_stagnation_plan_iteration(fsvm_stagnation *stagnation, fsvm_index n_free);

#endif
