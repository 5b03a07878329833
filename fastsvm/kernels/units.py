"""The units of X, which default values of γ and C must follow.

Defaults are stated for standardised features. Data in other units gets them times a power of the
size of a typical entry. That size is rounded to a power of two, so that data that is about
standardised gets exactly the stated values.
"""

import math
from functools import cache
from typing import NamedTuple

import numpy as np
from sklearn.preprocessing import StandardScaler
from sklearn.utils.extmath import row_norms

from .._types import Array, Matrix
from .._validation import without_empty_columns
from .steps import Step, term_of

# Rows that show a typical distance. A variance this many times larger is that of outliers.
_SAMPLE_ROWS, _OUTLYING = 200, 32
_MOST_EXPONENT = 400  # of a unit, so that the grids stay within float64


class Units(NamedTuple):
    """The typical size of an entry that is not 0, and how many of those a row has."""

    size: float
    n_entries: float
    small_size: float  # the same in the columns of small entries, where their units differ


@cache
def gamma_power(kernel: str) -> int:
    """Return p, such that a kernel stays the same if X is multiplied by u and γ divided by uᵖ."""
    return 1 if term_of(Step(kernel)).measure in ("manhattan_distance", "chi2_distance") else 2


def count_entries(X: Matrix, weight: Array | None) -> float:
    """Return how many entries of a row are not 0, as a weighted mean over the rows."""
    counts = np.asarray((X != 0).sum(axis=1)).ravel()
    return float(np.average(counts, weights=weight))


def power_of_two_near(size: float) -> float:
    return 2.0 ** min(max(round(math.log2(size)), -_MOST_EXPONENT), _MOST_EXPONENT)


def lower_quartile(values: Array) -> float:
    return float(np.sort(values)[(len(values) - 1) // 4])


def _typical_square(X: Matrix, centred: bool) -> float:
    """Return the median squared distance of a row from the mean or from 0, or else infinity."""
    # The legacy generator, because its stream is the same in every NumPy.
    rows = np.random.RandomState(0).permutation(X.shape[0])[:_SAMPLE_ROWS]
    # Outliers move the mean too. The squared distance between two rows is twice that from it.
    vectors = (X[rows] - X[np.roll(rows, 1)]) / math.sqrt(2) if centred else X[rows]
    squares = row_norms(vectors, squared=True)
    return float(np.median(squares[squares > 0])) if squares.any() else math.inf


def units_of(X: Matrix, weight: Array, centred: bool = True) -> Units:
    """Return the units of the entries' deviations from their columns' means, or else from 0.

    The rows that have weight count alike, so that one heavy row cannot hide the others.
    """
    X, _ = without_empty_columns(X if weight.all() else X[weight > 0], 1)
    densities = np.asarray((X != 0).mean(axis=0)).ravel()
    n_entries = max(float(densities.sum()), 1.0)
    with np.errstate(all="ignore"):
        moments = StandardScaler(with_mean=False).fit(X)
        squares = moments.var_ if centred else moments.var_ + moments.mean_**2
        total, typical = float(squares.sum()), _typical_square(X, centred)
        total = total if total <= _OUTLYING * typical else typical
        # scikit-learn gives a column that is constant but for rounding the scale 1.
        varies = (moments.scale_ == np.sqrt(moments.var_)) & (moments.var_ > 0)
    if not (0 < total < math.inf and varies.any()):
        return Units(1.0, n_entries, 1.0)
    mean_square = total / n_entries
    small_square = min(lower_quartile(squares[varies] / densities[varies]), mean_square)
    size, small_size = (power_of_two_near(math.sqrt(each)) for each in (mean_square, small_square))
    return Units(size, n_entries, small_size)
