/* The multiclass SVM of Crammer and Singer (2001). With f_k(x) = w_k.x + b_k:
 *
 *     minimise  sum over k of (|w_k|^2 + (b_k / s)^2) / 2  +  sum of C_i (max_k G_ik - G_iy),
 *
 *     y      the label of row i
 *     G_ik   f_k(x_i) + 1 if k is not y, and f_y(x_i) if it is
 *     C_i    the cost of row i, and s the intercept_scale, as in linear/problem.h.
 *
 * The dual has a variable u_ik for each row and class, with
 *
 *     sum over k of u_ik = 0,    u_iy >= -1,    u_ik >= 0 for the other classes,
 *
 * and at the optimum w_k = -sum of C_i u_ik x_i. G_ik is the dual objective's gradient in C_i u_ik.
 * In the notation of Keerthi et al. (2008) and LIBLINEAR, alpha_i^k = -C_i u_ik.
 *
 * A solution's w has n_columns + 1 entries for each class, and its beta holds u, row by row. */
#ifndef FSVM_LINEAR_CRAMMER_SINGER_PROBLEM_H
#define FSVM_LINEAR_CRAMMER_SINGER_PROBLEM_H

#include "linear/problem.h"

typedef struct {
    fsvm_index n_classes;
    const fsvm_index *labels;
    const double *cost;
    double intercept_scale; /* finite */
} fsvm_cs_problem;

#endif
