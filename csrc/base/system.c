#define _POSIX_C_SOURCE 200809L
#ifdef __linux__
#define _GNU_SOURCE
#include <sched.h>
#endif

#include "base/system.h"

#include "base/atomic.h"

int fsvm_system_affinity(void)
{
#ifdef __linux__
    cpu_set_t allowed[8]; /* room for 8,192 processors, the most that Linux can have */
    if (sched_getaffinity(0, sizeof allowed, allowed) == 0)
        return CPU_COUNT_S(sizeof allowed, allowed);
#endif
    return 0;
}

#ifdef _WIN32
int fsvm_system_start(fsvm_thread *thread, size_t stack, fsvm_thread_function function,
                      void *argument)
{
    *thread =
        CreateThread(NULL, stack, function, argument, STACK_SIZE_PARAM_IS_A_RESERVATION, NULL);
    return *thread != NULL;
}

void fsvm_system_join(fsvm_thread thread)
{
    WaitForSingleObject(thread, INFINITE);
    CloseHandle(thread);
}

void fsvm_system_detach(fsvm_thread thread)
{
    CloseHandle(thread);
}

uintptr_t fsvm_system_thread_id(void)
{
    return GetCurrentThreadId();
}

void fsvm_system_after_fork(void (*function)(void))
{
    (void)function;
}
#else
int fsvm_system_start(fsvm_thread *thread, size_t stack, fsvm_thread_function function,
                      void *argument)
{
    pthread_attr_t attributes;
    pthread_attr_init(&attributes);
    pthread_attr_setstacksize(&attributes, stack); /* it refuses 0, and keeps the default */
    const int error = pthread_create(thread, &attributes, function, argument);
    pthread_attr_destroy(&attributes);
    return !error;
}

void fsvm_system_join(fsvm_thread thread)
{
    pthread_join(thread, NULL);
}

void fsvm_system_detach(fsvm_thread thread)
{
    pthread_detach(thread);
}

uintptr_t fsvm_system_thread_id(void)
{
    return (uintptr_t)pthread_self();
}

void fsvm_system_after_fork(void (*function)(void))
{
    static fsvm_index is_registered;
    if (!fsvm_atomic_load(&is_registered) && !fsvm_atomic_exchange(&is_registered, 1))
        pthread_atfork(NULL, NULL, function);
}
#endif
