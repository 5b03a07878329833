"""Finds a row that sums up the others, which would count as a wild outlier."""

import numpy as np

from ..._types import Array

_END_ROWS = 500  # that are tried at each end, beside the row of each column's largest value
_ROUNDING = 1e-3  # of a total. A mean's is ten times that, of its column's spread
# Numbers add up by chance too. A total counts if it is worth over two ordinary cells, and a row
# if its totals are together worth six. One total alone must be worth more, and more than twice its
# largest part, as no term of 1, 2, 4, 8 … is.
_LEAST_TOTAL, _LEAST_ROW, _LEAST_ALONE = 2, 6, 12


def _is_telling(totals: Array, parts: Array) -> bool:
    worth = totals * np.count_nonzero(parts, axis=0) / parts.sum(axis=0)
    if len(totals) == 1:
        return bool(worth[0] >= _LEAST_ALONE and totals[0] > 2.1 * parts.max())
    return bool(worth[worth > _LEAST_TOTAL].sum() >= _LEAST_ROW)


def find_totals(values: Array) -> int | None:
    """Return the place of a row that is the sum of those above it, below it or both, or None.

    Most of its numbers must agree. A last row that is the mean of the others counts too.
    """
    values, count = np.where(is_gap := np.isnan(values), 0, values), len(values)
    ends = np.arange(min(_END_ROWS, count))
    places = np.unique(np.concatenate([ends, count - 1 - ends, values.T.argmax(axis=1)]))
    rows, runs = values[places], np.add.reduceat(values, places)
    above, others = runs.cumsum(axis=0) - runs, runs.sum(axis=0) - rows
    for sums, signs in (above, [-1]), (others - above, [1]), (others, [-1, 1]):
        agrees = np.abs(sums - rows) < _ROUNDING * np.abs(rows)
        n_stated = (~is_gap[places] & ((rows != 0) | (sums != 0))).sum(axis=1)
        for at in np.flatnonzero(2 * agrees.sum(axis=1) > n_stated):
            parts = values[:, agrees[at]][np.isin(np.sign(np.arange(count) - places[at]), signs)]
            if _is_telling(np.abs(rows[at, agrees[at]]), np.abs(parts)):
                return int(places[at])
    errors, used = np.abs(rows[-1] - above[-1] / max(count - 1, 1)), rows[-1] != 0
    is_mean = used.sum() > 1 and (errors < 10 * _ROUNDING * rows.std(axis=0))[used].all()
    # The centre point of a designed experiment is a mean too, but of only a few levels.
    is_varied = len(np.unique(rows[:, used.argmax()])) > _LEAST_ROW
    return count - 1 if is_mean and is_varied else None
