/* The eigenvalues and eigenvectors of a symmetric matrix. Unlike LAPACK's, they have the same bits
 * on any number of threads, and their computation can be interrupted. */
#ifndef FSVM_DATA_SPECTRUM_H
#define FSVM_DATA_SPECTRUM_H

#include "data/matrix.h"

/* Of the symmetric part of a dense, square matrix; FSVM_OVERFLOW if it is not finite. The values
 * ascend. vectors gets a row for each, unless it is NULL. Both are exact for a matrix that differs
 * by some roundings of its norm. */
fsvm_status fsvm_spectrum_find(const fsvm_matrix *matrix, const fsvm_simd *simd, fsvm_team team,
                               double *values, double *vectors);

#endif
