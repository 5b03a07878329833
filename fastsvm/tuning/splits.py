"""Divides rows into folds, by a splitter or by a number of folds."""

from collections.abc import Iterable, Iterator
from numbers import Integral
from typing import Any

import numpy as np
from sklearn import model_selection
from sklearn.utils import check_random_state

from .._parameters import NONE, Rule, integer
from .._solvers.folds import Fold, Folds
from .._solvers.formulation import Formulation
from .._types import Array, Data, Indices, Matrix
from .copies import copy_groups

_SPLITS = Rule(
    "a splitter or a list of (train, test) indices",
    lambda value: (
        not isinstance(value, str) and (hasattr(value, "split") or isinstance(value, Iterable))
    ),
)
CV = integer(2) | _SPLITS | NONE
_USUAL_FOLDS = 5


def is_count(cv: Any) -> bool:
    return cv is None or isinstance(cv, Integral)


def _stratified_tests(count: int, labels: Indices, random_state: Any) -> Iterator[Indices]:
    """Yield the places that each fold holds out, with every class spread evenly over the folds."""
    sizes = np.unique(labels, return_counts=True)[1]
    # With more folds, a held-out row's class would always be among the rarest in its fold.
    count = min(count, max(sizes.max(), 2))
    if sizes.min() >= count:
        splitter = model_selection.StratifiedKFold(count, shuffle=True, random_state=random_state)
        yield from (test for _, test in splitter.split(labels, labels))
        return
    # scikit-learn's splitter warns of a class that is smaller than the folds, or refuses it.
    shuffled = check_random_state(random_state).permutation(len(labels))
    by_class = shuffled[labels[shuffled].argsort(kind="stable")]
    yield from (by_class[fold::count] for fold in range(count))


def shuffled_folds(count: int, X: Matrix, formulation: Formulation, random_state: Any = 0) -> Folds:
    """Return up to `count` shuffled folds, which are stratified if the rows have classes.

    The copies of a row stay together. No fold holds out a row without weight.
    """
    (rows,) = formulation.sample_weight.nonzero()
    groups = copy_groups(X, formulation.targets if formulation.problems.regresses else None)[rows]
    _, firsts, members = np.unique(groups, return_index=True, return_inverse=True)
    if len(firsts) == 1:
        firsts = members = np.arange(len(rows))
    if formulation.labels is not None:
        tests = _stratified_tests(count, formulation.labels[rows[firsts]], random_state)
    else:
        count = max(min(count, len(firsts)), 2)
        splitter = model_selection.KFold(count, shuffle=True, random_state=random_state)
        tests = (test for _, test in splitter.split(firsts))
    return Folds(Fold.without(rows[np.isin(members, test)]) for test in tests)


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


def as_splits(folds: Iterable[Fold], n_rows: int) -> list[tuple[Indices, Indices]]:
    """Return the folds as a `cv` for scikit-learn: the training and the held-out rows of each."""
    return [(fold.training_rows(n_rows), fold.test) for fold in folds]


def usual_count(cv: Any, labels: Indices | None = None) -> int:
    """Return the number of folds that `cv` asks for, or fewer if each needs all these classes."""
    count = int(cv or _USUAL_FOLDS)
    if labels is None:
        return count
    return min(count, max(int(np.unique(labels, return_counts=True)[1].min()), 2))


def folds_for(
    cv: Any, formulation: Formulation, data: Matrix, X: Data, y: Data, metadata: dict[str, Any]
) -> Folds:
    """Return the folds of a search's `cv`. `data` is X as the solver reads it."""
    weight, groups = formulation.sample_weight, metadata.get("groups")
    if not is_count(cv):
        return split(model_selection.check_cv(cv), X, y, weight, metadata)
    if groups is None:
        return shuffled_folds(usual_count(cv), data, formulation)
    splitter = _group_splitter(usual_count(cv), groups, formulation.labels)
    return split(splitter, X, y, weight, metadata)
