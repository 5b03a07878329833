/* Matrix products that, unlike those of a BLAS, have the same bits on any number of threads. */
#ifndef FSVM_DATA_PRODUCT_H
#define FSVM_DATA_PRODUCT_H

#include "data/matrix.h"

/* Up to this many rows or columns, a tile would be mostly padding. */
enum { FSVM_FEW_FOR_TILES = 3 };

/* out = left * right, or left * right' if transposed. right and out are dense. */
typedef struct {
    fsvm_matrix left, right;
    int transposed;
    double *out;
} fsvm_product;

fsvm_status fsvm_product_compute(const fsvm_product *product, const fsvm_simd *simd,
                                 fsvm_team team);

#endif
