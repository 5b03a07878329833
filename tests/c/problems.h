/* Random dual problems of each formulation, with room for their solutions. */
#ifndef FSVM_TESTS_PROBLEMS_H
#define FSVM_TESTS_PROBLEMS_H

#include "check.h"
#include "linear/problem.h"
#include "smo/solve.h"

typedef enum { C_SVC, SVR, ONE_CLASS, NU_SVC, NU_SVR, N_FORMULATIONS } formulation;

/* Its targets follow the first feature, with noise. Every eleventh row is fixed at 0. */
fsvm_dual problem_of(formulation kind, const fsvm_matrix *dense, double C);

/* A feasible start. */
fsvm_solution problem_start(formulation kind, const fsvm_dual *problem);

/* The classification of problem_of, with a penalised intercept. */
fsvm_linear_problem linear_problem_of(const fsvm_matrix *dense, int squared);

fsvm_linear_solution linear_problem_start(fsvm_index n_weights, fsvm_index n_duals);

#endif
