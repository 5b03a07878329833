/* The threads that help a calling thread. For base/ alone.
 *
 * With OpenMP, a pool is one parallel region that stays open, started by a thread of its own.
 * Without, it is the system's plain threads. Either way they wait for work on a semaphore, and
 * never in a runtime's barriers, so all builds behave alike. A forked child starts a new pool,
 * which shares no state with the threads that it has lost. Callers that run at the same time have a
 * pool each. */
#ifndef FSVM_BASE_POOL_H
#define FSVM_BASE_POOL_H

typedef void (*fsvm_pool_job)(void *context, int worker);

/* Runs the job on the calling thread, as worker 0, and on up to size - 1 others. Only threads that
 * wake before worker 0 has finished take part, which may be none. Returns when all have
 * finished. */
void fsvm_pool_run(int size, fsvm_pool_job job, void *context);

#endif
