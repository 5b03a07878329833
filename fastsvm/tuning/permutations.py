"""scikit-learn's `permutation_test_score`, on the fold engine."""

from collections.abc import Iterable, Iterator
from numbers import Integral
from typing import Any

import numpy as np
from sklearn import model_selection
from sklearn.base import is_classifier
from sklearn.utils import check_random_state

from .._parameters import check_parameters, integer
from .._solvers.folds import Fold
from .._types import Array, Data, Indices
from .._validation import take_rows
from .fold_fitter import fold_fitter
from .resampling import mean_scores
from .scoring import Scorer, batched_method
from .splits import split

# Scores that agree to this share of the largest are the same, but for the order of their sums.
_TIE = 1e-12
# The splitters that do not read y.
_UNSTRATIFIED = (
    model_selection.GroupKFold,
    model_selection.GroupShuffleSplit,
    model_selection.KFold,
    model_selection.LeaveOneGroupOut,
    model_selection.LeaveOneOut,
    model_selection.LeavePGroupsOut,
    model_selection.LeavePOut,
    model_selection.PredefinedSplit,
    model_selection.RepeatedKFold,
    model_selection.ShuffleSplit,
    model_selection.TimeSeriesSplit,
    type(model_selection.check_cv([])),  # of a list of splits
)


def _orders(n: int, groups: Data, count: int, random: Any) -> Iterator[Indices]:
    """Yield the rows as they are, and then as scikit-learn shuffles them: within each group."""
    yield np.arange(n)
    groups = np.zeros(n) if groups is None else np.asarray(groups)
    members = [np.flatnonzero(groups == group) for group in np.unique(groups)]
    for _ in range(count):
        order = np.empty(n, np.intp)
        for rows in members:
            order[rows] = random.permutation(rows)
        yield order


def _is_repeatable(splitter: Any) -> bool:
    """Return whether one of scikit-learn's splitters splits the same data in the same way again."""
    is_random = hasattr(splitter, "random_state") and getattr(splitter, "shuffle", True)
    return not is_random or isinstance(splitter.random_state, Integral)


def _folds_in_orders(
    splitter: Any, X: Data, y: Data, groups: Data, orders: Iterable[Indices]
) -> Iterator[list[Fold]]:
    """Yield the folds that the splitter makes from y in each order.

    Splitters take longer than the fits, so they are asked only when their answer may be new.
    """
    n = len(y)

    def folds_of(order: Indices) -> list[Fold]:
        return split(splitter, X, take_rows(y, order), np.ones(n), {"groups": groups})

    def reordered(folds: Iterable[Fold], order: Indices) -> list[Fold]:
        return [Fold(test, changed, copies, order) for test, changed, copies, _ in folds]

    if type(splitter) in _UNSTRATIFIED and _is_repeatable(splitter):
        folds = folds_of(np.arange(n))
        yield from (reordered(folds, order) for order in orders)
    elif type(splitter) is model_selection.StratifiedKFold and _is_repeatable(splitter):
        # The fold of a class's i-th row depends only on the order in which the classes first
        # appear, so the folds are kept by place within the class.
        known: dict[bytes, list[Indices]] = {}
        classes, labels = np.unique(np.ravel(y), return_inverse=True)
        class_starts = np.sort(labels).searchsorted(np.arange(len(classes)))
        for order in orders:
            by_class = labels[order].argsort(kind="stable")
            appearance = by_class[class_starts].argsort().tobytes()
            if appearance not in known:
                places = by_class.argsort()
                known[appearance] = [places[fold.test] for fold in folds_of(order)]
            tests = (np.sort(by_class[test]) for test in known[appearance])
            yield reordered(map(Fold.without, tests), order)
    else:
        yield from (reordered(folds_of(order), order) for order in orders)


def permuted_folds(
    estimator: Any, X: Data, y: Data, groups: Data, cv: Any, count: int, random_state: Any
) -> Iterator[list[Fold]]:
    """Yield the folds of y as it is, and then those of each of `count` permutations."""
    splitter = model_selection.check_cv(cv, y, classifier=is_classifier(estimator))
    orders = _orders(len(y), groups, count, check_random_state(random_state))
    return _folds_in_orders(splitter, X, y, groups, orders)


def p_values(scores: Array, null: Array) -> Array:
    """Return the share of the null scores, and of itself, that reaches each score. A tie does."""
    together = np.append(scores, null)
    slack = _TIE * np.abs(together[np.isfinite(together)]).max(initial=0)
    n_reaching = len(null) - np.sort(null).searchsorted(scores - slack)
    return np.asarray((n_reaching + 1) / (len(null) + 1))


def permutation_test_score(
    estimator: Any,
    X: Data,
    y: Data,
    *,
    groups: Data = None,
    cv: Any = None,
    n_permutations: int = 100,
    n_jobs: int | None = None,
    random_state: Any = 0,
    verbose: int = 0,
    scoring: Any = None,
    params: dict[str, Any] | None = None,
) -> tuple[float, Array, float]:
    """Return how likely a cross-validated score is by chance, as scikit-learn's function does.

    The fits run in batches, for the estimators that :func:`cross_val_score` names. Any other goes
    to scikit-learn's function. In both cases a permuted score that differs from the true one only
    by rounding counts as a tie.

    Parameters
    ----------
    estimator, X, y, groups, cv, n_permutations, random_state, verbose, scoring, params
        As for ``sklearn.model_selection.permutation_test_score``.
    n_jobs : int, default=None
        Threads for the batches. None keeps the estimator's own setting.

    Returns
    -------
    score : float
    permutation_scores : ndarray of shape (n_permutations,)
    pvalue : float

    Examples
    --------
    >>> from sklearn.datasets import load_iris
    >>> from fastsvm import SVC, permutation_test_score
    >>> X, y = load_iris(return_X_y=True)
    >>> permutation_test_score(SVC(kernel="linear"), X, y, n_permutations=99)[2]
    0.01
    """
    method = None if params else batched_method(scoring, estimator, y)
    if fitter := fold_fitter(estimator, X, y, method, n_jobs):
        rules = {"n_permutations": integer(1)}
        check_parameters("permutation_test_score", rules, {"n_permutations": n_permutations})
        task = fitter.task
        folds = permuted_folds(estimator, X, task.y, groups, cv, n_permutations, random_state)
        with fitter:
            scorer = Scorer(scoring, estimator, task.classes)
            scores = mean_scores(fitter, scorer, folds, n_permutations + 1)[:, 0]
        score, permuted = float(scores[0]), scores[1:]
    else:
        score, permuted, _ = model_selection.permutation_test_score(
            estimator,
            X,
            y,
            groups=groups,
            cv=cv,
            n_permutations=n_permutations,
            n_jobs=n_jobs,
            random_state=random_state,
            verbose=verbose,
            scoring=scoring,
            params=params,
        )
        if np.isnan(np.append(score, permuted)).any():
            raise ValueError(
                "The score is undefined on a fold, which may hold out only one class or one row. "
                "Use fewer or stratified folds, or another score."
            )
    return score, permuted, float(p_values(np.array([score]), permuted)[0])
