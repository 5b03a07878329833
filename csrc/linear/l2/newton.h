/* The finite Newton method (Keerthi and DeCoste, 2005) for linear/problem.h.
 *
 * A squared loss makes the primal piecewise quadratic. Newton's method with an exact line search
 * then ends after a few steps, whatever the scale of the features, and the generalised Hessian
 * changes only by the rows that moved to another piece.
 *
 * The hinge and epsilon-insensitive losses have kinks, so the same steps run inside the augmented
 * Lagrangian method of linear/lagrangian.h, on the loss of linear/l2/smoothed_loss.h. As the
 * smoothing falls, few rows stay on a quadratic piece, and only those enter the Hessian. */
#ifndef FSVM_LINEAR_L2_NEWTON_H
#define FSVM_LINEAR_L2_NEWTON_H

#include "linear/l2/system.h"

/* Goes on from a state that has just been checked, until a check stops it. After max_steps, unless
 * that is negative, it stops as stalled. */
fsvm_status fsvm_l2_newton(fsvm_l2_state *state, fsvm_l2_system_kind kind, fsvm_index max_steps,
                           fsvm_arena *arena);

#endif
