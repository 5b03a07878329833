/* Kernel values between a model's vectors and new rows, and their weighted sums. */
#ifndef FSVM_KERNEL_PREDICT_H
#define FSVM_KERNEL_PREDICT_H

#include "kernel/points.h"

/* Sums of kernel values around some vectors. The vectors come in groups; each has n_lines
 * coefficients, and its group says which output each line adds to. One-vs-one models have a group
 * for each class, so a kernel value is computed once for all the pairs that use it. */
typedef struct {
    const fsvm_kernel *kernel;
    const fsvm_matrix *vectors; /* unused if the kernel is precomputed */
    const fsvm_index *support;  /* if it is, the column of the new rows that holds each vector */
    fsvm_index n_vectors, n_groups, n_lines, n_outputs;
    const fsvm_index *group_starts; /* n_groups + 1 */
    const double *coefficients;     /* n_lines x n_vectors */
    const int32_t *outputs;         /* n_groups x n_lines */
} fsvm_expansion;

/* Fills the rows of x by n_outputs sums, without ever storing the kernel matrix. */
fsvm_status fsvm_predict_sums(const fsvm_expansion *model, const fsvm_matrix *x,
                              const fsvm_simd *simd, fsvm_team team, double *sums);

/* Fills the kernel matrix of the rows of x by those of y, or by themselves if y is NULL. */
fsvm_status fsvm_predict_pairwise(const fsvm_kernel *kernel, const fsvm_matrix *x,
                                  const fsvm_matrix *y, const fsvm_simd *simd, fsvm_team team,
                                  double *out);

/* sums += K(x, x[columns]) weights, in the precision that would steer a fit on x. One such pass
 * over the support vectors is the least that a fit can do. No row is named twice. */
fsvm_status fsvm_predict_roughly(const fsvm_kernel *kernel, const fsvm_matrix *x,
                                 const fsvm_index *columns, fsvm_index count, const double *weights,
                                 const fsvm_simd *simd, fsvm_team team, double *sums);

#endif
