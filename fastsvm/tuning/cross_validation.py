"""scikit-learn's `cross_val_predict`, with the folds as one batch on shared kernel values."""

import warnings
from typing import Any

import numpy as np
from sklearn import get_config, model_selection
from sklearn.base import is_classifier
from sklearn.exceptions import ConvergenceWarning

from .._runtime import Job
from .._types import Array, Data
from .._validation import check_labels, check_outputs, check_sample_weight, has_columns
from ..estimators.classifiers import SVC
from ..estimators.regressors import SVR
from ..kernels.steps import PARAMETERS
from .folds import Folds, split
from .tasks import Classification, Point, Regression, Task
from .trials import answer_for, output_of
from .validator import read_rows, validator_for

_METHODS = ("predict", "decision_function", "predict_proba", "predict_log_proba")


def can_batch(estimator: Any, y: Data) -> bool:
    """Whether its folds are the plain problems that a search solves."""
    if type(estimator) not in (SVC, SVR) or y is None or get_config()["enable_metadata_routing"]:
        return False
    estimator._check_parameters()
    if estimator.max_time is not None or estimator.check_psd or np.ndim(estimator.gamma):
        return False
    return type(estimator) is SVR or (
        estimator.solver == "auto" and estimator.multi_class == "ovo" and not has_columns(y)
    )


def task_of(model: Any, X: Data, y: Data, sample_weight: Data) -> Task:
    if not is_classifier(model):
        y = check_outputs(model, X, y)
        return Regression(y, check_sample_weight(sample_weight, len(y)), is_absolute=True)
    classes, labels = check_labels(model, X, y)
    weight = check_sample_weight(sample_weight, len(labels))
    return Classification(classes, labels, weight, model.class_weight, model.random_state)


def point_of(model: Any) -> Point:
    point = {name: float(getattr(model, name)) for name in ("C", "epsilon") if hasattr(model, name)}
    has_gamma = isinstance(model.kernel, str) and "gamma" in PARAMETERS.get(model.kernel, ())
    return point | {"gamma": model.gamma} if has_gamma else point


def warn_of_early_stops(model: Any) -> None:
    warnings.warn(
        "Some folds did not converge, so the results may be off. Scale the data, lower C, or raise "
        f"tol or max_iter (now {model.max_iter}).",
        ConvergenceWarning,
        stacklevel=4,
    )


def _lacks_classes(task: Task, folds: Folds, method: str) -> bool:
    """scikit-learn has rules and messages of its own for a fold that does."""
    if not isinstance(task, Classification):
        return False
    k = len(task.classes)
    present = sum(folds.sum_training(task.labels == label) > 0 for label in range(k))
    return bool(np.min(present) < (2 if method == "predict" else k))


def _predict(model: Any, X: Data, task: Task, folds: Folds, method: str, job: Job) -> Array:
    point, answer = point_of(model), answer_for(method, model, len(task.classes))
    gammas = [point["gamma"]] if "gamma" in point else None
    held_out = validator_for(model, X, task, folds, gammas, job).held_out(point, 1, [answer])
    if not held_out.converged:
        warn_of_early_stops(model)
    return np.asarray(
        output_of(method, held_out.answers[answer], task.classes)[folds.pool.argsort()]
    )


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
    """Each row's prediction by the fold that holds it out, as scikit-learn's function gives it.

    The folds of an :class:`SVC` or :class:`SVR` share their kernel values, and leave-one-out refits
    only the rows that can change the answer. Any other estimator goes to scikit-learn's function.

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
    takes_all = (
        method in _METHODS and hasattr(estimator, method) and {*(params or ())} <= {"sample_weight"}
    )
    if takes_all and can_batch(estimator, y):
        rows, _ = read_rows(estimator, X)
        task = task_of(estimator, rows, y, (params or {}).get("sample_weight"))
        if task.weight.all():
            splitter = model_selection.check_cv(cv, y, classifier=is_classifier(estimator))
            folds = split(splitter, X, y, task.weight, {"groups": groups})
            if not np.array_equal(np.sort(folds.pool), np.arange(len(task.y))):
                raise ValueError("cross_val_predict only works for partitions")
            if not _lacks_classes(task, folds, method):
                with Job(n_jobs or estimator.n_jobs) as job:
                    return _predict(estimator, rows, task, folds, method, job)
            cv = [(fold.training_rows(len(task.y)), fold.test) for fold in folds]
    options = {"n_jobs": n_jobs, "verbose": verbose, "pre_dispatch": pre_dispatch}
    return model_selection.cross_val_predict(
        estimator, X, y, groups=groups, cv=cv, params=params, method=method, **options
    )
