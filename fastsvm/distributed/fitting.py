"""The entry to a distributed fit: what it accepts, and how the data gets to the workers."""

from typing import Any, TypeVar

import numpy as np

from .._types import Data
from .._validation import check_training_data
from ..estimators.classifiers import SVC
from ..estimators.linear_classifier import LinearSVC
from ..estimators.linear_regressor import LinearSVR
from ..estimators.one_class import OneClassSVM
from ..estimators.regressors import SVR, QuantileSVR
from ..kernels.algebra import Kernel
from ..local.estimators import LocalSVC, LocalSVR
from .alignment import aligned
from .backend import dask_backend
from .engine import Engine, Traffic
from .inputs import Column, blank_row

Estimator = TypeVar("Estimator")

_SUPPORTED = (LinearSVC, LinearSVR, SVC, SVR, QuantileSVR, OneClassSVM, LocalSVC, LocalSVR)
# Settings whose methods need all rows in one place, and what to use instead.
_LOCAL_ONLY: dict[tuple[str, Any], str] = {
    ("kernel", "precomputed"): "a built-in kernel",
    ("gamma", "gram_variance"): "gram_variance_gamma on a sample",
    ("check_psd", True): "gram_diagnostics on a sample",
    ("solver", "platt"): 'solver="auto"',
    ("solver", "gradient"): 'solver="auto"',
    ("penalty", "l1"): 'penalty="l2"',
    ("multi_class", "crammer_singer"): 'multi_class="ovr"',
}


def _check_estimator(estimator: Any) -> None:
    """Raise unless a distributed fit supports this estimator with these parameters."""
    kind = type(estimator)
    if not isinstance(estimator, _SUPPORTED):
        names = ", ".join(supported.__name__ for supported in _SUPPORTED)
        raise TypeError(
            f"{kind.__module__}.{kind.__name__} is not supported by a distributed fit. Use one "
            f"of fastsvm's {names}."
        )
    estimator._check_parameters()
    settings = estimator.get_params()
    for (name, value), remedy in _LOCAL_ONLY.items():
        if np.array_equal(settings.get(name, ()), value):
            raise ValueError(
                f"{name}={value!r} is not supported by a distributed fit. Use {remedy}."
            )
    if isinstance(estimator, LinearSVC) and estimator.probability:
        raise ValueError(
            "probability=True is not supported by a distributed fit of LinearSVC. Use "
            'SVC(kernel="linear"), or CalibratedClassifierCV on a sample.'
        )
    kernel = settings.get("kernel")
    if callable(kernel) and not isinstance(kernel, Kernel):
        raise ValueError(
            "A callable kernel is not supported by a distributed fit, as it needs the Gram matrix "
            "of all rows. Use a built-in kernel, or an expression of fastsvm.Kernel."
        )


def fit_and_count(
    estimator: Any, X: Data, y: Data = None, sample_weight: Data = None, client: Any = None
) -> Traffic:
    """Fit as `fit` does, and return the passes and bytes that it took."""
    _check_estimator(estimator)
    columns = [
        Column("y", None if isinstance(estimator, OneClassSVM) else y),
        Column("sample_weight", sample_weight),
    ]
    with Engine(client) as engine:
        shards, values = aligned(engine, X, columns)
        _, features = check_training_data(estimator, blank_row(X, shards.shape[1]))
        estimator._fit_on(dask_backend(features), shards, *values)
    return engine.traffic


def fit(
    estimator: Estimator, X: Data, y: Data = None, sample_weight: Data = None, client: Any = None
) -> Estimator:
    """Fit on data that Dask holds, to the same certified optimum as ``estimator.fit``.

    Parameters
    ----------
    estimator : LinearSVC, LinearSVR, SVC, SVR, QuantileSVR, OneClassSVM, LocalSVC or LocalSVR
    X : Dask array or DataFrame of shape (n_samples, n_features)
        Chunks may be dense or sparse (SciPy's or ``sparse.COO``), uneven, empty or of unknown size.
    y, sample_weight : Dask array, Dask Series or array-like of shape (n_samples,), default=None
        Matched with the rows of X by position. If Dask may have ordered them differently, the fit
        raises ``ValueError``.
    client : distributed.Client, default=None
        By default the current client, or else Dask's local scheduler.

    Returns
    -------
    estimator
        The one given, fitted. It needs no cluster, and its report covers all rows.

    Examples
    --------
    >>> import dask.array as da
    >>> from fastsvm import SVC, distributed
    >>> X = da.random.default_rng(0).normal(size=(1000, 2), chunks=(250, 2))
    >>> distributed.fit(SVC(), X, X[:, 0] > X[:, 1]).predict([[1.0, -1.0]])
    array([ True])
    """
    fit_and_count(estimator, X, y, sample_weight, client)
    return estimator
