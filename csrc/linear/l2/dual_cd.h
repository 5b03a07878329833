/* Dual coordinate descent with shrinking for linear/problem.h: Hsieh et al. (2008) for
 * classification, and Ho and Lin (2012) for regression.
 *
 * An update maximises the dual in one beta_i and keeps X'beta up to date, at the cost of that row's
 * non-zeros. It is the fastest method on sparse, well-scaled data, and very slow on unscaled data.
 *
 * Neither paper has a free intercept. Here it is the multiplier of sum(beta) = 0 in an augmented
 * Lagrangian with the term rho sum(beta)^2 / 2, and is updated after every epoch. */
#ifndef FSVM_LINEAR_L2_DUAL_CD_H
#define FSVM_LINEAR_L2_DUAL_CD_H

#include "linear/l2/state.h"

/* Goes on from a state that has just been checked, until a check stops it. After max_passes, unless
 * that is negative, it stops as stalled. */
fsvm_status fsvm_l2_dual_cd(fsvm_l2_state *state, fsvm_index max_passes, fsvm_arena *arena);

#endif
