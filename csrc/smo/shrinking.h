/* Shrinking (Joachims, 1999; Chang and Lin, 2011, section 5.1). A variable that is in no violating
 * pair is likely to stay where it is, so it leaves the problem until the next gradient
 * reconstruction, and its residual is no longer updated.
 *
 * The others are packed into contiguous arrays for the vector searches. An index into those is a
 * position. */
#ifndef FSVM_SMO_SHRINKING_H
#define FSVM_SMO_SHRINKING_H

#include "base/arena.h"
#include "smo/variables.h"

typedef struct {
    fsvm_index count;
    fsvm_index *variable, *row;
    /* Padded to a multiple of FSVM_MAX_LANES, with entries outside I_up and I_low. */
    double *residual, *up_offset[2], *low_offset[2];
    fsvm_index *position; /* of each variable, or -1 */
    fsvm_index *kept;     /* the positions that fsvm_shrinking_select chose */
} fsvm_unshrunk;

/* Failure is left in the arena. */
void fsvm_shrinking_init(fsvm_unshrunk *unshrunk, const fsvm_variables *x, fsvm_arena *arena);

/* Unshrinks every variable that is neither fixed nor screened. */
void fsvm_shrinking_reset(fsvm_unshrunk *unshrunk, const fsvm_variables *x, const fsvm_index *rows,
                          const double *residual, const char *screened);

/* Call when the variable at a position has moved. */
void fsvm_shrinking_refresh(fsvm_unshrunk *unshrunk, const fsvm_variables *x, fsvm_index position);

/* Lists and counts the positions that would be in a violating pair, if this were m and M. */
fsvm_index fsvm_shrinking_list(const fsvm_unshrunk *unshrunk, const fsvm_kkt_range *range,
                               fsvm_index *kept);

/* Lists in kept, and counts, the positions that are in some violating pair, or nearly. */
fsvm_index fsvm_shrinking_select(fsvm_unshrunk *unshrunk, const fsvm_kkt_range *range);

/* Shrinks all but the first count positions in kept. */
void fsvm_shrinking_apply(fsvm_unshrunk *unshrunk, const fsvm_variables *x, fsvm_index count);

#endif
