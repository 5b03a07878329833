/* Classification with the squared hinge loss and an L1 penalty, in the symbols of linear/problem.h:
 *
 *     minimise  |w|_1 + |b| / s + sum of C_i max(0, t_i e_i)^2.
 *
 * The dual is
 *
 *     maximise  sum of t_i beta_i - beta_i^2 / (4 C_i)
 *     such that t_i beta_i >= 0,  |X'beta| <= 1 in every feature,  |sum(beta)| <= 1 / s.
 *
 * The method is proximal Newton, as in newGLMNET (Yuan, Ho and Lin, 2012): minimise a quadratic
 * model of the loss plus the penalty, and search the line to that point. It stops on the relative
 * duality gap.
 *
 * With a large C, the first steps from w = 0 would make far too many weights non-zero. So the
 * penalty is multiplied by a factor lambda, which falls to 1 in stages (continuation). */
#ifndef FSVM_LINEAR_L1_SOLVE_H
#define FSVM_LINEAR_L1_SOLVE_H

#include "data/rows.h"
#include "linear/problem.h"

/* `columns` has a row for each feature. The problem has all the data's rows, in order. */
fsvm_status fsvm_l1_solve(const fsvm_rows *columns, const fsvm_linear_problem *problem,
                          const fsvm_linear_settings *settings, const fsvm_simd *simd,
                          fsvm_team team, fsvm_linear_solution *solution, fsvm_arena *arena);

/* Computes the certificate of the solution's w. Its dual point is the better of the solution's beta
 * and the one that the errors give. */
fsvm_status fsvm_l1_evaluate(const fsvm_rows *columns, const fsvm_linear_problem *problem,
                             const fsvm_simd *simd, fsvm_linear_solution *solution,
                             fsvm_arena *arena);

#endif
