"""scikit-learn's `permutation_test_score`, with many permutations in each batch.

Permutations have no class layout in common. So each pair of classes, in each fold of each
permutation, is a variant on all rows, with signs as its targets and the other rows fixed at 0.
"""

from collections.abc import Iterator
from dataclasses import replace
from itertools import islice
from numbers import Integral
from typing import Any, NamedTuple

import numpy as np
from sklearn import model_selection
from sklearn.base import is_classifier
from sklearn.utils import check_random_state

from .. import _core
from .._model.pairs import Voting, class_pairs, count_pairs
from .._parameters import check_parameters, integer
from .._runtime import Job
from .._solvers.grams import Grams
from .._solvers.kernel import solve
from .._solvers.problems import Problems, scaled_weights
from .._types import Array, Data, Indices
from .._validation import check_class_weight, has_columns
from ..kernels.gamma import resolve_gamma
from .cross_validation import can_batch, point_of, task_of, warn_of_early_stops
from .scoring import Scorer
from .tasks import Classification, Task
from .trials import answer_for, stand_in
from .validator import kernels_of, read_rows

# Of one batch. Its arrays then stay in the processor's cache.
_MOST_COEFFICIENTS = 2**17


class _Split(NamedTuple):
    """One fold of one permutation or, with one more dimension, several."""

    permutation: Any
    order: Indices  # of y
    train: Array  # how often each row is in it
    test: Array


def _orders(n: int, groups: Data, count: int, random: Any) -> Iterator[Indices]:
    """The rows as they are, and then as scikit-learn shuffles them: within each group."""
    yield np.arange(n)
    groups = np.zeros(n) if groups is None else np.asarray(groups)
    members = [np.flatnonzero(groups == group) for group in np.unique(groups)]
    for _ in range(count):
        order = np.empty(n, np.intp)
        for rows in members:
            order[rows] = random.permutation(rows)
        yield order


def _splits(
    splitter: Any, X: Data, task: Task, groups: Data, orders: Iterator[Indices]
) -> Iterator[_Split]:
    """The splitter sees each permuted y, and takes longer than the fits if it stratifies.

    Its fold for a class's i-th row depends only on the order in which the classes first appear.
    """
    n, known = len(task.y), dict[bytes, Array]()

    def counts(order: Indices) -> Array:
        splits = splitter.split(X, task.y[order], groups)
        return np.array(
            [[np.bincount(np.arange(n)[part], minlength=n) for part in each] for each in splits],
            float,
        )

    repeats = type(splitter) is model_selection.StratifiedKFold and (
        not splitter.shuffle or isinstance(splitter.random_state, Integral)
    )
    for number, order in enumerate(orders):
        if repeats and isinstance(task, Classification):
            by_class = task.labels[order].argsort(kind="stable")
            appearance = by_class[task.starts[:-1]].argsort().tobytes()
            if appearance not in known:
                known[appearance] = counts(order)[..., by_class]
            folds = np.empty_like(known[appearance])
            folds[..., by_class] = known[appearance]
        else:
            folds = counts(order)
        yield from (_Split(number, order, train, test) for train, test in folds)


