/* Block SMO: a decomposition method for problem.h at any size, as in Joachims, "Making large-scale
 * SVM learning practical" (1999), with each subproblem solved by the SMO of LIBSVM.
 *
 *     repeat
 *         reconstruct the residual of all rows, in double precision            gradient.h
 *         stop if m - M and the duality gap are small enough                   termination.h
 *         choose the phase: single precision, double precision or active set   policy.h
 *         repeat, as one outer iteration                                       iteration.h
 *             shrink                                                           shrinking.h
 *             select a working set                                             working_set.h
 *             solve its subproblem                                 subproblem.h, active_set.h
 *             update the residual of the unshrunk rows                         kernel_rows.h
 *         until m - M is small on those rows, or no longer falls               stagnation.h
 *
 * Most fits have one or two phases, both in single precision. */
#ifndef FSVM_SMO_SOLVER_H
#define FSVM_SMO_SOLVER_H

#include "smo/state.h"

fsvm_status fsvm_solver_run(fsvm_smo_state *state);

/* One phase, with no check after it. It leaves a feasible beta, and no residual or certificate. */
fsvm_status fsvm_solver_run_inexact(fsvm_smo_state *state);

#endif
