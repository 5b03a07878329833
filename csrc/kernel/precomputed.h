/* The operations of kernel/gram.h for a precomputed kernel. They read the matrix in place, as tiles
 * would only transpose it. Column j of the kernel matrix is read from row j of the data. */
#ifndef FSVM_KERNEL_PRECOMPUTED_H
#define FSVM_KERNEL_PRECOMPUTED_H

#include "kernel/gram.h"

/* Implements fsvm_gram_square for a precomputed kernel. */
fsvm_status fsvm_precomputed_square(fsvm_gram *gram, fsvm_list points, void *out,
                                    fsvm_index stride);

/* Implements fsvm_gram_apply with keep = NULL. It always sums in double precision. */
fsvm_status fsvm_precomputed_apply(fsvm_gram *gram, fsvm_list rows, fsvm_list columns,
                                   const double *weights, double *sums);

/* Implements fsvm_gram_block in double precision. A row of the block is read from a row of the
 * data. */
fsvm_status fsvm_precomputed_block(fsvm_gram *gram, fsvm_list rows, fsvm_list columns, double *out,
                                   fsvm_index stride);

/* Compares p'K with Kp for a random p, in one pass over a dense square matrix. *asymmetry is their
 * largest difference, relative to their size. It is NaN if an entry is not finite. */
fsvm_status fsvm_precomputed_check(const fsvm_matrix *matrix, const fsvm_simd *simd, fsvm_team team,
                                   double *asymmetry);

#endif
