/* The bias, KKT violation and duality gap of a point of problem.h. */
#ifndef FSVM_SMO_CERTIFICATE_H
#define FSVM_SMO_CERTIFICATE_H

#include "smo/variables.h"

typedef struct {
    const fsvm_dual *problem;
    const fsvm_variables *x;
    const double *residual; /* exact */
    double rounding;        /* differences of residuals up to this size mean nothing */
    int converged;
} fsvm_iterate;

/* Computes the certificate of any point, optimal or not. */
fsvm_status fsvm_certificate_of(const fsvm_iterate *iterate, fsvm_certificate *certificate);

/* Infinity if the gap is small enough for a converged fit. Otherwise a violation at which it is
 * likely to be, as the gap is roughly proportional to the violation. */
double fsvm_certificate_goal(const fsvm_certificate *certificate, double tol);

#endif
