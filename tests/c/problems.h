/* Random dual problems of each formulation, with room for their solutions. */
#ifndef FSVM_TESTS_PROBLEMS_H
#define FSVM_TESTS_PROBLEMS_H

#include "check.h"
#include "smo/solve.h"

typedef enum { C_SVC, SVR, ONE_CLASS, NU_SVC, NU_SVR, N_FORMULATIONS } formulation;

/* Its targets follow the first feature, with noise. Every eleventh row is fixed at 0. */
fsvm_dual problem_of(formulation kind, const fsvm_matrix *dense, double C);

/* A feasible start. */
fsvm_solution problem_start(formulation kind, const fsvm_dual *problem);

#endif
