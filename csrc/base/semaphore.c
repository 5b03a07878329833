#define _POSIX_C_SOURCE 200809L
#include "base/semaphore.h"

#include "base/atomic.h"
#include "base/clock.h"

static int try_take(fsvm_semaphore *semaphore)
{
    fsvm_index count = fsvm_atomic_load(&semaphore->count), seen;
    while (count > 0 && (seen = fsvm_atomic_replace(&semaphore->count, count, count - 1)) != count)
        count = seen;
    return count > 0;
}

void fsvm_semaphore_post(fsvm_semaphore *semaphore, int count)
{
    fsvm_atomic_add(&semaphore->count, count);
    const fsvm_index sleepers = fsvm_atomic_load(&semaphore->sleepers);
    if (sleepers == 0)
        return;
    /* A waiter that missed the new count holds the lock until it is asleep. */
    fsvm_lock_acquire(&semaphore->lock);
    fsvm_lock_release(&semaphore->lock);
    if (count >= sleepers)
        fsvm_condition_broadcast(&semaphore->posted);
    else
        while (count-- > 0)
            fsvm_condition_signal(&semaphore->posted);
}

void fsvm_semaphore_wait(fsvm_semaphore *semaphore)
{
    for (const double end = fsvm_clock_now() + FSVM_SPIN_SECONDS; fsvm_clock_now() < end;)
        if (try_take(semaphore))
            return;
    fsvm_lock_acquire(&semaphore->lock);
    fsvm_atomic_add(&semaphore->sleepers, 1);
    while (!try_take(semaphore))
        fsvm_condition_wait(&semaphore->posted, &semaphore->lock);
    fsvm_atomic_add(&semaphore->sleepers, -1);
    fsvm_lock_release(&semaphore->lock);
}

int fsvm_semaphore_drain(fsvm_semaphore *semaphore)
{
    return (int)fsvm_atomic_exchange(&semaphore->count, 0);
}
