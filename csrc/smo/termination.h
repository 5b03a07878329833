/* The termination check that all kernel solvers share. A solution has converged if:
 *
 *   1. m - M, plus an estimate of its rounding error, is at most tol times the scale of the scores.
 *      That is the margin of a nu-SVC, the offset of a one-class model, the squared radius of a
 *      sphere, or else the problem's unit.
 *   2. m - M is at most tol times the problem's resolution, unless the solver can get no further.
 *   3. The relative duality gap is at most 0.01, or 10 tol if that is more.
 *
 * The first is the rule of Chang and Lin (2011, section 4.1.2), made independent of scale. A solver
 * gives up at a limit, or when repeated checks show no progress. */
#ifndef FSVM_SMO_TERMINATION_H
#define FSVM_SMO_TERMINATION_H

#include "smo/state.h"

/* The violation that counts as converged. It is negative while rounding leaves no room for one. */
double fsvm_smo_termination_tolerance(const fsvm_smo_state *state, const fsvm_kkt_range *range);

/* The typical rounding error of a residual that is computed from scratch. */
double fsvm_smo_termination_rounding(const fsvm_smo_state *state);

/* A violation below this may be nothing but rounding error. */
double fsvm_smo_termination_noise(const fsvm_smo_state *state);

/* FSVM_RUNNING, or a reason to stop that holds whatever the violation is. */
fsvm_stop fsvm_smo_termination_limit(const fsvm_smo_state *state);

/* Returns m and M of a residual for all rows. Also sets the state's objective and the terms of its
 * estimated rounding error. */
fsvm_kkt_range fsvm_smo_termination_measure(fsvm_smo_state *state, const double *residual);

/* Checks the solution's residual, which must be exact. Sets its stop and, unless that is
 * FSVM_RUNNING, its certificate. */
fsvm_status fsvm_smo_termination_check(fsvm_smo_state *state, fsvm_kkt_range *range);

#endif
