"""Any splitter's folds, held as how each differs from the whole data."""

from collections.abc import Iterable
from dataclasses import dataclass
from functools import cached_property
from numbers import Integral
from typing import Any

import numpy as np
from sklearn.model_selection import GroupKFold, LeaveOneOut, StratifiedGroupKFold, check_cv

from .._parameters import NONE, Rule, integer
from .._types import Array, Data, Indices

_SPLITS = Rule(
    "a splitter or a list of (train, test) indices",
    lambda value: (
        not isinstance(value, str) and (hasattr(value, "split") or isinstance(value, Iterable))
    ),
)
CV = integer(2) | _SPLITS | NONE


@dataclass(frozen=True)
class Fold:
    """Lists only the rows that do not train exactly once, so n folds need no n² indices."""

    test: Indices
    changed: Indices
    copies: Indices

    def training_weight(self, weight: Array) -> Array:
        weight = weight.copy()
        weight[self.changed] *= self.copies
        return weight

    def training_rows(self, n_rows: int) -> Indices:
        return np.repeat(np.arange(n_rows), self.training_weight(np.ones(n_rows)).astype(np.intp))


WHOLE = Fold(*np.empty((3, 0), dtype=np.intp))


class Folds(list[Fold]):
    """Also their rows end to end, each with the number of its fold. `pool` is those held out."""

    def __init__(self, folds: Iterable[Fold]) -> None:
        super().__init__(folds)
        tests = [f.test for f in self]
        changes = [f.changed for f in self]
        numbers = range(len(self))
        self.sizes = np.array([len(test) for test in tests])
        self.starts = np.concatenate([[0], np.cumsum(self.sizes)])
        self.pool, self.fold_of = np.concatenate(tests), np.repeat(numbers, self.sizes)
        self._changed = np.concatenate(changes)
        self._copies = np.concatenate([f.copies for f in self])
        self._changed_by = np.repeat(numbers, [len(changed) for changed in changes])

    @cached_property
    def single_rows(self) -> Indices:
        """The row of each fold that leaves out just one and changes nothing else, or −1."""
        return np.array(
            [
                f.test[0]
                if len(f.test) == 1
                and (f.changed.tolist(), f.copies.tolist()) == (f.test.tolist(), [0])
                else -1
                for f in self
            ]
        )

    def places(self, number: int) -> slice:
        """Of a fold's held-out rows, in the pool."""
        return slice(self.starts[number], self.starts[number + 1])

    def sum_changed(self, values: Array) -> Array:
        """For each fold, the sum of the values of the rows that it changes."""
        return np.asarray(np.bincount(self._changed_by, values[self._changed], len(self)), float)

    def sum_training(self, values: Array) -> Array:
        """The same for the rows that it trains on."""
        changes = (self._copies - 1) * values[self._changed]
        return np.asarray(values.sum() + np.bincount(self._changed_by, changes, len(self)))


def is_count(cv: Any) -> bool:
    return cv is None or isinstance(cv, Integral)


def splitter_for(cv: Any, y: Any, groups: Data, stratify: bool) -> Any:
    # A plain k-fold would ignore the groups, and train on the relatives of held-out rows.
    if groups is not None and is_count(cv):
        count = min(cv or 5, max(len(np.unique(groups)), 2))
        return (StratifiedGroupKFold if stratify else GroupKFold)(count)
    return check_cv(cv, y, classifier=stratify)


def _row_numbers(part: Data, everyone: Indices) -> Indices:
    try:
        return everyone[np.asarray(part)] if len(part) else everyone[:0]
    except IndexError as error:
        raise ValueError(
            f"cv must give indices or masks of the {len(everyone)} rows of X: {error}."
        ) from None


def split(splitter: Any, X: Data, y: Data, weight: Array, metadata: dict[str, Any]) -> Folds:
    """Rows without weight are held out by no fold, as they count in no score."""
    everyone, folds = np.arange(len(weight)), []
    if type(splitter) is LeaveOneOut and np.count_nonzero(weight) > 1:  # it would list n² rows
        never = np.zeros(1, np.intp)
        return Folds(
            Fold(row[: int(w > 0)], row, never)
            for row, w in zip(everyone[:, None], weight, strict=True)
        )
    for number, (train, test) in enumerate(splitter.split(X, y, **metadata)):
        train, test = _row_numbers(train, everyone), _row_numbers(test, everyone)
        if not weight[train].any():
            raise ValueError(
                f"Fold {number} has no training row with a positive weight. Shuffle the "
                "folds, or drop the rows whose weight is zero."
            )
        copies = np.bincount(train, minlength=len(weight))
        changed = np.flatnonzero(copies != 1)
        folds.append(Fold(test[weight[test] > 0], changed, copies[changed]))
    if not any(len(fold.test) for fold in folds):
        raise ValueError(
            "cv holds out no row with a positive weight. If it is a generator, an earlier fit has "
            "used it up: pass a list of its splits."
        )
    return Folds(folds)
