"""Finds columns that are used, but may only number the rows or give the target away."""

import math
from typing import Any

import numpy as np
import scipy.sparse as sp
from scipy.stats import rankdata

from .._types import Array, Data
from .._validation import take_rows
from .reading import Reading
from .sample import Sample, comparable

# With fewer rows, an honest column may look like either by chance.
_LEAST_ROWS, _MOST_ROWS = 30, 2000
_COPY_CORRELATION, _MOST_CHANCE = 0.999, 1e-6
# Whole numbers are suspect if chance would repeat this many, or if all have one length of this many
# digits or more, as account numbers do. Prices and salaries in a short table do neither.
_EXPECTED_REPEATS, _LEAST_DIGITS = 7, 7
_ID = "has a different whole number in every row. If it is an id, leave it out"
_COPY = "gives the target away. If it is a copy, or is not known in advance, leave it out"


def _are_distinct_and_whole(columns: Array) -> Any:
    ordered = np.sort(columns, axis=0)
    return (ordered == ordered.round()).all(axis=0) & (np.diff(ordered, axis=0) > 0).all(axis=0)


def _is_id(values: Array) -> bool:
    """Return whether the numbers of a column in all rows look like the names of those rows."""
    least, most = values.min(), values.max()
    is_dense = len(values) ** 2 / 2 > _EXPECTED_REPEATS * (most - least)
    is_code = least > 0 and len(f"{least:.0f}") == len(f"{most:.0f}") >= _LEAST_DIGITS
    return bool((is_dense or is_code) and _are_distinct_and_whole(values))


def _follow_target(columns: Array, y: Array) -> Any:
    """Return which columns rank the rows as the target does, or the other way round."""
    ranks, own = (rankdata(each, axis=0) - (len(y) + 1) / 2 for each in (columns, y[:, None]))
    norms = np.sqrt(np.square(ranks).sum(axis=0) * np.square(own).sum())
    return np.abs((ranks * own).sum(axis=0)) > _COPY_CORRELATION * norms


def _separate_classes(columns: Array, labels: Any) -> Any:
    """Return in which columns each class has a range of values to itself."""
    by_class = [columns[labels == label] for label in np.unique(labels)]
    lows, highs = (
        np.sort([end(own, axis=0) for own in by_class], axis=0) for end in (np.min, np.max)
    )
    # Of all the orders of the rows, this share keeps each class together. One rare row often does.
    sizes = [len(by_class), *map(len, by_class)]
    log_chance = sum(math.lgamma(size + 1) for size in sizes) - math.lgamma(len(labels) + 1)
    return (highs[:-1] < lows[1:]).all(axis=0) & (log_chance < math.log(_MOST_CHANCE))


def remarks_on(table: Data, reading: Reading, sample: Sample) -> dict[int, str]:
    """Return a remark on each such column of those that were read, by its position in X."""
    rows = sample.thinned(np.random.default_rng(0).permutation(sample.rows), _MOST_ROWS)
    if sp.issparse(table) or len(rows) < _LEAST_ROWS:
        return {}
    columns, y = comparable(take_rows(table, rows)), sample.y[rows]
    are_numbers = reading.used_kinds == "numbers"
    are_copies = (_separate_classes if sample.n_classes else _follow_target)(columns, y)
    suspects = np.flatnonzero(_are_distinct_and_whole(columns) & are_numbers)
    cells: Any = getattr(table, "iloc", table)
    ids = [place for place in suspects if _is_id(np.asarray(cells[:, place], float)[sample.rows])]
    remarks = dict.fromkeys(reading.used[ids].tolist(), _ID)
    return remarks | dict.fromkeys(reading.used[are_copies].tolist(), _COPY)
