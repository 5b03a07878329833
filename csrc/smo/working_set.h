/* Working set selection. Up to half of a working set is the free variables that entered the last
 * one most recently. The rest is the worst violators, in equal numbers from I_up and I_low, as in
 * Joachims (1999).
 *
 * To avoid a sort, position p goes to bucket p mod n_buckets, and only the worst violator of each
 * bucket is a candidate. One vector pass finds those, and they include the maximal violating
 * pair. */
#ifndef FSVM_SMO_WORKING_SET_H
#define FSVM_SMO_WORKING_SET_H

#include "simd/simd.h"
#include "smo/shrinking.h"

typedef struct {
    fsvm_index *variables; /* in the order in which they entered */
    int count;
    char *contains;
    double *keys[2][2]; /* the best score of each bucket, by group, for I_up and I_low */
    double *ranking, *spare;
    int n_buckets;
} fsvm_working_set;

/* Takes the memory for working sets of up to capacity variables. Failure is left in the arena. */
void fsvm_working_set_init(fsvm_working_set *set, fsvm_index n_variables, int capacity,
                           fsvm_arena *arena);

/* Finds the candidates for a working set of this size, and returns the new m and M. Only the
 * leading bits of scores are compared, so the midpoint of the old range is subtracted first. */
fsvm_kkt_range fsvm_working_set_scan(fsvm_working_set *set, const fsvm_unshrunk *unshrunk,
                                     const fsvm_kkt_range *old, int size, const fsvm_simd *simd);

/* Selects the next working set from the candidates of the last scan. */
void fsvm_working_set_select(fsvm_working_set *set, const fsvm_unshrunk *unshrunk,
                             const fsvm_variables *x, int size);

/* The same for the active-set phase: every free variable, or as many as leave room for a few
 * violators. */
void fsvm_working_set_select_free(fsvm_working_set *set, const fsvm_unshrunk *unshrunk,
                                  const fsvm_variables *x, int size);

/* The position of the worst violator in one of the lists, which take turns. */
fsvm_index fsvm_working_set_worst(const fsvm_working_set *set, const fsvm_unshrunk *unshrunk,
                                  const fsvm_variables *x, fsvm_index turn);

/* For another selection: clear the set, add variables that may already be in it, and fill it up to
 * this size with the worst violators. */
void fsvm_working_set_clear(fsvm_working_set *set);
void fsvm_working_set_add(fsvm_working_set *set, fsvm_index variable);
void fsvm_working_set_fill(fsvm_working_set *set, const fsvm_unshrunk *unshrunk,
                           const fsvm_variables *x, int size);

#endif
