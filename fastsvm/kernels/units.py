"""The units of X, which default values of γ and C must follow.

Defaults are stated for standardised features. Data in other units gets them times a power of the
size of a typical entry. That size is rounded to a power of two, so that data that is about
standardised gets exactly the stated values.
"""

import math
from typing import NamedTuple

import numpy as np
from sklearn.preprocessing import StandardScaler
from sklearn.utils.extmath import row_norms

from .._types import Array, Matrix
from .._validation import without_empty_columns
from .steps import Step, term_of

# Pairs of rows that show a typical distance. A variance this many times larger is that of outliers.
_PAIRS, _OUTLYING = 200, 32
_MOST_EXPONENT = 400  # of a unit, so that the grids stay within float64


class Units(NamedTuple):
    """The typical size of an entry that is not 0, and how many of those a row has."""

    size: float
    n_entries: float


def gamma_power(kernel: str) -> int:
    """Return p, such that a kernel stays the same if X is multiplied by u and γ divided by uᵖ."""
    return 1 if term_of(Step(kernel)).measure in ("manhattan_distance", "chi2_distance") else 2


def count_entries(X: Matrix, weight: Array | None) -> float:
    """Return how many entries of a row are not 0, as a weighted mean over the rows."""
    counts = np.asarray((X != 0).sum(axis=1)).ravel()
    return float(np.average(counts, weights=weight))


def _typical_variance(X: Matrix, weight: Array) -> float:
    """Return half the median squared distance between distinct rows, or infinity if all agree."""
    # The legacy generator, because its stream is the same in every NumPy.
    rows = np.random.RandomState(0).permutation(np.flatnonzero(weight))[:_PAIRS]
    squares = row_norms(X[rows] - X[np.roll(rows, 1)], squared=True)
    return float(np.median(squares[squares > 0])) / 2 if squares.any() else math.inf


def units_of(X: Matrix, weight: Array, centred: bool = True) -> Units:
    """Return the units of the entries' deviations from their columns' means, or else from 0."""
    (X, _), weight = without_empty_columns(X, 1), weight / weight.max()
    with np.errstate(all="ignore"):
        moments = StandardScaler(with_mean=False).fit(X, sample_weight=weight)
        total, typical = float(moments.var_.sum()), _typical_variance(X, weight)
        total = total if total <= _OUTLYING * typical else typical
        total += 0.0 if centred else float((moments.mean_**2).sum())
    n_entries = max(count_entries(X, weight), 1.0)
    if not 0 < total < math.inf:
        return Units(1.0, n_entries)
    exponent = round(math.log2(total / n_entries) / 2)
    return Units(2.0 ** min(max(exponent, -_MOST_EXPONENT), _MOST_EXPONENT), n_entries)
