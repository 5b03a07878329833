/* The kernel matrices of small problems, from values that the pairs of a batch share.
 *
 * A pair's matrix is [K11 K12; K21 K22]. Each class's own square is computed once for the batch.
 * Classes are taken in groups of a few hundred rows, and the block between two groups is computed
 * once for all the pairs across it. */
#ifndef FSVM_BATCH_PAIR_GRAM_H
#define FSVM_BATCH_PAIR_GRAM_H

#include "batch/problems.h"
#include "kernel/gram.h"

typedef struct {
    const fsvm_batch *batch;
    const fsvm_points *points;
    fsvm_index n_groups, *group_starts; /* in classes */
    double **squares;                   /* NULL, or that of each class that is small enough */
} fsvm_class_groups;

fsvm_status fsvm_class_groups_init(fsvm_class_groups *groups, const fsvm_batch *batch,
                                   fsvm_arena *arena);

/* Does nothing if they would not be shared, or would not fit in these bytes. */
fsvm_status fsvm_class_groups_keep_squares(fsvm_class_groups *groups, const fsvm_points *points,
                                           double bytes, fsvm_team team, fsvm_arena *arena);

/* One thread's workspace for the pairs across two groups. It starts zeroed but for the first three.
 */
typedef struct {
    const fsvm_class_groups *groups;
    fsvm_index first, second;
    fsvm_gram gram;
    double *block, *matrix;
    fsvm_pair filled; /* whose matrix that is, in any variant */
} fsvm_pair_gram;

/* Sets problem->matrix, which lasts until the next call. The problem is small enough to have one.
 */
fsvm_status fsvm_pair_gram_fill(fsvm_pair_gram *workspace, fsvm_pair pair, fsvm_dual *problem,
                                fsvm_team team, fsvm_arena *arena);

#endif
