/* Which method to run on a problem, and how to solve its Newton systems.
 *
 * The choice rests on estimated times, from the numbers of rows, features and non-zeros. It never
 * depends on a clock or on the number of threads, so neither does the result. */
#ifndef FSVM_LINEAR_L2_CHOICE_H
#define FSVM_LINEAR_L2_CHOICE_H

#include "linear/l2/system.h"

/* Rough times in nanoseconds: one pass of coordinate descent, and a whole fit by Newton's method
 * with a factor over the features. The latter is infinite if they are too many. */
double fsvm_l2_pass_cost(const fsvm_design *design);
double fsvm_l2_newton_cost(const fsvm_design *design, int squared);

/* The passes that coordinate descent may take before Newton's method does; 0 to skip it. */
fsvm_index fsvm_l2_choose_passes(const fsvm_l2_state *state);

int fsvm_l2_polishing_is_cheap(const fsvm_design *design);

/* May compute the state's column norms. */
fsvm_status fsvm_l2_choose_system(fsvm_l2_state *state, fsvm_l2_system_kind *kind);

#endif
