/* All the dot products among dense rows that are few and very long.
 *
 * Tiles would stream such rows from memory once for each panel. Here each band of features is read
 * once, and adds to all the products while it is in the processor's cache. */
#ifndef FSVM_DATA_ROW_PRODUCTS_H
#define FSVM_DATA_ROW_PRODUCTS_H

#include "data/rows.h"

/* Sets the products of rows in double precision, if they are dense and wide. */
fsvm_status fsvm_row_products_add(fsvm_rows *rows, const fsvm_simd *simd, fsvm_team team,
                                  fsvm_arena *arena);

#endif
