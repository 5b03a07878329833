"""Finds and removes large constant offsets in columns.

They change only a linear model's intercept, but their rounding errors would swamp its weights.
"""

from typing import Any

import numpy as np
import scipy.sparse as sp

from .._types import Array, Matrix
from .._validation import as_dense

# A column whose range is below this share of its size is mostly offset. Its values are then
# so close that taking one of them from the others is exact, and so is putting it back.
_NARROW = 1 / 16


def _is_narrow(values: Array) -> Any:
    """Return, for each column, whether its range is small beside the size of its values."""
    most, least, first = np.array([values.max(axis=0), values.min(axis=0), values[0]], float)
    return most / 2 - least / 2 < np.abs(first) * (_NARROW / 2)


def large_offsets(X: Matrix) -> Array | None:
    """Return each column's large offset or 0, or None if no column has one."""
    if sp.issparse(X):
        # Only a column that every row stores can have an offset, so the shortest row has them all.
        shortest = np.diff(X.indptr).argmin()
        shared = X.indices[X.indptr[shortest] : X.indptr[shortest + 1]]
        columns, counts = np.unique(X.indices[np.isin(X.indices, shared)], return_counts=True)
        columns = columns[counts == X.shape[0]]
        if len(columns) == 0:
            return None
        values = as_dense(X[:, columns])
    else:
        (columns,) = _is_narrow(X[:: len(X) // 8 + 1]).nonzero()  # a few rows rule out most columns
        if len(columns) == 0:
            return None
        values = X if len(columns) == X.shape[1] else X[:, columns]
    offsets = np.zeros(X.shape[1])
    offsets[columns] = np.where(_is_narrow(values), values[0], 0.0)
    return offsets if offsets.any() else None


def shifted(X: Matrix, offsets: Array) -> Matrix:
    """Return X + offsets. If X is sparse, the columns that move must be stored in full."""
    if not sp.issparse(X):
        return X + offsets
    X = X.copy()
    X.data += offsets[X.indices]
    return X


def shifted_columns(X: Matrix, offsets: Array) -> Matrix:
    """Return X + offsets stored by column, so that its transpose needs no further copy."""
    if not sp.issparse(X):
        return np.add(X, offsets, order="F")
    X = X.tocsc()
    for column in np.flatnonzero(offsets):
        X.data[X.indptr[column] : X.indptr[column + 1]] += offsets[column]
    return X
