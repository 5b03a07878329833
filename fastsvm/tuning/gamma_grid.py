"""Fits a default grid of γ to features that are far from standardised."""

import numpy as np
from sklearn.utils.extmath import row_norms

from .._types import Array, Matrix

# Pairs of rows that show a typical distance, and by what factor a list may miss it.
_PAIRS, _MOST_MISS = 200, 64


def rescaled_gammas(gammas: Array, X: Matrix, weight: Array) -> Array:
    """The candidates, times a power of two if none of them would suit X.

    Far from 1 / distance², every candidate makes the kernel 0 between all rows, or 1.
    """
    # The legacy generator, because its stream is the same in every NumPy.
    rows = np.random.RandomState(0).permutation(np.flatnonzero(weight))[:_PAIRS]
    with np.errstate(over="ignore"):
        squares = row_norms(X[rows] - X[np.roll(rows, 1)], squared=True)
    squares = squares[(squares > 1e-250) & (squares < 1e250)]
    if not len(squares):
        return gammas
    suitable = 1 / np.median(squares)
    if gammas.min() / _MOST_MISS <= suitable <= gammas.max() * _MOST_MISS:
        return gammas
    # The list is made for standardised columns, each of which adds 2 to a squared distance.
    return np.asarray(gammas * 2.0 ** round(np.log2(2 * X.shape[1] * suitable)))
