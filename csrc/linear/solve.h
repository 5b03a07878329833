/* The entry to the solvers of linear/problem.h, with either penalty. */
#ifndef FSVM_LINEAR_SOLVE_H
#define FSVM_LINEAR_SOLVE_H

#include "data/rows.h"
#include "linear/problem.h"

/* Solves problems on the same data, such as the classes of one model. Each solution starts zeroed
 * but for its arrays. With FSVM_PROXIMAL_NEWTON the penalty is L1, and the data come transposed. */
fsvm_status fsvm_linear_solve(const fsvm_matrix *data, const fsvm_linear_problem *problems,
                              fsvm_linear_solution *solutions, fsvm_index count,
                              const fsvm_linear_settings *settings, const fsvm_simd *simd,
                              fsvm_team team);

/* Computes the certificate of each solution's w and beta, and solves nothing. It may overwrite both
 * arrays. With l1 the penalty is L1, and the data come transposed. */
fsvm_status fsvm_linear_evaluate(const fsvm_matrix *data, const fsvm_linear_problem *problems,
                                 fsvm_linear_solution *solutions, fsvm_index count, int l1,
                                 const fsvm_simd *simd, fsvm_team team);

/* Solves one problem, on rows that fsvm_design_prepare has made ready. */
fsvm_status fsvm_linear_solve_one(const fsvm_rows *rows, const fsvm_linear_problem *problem,
                                  const fsvm_linear_settings *settings, const fsvm_simd *simd,
                                  fsvm_team team, fsvm_linear_solution *solution);

/* How many of these problems to solve side by side. */
int fsvm_linear_concurrency(const fsvm_rows *rows, fsvm_solver solver, fsvm_index count,
                            fsvm_team team);

/* Rough times in nanoseconds for a problem on `count` of the rows: one pass of coordinate descent,
 * and a whole fit by Newton's method. The latter is infinite if there are too many features for a
 * Cholesky factor. */
double fsvm_linear_pass_cost(const fsvm_rows *rows, fsvm_index count);
double fsvm_linear_newton_cost(const fsvm_rows *rows, fsvm_index count, int squared);

#endif
