/* An active-set method for a subproblem, after Scheinberg, "An efficient implementation of an
 * active set method for SVMs" (2006). Unlike that of SMO, its number of steps does not grow with
 * the condition number of the kernel matrix.
 *
 * The basic variables have equal scores within each group, and the nonbasic ones are held fixed. A
 * step moves the nonbasic variable that violates most, and the basic ones with it so that their
 * scores stay equal. If it reaches the minimum along that direction, the variable enters the basis.
 * If some variable reaches a breakpoint first, that one leaves. A direction of zero or negative
 * curvature adds nothing to the basis, so the basis never becomes singular, even if the kernel
 * matrix is singular or indefinite.
 *
 * One basic variable p of each group, the pivot, is eliminated by the equality constraint. The
 * method updates a Cholesky factor L of the reduced Hessian H = Z'KZ, where Z has a column
 * e_i - e_p for each other basic variable i. */
#ifndef FSVM_SMO_ACTIVE_SET_H
#define FSVM_SMO_ACTIVE_SET_H

#include "base/monitor.h"
#include "smo/subproblem.h"

/* Goes on until the violation is at most goal. It needs double precision, and keeps the residual up
 * to date. Takes at most limit steps, unless that is negative, and adds them to *steps. */
fsvm_status fsvm_active_set_solve(fsvm_subproblem *sub, double goal, fsvm_index limit,
                                  fsvm_index *steps, fsvm_monitor *monitor);

/* The same from a point whose free variables are mostly those of the optimum. They all enter the
 * basis first, and take Newton steps together, which saves a pass over their rows for each. */
fsvm_status fsvm_active_set_finish(fsvm_subproblem *sub, double goal, fsvm_index limit,
                                   fsvm_index *steps, fsvm_monitor *monitor);

#endif
