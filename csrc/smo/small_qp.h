/* Problems that are small enough to be one subproblem. The kernel matrix is computed once, in
 * double precision, so the solution does not depend on whether the data were dense, sparse or
 * precomputed. */
#ifndef FSVM_SMO_SMALL_QP_H
#define FSVM_SMO_SMALL_QP_H

#include "smo/state.h"

/* The most rows of such a problem. Its time and memory grow at least with the square of that. */
enum { FSVM_SMALL_QP_SIZE = 512 };

/* Fills a matrix as fsvm_dual may hold it: with the stride and the padding of smo/subproblem.h. */
fsvm_status fsvm_small_qp_compute(fsvm_gram *gram, fsvm_list rows, double *matrix);

fsvm_status fsvm_small_qp_solve(fsvm_smo_state *state);

#endif
