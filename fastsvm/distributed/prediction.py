"""Lazy predictions, a task for each chunk."""

import copy
from functools import partial
from typing import Any

import numpy as np
from sklearn.utils.validation import check_is_fitted

from .._types import Data
from .chunks import readable
from .engine import graph_node, require_dask, task
from .inputs import blank_row, feature_chunks, known_sizes


def _apply(method: str, empty: Any, chunk: Data, model: Any) -> Any:
    return getattr(model, method)(readable(chunk)) if chunk.shape[0] else empty


def _lazily(method: str, model: Any, X: Data) -> Any:
    """Return the model's method on X as a lazy Dask array, with a task for each chunk."""
    arrays = require_dask().array
    chunks = feature_chunks(X)
    check_is_fitted(model)
    # A copy also keeps a later fit from changing results that are not computed yet.
    model = copy.deepcopy(model)
    if "n_jobs" in model.get_params(deep=False):
        model.n_jobs = 1  # Dask already runs a task on each core
    width = model.n_features_in_ if np.isnan(X.shape[1]) else X.shape[1]
    empty = getattr(model, method)(blank_row(X, width))[:0]
    apply = partial(_apply, method, empty)
    shared = graph_node(model)
    parts = [
        arrays.from_delayed(task(apply, chunk, shared), (size, *empty.shape[1:]), meta=empty)
        for chunk, size in zip(chunks, known_sizes(X), strict=True)
    ]
    return arrays.concatenate(parts)


def predict(model: Any, X: Data) -> Any:
    """Return ``model.predict(X)`` as a lazy Dask array. Each worker gets the model once.

    Parameters
    ----------
    model : fitted estimator
    X : Dask array or DataFrame of shape (n_samples, n_features)

    Examples
    --------
    >>> import dask.array as da
    >>> from fastsvm import SVC, distributed
    >>> model = SVC().fit([[0.0], [1.0]], [0, 1])
    >>> distributed.predict(model, da.ones((4, 1), chunks=2)).compute()
    array([1, 1, 1, 1])
    """
    return _lazily("predict", model, X)


def decision_function(model: Any, X: Data) -> Any:
    """Return ``model.decision_function(X)`` as a lazy Dask array. Each worker gets the model once.

    Parameters
    ----------
    model : fitted estimator
    X : Dask array or DataFrame of shape (n_samples, n_features)

    Examples
    --------
    >>> import dask.array as da
    >>> from fastsvm import SVC, distributed
    >>> model = SVC().fit([[0.0], [1.0], [2.0]], [0, 1, 2])
    >>> distributed.decision_function(model, da.ones((4, 1), chunks=2)).shape
    (4, 3)
    """
    return _lazily("decision_function", model, X)
