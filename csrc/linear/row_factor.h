/* The inverse of I + scatter for data with fewer rows than features, by Woodbury's identity: it
 * takes a factor with a line for each curved row, not for each feature. */
#ifndef FSVM_LINEAR_ROW_FACTOR_H
#define FSVM_LINEAR_ROW_FACTOR_H

#include "data/cholesky.h"
#include "linear/design.h"

typedef struct {
    const fsvm_design *design;
    fsvm_cholesky cholesky;
    double *gram; /* of all the rows, computed when first needed */
    int has_gram;
    fsvm_index *curved;
    double *mean_products, *factors, *scratch;
    const double *mean;
} fsvm_row_factor;

/* Failure is left in the arena. */
void fsvm_row_factor_init(fsvm_row_factor *factor, const fsvm_design *design, fsvm_arena *arena);

/* For the scatter about `mean` of rows with the weights scale * weights[i]. Keeps the pointer. */
fsvm_status fsvm_row_factor_update(fsvm_row_factor *factor, const double *weights, double scale,
                                   const double *mean);

/* The vector has room for depth + 1 values, of which the last is overwritten. */
void fsvm_row_factor_solve(const fsvm_row_factor *factor, double *vector);

#endif
