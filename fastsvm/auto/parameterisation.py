"""The family of metrics among which one is learnt.

A metric is a list of positive increments: those of each number's warp from knot to knot, and then
the weights of the indicators and words. Their logarithms are those of a start plus a sum of
parameters. One parameter scales a whole column, and finer ones scale parts of it.
"""

from typing import Any

import numpy as np
import scipy.sparse as sp

from .._types import Array, Indices, Matrix
from .._validation import as_dense, take_columns
from ..kernels.expansion import ROUNDING
from .encoding import Encoding
from .metric import Metric, Warps, padded_knots

_KNOTS = 32
# The finer parameters of a warp each scale this many adjacent increments.
_WIDTHS = (1, 4)
# Only the commonest indicators and words are weighed, as each takes as long as a number.
MOST_INDICATORS = 512
# At the start, two categories lie as far apart as this many standard deviations of a number.
_CATEGORY_DISTANCE = 1.5
_FINE_FACTOR = 0.7


def _first_warp(values: Array) -> tuple[Array, Array]:
    """Return a column's knots, and the increments with which its warp starts.

    The warp is the mean of the standardised rank and of the z-score, which is softly clipped at 3.
    """
    distinct, counts = np.unique(values, return_counts=True)
    # 0.3 and 0.1 + 0.2 share a rank, or the model would depend on a row's last bits.
    steps = np.diff(distinct, prepend=-np.inf)
    (firsts,) = np.nonzero(steps > ROUNDING * (1 + np.abs(distinct)))  # they are standardised
    distinct, counts = distinct[firsts], np.add.reduceat(counts, firsts)
    if len(distinct) < 3:
        return distinct, np.full(len(distinct) - 1, _CATEGORY_DISTANCE)
    ranks = (np.cumsum(counts) - counts / 2) / len(values) - 0.5
    scores = (distinct - values.mean()) / values.std()
    heights = ranks / np.sqrt(np.average(ranks**2, weights=counts))
    heights = (heights + scores / np.sqrt(1 + scores**2 / 9)) / 2
    if len(distinct) > _KNOTS:
        places = np.unique(heights.searchsorted(np.linspace(heights[0], heights[-1], _KNOTS)))
        distinct, heights = distinct[places], heights[places]
    return distinct, np.diff(heights)


def _indicator_matrix(labels: Indices, is_member: Any, value: float) -> Matrix:
    """Return a column for each distinct label, which has this value in the members with it."""
    (members,) = is_member.nonzero()
    distinct, columns = np.unique(labels[members], return_inverse=True)
    entries = np.full(len(members), value), (members, columns)
    return sp.csr_array(entries, (len(labels), len(distinct)))


