/* The certificate of a point of linear/problem.h, computed from the data. The duality gap is
 *
 *     sum of C_i fsvm_loss_gap(e_i, u_i)  +  |w - X'beta|^2 / 2  +  (b / s - s sum(beta))^2 / 2.
 *
 * No term is negative, so it keeps digits that the difference of the two objectives would lose.
 * Rounding is allowed for as linear/rounding.h says. */
#ifndef FSVM_LINEAR_L2_CERTIFICATE_H
#define FSVM_LINEAR_L2_CERTIFICATE_H

#include "linear/l2/state.h"

/* Makes beta feasible, and computes the solution's certificate. */
fsvm_status fsvm_l2_certify(fsvm_l2_state *state);

/* The same, followed by a termination check. It keeps a copy of the best point. */
fsvm_status fsvm_l2_check(fsvm_l2_state *state, int patience);

/* Checks for termination at w = X'beta, with this centred intercept if that is free. */
fsvm_status fsvm_l2_check_dual(fsvm_l2_state *state, double free_bias, int patience);

/* Returns to the best point checked. The stop reason stays, unless that point meets tol. */
fsvm_status fsvm_l2_restore_best(fsvm_l2_state *state);

#endif
