#define _POSIX_C_SOURCE 200809L
#include "base/pool.h"

#include <ctype.h>
#include <stdlib.h>
#include <string.h>

#include "base/clock.h"
#include "base/openmp.h"
#include "base/semaphore.h"
#include "base/status.h"

/* A pool that got fewer threads than it asked for waits this long before it asks again. */
static const double RETRY_SECONDS = 1;

typedef struct thread_pool {
    struct thread_pool *next_idle;
    int size, wanted; /* each counts the caller. The size is 0 until the region is open */
    double next_try;
    fsvm_pool_job job; /* NULL tells the workers to leave the region */
    void *context;
    int joined;
    fsvm_semaphore offered, finished, reopen;
} thread_pool;

static thread_pool *idle_pools;
static pthread_mutex_t idle_lock = PTHREAD_MUTEX_INITIALIZER;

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

static void *wait_for_release(void *release)
{
    fsvm_semaphore_wait(release);
    return NULL;
}

/* An OpenMP runtime ends the process if it cannot start a thread, so plain threads with the same
 * stack size are tried first. Half of those that start are left for the rest of the program. */
static int startable_threads(int wanted)
{
    pthread_t *trials = calloc(2 * (size_t)wanted, sizeof *trials);
    fsvm_semaphore release = FSVM_SEMAPHORE_INITIALIZER;
    pthread_attr_t attributes;
    pthread_attr_init(&attributes);
    pthread_attr_setstacksize(&attributes, requested_stack()); /* 0 leaves the default */
    int started = 0;
    while (trials && started < 2 * wanted &&
           pthread_create(&trials[started], &attributes, wait_for_release, &release) == 0)
        started++;
    fsvm_semaphore_post(&release, started);
    for (int k = 0; k < started; k++)
        pthread_join(trials[k], NULL);
    fsvm_clock_nap(); /* a thread counts against the limits for a moment after it is joined */
    pthread_attr_destroy(&attributes);
    free(trials);
    return started / 2;
}

static void serve(thread_pool *pool)
{
    for (fsvm_semaphore_wait(&pool->offered); pool->job; fsvm_semaphore_wait(&pool->offered)) {
        int worker;
        FSVM_OMP(atomic capture)
        worker = ++pool->joined;
        pool->job(pool->context, worker);
        fsvm_semaphore_post(&pool->finished, 1);
    }
}

/* The region's first thread sleeps, because the caller works in its place. So the others have the
 * numbers, and with OMP_PROC_BIND the processors, that they would have in the caller's region. */
static void *keep_region_open(void *argument)
{
    thread_pool *pool = argument;
    omp_set_dynamic(0); /* or the current load would fix the size for good */
    for (int size = 1;; size = pool->size) {
        size += startable_threads(pool->wanted - size);
        FSVM_OMP(parallel num_threads(size))
        {
            FSVM_OMP(barrier)
            if (omp_get_thread_num() > 0) {
                serve(pool);
            } else {
                pool->size = omp_get_num_threads();
                fsvm_semaphore_post(&pool->finished, 1);
                fsvm_semaphore_wait(&pool->reopen);
            }
        }
    }
    return NULL;
}

static void grow(thread_pool *pool, int size)
{
    pthread_t opener;
    pool->wanted = size;
    pool->job = NULL;
    if (pool->size > 0) {
        fsvm_semaphore_post(&pool->offered, pool->size - 1);
        fsvm_semaphore_post(&pool->reopen, 1);
        fsvm_semaphore_wait(&pool->finished);
    } else if (pthread_create(&opener, NULL, keep_region_open, pool) == 0) {
        pthread_detach(opener);
        fsvm_semaphore_wait(&pool->finished);
    }
    if (pool->size < size)
        pool->next_try = fsvm_clock_now() + RETRY_SECONDS;
}

static void forget_pools(void)
{
    idle_pools = NULL;
    pthread_mutex_init(&idle_lock, NULL);
}

static void prepare_for_fork(void)
{
#ifndef _WIN32
    pthread_atfork(NULL, NULL, forget_pools);
#endif
}

/* NULL if there is no memory for a new one. */
static thread_pool *take_pool(void)
{
    static pthread_once_t once = PTHREAD_ONCE_INIT;
    pthread_once(&once, prepare_for_fork);
    pthread_mutex_lock(&idle_lock);
    thread_pool *pool = idle_pools;
    if (pool)
        idle_pools = pool->next_idle;
    pthread_mutex_unlock(&idle_lock);
    if (!pool && (pool = malloc(sizeof *pool)))
        *pool = (thread_pool){.offered = FSVM_SEMAPHORE_INITIALIZER,
                              .finished = FSVM_SEMAPHORE_INITIALIZER,
                              .reopen = FSVM_SEMAPHORE_INITIALIZER};
    return pool;
}

static void return_pool(thread_pool *pool)
{
    pthread_mutex_lock(&idle_lock);
    pool->next_idle = idle_pools;
    idle_pools = pool;
    pthread_mutex_unlock(&idle_lock);
}

void fsvm_pool_run(int size, fsvm_pool_job job, void *context)
{
    thread_pool *pool = take_pool();
    if (!pool) {
        job(context, 0);
        return;
    }
    if (pool->size < size && fsvm_clock_now() >= pool->next_try)
        grow(pool, size);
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
