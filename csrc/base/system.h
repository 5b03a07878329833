/* The threads and locks of POSIX or of Windows. For base/ alone. */
#ifndef FSVM_BASE_SYSTEM_H
#define FSVM_BASE_SYSTEM_H

#include <stddef.h>
#include <stdint.h>

#ifdef _WIN32
#define WIN32_LEAN_AND_MEAN
#include <windows.h>

typedef HANDLE fsvm_thread;
typedef SRWLOCK fsvm_lock;
typedef CONDITION_VARIABLE fsvm_condition;
#define FSVM_LOCK_INITIALIZER SRWLOCK_INIT
#define FSVM_CONDITION_INITIALIZER CONDITION_VARIABLE_INIT
#define FSVM_THREAD_FUNCTION(name, argument) DWORD WINAPI name(void *argument)

#define fsvm_lock_acquire AcquireSRWLockExclusive
#define fsvm_lock_release ReleaseSRWLockExclusive
#define fsvm_condition_wait(condition, lock) SleepConditionVariableSRW(condition, lock, INFINITE, 0)
#define fsvm_condition_signal WakeConditionVariable
#define fsvm_condition_broadcast WakeAllConditionVariable
#else
#include <pthread.h>

typedef pthread_t fsvm_thread;
typedef pthread_mutex_t fsvm_lock;
typedef pthread_cond_t fsvm_condition;
#define FSVM_LOCK_INITIALIZER PTHREAD_MUTEX_INITIALIZER
#define FSVM_CONDITION_INITIALIZER PTHREAD_COND_INITIALIZER
#define FSVM_THREAD_FUNCTION(name, argument) void *name(void *argument)

#define fsvm_lock_acquire pthread_mutex_lock
#define fsvm_lock_release pthread_mutex_unlock
#define fsvm_condition_wait pthread_cond_wait
#define fsvm_condition_signal pthread_cond_signal
#define fsvm_condition_broadcast pthread_cond_broadcast
#endif

/* It returns 0. */
typedef FSVM_THREAD_FUNCTION((*fsvm_thread_function), argument);

/* Returns whether it could. A stack of 0 bytes is the default. */
int fsvm_system_start(fsvm_thread *thread, size_t stack, fsvm_thread_function function,
                      void *argument);
void fsvm_system_join(fsvm_thread thread);
void fsvm_system_detach(fsvm_thread thread);

/* Differs between any two running threads. */
uintptr_t fsvm_system_thread_id(void);

/* The number of processors on which the calling thread may run now, or 0 if that is unknown. */
int fsvm_system_affinity(void);

/* Has a forked child call this. Only the first call counts. */
void fsvm_system_after_fork(void (*function)(void));

#endif
