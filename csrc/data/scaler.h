/* scikit-learn's StandardScaler and MinMaxScaler, fitted on the training rows of a fold. */
#ifndef FSVM_DATA_SCALER_H
#define FSVM_DATA_SCALER_H

#include "data/matrix.h"

typedef enum { FSVM_NO_SCALER, FSVM_STANDARD_SCALER, FSVM_MIN_MAX_SCALER } fsvm_scaler_kind;

typedef struct {
    fsvm_scaler_kind kind;
    int with_mean, with_std; /* of the standard scaler */
    /* The other maps each column's range to [low, high], unless that is below least_range. */
    double low, high, least_range;
    int clips;
} fsvm_scaler;

/* Writes `count` columns of every row of x, which is plain and dense, to out. They are scaled as if
 * the scaler had been fitted on copies[i] copies of row i. At least one row must have a copy. */
fsvm_status fsvm_scaler_transform(const fsvm_scaler *scaler, const fsvm_matrix *x,
                                  const fsvm_index *columns, fsvm_index count, const double *copies,
                                  double *out, fsvm_arena *arena);

#endif
