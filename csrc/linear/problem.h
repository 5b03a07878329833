/* The problem of every linear SVM with a squared penalty. With errors e = t - Xw - b:
 *
 *     minimise  |w|^2 / 2 + (b / s)^2 / 2 + sum of C_i loss(e_i),
 *
 * where the loss is max(0, |e| - epsilon) or its square. For classification t is the label, and
 * only errors with the label's sign count. s = 0 stands for no intercept, and infinity for a free
 * one.
 *
 * The dual has one signed variable for each row, as in smo/problem.h, with w = X'beta and
 * b = s^2 sum(beta). Solvers work in shares a_i = beta_i / C_i, so that a weight acts as copies.
 * They keep w beside beta, because on unscaled data X'beta cancels to far fewer digits than w has.
 * Any w and any feasible beta bracket the optimum, and the solvers stop on that gap. */
#ifndef FSVM_LINEAR_PROBLEM_H
#define FSVM_LINEAR_PROBLEM_H

#include "base/history.h"
#include "base/status.h"

typedef struct {
    fsvm_index size;
    const fsvm_index *rows; /* the row of the data for each variable */
    const double *target, *cost;
    double epsilon, intercept_scale;
    int one_sided, squared;
    double unit; /* what a tolerance on the KKT violation is relative to */
} fsvm_linear_problem;

typedef enum {
    FSVM_AUTOMATIC,
    FSVM_DUAL_CD,
    FSVM_NEWTON,
    FSVM_INTERIOR_POINT,
    FSVM_PROXIMAL_NEWTON, /* for the L1 penalty */
} fsvm_linear_method;

typedef struct {
    fsvm_linear_method method;
    double tol;
    /* Stop as the kernel solvers do: on the KKT violation of the model X'beta. */
    int stops_on_violation;
    fsvm_index max_iter; /* Newton steps and passes over the data; negative for no limit */
    uint64_t seed;
} fsvm_linear_settings;

typedef struct {
    double primal, gap;
    double violation, equality_residual;
} fsvm_linear_certificate;

typedef struct {
    double *w;      /* the features' weights, then b. Comes in as the start, as does beta */
    double *beta;   /* need not be feasible */
    double *errors; /* may be NULL; left alone under the L1 penalty and in the joint problem */
    fsvm_history history;
    fsvm_status status;
    fsvm_stop stop;
    fsvm_linear_method method; /* that had the last word */
    fsvm_index iterations;
    fsvm_linear_certificate certificate;
} fsvm_linear_solution;

#endif
