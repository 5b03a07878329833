/* Cuts points into cells of equal size and small extent, by halving along principal axes. */
#ifndef FSVM_DATA_PARTITION_H
#define FSVM_DATA_PARTITION_H

#include "data/rows.h"

/* Where a cell starts in the order, and the one before it ends. */
static inline fsvm_index fsvm_partition_start(fsvm_index count, int n_cells, int cell)
{
    return count * cell / n_cells;
}

/* Fills order with the indices 0 .. count - 1 into chosen, cell by cell, ascending within each.
 * n_cells is a power of two and at most count. The rows are in double precision. */
fsvm_status fsvm_partition(const fsvm_rows *rows, const fsvm_index *chosen, fsvm_index count,
                           int n_cells, const fsvm_simd *simd, fsvm_team team, fsvm_index *order);

#endif
