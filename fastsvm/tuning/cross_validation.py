"""scikit-learn's `cross_val_predict`, with the folds as one batch on shared kernel values."""

import warnings
from typing import Any

import numpy as np
from sklearn import get_config, model_selection
from sklearn.base import is_classifier
from sklearn.exceptions import ConvergenceWarning

from .._runtime import Job
from .._solvers.folds import Folds
from .._types import Array, Data
from .._validation import has_columns
from ..estimators.classifiers import SVC
from ..estimators.regressors import SVR
from .splits import split
from .task import Task

_METHODS = ("predict", "decision_function", "predict_proba", "predict_log_proba")


def can_batch(estimator: Any, y: Data) -> bool:
    """Return whether a CrossValidator gives what separate fits of this estimator would."""
    if type(estimator) not in (SVC, SVR) or y is None or get_config()["enable_metadata_routing"]:
        return False
    estimator._check_parameters()
    if estimator.max_time is not None or estimator.check_psd:
        return False
    return type(estimator) is SVR or (estimator.solver == "auto" and not has_columns(y))


def warn_of_early_stops(model: Any) -> None:
    warnings.warn(
        "Some folds did not converge, so the results may be off. Scale the data, lower C, or raise "
        f"tol or max_iter (now {model.max_iter}).",
        ConvergenceWarning,
        stacklevel=4,
    )


def _lacks_classes(task: Task, folds: Folds, method: str) -> bool:
    """Return whether a fold lacks classes, for which scikit-learn has rules of its own."""
    if not (k := len(task.classes)):
        return False
    present = sum(folds.sum_training(task.truth == label) > 0 for label in range(k))
    return bool(np.min(present) < (2 if method == "predict" else k))


def _predict(task: Task, folds: Folds, method: str, job: Job) -> Array:
    validator = task.cross_validator(folds, task.kernels(*task.kernel_data(job)), job)
    held_out = validator.held_out(task.own_point(), [task.answer_name(method)])
    if not held_out.converged:
        warn_of_early_stops(task.estimator)
    return np.asarray(task.output_of(method, held_out.answers)[folds.pool.argsort()])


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
        task = Task.read(estimator, X, y, (params or {}).get("sample_weight"))
        if task.formulation.bounds.all():
            splitter = model_selection.check_cv(cv, y, classifier=is_classifier(estimator))
            folds = split(splitter, X, y, task.weight, {"groups": groups})
            if not np.array_equal(np.sort(folds.pool), np.arange(len(task.y))):
                raise ValueError("cross_val_predict only works for partitions")
            if not _lacks_classes(task, folds, method):
                with Job(n_jobs or estimator.n_jobs) as job:
                    return _predict(task, folds, method, job)
            cv = [(fold.training_rows(len(task.y)), fold.test) for fold in folds]
    options = {"n_jobs": n_jobs, "verbose": verbose, "pre_dispatch": pre_dispatch}
    return model_selection.cross_val_predict(
        estimator, X, y, groups=groups, cv=cv, params=params, method=method, **options
    )
