"""Finds and replaces objects however deep a model holds them."""

import copy
import io
import pickle
from collections.abc import Callable
from types import FunctionType
from typing import Any

import numpy as np
from sklearn.base import BaseEstimator

from .._estimator import Estimator

_PLAIN = (str, int, float, bool, bytes, type(None), list, tuple, dict, set)


def _is_opaque(item: Any) -> bool:
    """Return whether an object is code, an array of numbers, or one that pickle refuses."""
    if isinstance(item, type | FunctionType):
        return True
    if type(item) is np.ndarray:
        return not item.dtype.hasobject
    try:
        item.__reduce_ex__(pickle.DEFAULT_PROTOCOL)
    except (TypeError, RuntimeError, pickle.PicklingError):
        return True
    return False


def rebuilt(value: Any, replace: Callable[[Any], Any]) -> Any:
    """Return a copy in which each object is replaced for which `replace` does not return None.

    Pickle does the walking, so this reaches all that a pickle of the value would hold.
    """
    kept: dict[int, tuple[Any, Any]] = {}  # each original stays alive, so that its id is its own

    def substitute(item: Any) -> Any:
        if (new := replace(item)) is not None:
            return new
        if isinstance(item, Estimator):  # its pickle would copy every array
            twin = copy.copy(item)
            for name in ("estimator", "estimator_", "best_estimator_"):
                if isinstance(inner := getattr(item, name, None), BaseEstimator):
                    setattr(twin, name, rebuilt(inner, replace))
            return twin
        return item if _is_opaque(item) else None

    class Writer(pickle.Pickler):
        def persistent_id(self, item: Any) -> int | None:
            if type(item) in _PLAIN:
                return None
            if id(item) not in kept:
                kept[id(item)] = item, substitute(item)
            return None if kept[id(item)][1] is None else id(item)

    class Reader(pickle.Unpickler):
        def persistent_load(self, key: int) -> Any:
            return kept[key][1]

    stream = io.BytesIO()
    Writer(stream).dump(value)
    stream.seek(0)
    return Reader(stream).load()


def nested_estimators(model: Any) -> list[Any]:
    """Return the model and every estimator inside it, each before those that it holds."""
    found: list[Any] = []
    rebuilt(model, found.append)
    return [item for item in found if isinstance(item, BaseEstimator)]


def is_fitted(model: Any) -> bool:
    """Return whether an estimator is fitted, without asking those that it holds."""
    if isinstance(model, Estimator):
        return model.__sklearn_is_fitted__()
    return any(name.endswith("_") for name in vars(model))
