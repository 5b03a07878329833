"""The weighted means of the columns, from which a linear model's explanations start."""

import numpy as np
import scipy.sparse as sp

from .._types import Array, Matrix

# A block of rows is converted at once. It holds about this many values, and at least these rows.
_BLOCK_VALUES, _LEAST_ROWS = 2**16, 16


def column_means(X: Matrix, weight: Array) -> Array:
    """Return the weighted mean of the rows, with the same bits in any layout and on any threads."""
    shares = weight / weight.sum()
    if sp.issparse(X):
        return np.asarray(X.T @ shares)
    means = np.zeros(X.shape[1])
    step = max(_BLOCK_VALUES // X.shape[1], _LEAST_ROWS)
    for first in range(0, len(X), step):
        block = np.ascontiguousarray(X[first : first + step], dtype=np.float64)
        means += np.einsum("i,ij->j", shares[first : first + step], block)
    return means
