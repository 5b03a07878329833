/* Mehrotra's predictor-corrector method (1992) on the dual of linear/problem.h, with the normal
 * equations in the features (Ferris and Munson, 2002). Every row enters every Hessian, so a step is
 * expensive, but the number of steps hardly depends on C or on the scale of the features.
 *
 * A row has a variable 0 < a < 1 for each sign that u_i may take: u_i = t_i a for classification,
 * and the difference of two for regression. A squared loss has no upper bound. */
#ifndef FSVM_LINEAR_L2_INTERIOR_POINT_H
#define FSVM_LINEAR_L2_INTERIOR_POINT_H

#include "linear/l2/system.h"

/* Discards the state's point, starts from the middle of the box, and runs until a check stops it.
 * `kind` must be one of the two factors. */
fsvm_status fsvm_l2_interior_point(fsvm_l2_state *state, fsvm_l2_system_kind kind,
                                   fsvm_arena *arena);

#endif
