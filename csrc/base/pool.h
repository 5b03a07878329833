/* The OpenMP threads that help a calling thread. For base/ alone.
 *
 * A pool is one parallel region that stays open, started by a thread of its own. Its threads wait
 * for work on a semaphore and never in the runtime's barriers, so they behave alike under every
 * OpenMP runtime. A forked child starts a new pool, which shares no state with the threads that it
 * has lost. Callers that run at the same time have a pool each. */
#ifndef FSVM_BASE_POOL_H
#define FSVM_BASE_POOL_H

typedef void (*fsvm_pool_job)(void *context, int worker);

/* Runs the job on the calling thread, as worker 0, and on up to size - 1 others. Only threads that
 * wake before worker 0 has finished take part, which may be none. Returns when all have
 * finished. */
#ifdef _OPENMP
void fsvm_pool_run(int size, fsvm_pool_job job, void *context);
#else
#define fsvm_pool_run(size, job, context) (job)(context, 0)
#endif

#endif
