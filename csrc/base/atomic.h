/* Sequentially consistent counters, which C99 and OpenMP 2.0 lack. */
#ifndef FSVM_BASE_ATOMIC_H
#define FSVM_BASE_ATOMIC_H

#include "base/status.h"

#ifdef _WIN32
#include <intrin.h>

/* Aligned loads are atomic, and the other operations are full barriers. */
static inline fsvm_index fsvm_atomic_load(fsvm_index *value)
{
#if defined(_M_X64) || defined(__x86_64__)
    return *(volatile fsvm_index *)value;
#else
    return _InterlockedCompareExchange64(value, 0, 0);
#endif
}

/* These three return the old value. */
#define fsvm_atomic_add(value, change) _InterlockedExchangeAdd64(value, change)
#define fsvm_atomic_exchange(value, next) _InterlockedExchange64(value, next)
#define fsvm_atomic_replace(value, expected, next)                                                 \
    _InterlockedCompareExchange64(value, next, expected)
#else
#define fsvm_atomic_load(value) __atomic_load_n(value, __ATOMIC_SEQ_CST)
#define fsvm_atomic_add(value, change) __atomic_fetch_add(value, change, __ATOMIC_SEQ_CST)
#define fsvm_atomic_exchange(value, next) __atomic_exchange_n(value, next, __ATOMIC_SEQ_CST)
#define fsvm_atomic_replace(value, expected, next)                                                 \
    __sync_val_compare_and_swap(value, expected, next)
#endif

#endif
