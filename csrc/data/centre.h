/* A centre to subtract from the rows, so that their offsets do not cancel in products. */
#ifndef FSVM_DATA_CENTRE_H
#define FSVM_DATA_CENTRE_H

#include "base/arena.h"
#include "data/matrix.h"

/* A typical value of each column: its most common one, which keeps one-hot and pixel columns sparse
 * even after scaling, or else its median. NULL if the matrix is too sparse to be centred. */
fsvm_status fsvm_centre_find(const fsvm_matrix *matrix, fsvm_team team, fsvm_arena *arena,
                             const double **centre);

#endif
