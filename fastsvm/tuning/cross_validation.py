"""scikit-learn's `cross_val_score` and `cross_val_predict`, with the folds as one batch."""

from contextlib import suppress
from typing import Any

import numpy as np
from sklearn import model_selection
from sklearn.base import is_classifier

from .._solvers.folds import Folds
from .._types import Array, Data
from .fold_fitter import FoldFitter, fold_fitter
from .fold_scores import FoldScorer
from .scoring import Scorer, batched_method
from .splits import as_splits, split
from .task import Task

_METHODS = ("predict", "decision_function", "predict_proba", "predict_log_proba")


def _lacks_classes(task: Task, folds: Folds, method: str | None) -> bool:
    """Return whether a fold lacks classes, for which scikit-learn has rules of its own."""
    if not (k := len(task.classes)):
        return False
    return bool(task.classes_trained_on(folds).min() < (2 if method == "predict" else k))


def _skips_most_rows(folds: Folds, n_rows: int) -> bool:
    """Return whether the folds use under half of the rows. A batch would carry them all."""
    used = folds.sum_training(np.ones(n_rows)) + folds.sizes
    return bool(2 * used.mean() < n_rows)


def _scores(fitter: FoldFitter, folds: Folds, scorer: Scorer) -> Array:
    fold_scorer = FoldScorer(fitter.task, folds, scorer, {})
    with fitter:
        answers = fitter.answers(fitter.task.formulation, folds, fold_scorer.answer_names)
        return np.asarray(fold_scorer.scores_by_subset(answers)[0])


def _predictions(fitter: FoldFitter, folds: Folds, method: str) -> Array:
    task = fitter.task
    with fitter:
        answers = fitter.answers(task.formulation, folds, [task.answer_name(method)])
    return np.asarray(task.output_of(method, answers)[folds.pool.argsort()])


def cross_val_score(
    estimator: Any,
    X: Data,
    y: Data = None,
    *,
    groups: Data = None,
    scoring: Any = None,
    cv: Any = None,
    n_jobs: int | None = None,
    verbose: int = 0,
    params: dict[str, Any] | None = None,
    pre_dispatch: Any = "2*n_jobs",
    error_score: Any = np.nan,
) -> Array:
    """Return the score of each fold, as scikit-learn does.

    The folds are one batch for :class:`SVC`, :class:`SVR`, their ν forms, :class:`LinearSVC` and
    :class:`LinearSVR`, alone or in a pipeline after a ``StandardScaler`` or a ``MinMaxScaler``,
    with any metric of labels, predictions or decision values. Anything else goes to scikit-learn's
    function.

    Parameters
    ----------
    estimator, X, y, groups, scoring, cv, verbose, params, pre_dispatch, error_score
        As for ``sklearn.model_selection.cross_val_score``.
    n_jobs : int, default=None
        Threads for the batch. None keeps the estimator's own setting.

    Returns
    -------
    ndarray of shape (n_folds,)

    Examples
    --------
    >>> from sklearn.pipeline import make_pipeline
    >>> from sklearn.preprocessing import StandardScaler
    >>> from fastsvm import SVC, cross_val_score
    >>> X, y = [[0.0], [1.0], [2.0], [7.0], [8.0], [9.0]], [0, 0, 0, 1, 1, 1]
    >>> cross_val_score(make_pipeline(StandardScaler(), SVC()), X, y, cv=3)
    array([1., 1., 1.])
    """
    method = batched_method(scoring, estimator, y)
    if fitter := fold_fitter(estimator, X, y, method, n_jobs, params):
        task = fitter.task
        splitter = model_selection.check_cv(cv, y, classifier=is_classifier(estimator))
        folds = split(splitter, X, y, task.weight, {"groups": groups})
        if not (_lacks_classes(task, folds, method) or _skips_most_rows(folds, len(task.y))):
            with suppress(ValueError):  # scikit-learn gives a fold that fails its `error_score`
                return _scores(fitter, folds, Scorer(scoring, estimator, task.classes))
        cv = as_splits(folds, len(task.y))  # a random splitter would give other folds
    options = {"n_jobs": n_jobs, "verbose": verbose, "pre_dispatch": pre_dispatch}
    options |= {"params": params, "error_score": error_score}
    scores: Array = model_selection.cross_val_score(
        estimator, X, y, groups=groups, scoring=scoring, cv=cv, **options
    )
    return scores


def cross_val_predict(
    estimator: Any,
    X: Data,
    y: Data = None,
    *,
    groups: Data = None,
    cv: Any = None,
    n_jobs: int | None = None,
    verbose: int = 0,
    params: dict[str, Any] | None = None,
    pre_dispatch: Any = "2*n_jobs",
    method: str = "predict",
) -> Any:
    """Return each row's prediction by the fold that holds it out, as scikit-learn does.

    The folds are one batch for the estimators that :func:`cross_val_score` names, and any other
    goes to scikit-learn's function. For an :class:`SVC` or :class:`SVR` alone, leave-one-out refits
    only the rows that can change the answer.

    Parameters
    ----------
    estimator, X, y, groups, cv, verbose, params, pre_dispatch, method
        As for ``sklearn.model_selection.cross_val_predict``.
    n_jobs : int, default=None
        Threads for the batch. None keeps the estimator's own setting.

    Returns
    -------
    ndarray
        What ``method`` returns.

    Examples
    --------
    >>> from sklearn.model_selection import LeaveOneOut
    >>> from fastsvm import SVC, cross_val_predict
    >>> X, y = [[0.0], [1.0], [2.0], [7.0], [8.0], [9.0]], [0, 0, 0, 1, 1, 1]
    >>> cross_val_predict(SVC(), X, y, cv=LeaveOneOut())
    array([0, 0, 0, 1, 1, 1])
    """
    is_known = method in _METHODS and hasattr(estimator, method)
    if fitter := fold_fitter(estimator, X, y, method if is_known else None, n_jobs, params):
        task = fitter.task
        splitter = model_selection.check_cv(cv, y, classifier=is_classifier(estimator))
        folds = split(splitter, X, y, task.weight, {"groups": groups})
        if not np.array_equal(np.sort(folds.pool), np.arange(len(task.y))):
            raise ValueError("cross_val_predict only works for partitions")
        if not _lacks_classes(task, folds, method):
            return _predictions(fitter, folds, method)
        cv = as_splits(folds, len(task.y))  # a random splitter would give other folds
    options = {"n_jobs": n_jobs, "verbose": verbose, "pre_dispatch": pre_dispatch}
    return model_selection.cross_val_predict(
        estimator, X, y, groups=groups, cv=cv, params=params, method=method, **options
    )
