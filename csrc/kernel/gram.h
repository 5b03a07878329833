/* Blocks of the kernel matrix among prepared points, and its products with a vector. Points are
 * named by lists of their indices. */
#ifndef FSVM_KERNEL_GRAM_H
#define FSVM_KERNEL_GRAM_H

#include "kernel/tiler.h"

typedef struct {
    const fsvm_index *index; /* NULL for 0, 1, 2 and so on */
    fsvm_index count;
} fsvm_list;

/* The workspace for one precision and one team. */
typedef struct {
    fsvm_team team;
    fsvm_columns columns;
    struct fsvm_gram_worker *workers;
    void *weights;
    double *precomputed_sums; /* scratch with a value for each point; NULL for other kernels */
    double cost;              /* of one entry, in nanoseconds */
    fsvm_index entries;       /* computed so far */
} fsvm_gram;

/* Columns will be rows of source: points->rows[precision], or from fsvm_points_prepare_others.
 * capacity is the most columns that a call is likely to have. Failure is left in the arena. */
void fsvm_gram_init(fsvm_gram *gram, const fsvm_points *points, const fsvm_rows *source,
                    fsvm_index capacity, fsvm_team team, fsvm_arena *arena);

/* out[i * stride + j] = K(rows[i], columns[j]), in the workspace's precision. That must be double
 * if the kernel is precomputed. */
fsvm_status fsvm_gram_block(fsvm_gram *gram, fsvm_list rows, fsvm_list columns, void *out,
                            fsvm_index stride);

/* The block of some points against themselves: exactly symmetric, for half the work. */
fsvm_status fsvm_gram_square(fsvm_gram *gram, fsvm_list points, void *out, fsvm_index stride);

/* sums[i] += the sum over j of K(rows[i], columns[j]) * weights[j]. Where keep and keep[j] are not
 * NULL, column j of that block is also stored there, in single precision. Where the columns are
 * points too, negligible values are skipped: see locality.h. */
fsvm_status fsvm_gram_apply(fsvm_gram *gram, fsvm_list rows, fsvm_list columns,
                            const double *weights, float *const *keep, double *sums);

/* The same where the columns are the first n_columns of the rows, so that their square part is
 * symmetric and only half of it is computed. */
fsvm_status fsvm_gram_apply_leading(fsvm_gram *gram, fsvm_list rows, fsvm_index n_columns,
                                    const double *weights, double *sums);

#endif
