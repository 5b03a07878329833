/* A precomputed kernel has nothing to compute, and tiles would only transpose it. These read its
 * rows where they lie, for kernel/gram.c. A column's row of the matrix holds its values. */
#ifndef FSVM_KERNEL_STORED_H
#define FSVM_KERNEL_STORED_H

#include "kernel/gram.h"

/* As fsvm_gram_square. */
fsvm_status fsvm_stored_square(fsvm_gram *gram, fsvm_list points, void *out, fsvm_index stride);

/* As fsvm_gram_apply, keeping nothing, and in double precision whatever the workspace's. */
fsvm_status fsvm_stored_apply(fsvm_gram *gram, fsvm_list rows, fsvm_list columns,
                              const double *weights, double *sums);

#endif
