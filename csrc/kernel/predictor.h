/* A model made ready for prediction. It is read-only once built, so threads share it. It borrows
 * the model's arrays. */
#ifndef FSVM_KERNEL_PREDICTOR_H
#define FSVM_KERNEL_PREDICTOR_H

#include "kernel/one_vs_one.h"
#include "kernel/points.h"

/* Sums of kernel values around some vectors, laid out as in LIBSVM's model. The vectors come class
 * by class, and line l of the coefficients sets a vector's class against the l-th of the others.
 * A model without pairs has one class, and a line for each output. */
typedef struct {
    fsvm_kernel kernel;
    fsvm_matrix vectors;       /* unused if the kernel is precomputed */
    const fsvm_index *support; /* if it is, the column of the new rows that holds each vector */
    fsvm_index n_vectors, n_classes;
    const fsvm_index *class_sizes;
    const double *coefficients;
} fsvm_expansion;

/* Linear functions. Dense weights have a row for each feature or, if by_output, for each function.
 * Sparse ones have a row for each of the features listed, which rise. */
typedef struct {
    fsvm_matrix weights;
    const fsvm_index *features;
    int by_output;
} fsvm_hyperplanes;

typedef struct {
    const fsvm_simd *simd;
    fsvm_index n_outputs;
    const double *intercepts;
    fsvm_hyperplanes planes; /* if they have values, in place of all the rest */
    fsvm_expansion expansion;
    fsvm_points points;                 /* the vectors, sorted if they have locality */
    const double *coefficients;         /* of the points, for one output */
    fsvm_index *class_starts;           /* among the vectors */
    fsvm_sparse_weights sparse_weights; /* for several outputs, unless there are very many */
} fsvm_predictor;

/* Call once the expansion is set. The predictor must not move afterwards. */
fsvm_status fsvm_predictor_prepare(fsvm_predictor *predictor, fsvm_team team, fsvm_arena *arena);

/* Fills a line of fsvm_voting_width values for each row of x, and never holds the outputs of more
 * than a few rows. FSVM_OVERFLOW if one is not finite. */
fsvm_status fsvm_predictor_run(const fsvm_predictor *predictor, const fsvm_matrix *x,
                               const fsvm_voting *voting, fsvm_team team, void *out);

#endif
