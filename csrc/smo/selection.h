/* Chooses each round's block: the free variables that joined last, and the worst violators.
 *
 * The active variables are dealt into buckets, and only the worst of each bucket in each direction
 * competes. That takes one vector pass, loses little, and never loses the very worst. */
#ifndef FSVM_SMO_SELECTION_H
#define FSVM_SMO_SELECTION_H

#include "simd/simd.h"
#include "smo/active.h"

typedef struct {
    fsvm_index *members; /* variables, the newest last */
    int count;
    char *is_member;
    double *keys[2][2]; /* by group, then for rises and falls */
    double *ranking, *spare;
    int n_buckets;
} fsvm_selection;

/* For blocks of up to capacity. Failure is left in the arena. */
void fsvm_selection_init(fsvm_selection *selection, fsvm_index n_variables, int capacity,
                         fsvm_arena *arena);

/* Finds the candidates for a block of this size, and with them the new extremes. It sees finest
 * around the levels of the old ones. */
fsvm_extremes fsvm_selection_scan(fsvm_selection *selection, const fsvm_active *active,
                                  const fsvm_extremes *old, int size, const fsvm_simd *simd);

/* Replaces the members, from the last scan. */
void fsvm_selection_choose(fsvm_selection *selection, const fsvm_active *active,
                           const fsvm_variables *x, int size);

/* The same, with every free variable, or as many as leave room for a few others. */
void fsvm_selection_choose_wide(fsvm_selection *selection, const fsvm_active *active,
                                const fsvm_variables *x, int size);

#endif
