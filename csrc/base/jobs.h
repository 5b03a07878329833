/* Runs independent jobs, such as the binary models of one fit, and divides the time limit among
 * them.
 *
 * Each job has a deadline in proportion to its work, and time that one leaves goes to the next.
 * Jobs that ran out of time are run again if the others have left them much more. */
#ifndef FSVM_BASE_JOBS_H
#define FSVM_BASE_JOBS_H

#include "base/threads.h"

typedef struct {
    fsvm_index count;
    /* In any unit. 0 for a job that is finished, which is then not run. */
    double (*work)(void *context, fsvm_index job);
    fsvm_status (*run)(void *context, fsvm_index job, fsvm_team team);
    void *context;
} fsvm_jobs;

/* With at_once above 1, up to that many jobs run side by side, on a thread each. Otherwise each has
 * the whole team in turn. Returns the first failure, in the order of the jobs. */
fsvm_status fsvm_jobs_run(fsvm_jobs jobs, fsvm_team team, int at_once);

#endif
