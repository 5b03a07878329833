#define _POSIX_C_SOURCE 200809L
#include "base/clock.h"

#ifdef _WIN32
#include <windows.h>

double fsvm_clock_now(void)
{
    LARGE_INTEGER ticks, frequency;
    QueryPerformanceCounter(&ticks);
    QueryPerformanceFrequency(&frequency);
    return (double)ticks.QuadPart / (double)frequency.QuadPart;
}

void fsvm_clock_nap(void)
{
    Sleep(1);
}
#else
#include <time.h>

double fsvm_clock_now(void)
{
    struct timespec now;
    clock_gettime(CLOCK_MONOTONIC, &now);
    return (double)now.tv_sec + 1e-9 * (double)now.tv_nsec;
}

void fsvm_clock_nap(void)
{
    const struct timespec nap = {0, 20000};
    nanosleep(&nap, NULL);
}
#endif
