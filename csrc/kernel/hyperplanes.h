/* Predictions of linear models. */
#ifndef FSVM_KERNEL_HYPERPLANES_H
#define FSVM_KERNEL_HYPERPLANES_H

#include "data/matrix.h"
#include "kernel/one_vs_one.h"

/* Linear functions. Dense weights have a row for each feature or, if by_output, for each function.
 * Sparse ones have a row for each of the features listed, which rise. */
typedef struct {
    fsvm_matrix weights;
    const fsvm_index *features;
    int by_output;
    double largest_norm; /* of a function's weights, if they are by output */
} fsvm_hyperplanes;

/* Call once the weights are set. */
void fsvm_hyperplanes_prepare(fsvm_hyperplanes *planes, const fsvm_simd *simd);

/* Fills a line of fsvm_voting_width values for each row of x. There is a function and an intercept
 * for each of the voting's pairs. FSVM_OVERFLOW if a value is not finite. */
fsvm_status fsvm_hyperplanes_predict(const fsvm_hyperplanes *planes, const double *intercepts,
                                     const fsvm_matrix *x, const fsvm_voting *voting,
                                     const fsvm_simd *simd, fsvm_team team, void *out,
                                     fsvm_arena *arena);

#endif
