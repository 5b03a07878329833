/* The eigenproblem of a symmetric tridiagonal matrix, by Cuppen's divide and conquer (1981). */
#ifndef FSVM_DATA_TRIDIAGONAL_H
#define FSVM_DATA_TRIDIAGONAL_H

#include "data/matrix.h"

/* Replaces the diagonal by the eigenvalues, in ascending order. vectors gets a row for each, unless
 * it is NULL. off_diagonal[i] is entry (i, i + 1). The norm must be of the order of 1, or 0. */
fsvm_status fsvm_tridiagonal_solve(double *diagonal, const double *off_diagonal, fsvm_index size,
                                   const fsvm_simd *simd, fsvm_team team, double *vectors);

#endif
