#define _POSIX_C_SOURCE 200809L
#include "base/semaphore.h"

#include "base/clock.h"

/* About what it costs to sleep and be woken. A longer spin takes shared cores from other work. */
static const double SPIN_SECONDS = 50e-6;

static int try_take(fsvm_semaphore *semaphore)
{
    int count = __atomic_load_n(&semaphore->count, __ATOMIC_SEQ_CST);
    while (count > 0 && !__atomic_compare_exchange_n(&semaphore->count, &count, count - 1, 0,
                                                     __ATOMIC_SEQ_CST, __ATOMIC_SEQ_CST))
        continue;
    return count > 0;
}

void fsvm_semaphore_post(fsvm_semaphore *semaphore, int count)
{
    __atomic_add_fetch(&semaphore->count, count, __ATOMIC_SEQ_CST);
    const int sleepers = __atomic_load_n(&semaphore->sleepers, __ATOMIC_SEQ_CST);
    if (sleepers == 0)
        return;
    /* A waiter that missed the new count holds the lock until it is asleep. */
    pthread_mutex_lock(&semaphore->lock);
    pthread_mutex_unlock(&semaphore->lock);
    if (count >= sleepers)
        pthread_cond_broadcast(&semaphore->posted);
    else
        while (count-- > 0)
            pthread_cond_signal(&semaphore->posted);
}

void fsvm_semaphore_wait(fsvm_semaphore *semaphore)
{
    for (const double end = fsvm_clock_now() + SPIN_SECONDS; fsvm_clock_now() < end;)
        if (try_take(semaphore))
            return;
    pthread_mutex_lock(&semaphore->lock);
    __atomic_add_fetch(&semaphore->sleepers, 1, __ATOMIC_SEQ_CST);
    while (!try_take(semaphore))
        pthread_cond_wait(&semaphore->posted, &semaphore->lock);
    __atomic_sub_fetch(&semaphore->sleepers, 1, __ATOMIC_SEQ_CST);
    pthread_mutex_unlock(&semaphore->lock);
}

int fsvm_semaphore_drain(fsvm_semaphore *semaphore)
{
    return __atomic_exchange_n(&semaphore->count, 0, __ATOMIC_SEQ_CST);
}
