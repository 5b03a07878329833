/* A product with the kernel matrix, in strips of rows that threads take with no step in common. */
#ifndef FSVM_KERNEL_STRIPS_H
#define FSVM_KERNEL_STRIPS_H

#include "kernel/gram.h"

/* The sums of fsvm_gram_apply, beside a chore as in fsvm_threads_run_beside. The chore may use
 * gram, which here only names the points and counts the entries. rows must have an index. */
fsvm_status fsvm_strips_apply(fsvm_gram *gram, fsvm_team team, fsvm_list rows, fsvm_list columns,
                              const double *weights, double *sums, fsvm_chore chore);

#endif
