/* Parallel loops. Which worker runs which task varies, so a task's result must depend on its index
 * alone: that is what makes results the same on any number of threads. Loops do not nest: a task
 * passes threads = 1 to whatever it calls. */
#ifndef FSVM_BASE_THREADS_H
#define FSVM_BASE_THREADS_H

#include "base/monitor.h"

/* The threads that a computation may use, and its monitor. */
typedef struct {
    int threads;
    fsvm_monitor *monitor;
} fsvm_team;

/* worker is below team.threads, and indexes per-thread scratch space. */
typedef void (*fsvm_task)(void *context, fsvm_index index, int worker);

/* Runs short tasks, and polls the monitor between them. */
fsvm_status fsvm_threads_run(fsvm_team team, fsvm_index count, fsvm_task task, void *context);

/* Runs tasks of any length, which poll for themselves. The calling thread goes on polling when it
 * is out of work, because no other can run the callback. */
fsvm_status fsvm_threads_run_long(fsvm_team team, fsvm_index count, fsvm_task task, void *context);

/* Serial work that comes in steps. A step returns whether there is another. */
typedef struct {
    int (*step)(void *context);
    void *context;
} fsvm_overlapped_task;

/* As fsvm_threads_run_long, but the calling thread takes steps of the overlapped task while the
 * others run the tasks. It may take any number of steps, or none, and the caller runs the rest. The
 * two kinds of work must not touch each other's data. */
fsvm_status fsvm_threads_run_overlapped(fsvm_team team, fsvm_overlapped_task overlapped,
                                        fsvm_index count, fsvm_task task, void *context);

/* The part of the team that a job of about this many nanoseconds keeps busy. */
fsvm_team fsvm_threads_for(fsvm_team team, double nanoseconds);

/* What OpenMP and its environment allow the calling thread. It is 0 without OpenMP. */
int fsvm_threads_allowed(void);

/* The number of processors that the calling thread's team may use now, or 0 if that is unknown. It
 * takes one system call. */
int fsvm_threads_processors(void);

int fsvm_threads_have_openmp(void);

#endif