class Parameterisation:
    """The metrics of an encoded table. Its methods take places in `rows`, which gave the knots.

    Attributes
    ----------
    start
        The increments at which all the parameters are 0.
    design
        The matrix from the parameters to the logarithms of the increments over `start`.
    n_coarse
        The number of parameters, at the front, that each scale a whole column.
    """

    def __init__(self, encoding: Encoding, encoded: Matrix, rows: Indices) -> None:
        self.rows, encoded, n_numbers = rows, encoded[rows], encoding.n_numbers
        numbers = as_dense(encoded[:, :n_numbers])
        warps = [_first_warp(column) for column in numbers.T]
        count = max([2, *(len(knots) for knots, _ in warps)])
        self._knots = padded_knots([knots for knots, _ in warps], count)
        increments = np.zeros((n_numbers, count - 1))
        for row, (_, own) in zip(increments, warps, strict=True):
            row[: len(own)] = own
        self._locate(numbers)

        others = sp.csr_array(encoded[:, n_numbers:])
        counts = np.bincount(others.indices, minlength=others.shape[1])
        kept = np.sort((-counts).argsort(kind="stable")[:MOST_INDICATORS])
        self._columns, self._indicators = kept + n_numbers, take_columns(others, kept)
        groups = np.unique(encoding.sources[self._columns], return_inverse=True)[1]
        # A column of free text has many entries in a row, which together count as one.
        totals = np.bincount(groups, np.ravel(self._indicators.sum(axis=0)))
        weights = _CATEGORY_DISTANCE / 2 / np.maximum(totals / len(numbers), 1)[groups]
        self.start = np.append(increments, weights)
        self._set_design(n_numbers, count - 1, groups)

    def _locate(self, numbers: Array) -> None:
        """Find the increment in which each number lies, and the share of it that is passed."""
        count, n_numbers = self._knots.shape
        heights = np.outer(np.arange(count), np.ones(n_numbers))  # each knot's own number
        warps = Warps(columns=np.arange(n_numbers), knots=self._knots, heights=heights)
        places = warps.apply(numbers)
        whole = np.minimum(places.astype(np.intp), count - 2)
        self._shares, self._places = places - whole, whole + (count - 1) * np.arange(n_numbers)

    def _set_design(self, n_numbers: int, length: int, groups: Indices) -> None:
        owners = np.append(np.repeat(np.arange(n_numbers), length), n_numbers + groups)
        places = np.append(np.tile(np.arange(length), n_numbers), np.arange(len(groups)))
        is_used, is_warp = self.start > 0, owners < n_numbers
        sizes = np.bincount(owners, is_used)[owners]
        parts = [_indicator_matrix(owners, is_used, 1.0)]
        for width in _WIDTHS:
            is_member = is_used & (sizes > width) & (is_warp | (width == 1))
            labels = owners * len(owners) + places // width
            parts.append(_indicator_matrix(labels, is_member, _FINE_FACTOR))
        self.design, self.n_coarse = sp.hstack(parts, format="csr"), parts[0].shape[1]

    def places_of(self, rows: Indices) -> Indices:
        order = self.rows.argsort()
        return np.asarray(order[self.rows[order].searchsorted(rows)])

    def _parts(self, increments: Array) -> tuple[Array, Array]:
        """Return the increments of the warps, a row for each, and the weights."""
        count, n_numbers = self._knots.shape
        of_warps, weights = np.split(increments, [n_numbers * (count - 1)])
        return of_warps.reshape(n_numbers, count - 1), weights

    def coordinates(self, increments: Array, rows: Indices) -> Array:
        """Return what `metric(increments)` makes of these rows."""
        of_warps, weights = self._parts(increments)
        ends, places = of_warps.cumsum(axis=1).ravel(), self._places[rows]
        warped = ends[places] - (1 - self._shares[rows]) * increments[places]
        if not len(weights):
            return np.asarray(warped)
        return np.hstack([warped, self._indicators[rows].toarray() * weights])

    def by_increments(self, by_coordinates: Array, rows: Indices) -> Array:
        """Return a loss's derivatives by the increments, from those by these rows' coordinates."""
        count, n_numbers = self._knots.shape
        by_warped, by_weighted = np.split(by_coordinates, [n_numbers], axis=1)

        def totals(values: Array) -> Array:
            sums = np.bincount(self._places[rows].ravel(), values.ravel(), n_numbers * (count - 1))
            return np.asarray(sums.reshape(n_numbers, count - 1), float)

        # An increment moves all the rows that lie in it or beyond, the former only in part.
        reached = totals(by_warped)[:, ::-1].cumsum(axis=1)[:, ::-1]
        by_warps = reached - totals(by_warped * (1 - self._shares[rows]))
        if not by_weighted.size:
            return np.ravel(by_warps)
        return np.append(by_warps, (self._indicators[rows].toarray() * by_weighted).sum(axis=0))

    def metric(self, increments: Array) -> Metric:
        of_warps, weights = self._parts(increments)
        heights = np.vstack([np.zeros(len(of_warps)), of_warps.cumsum(axis=1).T])
        warps = Warps(columns=np.arange(len(of_warps)), knots=self._knots, heights=heights)
        return Metric(
            warps=warps if len(of_warps) else None, columns=self._columns, weights=weights
        )
