/* The weighted Gram matrix of the features: the sum of weight * [x 1]'[x 1] over some rows. Its
 * last row thus holds the weighted sum of the rows, and then the sum of the weights. */
#ifndef FSVM_DATA_WEIGHTED_GRAM_H
#define FSVM_DATA_WEIGHTED_GRAM_H

#include "data/rows.h"

typedef struct {
    const fsvm_rows *rows;
    const fsvm_table *table;
    fsvm_team team;
    fsvm_index size; /* n_features + 1 */
    int most_slices;
    double *matrix; /* size x size; only the lower triangle counts */
    double *partials, *scratch;
} fsvm_weighted_gram;

/* Starts the matrix at 0. The rows must be in double precision. Failure is left in the arena. */
void fsvm_weighted_gram_init(fsvm_weighted_gram *gram, const fsvm_rows *rows, const fsvm_simd *simd,
                             fsvm_team team, fsvm_arena *arena);

void fsvm_weighted_gram_clear(fsvm_weighted_gram *gram);

/* A negative weight takes a row out again. */
fsvm_status fsvm_weighted_gram_add(fsvm_weighted_gram *gram, const fsvm_index *chosen,
                                   const double *weights, fsvm_index count);

/* A rough time to add one row, in nanoseconds. */
double fsvm_weighted_gram_cost(const fsvm_rows *rows);

#endif
