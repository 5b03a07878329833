/* Support vectors as the columns of tiles, packed once. A batch gives each new row a lane, which
 * wastes all lanes but one on a single row. Here that row meets a vector in every lane, or looks up
 * its own few features in an index. The kernel values have the same bits either way. */
#ifndef FSVM_KERNEL_PACKED_VECTORS_H
#define FSVM_KERNEL_PACKED_VECTORS_H

#include "kernel/tiler.h"

/* Starts zeroed. Threads may share it. */
typedef struct {
    fsvm_index requests, is_ready; /* atomic */
    fsvm_columns *blocks;
    fsvm_index n_blocks;
    fsvm_arena arena;
} fsvm_packed_vectors;

/* Returns whether this many new rows should be taken one by one, past the packed vectors. The
 * second time that they should, it packs the vectors: a model that only predicts once, or only
 * predicts batches, is spared the time and the memory. Every call must pass the same vectors. */
int fsvm_packed_vectors_request(fsvm_packed_vectors *packed, const fsvm_points *vectors,
                                fsvm_index n_rows);

void fsvm_packed_vectors_release(fsvm_packed_vectors *packed);

/* Makes one thread's scratch space for these new rows, which stand in the place of the vectors in a
 * copy of their points. */
void fsvm_packed_vectors_init_tiler(const fsvm_packed_vectors *packed, const fsvm_points *new_rows,
                                    fsvm_tiler *tiler, fsvm_arena *arena);

/* Fills the kernel values between one of the new rows and all the vectors. values needs room for
 * FSVM_MAX_LANES more. */
void fsvm_packed_vectors_compute(const fsvm_packed_vectors *packed, const fsvm_points *new_rows,
                                 fsvm_index row, fsvm_tiler *tiler, double *values);

#endif
