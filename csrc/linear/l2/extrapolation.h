/* A line search along the way that the last few epochs of coordinate descent have come. Where rows
 * are strongly correlated, the epochs keep to much the same direction in short steps, and this
 * takes about a third as many. It is the pattern move of Hooke and Jeeves (1961). */
#ifndef FSVM_LINEAR_L2_EXTRAPOLATION_H
#define FSVM_LINEAR_L2_EXTRAPOLATION_H

#include "linear/epoch.h"
#include "linear/l2/dual_sums.h"

typedef struct {
    double *last, *before_last; /* beta at the last two calls */
    /* The direction: its variables, their rows of the matrix, its entries and its sums. */
    fsvm_index count, *variable, *row;
    double *step;
    fsvm_dual_sums sums;
} fsvm_extrapolation;

/* Failure is left in the arena. */
fsvm_extrapolation fsvm_extrapolation_start(const fsvm_dual_sums *sums, fsvm_arena *arena);

/* Moves the free variables among the epoch's active rows, if that improves the dual objective.
 * multiplier is that of the equality constraint. */
fsvm_status fsvm_extrapolation_run(fsvm_extrapolation *e, const fsvm_epoch *epoch,
                                   fsvm_dual_sums *sums, double multiplier);

#endif
