"""The models along a list of values of C."""

import copy
from typing import Any

import numpy as np
from sklearn.base import clone

from .._parameters import N_JOBS, POSITIVE_OR_INFINITE, Rule, check_grid, check_parameters
from .._types import Data
from ..estimators.base import BaseSVM

_RULES = {
    "estimator": Rule(
        "a fastsvm estimator that has a C, such as SVC() or LinearSVR()",
        lambda value: isinstance(value, BaseSVM) and "C" in value.get_params(),
    ),
    "n_jobs": N_JOBS,
}


def regularization_path(
    estimator: Any,
    X: Data,
    y: Data,
    Cs: Data = (0.01, 0.1, 1.0, 10.0, 100.0),
    n_jobs: int | None = None,
    *,
    sample_weight: Data = None,
) -> list[dict[str, Any]]:
    """Fit an estimator at each C, starting each fit from the one before.

    The fits run from the smallest C to the largest, and end at the optima of cold ones.

    Parameters
    ----------
    estimator : SVC, SVR, NuSVR, LinearSVC or LinearSVR
        It gives all the other parameters, and is left as it is.
    X, y
        As for the estimator's ``fit``.
    Cs : array-like, default=(0.01, 0.1, 1, 10, 100)
    n_jobs : int, default=None
        Threads for each fit. None keeps the estimator's own setting.
    sample_weight : array-like of shape (n_samples,), default=None
        For the fits and for the scores.

    Returns
    -------
    list of dict
        One for each of ``Cs``, in the order given, with ``C``, ``training_score``,
        ``optimization`` (its ``optimization_report()``) and a fitted ``estimator``.

    Examples
    --------
    >>> from fastsvm import SVC, regularization_path
    >>> X, y = [[0.0], [1.0], [2.0], [3.0], [4.0]], [0, 0, 1, 0, 0]
    >>> [point["training_score"] for point in regularization_path(SVC(), X, y, [100, 0.1])]
    [1.0, 0.8]
    """
    check_parameters("regularization_path", _RULES, {"estimator": estimator, "n_jobs": n_jobs})
    Cs = check_grid("regularization_path", "Cs", Cs, POSITIVE_OR_INFINITE)
    walker = clone(estimator).set_params(warm_start=True, n_jobs=n_jobs or estimator.n_jobs)
    points = {}
    for index in np.argsort(Cs, kind="stable").tolist():
        walker.set_params(C=Cs[index]).fit(X, y, sample_weight)
        model = copy.copy(walker)
        points[index] = {
            "C": Cs[index],
            "training_score": float(walker.score(X, y, sample_weight)),
            "optimization": model.optimization_report(),
            "estimator": model.set_params(warm_start=estimator.warm_start, n_jobs=estimator.n_jobs),
        }
    return [points[index] for index in range(len(Cs))]
