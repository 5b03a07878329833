/* Random dual problems of each formulation, with room for their solutions. */
#ifndef FSVM_TESTS_PROBLEMS_H
#define FSVM_TESTS_PROBLEMS_H

#include "batch/solve.h"
#include "check.h"
#include "linear/problem.h"
#include "smo/solve.h"

typedef enum {
    C_SVC = FSVM_C_SVC,
    NU_SVC = FSVM_NU_SVC,
    SVR = FSVM_EPSILON_SVR,
    NU_SVR = FSVM_NU_SVR,
    ONE_CLASS = FSVM_ONE_CLASS,
    N_FORMULATIONS,
} formulation;

/* Its targets follow the first feature, with noise. Every eleventh row is fixed at 0. */
fsvm_dual problem_of(formulation kind, const fsvm_matrix *dense, double C);

/* A feasible start. */
fsvm_solution problem_start(formulation kind, const fsvm_dual *problem);

/* fsvm_smo_prepare and fsvm_smo_solve. */
fsvm_status problem_solve(const fsvm_matrix *x, const fsvm_kernel *kernel, const fsvm_dual *problem,
                          const fsvm_smo_settings *settings, const fsvm_simd *simd, int threads,
                          fsvm_solution *solution);

/* Classes of these sizes, which follow the first feature with noise, on all the rows but one. The
 * bounds are about C. Variant 1 fixes every third row, and variant 2 all of class 1. */
fsvm_batch batch_of(formulation kind, const fsvm_matrix *dense, const fsvm_index *class_sizes,
                    int n_classes, int n_variants, double C);

/* Puts the rows in five folds, in turn, with weight 1. */
void batch_add_folds(fsvm_batch *batch);

/* Zeroed, with room for products. */
fsvm_batch_solutions batch_solutions_for(const fsvm_batch *batch);

/* The classification of problem_of, with a penalised intercept. */
fsvm_linear_problem linear_problem_of(const fsvm_matrix *dense, int squared);

fsvm_linear_solution linear_problem_start(fsvm_index n_weights, fsvm_index n_duals);

#endif
