"""Finds a row that sums up the others, which would count as a wild outlier."""

import numpy as np

from ..._types import Array

_END_ROWS = 500  # that are tried at each end, beside the row of each column's largest value
_ROUNDING = 1e-3  # of a total. A mean's is ten times that, of its column's spread
# Numbers add up by chance too. A total counts if it is worth over two ordinary cells, and a row
# if its totals are together worth six.
_LEAST_TOTAL, _LEAST_ROW = 2, 6


def find_totals(values: Array) -> int | None:
    """Return the place of a row that is the sum of those above it, below it or both, or None.

    Most of its numbers must agree. A last row that is the mean of the others counts too.
    """
    values, count = np.where(np.isnan(values), 0, values), len(values)
    ends = np.arange(min(_END_ROWS, count))
    places = np.unique(np.concatenate([ends, count - 1 - ends, values.T.argmax(axis=1)]))
    rows, runs = values[places], np.add.reduceat(values, places)
    above, others = runs.cumsum(axis=0) - runs, runs.sum(axis=0) - rows
    for sums, signs in (above, [-1]), (others - above, [1]), (others, [-1, 1]):
        agrees = np.abs(sums - rows) < _ROUNDING * np.abs(rows)
        for at in np.flatnonzero(2 * agrees.sum(axis=1) > np.count_nonzero(rows, axis=1)):
            sizes = np.abs(values[np.isin(np.sign(np.arange(count) - places[at]), signs)])
            worth = np.abs(rows[at]) * np.count_nonzero(sizes, 0) / (sizes.sum(0) + ~agrees[at])
            if worth[agrees[at] & (worth > _LEAST_TOTAL)].sum() >= _LEAST_ROW:
                return int(places[at])
    errors, used = np.abs(rows[-1] - above[-1] / max(count - 1, 1)), rows[-1] != 0
    is_mean = used.sum() > 1 and (errors < 10 * _ROUNDING * rows.std(axis=0))[used].all()
    is_varied = (
        len(np.unique(rows[:, used.argmax()])) > _LEAST_ROW
    )  # a design's centre is a mean too
    return count - 1 if is_mean and is_varied else None
