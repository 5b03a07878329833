/* The sequential dual method of Keerthi et al. (2008) for linear/crammer_singer/problem.h.
 *
 * An update maximises the dual in all the variables of one row. Their Hessian is a multiple of the
 * identity, so that is one projection: u_i = project(u_i + G_i / (C_i (|x_i|^2 + s^2))). Shrinking
 * drops whole rows. */
#ifndef FSVM_LINEAR_CRAMMER_SINGER_DUAL_CD_H
#define FSVM_LINEAR_CRAMMER_SINGER_DUAL_CD_H

#include "linear/crammer_singer/state.h"

/* Goes on from a state that has just been checked, until a check stops it. After max_passes it
 * stops as stalled. */
fsvm_status fsvm_cs_dual_cd(fsvm_cs_state *state, fsvm_index max_passes, fsvm_arena *arena);

#endif
