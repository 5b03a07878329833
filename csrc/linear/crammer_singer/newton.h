/* Semismooth Newton steps on the primal of linear/crammer_singer/problem.h, inside the augmented
 * Lagrangian method of linear/lagrangian.h. With its multipliers v and smoothing mu,
 *
 *     u_i = project(z_i / mu),    z_i = G_i + mu v_i,
 *
 * and the gradient of the smoothed primal is w - dual_w. z is updated along with w and not
 * recomputed, because a small mu would magnify the rounding of G. */
#ifndef FSVM_LINEAR_CRAMMER_SINGER_NEWTON_H
#define FSVM_LINEAR_CRAMMER_SINGER_NEWTON_H

#include "linear/crammer_singer/state.h"

/* Goes on from a state that has just been checked, until a check stops it. */
fsvm_status fsvm_cs_newton(fsvm_cs_state *state, fsvm_arena *arena);

#endif
