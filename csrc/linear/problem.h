/* The problem of a linear SVM with one weight vector. With the errors e = t - Xw - b:
 *
 *     minimise  |w|^2 / 2 + (b / s)^2 / 2 + sum of C_i loss(e_i).
 *
 *     t     the targets; for classification the labels, -1 or 1
 *     C_i   the cost of row i: C times its weight
 *     s     intercept_scale: 0 for no intercept, and infinity for a free (unpenalised) one
 *     loss  max(0, |e| - epsilon) for regression and max(0, t e) for classification, or its square
 *
 * The dual has one signed variable beta_i for each row (Ho and Lin, 2012). For classification it is
 * t_i alpha_i in the notation of LIBLINEAR (Fan et al., 2008). With u_i = beta_i / C_i:
 *
 *     maximise  sum of C_i (t_i u_i - epsilon |u_i| - D u_i^2 / 2) - |X'beta|^2 / 2
 *               - s^2 sum(beta)^2 / 2.
 *
 * A squared loss has D = 1/2. The others have D = 0 and |u_i| <= 1. Classification requires
 * t_i u_i >= 0, and a free intercept replaces the last term by the constraint sum(beta) = 0. The
 * solvers work in u, so that a row of weight k behaves like k copies.
 *
 * At the optimum w = X'beta and b = s^2 sum(beta). Both w and beta are stored, because on unscaled
 * data X'beta cancels to far fewer digits than w has. Any w and any feasible beta bracket the
 * optimum, and the solvers stop on that duality gap.
 *
 * linear/l2/ solves this problem, and linear/l1/ the one with an L1 penalty. */
#ifndef FSVM_LINEAR_PROBLEM_H
#define FSVM_LINEAR_PROBLEM_H

#include <math.h>

#include "base/history.h"
#include "base/report.h"

typedef struct {
    fsvm_index size;
    const fsvm_index *rows; /* the row of the data for each variable */
    const double *target, *cost;
    double epsilon, intercept_scale;
    int one_sided; /* classification: only errors with the sign of the label count */
    int squared;
    /* tol is relative to an objective in which each row's loss is capped at this value. A few
     * outlying targets would otherwise loosen the fit of all the other rows. */
    double ordinary_error;
} fsvm_linear_problem;

typedef struct {
    fsvm_solver solver;
    double tol;
    /* Apply tol to the KKT violation of the model X'beta, as the kernel solvers do, and not to the
     * relative duality gap. */
    int stops_on_violation;
    fsvm_index max_iter; /* Newton steps and passes over the data; negative for no limit */
    uint64_t seed;
} fsvm_linear_settings;

typedef struct {
    double primal, gap;
    double capped_primal;     /* with losses capped at ordinary_error; 0 if the solver has no cap */
    double violation;         /* of the KKT conditions */
    double equality_residual; /* |sum(beta)|, under a free intercept */
} fsvm_linear_certificate;

typedef struct {
    /* These two come in as the starting point, where beta need not be feasible. */
    double *w; /* the features' weights, then b */
    double *beta;
    double *errors; /* may be NULL; only the L2 solvers fill it */
    fsvm_history history;
    fsvm_stop stop;
    fsvm_solver solver; /* the method that ran last */
    fsvm_index iterations;
    fsvm_linear_certificate certificate;
} fsvm_linear_solution;

static inline int fsvm_linear_has_free_bias(const fsvm_linear_problem *problem)
{
    return isinf(problem->intercept_scale);
}

static inline fsvm_status fsvm_linear_certificate_status(const fsvm_linear_certificate *certificate)
{
    return isfinite(certificate->primal) && !isnan(certificate->gap) ? FSVM_OK : FSVM_OVERFLOW;
}

/* Makes sum(beta) = 0 by scaling down the variables that have the sign of the sum. */
void fsvm_linear_balance(const fsvm_linear_problem *problem, double *beta);

#endif
