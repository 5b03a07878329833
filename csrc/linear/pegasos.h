/* Pegasos (Shalev-Shwartz, Singer and Srebro, 2007): stochastic subgradient descent on
 *
 *     alpha |w|^2 / 2 + mean hinge loss.
 *
 * Step t has the length 1 / (alpha (t + delay)). The delay keeps the first steps short, in place
 * of the paper's projection. With g_t the negative subgradient of the loss on batch t,
 *
 *     sums = sum of g_t,    w = sums / (alpha (t + delay)),
 *
 * so a step touches only its rows' non-zeros. So does the average of the iterates, in which
 * iterate t has the weight t (t + delay). After T steps their weighted sum is
 *
 *     (T (T + 1) / 2 * sums - lags) / alpha,    lags = sum of t (t - 1) / 2 * g_t. */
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

    /* Model m separates the class first_class + m from the rest, and has n_columns + 1 entries in
     * each array. The last of sums is the intercept itself, and the last of lags is the weighted
     * sum of its iterates. */
    fsvm_index n_models, first_class;
    double *sums, *lags;
} fsvm_pegasos;

fsvm_status fsvm_pegasos_run(const fsvm_pegasos *pegasos, const fsvm_simd *simd, fsvm_team team);

#endif
