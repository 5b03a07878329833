/* A counting semaphore whose waiters spin briefly before they sleep. POSIX's does not spin, and
 * macOS lacks it. */
#ifndef FSVM_BASE_SEMAPHORE_H
#define FSVM_BASE_SEMAPHORE_H

#include <pthread.h>

typedef struct {
    int count, sleepers;
    pthread_mutex_t lock;
    pthread_cond_t posted;
} fsvm_semaphore;

#define FSVM_SEMAPHORE_INITIALIZER {0, 0, PTHREAD_MUTEX_INITIALIZER, PTHREAD_COND_INITIALIZER}

void fsvm_semaphore_post(fsvm_semaphore *semaphore, int count);

/* Takes one, and waits for it if need be. */
void fsvm_semaphore_wait(fsvm_semaphore *semaphore);

/* Takes all that there are, without waiting, and returns how many. */
int fsvm_semaphore_drain(fsvm_semaphore *semaphore);

#endif
