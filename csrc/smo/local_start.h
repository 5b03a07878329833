/* A start from the solutions of neighbourhoods, each solved alone (after Hsieh, Si and Dhillon,
 * 2014).
 *
 * Where the classes overlap, most support vectors end at their bound and cancel against their near
 * neighbours. From nothing they join a few dozen a round, and each round moves all the free ones
 * too. A cell finds its own at a fraction of that cost, on a thread of its own, and most stay as it
 * left them. */
#ifndef FSVM_SMO_LOCAL_START_H
#define FSVM_SMO_LOCAL_START_H

#include "smo/run.h"

/* Replaces a start at 0, in the problems where that is likely to pay. */
fsvm_status fsvm_local_start(fsvm_run *run);

#endif
