/* The entry to the solvers of linear/problem.h. */
#ifndef FSVM_LINEAR_SOLVE_H
#define FSVM_LINEAR_SOLVE_H

#include "data/matrix.h"
#include "linear/problem.h"

/* Solves problems on the same data, such as the classes of one model. Each solution is zeroed, but
 * for its arrays. With FSVM_PROXIMAL_NEWTON the penalty is L1, and the data come transposed. */
fsvm_status fsvm_linear_solve(const fsvm_matrix *data, const fsvm_linear_problem *problems,
                              fsvm_linear_solution *solutions, fsvm_index count,
                              const fsvm_linear_settings *settings, const fsvm_simd *simd,
                              fsvm_team team);

#endif
