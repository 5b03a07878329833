/* The OpenMP threads that help a calling thread. For base/ alone.
 *
 * A pool is one parallel region that stays open, on a thread of its own. Its threads wait for work
 * inside the region, so nothing depends on which runtime is loaded or on who loaded it first: they
 * never spin in its barriers, and a forked child starts a new pool that shares no state with the
 * threads it has lost. Callers that run at the same time have a pool each. */
#ifndef FSVM_BASE_POOL_H
#define FSVM_BASE_POOL_H

typedef void (*fsvm_job)(void *context, int worker);

/* Runs the job as worker 0 on the calling thread, and as workers below size on the threads that are
 * ready before that returns, which may be none. Returns when all of them have. */
#ifdef _OPENMP
void fsvm_pool_run(int size, fsvm_job job, void *context);
#else
#define fsvm_pool_run(size, job, context) (job)(context, 0)
#endif

#endif
