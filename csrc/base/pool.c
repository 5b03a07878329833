#define _POSIX_C_SOURCE 200809L
#include "base/pool.h"

#include <ctype.h>
#include <stdlib.h>
#include <string.h>
#ifdef _OPENMP
#include <omp.h>
#endif

#include "base/atomic.h"
#include "base/clock.h"
#include "base/semaphore.h"

/* A pool that got fewer threads than it asked for waits this long before it asks again. */
static const double RETRY_SECONDS = 1;

typedef struct thread_pool {
    struct thread_pool *next_idle;
    int size, wanted; /* each counts the caller. The size is 0 until the region is open */
    double next_try;
    fsvm_pool_job job; /* NULL tells the workers to leave the region */
    void *context;
    fsvm_index joined;
    fsvm_semaphore arrived, offered, finished, reopen;
} thread_pool;

static thread_pool *idle_pools;
static fsvm_lock idle_lock = FSVM_LOCK_INITIALIZER;

static FSVM_THREAD_FUNCTION(serve, argument)
{
    thread_pool *pool = argument;
    for (fsvm_semaphore_wait(&pool->offered); pool->job; fsvm_semaphore_wait(&pool->offered)) {
        pool->job(pool->context, 1 + (int)fsvm_atomic_add(&pool->joined, 1));
        fsvm_semaphore_post(&pool->finished, 1);
    }
    return 0;
}

#ifdef _OPENMP
/* The largest stack that the environment asks of a runtime, in bytes, or 0. */
static size_t requested_stack(void)
{
    static const char *const names[] = {"OMP_STACKSIZE", "GOMP_STACKSIZE", "KMP_STACKSIZE"};
    static const char units[] = "BKMGT";
    size_t largest = 0;
    for (size_t k = 0; k < sizeof names / sizeof *names; k++) {
        char *text = getenv(names[k]);
        if (!text)
            continue;
        size_t bytes = strtoul(text, &text, 10);
        text += strspn(text, " \t");
        const char *unit = strchr(units, *text ? toupper((unsigned char)*text) : 'K');
        bytes = unit ? bytes << 10 * (unit - units) : 0;
        largest = bytes > largest ? bytes : largest;
    }
    return largest;
}

static FSVM_THREAD_FUNCTION(wait_for_release, release)
{
    fsvm_semaphore_wait(release);
    return 0;
}

/* An OpenMP runtime ends the process if it cannot start a thread, so plain threads with the same
 * stack size are tried first. Half of those that start are left for the rest of the program. */
static int startable_threads(int wanted)
{
    fsvm_thread *trials = calloc(2 * (size_t)wanted, sizeof *trials);
    fsvm_semaphore release = FSVM_SEMAPHORE_INITIALIZER;
    const size_t stack = requested_stack();
    int started = 0;
    while (trials && started < 2 * wanted &&
           fsvm_system_start(&trials[started], stack, wait_for_release, &release))
        started++;
    fsvm_semaphore_post(&release, started);
    for (int k = 0; k < started; k++)
        fsvm_system_join(trials[k]);
    fsvm_clock_nap(); /* a thread counts against the limits for a moment after it is joined */
    free(trials);
    return started / 2;
}

/* The region's first thread sleeps, because the caller works in its place. So the others have the
 * numbers, and with OMP_PROC_BIND the processors, that they would have in the caller's region.
 *
 * The caller goes on only when every thread has left the runtime's code. It may end the process at
 * once, and LLVM's runtime then frees the tables that a thread in one of its barriers reads. */
static FSVM_THREAD_FUNCTION(keep_region_open, argument)
{
    thread_pool *pool = argument;
    omp_set_dynamic(0); /* or the current load would fix the size for good */
    for (int size = 1;; size = pool->size) {
        size += startable_threads(pool->wanted - size);
#pragma omp parallel num_threads(size)
        {
            if (omp_get_thread_num() > 0) {
                fsvm_semaphore_post(&pool->arrived, 1);
                serve(pool);
            } else {
                pool->size = omp_get_num_threads();
                for (int worker = 1; worker < pool->size; worker++)
                    fsvm_semaphore_wait(&pool->arrived);
                fsvm_semaphore_post(&pool->finished, 1);
                fsvm_semaphore_wait(&pool->reopen);
            }
        }
    }
    return 0;
}

static void grow(thread_pool *pool, int size)
{
    fsvm_thread opener;
    pool->wanted = size;
    pool->job = NULL;
    if (pool->size > 0) {
        fsvm_semaphore_post(&pool->offered, pool->size - 1);
        fsvm_semaphore_post(&pool->reopen, 1);
        fsvm_semaphore_wait(&pool->finished);
    } else if (fsvm_system_start(&opener, 0, keep_region_open, pool)) {
        fsvm_system_detach(opener);
        fsvm_semaphore_wait(&pool->finished);
    }
}
#else
/* macOS gives a thread half a megabyte by default. */
enum { STACK_BYTES = 4 << 20 };

static void grow(thread_pool *pool, int size)
{
    fsvm_thread thread;
    for (pool->size += pool->size == 0; pool->size < size; pool->size++) {
        if (!fsvm_system_start(&thread, STACK_BYTES, serve, pool))
            return;
        fsvm_system_detach(thread);
    }
}
#endif

static void forget_pools(void)
{
    idle_pools = NULL;
    idle_lock = (fsvm_lock)FSVM_LOCK_INITIALIZER;
}

/* NULL if there is no memory for a new one. */
static thread_pool *take_pool(void)
{
    fsvm_system_after_fork(forget_pools);
    fsvm_lock_acquire(&idle_lock);
    thread_pool *pool = idle_pools;
    if (pool)
        idle_pools = pool->next_idle;
    fsvm_lock_release(&idle_lock);
    if (!pool && (pool = malloc(sizeof *pool)))
        *pool = (thread_pool){.arrived = FSVM_SEMAPHORE_INITIALIZER,
                              .offered = FSVM_SEMAPHORE_INITIALIZER,
                              .finished = FSVM_SEMAPHORE_INITIALIZER,
                              .reopen = FSVM_SEMAPHORE_INITIALIZER};
    return pool;
}

static void return_pool(thread_pool *pool)
{
    fsvm_lock_acquire(&idle_lock);
    pool->next_idle = idle_pools;
    idle_pools = pool;
    fsvm_lock_release(&idle_lock);
}

void fsvm_pool_run(int size, fsvm_pool_job job, void *context)
{
    thread_pool *pool = take_pool();
    if (!pool) {
        job(context, 0);
        return;
    }
    if (pool->size < size && fsvm_clock_now() >= pool->next_try) {
        grow(pool, size);
        pool->next_try = pool->size < size ? fsvm_clock_now() + RETRY_SECONDS : 0;
    }
    const int offers = (int)fsvm_max(fsvm_min(size, pool->size) - 1, 0);
    pool->job = job;
    pool->context = context;
    pool->joined = 0;
    fsvm_semaphore_post(&pool->offered, offers);
    job(context, 0);
    /* On shared cores a thread can wake milliseconds late, so the offers not yet taken are
     * withdrawn. */
    for (int taken = offers - fsvm_semaphore_drain(&pool->offered); taken > 0; taken--)
        fsvm_semaphore_wait(&pool->finished);
    return_pool(pool);
}
