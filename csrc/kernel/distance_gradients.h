/* How a weighted sum of the distances among some rows changes as each row moves. A metric is learnt
 * by descending such sums. */
#ifndef FSVM_KERNEL_DISTANCE_GRADIENTS_H
#define FSVM_KERNEL_DISTANCE_GRADIENTS_H

#include "data/matrix.h"

/* Row j of out becomes the sum over i of weights[i][j] times the measure's direction from row j
 * towards row i. The rows must be dense and plain. It runs on the calling thread. */
fsvm_status fsvm_distance_gradients_compute(fsvm_measure measure, const fsvm_matrix *x,
                                            const double *weights, const fsvm_simd *simd,
                                            double *out);

#endif
