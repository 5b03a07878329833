/* A start from the solutions of clusters of nearby rows, here called cells, after Hsieh, Si and
 * Dhillon, "A divide-and-conquer solver for kernel support vector machines" (2014).
 *
 * Where the classes overlap, most support vectors end at their bounds, and which ones do depends
 * mostly on their neighbours. From b = 0, an outer iteration finds only a few dozen of them and
 * updates the residual of every row. A cell finds its own far more cheaply, on a thread of its
 * own. */
#ifndef FSVM_SMO_LOCAL_START_H
#define FSVM_SMO_LOCAL_START_H

#include "smo/state.h"

/* Replaces a start at 0, in the problems where that is likely to pay. */
fsvm_status fsvm_local_start(fsvm_smo_state *state);

#endif
