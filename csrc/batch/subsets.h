/* Cross-validates on subsets of the columns, behind a scaler that is fitted in each fold.
 *
 * A split is a choice of training and held-out rows. Its variants, such as the classes and the
 * permutations of the labels, share the scaled data and whatever the solvers prepare from it. */
#ifndef FSVM_BATCH_SUBSETS_H
#define FSVM_BATCH_SUBSETS_H

#include "batch/held_out.h"
#include "data/scaler.h"

/* Lists, end to end. List k is items[starts[k]] up to items[starts[k + 1]]. */
typedef struct {
    fsvm_index count;
    const fsvm_index *starts, *items;
} fsvm_lists;

typedef struct {
    fsvm_matrix matrix;
    fsvm_lists columns; /* of each subset. With no items, there is one: the matrix as it is */
    fsvm_scaler scaler;
    const double *gammas; /* subsets x splits: the gamma of the kernel's only term */

    fsvm_batch batch;                 /* the variants of every split, each of one problem */
    const fsvm_index *variant_starts; /* of the splits */
    const double *copies;             /* splits x rows: how often a split trains on each */
    fsvm_lists held_out;              /* places in the batch, for each split */
} fsvm_subset_problems;

/* Returns the number of decision values that one subset has in the splits before this one. */
fsvm_index fsvm_subsets_values_before(const fsvm_subset_problems *problems, fsvm_index split);

/* Fills in, for each subset, each variant's stop and its decision values on its held-out rows. The
 * stops come in zeroed. */
fsvm_status fsvm_subsets_solve(const fsvm_subset_problems *problems,
                               const fsvm_held_out_method *method, const fsvm_simd *simd,
                               fsvm_team team, double *values, uint8_t *stops);

#endif
