"""scikit-learn's `permutation_test_score`, on the fold engine."""

from collections.abc import Iterable, Iterator
from itertools import chain, islice
from numbers import Integral
from typing import Any

import numpy as np
from sklearn import model_selection
from sklearn.base import is_classifier
from sklearn.utils import check_random_state

from .._parameters import check_parameters, integer
from .._runtime import Job
from .._solvers.cross_validator import CrossValidator
from .._solvers.folds import Fold, Folds
from .._solvers.formulation import Formulation
from .._types import Array, Data, Indices
from .._validation import has_columns
from .cross_validation import can_batch, warn_of_early_stops
from .fold_scores import FoldScorer
from .scoring import Scorer
from .splits import row_numbers
from .task import Task

# Of one batch. Its arrays then stay in the processor's cache.
_MOST_COEFFICIENTS = 2**17
_FEW_CLASSES = 6
# Scores that agree to this share of the largest are the same, but for the order of their sums.
_TIE = 1e-12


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


def _permuted_folds(
    splitter: Any, X: Data, task: Task, groups: Data, orders: Iterable[Indices]
) -> Iterator[list[Fold]]:
    """Yield the folds of each permutation, which the splitter makes from the permuted y."""
    n = len(task.y)

    def split(order: Indices) -> list[Fold]:
        splits = splitter.split(X, task.y[order], groups)
        folds = [Fold.of(row_numbers(train, n), row_numbers(test, n), n) for train, test in splits]
        for fold in folds if len(task.classes) else ():
            if np.ptp(task.truth[order[fold.training_rows(n)]]) == 0:
                raise ValueError(
                    "A fold trains on only one class, so there is no model to score. Use "
                    "stratified folds, and at least two rows of each class."
                )
        return [fold._replace(order=order) for fold in folds]

    is_stratified = type(splitter) is model_selection.StratifiedKFold and len(task.classes)
    if not is_stratified or (splitter.shuffle and not isinstance(splitter.random_state, Integral)):
        yield from map(split, orders)
        return
    # This splitter takes longer than the fits. But the fold of a class's i-th row depends only on
    # the order in which the classes first appear, so its folds are kept by place within the class.
    known: dict[bytes, list[Indices]] = {}
    class_starts = np.sort(task.truth).searchsorted(np.arange(len(task.classes)))
    for order in orders:
        by_class = task.truth[order].argsort(kind="stable")
        appearance = by_class[class_starts].argsort().tobytes()
        if appearance not in known:
            places = by_class.argsort()
            known[appearance] = [places[fold.test] for fold in split(order)]
        tests = (np.sort(by_class[test]) for test in known[appearance])
        yield [Fold.without(test)._replace(order=order) for test in tests]


def _batches(
    task: Task, permutations: Iterator[list[Fold]]
) -> Iterator[tuple[list[list[Fold]], Formulation, Folds]]:
    """Yield some permutations at a time, with the formulation and the folds that solve them.

    Many permutations are one batch where each model has all the rows. For the pairs of many classes
    that would waste time and memory, so there each permutation has a formulation of its own.
    """
    formulation = task.formulation
    if len(task.classes) > _FEW_CLASSES or formulation.is_one_vs_rest:
        for folds in permutations:
            relabelled = task.relabelled(task.y[folds[0].order])
            yield [folds], relabelled, Folds(fold._replace(order=None) for fold in folds)
        return
    formulation = formulation.with_pairs_as_variants() if formulation.has_pairs else formulation
    for first in permutations:
        batch = [
            first,
            *islice(
                permutations, _MOST_COEFFICIENTS // (formulation.problems.bounds.size * len(first))
            ),
        ]
        yield batch, formulation, Folds(chain(*batch))


def _mean_scores(
    task: Task, scorer: Scorer, permutations: Iterator[list[Fold]], count: int, job: Job
) -> Array:
    """Return each permutation's mean score over its folds."""
    kernels, means, converged = task.kernels(*task.kernel_data(job)), [], True
    for batch, formulation, folds in _batches(task, permutations):
        permuted = folds if folds.are_permuted else Folds(chain(*batch))
        fold_scorer = FoldScorer(task, permuted, scorer, {})
        validator = CrossValidator(formulation, folds, *kernels, job)
        held_out = validator.held_out(
            task.own_point(), fold_scorer.answer_names, count // len(batch)
        )
        scores, failure = fold_scorer.fold_scores(held_out.answers)
        if failure:
            raise ValueError(failure)
        means += [each.mean() for each in np.split(scores, np.cumsum([*map(len, batch)])[:-1])]
        converged &= held_out.converged
    if not converged:
        warn_of_early_stops(task.estimator)
    return np.array(means)


def _p_value(score: float, permuted: Array) -> float:
    """Return the share of all scores that reach the true one. A tie reaches it."""
    scores = np.append(score, permuted)
    if np.isnan(scores).any():
        raise ValueError(
            "The score is undefined on a fold, which may hold out only one class or one row. Use "
            "fewer or stratified folds, or another score."
        )
    slack = _TIE * np.abs(scores[np.isfinite(scores)]).max(initial=0)
    return float(np.mean(scores >= score - slack))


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

    The fits of an :class:`SVC` or :class:`SVR` run in batches, and share their kernel values unless
    γ is a rule such as "scale". Any other estimator goes to scikit-learn's function. In both cases
    a permuted score that differs from the true one only by rounding counts as a tie.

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
    is_plain = not params and can_batch(estimator, y) and not has_columns(y)
    if is_plain and Scorer(scoring, estimator, ()).method in ("predict", "decision_function"):
        rules = {"n_permutations": integer(1)}
        check_parameters("permutation_test_score", rules, {"n_permutations": n_permutations})
        task = Task.read(estimator, X, y, None)
        if task.formulation.bounds.all():  # or a class weight of 0 has left rows out
            splitter = model_selection.check_cv(cv, y, classifier=is_classifier(estimator))
            orders = _orders(len(task.y), groups, n_permutations, check_random_state(random_state))
            permutations = _permuted_folds(splitter, X, task, groups, orders)
            with Job(n_jobs or estimator.n_jobs) as job:
                scorer = Scorer(scoring, estimator, task.classes)
                means = _mean_scores(task, scorer, permutations, n_permutations + 1, job)
            return float(means[0]), means[1:], _p_value(means[0], means[1:])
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
    return score, permuted, _p_value(score, permuted)
