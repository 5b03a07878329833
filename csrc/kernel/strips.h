/* A product with the kernel matrix in independent strips of rows. Threads never wait for each
 * other, so one of them can do other work meanwhile. */
#ifndef FSVM_KERNEL_STRIPS_H
#define FSVM_KERNEL_STRIPS_H

#include "kernel/gram.h"

/* The sums of fsvm_gram_apply, while the calling thread runs an overlapped task as in
 * fsvm_threads_run_overlapped. That task may use gram: this function only reads its points and adds
 * to its count of entries. rows must have an index. */
fsvm_status fsvm_strips_apply(fsvm_gram *gram, fsvm_team team, fsvm_list rows, fsvm_list columns,
                              const double *weights, double *sums, fsvm_overlapped_task overlapped);

#endif
