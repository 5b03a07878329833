/* Platt's sigmoid (1999), P(positive) = 1 / (1 + exp(A f + B)), by Newton's method with
 * backtracking, as in Lin, Lin and Weng (2007). A is always negative, so that the probabilities
 * keep the order of f even where the held-out values show none. */
#ifndef FSVM_BATCH_SIGMOID_H
#define FSVM_BATCH_SIGMOID_H

#include "base/status.h"

enum { FSVM_N_FOLDS = 5 };

typedef struct {
    fsvm_index size;
    const double *signs, *weights;
    const double *fitted;    /* f, to which the sigmoid will be applied */
    const fsvm_index *folds; /* the one that held each row out, or -1 */
    const double *by_fold;   /* FSVM_N_FOLDS x size: each fold's own f, on all the rows */
    double accuracy;         /* of those values */
} fsvm_sigmoid_sample;

/* Fits it to the held-out values. Each fold has an intercept and a scale of its own, which with a
 * small C or a rare class can differ by far more than f varies. So its values are first given the
 * mean and about the spread of f, as measured on the rows that it trained on. held_out, of `size`,
 * is filled with the values that result. */
void fsvm_sigmoid_fit(const fsvm_sigmoid_sample *sample, double *held_out, double a_and_b[2]);

/* The standard deviation over the rows with weight. */
double fsvm_sigmoid_spread(const double *values, const double *weights, fsvm_index size);

#endif
