/* Solves linear/crammer_singer/problem.h to a relative duality gap of tol. Dual coordinate descent
 * runs for about the time that Newton's method would take, and then that takes over. */
#ifndef FSVM_LINEAR_CRAMMER_SINGER_SOLVE_H
#define FSVM_LINEAR_CRAMMER_SINGER_SOLVE_H

#include "data/matrix.h"
#include "linear/crammer_singer/problem.h"

fsvm_status fsvm_cs_solve(const fsvm_matrix *data, const fsvm_cs_problem *problem,
                          fsvm_linear_solution *solution, const fsvm_linear_settings *settings,
                          const fsvm_simd *simd, fsvm_team team);

/* Computes the certificate of the solution's w and beta without solving. It may overwrite both. */
fsvm_status fsvm_cs_evaluate(const fsvm_matrix *data, const fsvm_cs_problem *problem,
                             fsvm_linear_solution *solution, const fsvm_simd *simd, fsvm_team team);

#endif
