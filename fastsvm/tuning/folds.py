"""Any splitter's folds, held as how each differs from the whole data."""

from dataclasses import dataclass
from numbers import Integral
from typing import Any

import numpy as np
from sklearn.model_selection import GroupKFold, StratifiedGroupKFold, check_cv

from .._types import Array, Data, Indices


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


def is_count(cv: Any) -> bool:
    return cv is None or isinstance(cv, Integral)


def _splitter(cv: Any, y: Any, groups: Data, stratify: bool) -> Any:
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


def make_folds(
    cv: Any, X: Data, y: Data, weight: Array, metadata: dict[str, Any], stratify: bool
) -> list[Fold]:
    """Rows without weight are held out by no fold, as they count in no score."""
    splitter = _splitter(cv, y, metadata.get("groups"), stratify)
    everyone, folds = np.arange(len(weight)), []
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
            f"cv={cv!r} holds out no row with a positive weight. If it is a generator, an "
            "earlier fit has used it up: pass a list of its splits."
        )
    return folds
