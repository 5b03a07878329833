/* The variables that a descent still considers, in arrays by position for the vector sweeps. */
#ifndef FSVM_SMO_ACTIVE_H
#define FSVM_SMO_ACTIVE_H

#include "base/arena.h"
#include "smo/variables.h"

typedef struct {
    fsvm_index count;
    fsvm_index *variable, *row;
    /* Padded to a multiple of FSVM_MAX_LANES, with entries that cannot move. */
    double *residual, *rise_offset[2], *fall_offset[2];
    fsvm_index *position; /* of each variable, or -1 */
    fsvm_index *kept;     /* the positions that fsvm_active_sift chose */
} fsvm_active;

/* Failure is left in the arena. */
void fsvm_active_init(fsvm_active *active, const fsvm_variables *x, fsvm_arena *arena);

/* Takes in every variable that is neither fixed nor retired. */
void fsvm_active_fill(fsvm_active *active, const fsvm_variables *x, const fsvm_index *rows,
                      const double *residual, const char *retired);

/* Call when the variable at a position has moved. */
void fsvm_active_refresh(fsvm_active *active, const fsvm_variables *x, fsvm_index position);

/* Lists in kept, and counts, the positions that are in some violating pair, or nearly. */
fsvm_index fsvm_active_sift(fsvm_active *active, const fsvm_extremes *extremes);

/* Drops all but those. */
void fsvm_active_shrink(fsvm_active *active, const fsvm_variables *x, fsvm_index count);

#endif
