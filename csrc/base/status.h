/* The vocabulary that every part of the core shares. */
#ifndef FSVM_BASE_STATUS_H
#define FSVM_BASE_STATUS_H

#include <stddef.h>
#include <stdint.h>

typedef int64_t fsvm_index;

/* Whether a call has a result. */
typedef enum {
    FSVM_OK,
    FSVM_NO_MEMORY,
    FSVM_ABORTED,   /* the monitor's callback asked for it */
    FSVM_OVERFLOW,  /* a value left the range of float64 */
    FSVM_UNBOUNDED, /* the objective falls for ever along a feasible ray */
    FSVM_DIVERGED, /* the variables of a squared loss, which have no box, grew out of all measure */
} fsvm_status;

/* Why a solver that has a result stopped. */
typedef enum {
    FSVM_RUNNING,
    FSVM_CONVERGED,
    FSVM_MAX_ITER,
    FSVM_MAX_TIME,
    FSVM_REQUESTED, /* the monitor's callback asked for it */
    FSVM_ROUNDING,  /* what is left of the violation is rounding error */
    FSVM_STALLED,
    FSVM_NO_MARGIN, /* the optimum has w = 0, which makes no model */
} fsvm_stop;

#define FSVM_TRY(call)                                                                             \
    do {                                                                                           \
        fsvm_status tried = (call);                                                                \
        if (tried != FSVM_OK)                                                                      \
            return tried;                                                                          \
    } while (0)

static inline fsvm_index fsvm_min(fsvm_index a, fsvm_index b)
{
    return a < b ? a : b;
}

static inline fsvm_index fsvm_max(fsvm_index a, fsvm_index b)
{
    return a > b ? a : b;
}

/* Unlike fmin and fmax, these two compile to one instruction. A NaN in b is passed on. */
static inline double fsvm_lesser(double a, double b)
{
    return a < b ? a : b;
}

static inline double fsvm_greater(double a, double b)
{
    return a > b ? a : b;
}

static inline fsvm_index fsvm_chunks(fsvm_index count, fsvm_index chunk)
{
    return (count + chunk - 1) / chunk;
}

static inline fsvm_index fsvm_round_up(fsvm_index count, fsvm_index multiple)
{
    return fsvm_chunks(count, multiple) * multiple;
}

#endif
