/* The solvers of linear/problem.h. Each goes on from the state that it is given, which has been
 * judged, and returns after a verdict that ends its run. */
#ifndef FSVM_LINEAR_METHODS_H
#define FSVM_LINEAR_METHODS_H

#include "linear/system.h"

/* Gives up, as stalled, after that many passes over the rows. Negative for no such limit. */
fsvm_status fsvm_dual_cd_solve(fsvm_state *state, fsvm_index most_passes, fsvm_arena *arena);

/* Gives up likewise. */
fsvm_status fsvm_newton_solve(fsvm_state *state, fsvm_system_kind kind, fsvm_index most_steps,
                              fsvm_arena *arena);

/* Always starts afresh, from the middle of the box. */
fsvm_status fsvm_interior_point_solve(fsvm_state *state, fsvm_system_kind kind, fsvm_arena *arena);

#endif
