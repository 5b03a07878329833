/* A factor L with K = LL' up to rounding, by Cholesky's method with the largest pivot first (Fine
 * and Scheinberg, "Efficient SVM training using low-rank kernel representations", 2001). A smooth
 * kernel on few features has one with far fewer columns than rows. */
#ifndef FSVM_KERNEL_LOW_RANK_H
#define FSVM_KERNEL_LOW_RANK_H

#include "kernel/gram.h"

/* Factors the kernel matrix of the listed points, which must have an index and error scales. The
 * factor lies in the arena, by column. It has no columns if more than most_rank would be needed, or
 * if the matrix is indefinite. */
fsvm_status fsvm_low_rank_factor(const fsvm_points *points, fsvm_list rows, fsvm_index most_rank,
                                 fsvm_team team, fsvm_matrix *factor, fsvm_arena *arena);

#endif
