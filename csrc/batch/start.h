/* Feasible starts: from nothing, or from the solution of a neighbouring problem. */
#ifndef FSVM_BATCH_START_H
#define FSVM_BATCH_START_H

#include "batch/problems.h"

/* Solutions of a batch with the same rows, whose boxes were 1 / growth as wide. Their
 * variants repeat if they are fewer. Their products may be NULL, as they must be if the kernel was
 * another. */
typedef struct {
    const fsvm_batch_solutions *solutions; /* NULL for a cold start */
    double growth;
} fsvm_warm_start;

/* Moves as few variables as it can to meet the bounds and the equalities, as each costs a kernel
 * row. From 0, that is a cold start. */
void fsvm_start_make_feasible(fsvm_binary *binary);

fsvm_status fsvm_start_from(const fsvm_batch *batch, fsvm_pair pair, fsvm_warm_start start,
                            double tol, fsvm_binary *binary, fsvm_arena *arena);

#endif
