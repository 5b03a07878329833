/* Preconditioned conjugate gradients for a truncated Newton step.
 *
 * The matrix is I + A, with A positive semidefinite. The preconditioner is the identity plus a
 * small multiple of A's diagonal (Hsia, Chiang and Lin, 2018). */
#ifndef FSVM_LINEAR_CONJUGATE_GRADIENTS_H
#define FSVM_LINEAR_CONJUGATE_GRADIENTS_H

#include "linear/design.h"

typedef struct {
    const fsvm_design *design;
    fsvm_index size;
    double *diagonal; /* of A; the caller fills it before a solve */
    double *residual, *direction, *product;
} fsvm_cg;

/* Sets product to the matrix times direction. Both have a spare entry at their end. */
typedef fsvm_status (*fsvm_cg_multiply)(const void *context, double *direction, double *product);

/* Failure is left in the arena. */
fsvm_cg fsvm_cg_of(const fsvm_design *design, fsvm_index size, fsvm_arena *arena);

/* Replaces the right-hand side by an approximate solution. */
fsvm_status fsvm_cg_solve(const fsvm_cg *cg, fsvm_cg_multiply multiply, const void *context,
                          double *x);

#endif
