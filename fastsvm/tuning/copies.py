"""Tells copies of a row from rows that are identical by chance.

A fold that trains on a copy of a held-out row hides its errors, so copies must stay in one fold.
But where the features take few values, new rows will repeat the training rows too. Holding all of
those out together would score the model on a task that it never meets.
"""

from collections.abc import Hashable, Iterable, Iterator
from itertools import pairwise

import numpy as np
import scipy.sparse as sp
from numpy.typing import NDArray

from .._types import Array, Indices, Matrix

_BLOCK_ROWS = 1024
_SAMPLE_ROWS = 4096  # show how common each value of a column is
# Rows are identical by chance if independent columns would give this share of their number.
_EXPECTED_SHARE = 1 / 30
# A row that recurs this often, and in this share of all rows, will recur in new data too.
_RECURRING_ROWS, _RECURRING_SHARE = 6, 1 / 20


def copy_groups(X: Matrix, targets: Array | None = None) -> Indices:
    """Return a number for each row, which only its copies share. They rise with their first rows.

    Rows with the same features are copies, unless chance explains them. Where it does, they may
    still be copies by having the same targets too.
    """
    n = X.shape[0]
    # By their hashes, as the bytes themselves would be a copy of X.
    firsts = _first_identical(hash(row) for row in _bytes_of_rows(X))
    if (firsts == np.arange(n)).all():
        return firsts
    (repeated,) = (np.bincount(firsts) > 1).nonzero()
    log_chances = np.zeros(n)
    log_chances[repeated] = _log_chances(X, repeated)
    log_chances = log_chances[firsts]
    groups = np.where(_are_copies(firsts, log_chances), firsts, -1)
    if targets is not None:
        columns = targets.reshape(n, -1)
        firsts = _first_identical(zip(firsts.tolist(), _bytes_of_rows(columns), strict=True))
        log_chances += _log_chances(columns, np.arange(n))
        groups = np.where((groups < 0) & _are_copies(firsts, log_chances), firsts, groups)
    return np.unique(np.where(groups < 0, np.arange(n), groups), return_inverse=True)[1]


def _bytes_of_rows(X: Matrix) -> Iterator[bytes]:
    for first in range(0, X.shape[0], _BLOCK_ROWS):  # X may lie on other machines
        block = X[np.arange(first, min(first + _BLOCK_ROWS, X.shape[0]))]
        if sp.issparse(block):
            for start, end in pairwise(block.indptr.tolist()):
                yield block.indices[start:end].tobytes() + block.data[start:end].tobytes()
        else:
            yield from (row.tobytes() for row in block)


def _first_identical(keys: Iterable[Hashable]) -> Indices:
    """Return for each key the place where it first appears."""
    firsts: dict[Hashable, int] = {}
    return np.array([firsts.setdefault(key, place) for place, key in enumerate(keys)])


def _are_copies(firsts: Indices, log_chances: Array) -> NDArray[np.bool_]:
    """Return for each row whether more rows are identical to it than chance explains."""
    counts, n = np.bincount(firsts)[firsts], len(firsts)
    recurs = counts >= max(_RECURRING_ROWS, _RECURRING_SHARE * n)
    return np.asarray((n * np.exp(log_chances) < _EXPECTED_SHARE * counts) & ~recurs)


def _log_chances(X: Matrix, rows: Indices) -> Array:
    """Return the log probability of each of these rows, if the columns were independent."""
    n = X.shape[0]
    # The legacy generator, because its stream is the same in every NumPy.
    sample = sp.csr_array(X[np.sort(np.random.RandomState(0).permutation(n)[:_SAMPLE_ROWS])])
    own, size = sp.csr_array(X[rows]), sample.shape[0]

    def log_shares(counts: Array) -> Array:
        return np.asarray(np.log(np.maximum(counts, 0.5) / size))

    # Complex numbers sort by column, and then by value.
    entries, own_entries = np.sort(sample.indices + 1j * sample.data), own.indices + 1j * own.data
    counts = entries.searchsorted(own_entries, "right") - entries.searchsorted(own_entries)
    columns = entries.real
    stored = columns.searchsorted(own.indices, "right") - columns.searchsorted(own.indices)
    # Start from a row of zeros, and let each stored entry take the place of its column's zero.
    of_zeros = log_shares(size - np.unique(columns, return_counts=True)[1]).sum()
    changes = log_shares(counts) - log_shares(size - stored)
    owners = np.repeat(np.arange(len(rows)), np.diff(own.indptr))
    return np.asarray(of_zeros + np.bincount(owners, changes, len(rows)))
