/* Solves with I + Z'WZ when there are fewer rows than features, by the Woodbury identity:
 *
 *     (I + Z'WZ)^-1 = I - Z' (W^-1 + ZZ')^-1 Z.
 *
 * W holds the positive weights, and Z their rows less a mean. */
#ifndef FSVM_LINEAR_L2_WOODBURY_H
#define FSVM_LINEAR_L2_WOODBURY_H

#include "data/cholesky.h"
#include "linear/design.h"

typedef struct {
    const fsvm_design *design;
    fsvm_cholesky cholesky;
    double *gram; /* XX' of all the rows, computed when first needed */
    int has_gram;
    fsvm_index *weighted; /* the rows of Z */
    double *mean_products, *coefficients, *scratch;
    const double *mean;
} fsvm_woodbury;

/* Failure is left in the arena. */
void fsvm_woodbury_init(fsvm_woodbury *woodbury, const fsvm_design *design, fsvm_arena *arena);

/* Factors W^-1 + ZZ' for the weights scale * weights[i]. It keeps the pointer to the mean. */
fsvm_status fsvm_woodbury_update(fsvm_woodbury *woodbury, const double *weights, double scale,
                                 const double *mean);

/* The vector has room for n_features + 1 values, of which the last is overwritten. */
void fsvm_woodbury_solve(const fsvm_woodbury *woodbury, double *vector);

#endif
