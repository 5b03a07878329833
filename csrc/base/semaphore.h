/* A counting semaphore whose waiters spin briefly before they sleep. POSIX's does not spin, and
 * macOS lacks it. */
#ifndef FSVM_BASE_SEMAPHORE_H
#define FSVM_BASE_SEMAPHORE_H

#include "base/status.h"
#include "base/system.h"

typedef struct {
    fsvm_index count, sleepers;
    fsvm_lock lock;
    fsvm_condition posted;
} fsvm_semaphore;

#define FSVM_SEMAPHORE_INITIALIZER {0, 0, FSVM_LOCK_INITIALIZER, FSVM_CONDITION_INITIALIZER}

void fsvm_semaphore_post(fsvm_semaphore *semaphore, int count);

/* Takes one, and waits for it if need be. */
void fsvm_semaphore_wait(fsvm_semaphore *semaphore);

/* Takes all that there are, without waiting, and returns how many. */
int fsvm_semaphore_drain(fsvm_semaphore *semaphore);

#endif
