/* Solves linear/problem.h, whose penalty is L2, by the method that the settings name.
 *
 * FSVM_AUTOMATIC tries dual coordinate descent, Newton's method and the interior point in turn,
 * each if the one before has stalled. linear/l2/choice.h says how long the first may run. */
#ifndef FSVM_LINEAR_L2_SOLVE_H
#define FSVM_LINEAR_L2_SOLVE_H

#include "data/rows.h"
#include "linear/problem.h"

/* The rows come from fsvm_design_prepare. */
fsvm_status fsvm_l2_solve(const fsvm_rows *rows, const fsvm_linear_problem *problem,
                          const fsvm_linear_settings *settings, const fsvm_simd *simd,
                          fsvm_team team, fsvm_linear_solution *solution, fsvm_arena *arena);

/* Computes the certificate of the solution's w and beta, after making beta feasible. */
fsvm_status fsvm_l2_evaluate(const fsvm_rows *rows, const fsvm_linear_problem *problem,
                             const fsvm_simd *simd, fsvm_team team, fsvm_linear_solution *solution,
                             fsvm_arena *arena);

#endif
