/* The certificate of a point of linear/crammer_singer/problem.h, computed from the data. With l_ik
 * the lower bound of u_ik, the duality gap is
 *
 *     sum of C_i (u_ik - l_ik) (max G_i - G_ik)  +  |w - dual_w|^2 / 2.
 *
 * No term is negative, so it keeps digits that the difference of the two objectives would lose.
 * Rounding is allowed for as linear/rounding.h says. */
#ifndef FSVM_LINEAR_CRAMMER_SINGER_CERTIFICATE_H
#define FSVM_LINEAR_CRAMMER_SINGER_CERTIFICATE_H

#include "linear/crammer_singer/state.h"
#include "linear/range.h"
#include "linear/rounding.h"

/* One row's terms. The shortfall of class k is max G_i - G_ik. */
typedef struct {
    double largest;   /* max G_i */
    double loss, gap; /* divided by C_i */
    double violation; /* the largest shortfall of a variable above its bound */
    /* For shrinking: the least shortfall of a variable at its bound, or of any if -1 < u_iy < 0. */
    double clearance;
} fsvm_cs_row;

/* Inline, because coordinate descent calls it for every update. */
static inline fsvm_cs_row fsvm_cs_certify_row(const fsvm_cs_state *state, fsvm_index i,
                                              const double *gradient)
{
    const fsvm_index n_classes = state->problem->n_classes, label = state->problem->labels[i];
    const double *u = state->u + i * n_classes;
    fsvm_cs_row row = {gradient[0], 0, 0, 0, INFINITY};
    for (fsvm_index k = 1; k < n_classes; k++)
        row.largest = fsvm_greater(row.largest, gradient[k]);
    for (fsvm_index k = 0; k < n_classes; k++) {
        const double shortfall = fsvm_soft_threshold(row.largest - gradient[k],
                                                     FSVM_ERROR_ROUNDING * (1 + fabs(row.largest)));
        const double slack = u[k] - fsvm_cs_lower_bound(state, i, k);
        row.loss += k == label ? shortfall : 0;
        row.gap += slack * shortfall;
        row.violation = slack > 0 ? fsvm_greater(row.violation, shortfall) : row.violation;
        row.clearance = slack == 0 || u[label] != floor(u[label])
                            ? fsvm_lesser(row.clearance, shortfall)
                            : row.clearance;
    }
    return row;
}

/* Computes the solution's certificate. */
fsvm_status fsvm_cs_certify(fsvm_cs_state *state);

/* The same, followed by a termination check. It keeps a copy of the best point. */
fsvm_status fsvm_cs_check(fsvm_cs_state *state, int patience);

/* Returns to the best point checked. The stop reason stays, unless that point meets tol. */
fsvm_status fsvm_cs_restore_best(fsvm_cs_state *state);

#endif
