/* Which kernel values are negligible, so that their tiles can be skipped.
 *
 * The points are sorted by the leaves of a k-d tree. Two leaves are apart if the distance between
 * their bounding boxes proves that every value between them is below the precision's epsilon times
 * K(x, x). A sum that skips those errs by at most that much times the sum of its |weights|, which
 * is the size of one more rounding in each term, and kernel/rounding.h and smo/termination.c
 * count it as such. */
#ifndef FSVM_KERNEL_LOCALITY_H
#define FSVM_KERNEL_LOCALITY_H

#include "data/kd_tree.h"
#include "kernel/expression.h"

/* Fewer make so few tiles that most straddle a border. */
enum { FSVM_LEAST_LOCAL_POINTS = 4096 };

typedef struct {
    uint64_t words[FSVM_MAX_LEAVES / 64];
} fsvm_leaf_set;

/* The leaves of the points, or of other rows whose kernel values against the points are wanted. */
typedef struct {
    fsvm_kd_tree tree;
    fsvm_leaves leaves;
    fsvm_leaf_set
        *near[2]; /* by precision, and for each leaf: the points' leaves not apart from it */
} fsvm_locality;

/* Where most of the kernel matrix can be skipped, sorts the points by their leaves, which also
 * keeps the rows of a tile together in memory. Otherwise sets *locality to NULL. A small sample
 * settles the usual case, where little can. */
fsvm_status fsvm_locality_find(const fsvm_locality **locality, fsvm_matrix *points,
                               const fsvm_kernel *kernel, fsvm_team team, fsvm_arena *arena);

/* Sorts other rows by the points' leaves. */
fsvm_status fsvm_locality_of_others(fsvm_locality *others, const fsvm_locality *points,
                                    fsvm_matrix *rows, const fsvm_kernel *kernel, fsvm_team team,
                                    fsvm_arena *arena);

/* The points' leaves that some of these rows are near to. */
fsvm_leaf_set fsvm_locality_near(const fsvm_locality *locality, fsvm_precision precision,
                                 const fsvm_index *rows, int count);

/* The leaves that these points lie in. */
fsvm_leaf_set fsvm_locality_occupied(const fsvm_locality *locality, const fsvm_index *points,
                                     int count);

/* Returns a limit that every skipped value is below in double precision, with room for rounding. */
double fsvm_locality_negligible(const fsvm_kernel *kernel);

static inline int fsvm_leaf_sets_meet(const fsvm_leaf_set *a, const fsvm_leaf_set *b)
{
    uint64_t common = 0;
    for (int word = 0; word < FSVM_MAX_LEAVES / 64; word++)
        common |= a->words[word] & b->words[word];
    return common != 0;
}

#endif
