"""Folds of cross-validation, each held as how it differs from the whole data."""

from collections.abc import Iterable
from functools import cached_property
from typing import Any, NamedTuple

import numpy as np

from .._types import Array, Indices


class Fold(NamedTuple):
    """The rows that a fold holds out, and how often it trains on each row.

    Only the rows that do not train exactly once are listed, so n folds need no n² indices.
    """

    test: Indices
    changed: Indices
    copies: Indices  # of each changed row
    # In a permutation test, the row whose label or target each row is given.
    order: Indices | None = None

    @staticmethod
    def of(train: Indices, test: Indices, n_rows: int) -> "Fold":
        """Return the fold that trains on one list of rows, and holds out the other."""
        copies = np.bincount(train, minlength=n_rows)
        (changed,) = (copies != 1).nonzero()
        return Fold(test, changed, copies[changed])

    @staticmethod
    def without(rows: Indices) -> "Fold":
        """Return the fold that holds out these rows, and trains on all the others."""
        return Fold(rows, rows, np.zeros(len(rows), np.intp))

    def sources(self, rows: Indices) -> Indices:
        """Return the row whose label or target each of these rows has in this fold."""
        return rows if self.order is None else self.order[rows]

    def training_weight(self, weight: Array) -> Array:
        """Return each row's weight times its number of copies in the fold."""
        weight = weight.copy()
        weight[self.changed] *= self.copies
        return weight

    def training_rows(self, n_rows: int) -> Indices:
        copies = self.training_weight(np.ones(n_rows))
        return np.repeat(np.arange(n_rows), copies.astype(np.intp))


WHOLE = Fold.without(np.empty(0, np.intp))


class Folds(list[Fold]):
    """A list of folds. Its `pool` is their held-out rows, end to end."""

    def __init__(self, folds: Iterable[Fold]) -> None:
        super().__init__(folds)
        self.sizes = np.array([len(fold.test) for fold in self])
        self.pool = np.concatenate([fold.test for fold in self])
        self.fold_of = np.repeat(np.arange(len(self)), self.sizes)  # each row of the pool
        self.are_permuted = self[0].order is not None
        self.starts = np.concatenate([[0], np.cumsum(self.sizes)])  # in the pool

    @cached_property
    def target_rows(self) -> Indices:
        """The row whose label or target each row of the pool has."""
        return np.concatenate([fold.sources(fold.test) for fold in self])

    @cached_property
    def single_rows(self) -> Indices:
        """The row of each fold that leaves out just one and changes nothing else, or −1."""
        rows = np.full(len(self), -1)
        for number, (test, changed, copies, _) in enumerate(self):
            if len(test) == len(changed) == 1 and test[0] == changed[0] and copies[0] == 0:
                rows[number] = test[0]
        return rows

    @cached_property
    def _changes(self) -> tuple[Indices, Indices, Indices]:
        """The fold, the row and the copies of every changed row, end to end."""
        numbers = np.repeat(np.arange(len(self)), [len(fold.changed) for fold in self])
        rows = np.concatenate([fold.changed for fold in self])
        return numbers, rows, np.concatenate([fold.copies for fold in self])

    def by_split(self) -> list[list[int]]:
        """Return the numbers of the folds, in groups that train on and hold out the same rows."""
        groups: dict[tuple[bytes, ...], list[int]] = {}
        for number, (test, changed, copies, _) in enumerate(self):
            key = test.tobytes(), changed.tobytes(), copies.tobytes()
            groups.setdefault(key, []).append(number)
        return [*groups.values()]

    def places(self, number: int) -> slice:
        """Return where a fold's held-out rows lie in the pool."""
        return slice(self.starts[number], self.starts[number + 1])

    def are_held_out_by(self, numbers: Any) -> Any:
        """Return for each row of the pool whether it belongs to one of these folds."""
        is_among = np.zeros(len(self), bool)
        is_among[numbers] = True
        return is_among[self.fold_of]

    def sum_changed(self, values: Array) -> Array:
        """Return each fold's sum of the values of the rows that it changes."""
        numbers, rows, _ = self._changes
        return np.asarray(np.bincount(numbers, values[rows], len(self)), float)

    def sum_training(self, values: Array) -> Array:
        """Return each fold's sum of the values of the rows that it trains on."""
        numbers, rows, copies = self._changes
        changes = np.bincount(numbers, (copies - 1) * values[rows], len(self))
        return np.asarray(values.sum() + changes)

    def sum_by_class(self, labels: Indices, k: int, weight: Array) -> Array:
        """Return the training weight of each class in each fold. A weight moves with its label."""
        numbers, _, copies = self._changes
        rows = np.concatenate([fold.sources(fold.changed) for fold in self])
        cells, size = numbers * k + labels[rows], len(self) * k
        totals, counts = (
            np.bincount(labels, each, k)
            + np.bincount(cells, (copies - 1) * each[rows], size).reshape(-1, k)
            for each in (weight, np.ones(len(weight)))
        )
        return np.where(counts > 0, totals, 0.0)  # the weights may not cancel exactly
