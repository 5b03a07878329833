/* Pegasos (Shalev-Shwartz, Singer and Srebro, 2007): stochastic subgradient steps on
 *
 *     alpha |w|^2 / 2 + mean hinge loss,
 *
 * of length 1 / (alpha (t + delay)). The delay keeps the first steps from overshooting, which the
 * paper does by a projection. Then w = sums / (alpha (t + delay)), so a step touches only its rows'
 * non-zeros. The average gives iterate t the weight t (t + delay), and is kept the same way. */
#ifndef FSVM_LINEAR_PEGASOS_H
#define FSVM_LINEAR_PEGASOS_H

#include "data/matrix.h"

typedef struct {
    const fsvm_matrix *data;
    const fsvm_index *order; /* the rows to visit */
    fsvm_index visits, batch_size;
    const fsvm_index *labels;
    const double *weights;
    double alpha, delay;
    double steps_done;
    int fit_intercept;

    /* Model m takes the class first_class + m for positive. It has a line of n_columns + 1 in each
     * array. The last entry of sums is the intercept itself, and that of lags its weighted sum. The
     * weighted sum of w after T steps is (T (T + 1) / 2 * sums - lags) / alpha. */
    fsvm_index n_models, first_class;
    double *sums, *lags;
} fsvm_pegasos;

fsvm_status fsvm_pegasos_run(const fsvm_pegasos *stream, const fsvm_simd *simd, fsvm_team team);

#endif
