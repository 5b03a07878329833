/* For benchmarks: what more cores than the machine has could gain at most.
 *
 * While it is on, the calling thread runs and times every task of a parallel loop, and each task is
 * given to the imagined worker that would be free first. Memory bandwidth and waking cost nothing
 * there, so the result is a ceiling. No other thread may be using the core. */
#ifndef FSVM_BASE_SIMULATION_H
#define FSVM_BASE_SIMULATION_H

#include "base/threads.h"

/* Turns it on or off, and returns the seconds that the workers have saved since the last call. */
double fsvm_simulation_switch(int on);

int fsvm_simulation_is_on(void);

void fsvm_simulation_run(int workers, fsvm_overlapped_task overlapped, fsvm_index count,
                         fsvm_task task, void *context);

#endif
