/* A k-d tree (Bentley, 1975) whose leaves have small bounding boxes. It is grown on a sample, and
 * any row can then be sent to its leaf. A node is split in the middle of its box, not at the
 * median, so that clusters and the values of a one-hot column part cleanly. */
#ifndef FSVM_DATA_KD_TREE_H
#define FSVM_DATA_KD_TREE_H

#include "data/matrix.h"

enum { FSVM_MAX_LEAVES = 1024 };

typedef struct {
    int n_leaves;
    struct fsvm_kd_node *nodes;
} fsvm_kd_tree;

/* Some rows, sorted by their leaves. Leaves with near numbers tend to lie near each other. */
typedef struct {
    fsvm_index *order;
    uint16_t *of_row;   /* the leaf of each row in that order */
    fsvm_index *starts; /* n_leaves + 1 places in order */
    double *low, *high; /* the corners of each leaf's rows. With no rows, low is infinite */
} fsvm_leaves;

/* Grows a tree of up to n_leaves leaves, which must not exceed FSVM_MAX_LEAVES. */
fsvm_status fsvm_kd_tree_grow(fsvm_kd_tree *tree, const fsvm_matrix *rows, int n_leaves,
                              fsvm_arena *arena);

fsvm_status fsvm_kd_tree_assign(const fsvm_kd_tree *tree, const fsvm_matrix *rows, fsvm_team team,
                                fsvm_leaves *leaves, fsvm_arena *arena);

#endif