class _Batches:
    def __init__(self, model: Any, rows: Data, task: Task, scorer: Scorer, job: Job) -> None:
        self._model, self._task, self._scorer, self._job = model, task, scorer, job
        self._point = point_of(model)
        data, self._kernel_at = kernels_of(model, rows, task.weight, "gamma" in self._point, job)
        self._grams = Grams(data, replace(model._settings(), products=True, history=False))
        self._k, self.converged = len(task.classes), True
        self.n_pairs = count_pairs(max(self._k, 2))

    def _problems(self, splits: _Split) -> Problems:
        task, n = self._task, len(self._task.y)
        if not isinstance(task, Classification):
            return task.permuted_problems(splits.order, splits.train, self._point)
        labels, weight, by_class = task.labels[splits.order], splits.train, self._model.class_weight
        if by_class is not None:
            weight = weight * [
                check_class_weight(by_class, task.classes, *each)[each[0]]
                for each in zip(labels, weight, strict=True)
            ]
        first, second = (labels[:, None] == side[:, None] for side in class_pairs(self._k).T)
        bounds = (first | second) * weight[:, None]
        bounds = scaled_weights(self._point["C"], bounds.reshape(-1, n))
        signs = np.where(first, 1.0, -1.0).reshape(-1, n)
        return Problems("c_svc", np.arange(n), np.array([0, n]), bounds, signs)

    def _values(self, splits: _Split, gamma: Any, n_solves: int) -> Array:
        """Those of each split's held-out rows in turn, with a column for each pair."""
        gram = self._grams.at(self._kernel_at(gamma), n_solves, self._job)
        solutions = solve(
            gram.data, gram.kernel, self._problems(splits), None, gram.settings, self._job
        )
        self.converged &= solutions.reports.converged
        assert solutions.products is not None
        values = solutions.products[:, 0] + solutions.bias[:, None]
        return np.asarray(
            values.reshape(len(splits.order), self.n_pairs, -1).swapaxes(1, 2)[splits.test > 0]
        )

    def scores(self, splits: _Split, n_solves: int) -> Array:
        """A rule for γ sees a fold's training rows alone, so such folds may each have a kernel."""
        rule = self._point.get("gamma")
        if not isinstance(rule, str):
            return self._score(splits, self._values(splits, rule, n_solves))
        X, name = self._grams.X, self._model.kernel
        gammas = np.array(
            [resolve_gamma(rule, X, train, self._job, name) for train in splits.train]
        )
        values = np.empty((np.count_nonzero(splits.test), self.n_pairs))
        numbers = splits.test.nonzero()[0]
        for gamma in np.unique(gammas):
            own = _Split(*(part[gammas == gamma] for part in splits))
            values[gammas[numbers] == gamma] = self._values(
                own, float(gamma), len(own.order) * self.n_pairs
            )
        return self._score(splits, values)

    def _score(self, splits: _Split, values: Array) -> Array:
        task, scorer, count = self._task, self._scorer, len(splits.order)
        numbers, places = splits.test.nonzero()
        rows, copies = splits.order[numbers, places], splits.test[numbers, places]
        truth: Any
        if isinstance(task, Classification):
            answer = answer_for(scorer.method, self._model, self._k)
            truth = task.labels[rows]
            found = _core.vote(-values if self._k == 2 else values, Voting(answer, self._k))
        else:
            truth, found = task.y[rows], task.in_own_units(values)
        if scorer.by_fold:
            return scorer.by_fold(
                truth, found.argmax(axis=1) if found.ndim == 2 else found, copies, numbers, count
            )
        listed = np.repeat(np.arange(len(rows)), copies.astype(np.intp))
        folds = np.split(listed, numbers[listed].searchsorted(range(1, count)))
        method = str(scorer.method)
        return np.array(
            [
                scorer(*stand_in(method, found[own], task.classes), task.y[rows[own]], {})
                for own in folds
            ]
        )


def _mean_scores(
    model: Any,
    rows: Data,
    task: Task,
    scorer: Scorer,
    splits: Iterator[_Split],
    count: int,
    job: Job,
) -> Array:
    batches, scores, numbers = _Batches(model, rows, task, scorer, job), [], []
    size = _MOST_COEFFICIENTS // (len(task.y) * batches.n_pairs) + 1
    while batch := list(islice(splits, size)):
        stacked = _Split(*map(np.array, zip(*batch, strict=True)))
        scores.append(batches.scores(stacked, count * batches.n_pairs))
        numbers.append(stacked.permutation)
    if not batches.converged:
        warn_of_early_stops(model)
    permutation = np.concatenate(numbers)
    return np.asarray(np.bincount(permutation, np.concatenate(scores)) / np.bincount(permutation))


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
    """How likely a cross-validated score is by chance, as scikit-learn's function gives it.

    The fits of an :class:`SVC` or :class:`SVR` run in batches, and share their kernel values unless
    γ is a rule such as "scale". Any other estimator goes to scikit-learn's function.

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
    if is_plain and (scorer := Scorer(scoring, estimator, ())).method in (
        "predict",
        "decision_function",
    ):
        rules = {"n_permutations": integer(1)}
        check_parameters("permutation_test_score", rules, {"n_permutations": n_permutations})
        rows, _ = read_rows(estimator, X)
        task = task_of(estimator, rows, y, None)
        splitter = model_selection.check_cv(cv, y, classifier=is_classifier(estimator))
        orders = _orders(len(task.y), groups, n_permutations, check_random_state(random_state))
        splits = _splits(splitter, X, task, groups, orders)
        with Job(n_jobs or estimator.n_jobs) as job:
            scorer = Scorer(scoring, estimator, task.classes)
            means = _mean_scores(estimator, rows, task, scorer, splits, n_permutations + 1, job)
        return float(means[0]), means[1:], float((1 + (means[1:] >= means[0]).sum()) / len(means))
    options = {"n_jobs": n_jobs, "random_state": random_state, "verbose": verbose, "params": params}
    return model_selection.permutation_test_score(  # type: ignore[no-any-return]
        estimator,
        X,
        y,
        groups=groups,
        cv=cv,
        n_permutations=n_permutations,
        scoring=scoring,
        **options,
    )
