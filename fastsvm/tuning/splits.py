"""Divides rows into folds, by a splitter or by a number of folds."""

from collections.abc import Iterable, Iterator
from itertools import pairwise
from numbers import Integral
from typing import Any

import numpy as np
import scipy.sparse as sp
from sklearn import model_selection

from .._parameters import NONE, Rule, integer
from .._solvers.folds import Fold, Folds
from .._solvers.formulation import Formulation
from .._types import Array, Data, Indices, Matrix

_SPLITS = Rule(
    "a splitter or a list of (train, test) indices",
    lambda value: (
        not isinstance(value, str) and (hasattr(value, "split") or isinstance(value, Iterable))
    ),
)
CV = integer(2) | _SPLITS | NONE
USUAL_FOLDS = 5
_BLOCK_ROWS = 1024


def is_count(cv: Any) -> bool:
    return cv is None or isinstance(cv, Integral)


def _bytes_of_rows(X: Matrix) -> Iterator[bytes]:
    for first in range(0, X.shape[0], _BLOCK_ROWS):  # X may lie on other machines
        block = X[np.arange(first, min(first + _BLOCK_ROWS, X.shape[0]))]
        if sp.issparse(block):
            for start, end in pairwise(block.indptr.tolist()):
                yield block.indices[start:end].tobytes() + block.data[start:end].tobytes()
        else:
            yield from (row.tobytes() for row in block)


def identical_rows(X: Matrix, targets: Array | None = None) -> Indices:
    """Return a number for each row, which only its exact copies share. They count up from 0."""
    rows = _bytes_of_rows(X)
    if targets is not None:
        rows = (row + target.tobytes() for row, target in zip(rows, targets, strict=True))
    # By their hashes, as the bytes themselves would be a copy of X.
    numbers: dict[int, int] = {}
    return np.array([numbers.setdefault(hash(row), len(numbers)) for row in rows])


def _shuffled_tests(count: int, groups: Indices, random_state: Any) -> Iterator[Indices]:
    """Yield the places that each fold holds out. A group's rows stay together."""
    names, members = np.unique(groups, return_inverse=True)
    if len(names) == 1:
        names = members = np.arange(len(groups))
    count = max(min(count, len(names)), 2)
    splitter = model_selection.KFold(count, shuffle=True, random_state=random_state)
    for _, test in splitter.split(names):
        yield np.flatnonzero(np.isin(members, test))


def _stratified_tests(count: int, labels: Indices) -> Iterator[Indices]:
    """Yield the places that each fold holds out, with every class spread evenly over the folds."""
    sizes = np.unique(labels, return_counts=True)[1]
    # With more folds, a held-out row's class would always be among the rarest in its fold.
    count = min(count, max(sizes.max(), 2))
    if sizes.min() >= count:
        splitter = model_selection.StratifiedKFold(count, shuffle=True, random_state=0)
        yield from (test for _, test in splitter.split(labels, labels))
        return
    # scikit-learn's splitter warns of a class that is smaller than the folds, or refuses it.
    shuffled = np.random.RandomState(0).permutation(len(labels))
    by_class = shuffled[labels[shuffled].argsort(kind="stable")]
    yield from (np.sort(by_class[fold::count]) for fold in range(count))


def shuffled_folds(count: int, groups: Indices, weight: Array, random_state: Any = 0) -> Folds:
    """Return up to `count` folds of the rows that have weight, which keep each group together."""
    (rows,) = weight.nonzero()
    tests = _shuffled_tests(count, groups[rows], random_state)
    return Folds(Fold.without(rows[test]) for test in tests)


def search_folds(count: int, X: Matrix, formulation: Formulation) -> Folds:
    """Return the folds that a number stands for in a search: shuffled, with a fixed seed.

    Classes are stratified. A regression's identical rows stay together, or the copies that a fold
    trained on would hide its errors.
    """
    weight, labels = formulation.sample_weight, formulation.labels
    if labels is not None:
        (rows,) = weight.nonzero()
        return Folds(Fold.without(rows[test]) for test in _stratified_tests(count, labels[rows]))
    if formulation.problems.regresses:
        return shuffled_folds(count, identical_rows(X, formulation.targets), weight)
    return shuffled_folds(count, np.arange(len(weight)), weight)


def _group_splitter(count: int, groups: Data, labels: Indices | None) -> Any:
    """Return the splitter that a number of folds stands for, where the rows come in groups."""
    count = min(count, max(len(np.unique(groups)), 2))
    stratifies = labels is not None and np.bincount(labels).max() >= count
    return (model_selection.StratifiedGroupKFold if stratifies else model_selection.GroupKFold)(
        count
    )


def row_numbers(part: Data, n_rows: int) -> Indices:
    """Return one side of a split, which may be a mask or count from the end, as plain indices."""
    everyone = np.arange(n_rows)
    try:
        return everyone[np.asarray(part)] if len(part) else everyone[:0]
    except IndexError as error:
        raise ValueError(
            f"cv must give indices or masks of the {n_rows} rows of X: {error}."
        ) from None


def split(splitter: Any, X: Data, y: Data, weight: Array, metadata: dict[str, Any]) -> Folds:
    """Return a splitter's folds. None holds out a row without weight, as it counts in no score."""
    n, folds = len(weight), []
    if type(splitter) is model_selection.LeaveOneOut and np.count_nonzero(weight) > 1:
        # The splitter itself would list n² rows.
        rows = np.arange(n)[:, None]
        return Folds(Fold.without(row)._replace(test=row[weight[row] > 0]) for row in rows)
    for number, (train, test) in enumerate(splitter.split(X, y, **metadata)):
        train, test = row_numbers(train, n), row_numbers(test, n)
        if not weight[train].any():
            raise ValueError(
                f"Fold {number} has no training row with a positive weight. Shuffle the "
                "folds, or drop the rows whose weight is zero."
            )
        folds.append(Fold.of(train, test[weight[test] > 0], n))
    if not any(len(fold.test) for fold in folds):
        raise ValueError(
            "cv holds out no row with a positive weight. If it is a generator, an earlier fit has "
            "used it up: pass a list of its splits."
        )
    return Folds(folds)


def folds_for(
    cv: Any, formulation: Formulation, data: Matrix, X: Data, y: Data, metadata: dict[str, Any]
) -> Folds:
    """Return the folds of a search's `cv`. `data` is X as the solver reads it."""
    weight, groups = formulation.sample_weight, metadata.get("groups")
    if not is_count(cv):
        return split(model_selection.check_cv(cv), X, y, weight, metadata)
    if groups is None:
        return search_folds(cv or USUAL_FOLDS, data, formulation)
    splitter = _group_splitter(cv or USUAL_FOLDS, groups, formulation.labels)
    return split(splitter, X, y, weight, metadata)
