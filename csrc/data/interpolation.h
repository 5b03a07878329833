/* Functions of single columns that are linear between their knots, and level beyond them. */
#ifndef FSVM_DATA_INTERPOLATION_H
#define FSVM_DATA_INTERPOLATION_H

#include "data/matrix.h"

/* Function j reads column columns[j] of the data. Column j of the knots, which are plain and dense,
 * has at least two values, and they rise. */
typedef struct {
    const fsvm_index *columns;
    fsvm_matrix knots;
    const double *heights; /* one for each knot */
} fsvm_interpolation;

/* Writes a row of all the functions' values for each row of x, which is plain and dense. */
void fsvm_interpolation_apply(const fsvm_interpolation *functions, const fsvm_matrix *x,
                              double *out);

#endif
