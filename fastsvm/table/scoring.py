"""Lets a search score in the target's own units, while it fits the standardised target.

A percentage or a logarithm of a standardised target means nothing, and several targets would count
alike whatever their units. The candidates and the tolerance still apply to the standardised target.
"""

import copy
from functools import update_wrapper
from typing import Any

import numpy as np
from sklearn.metrics import check_scoring

from .._types import Array, Data

# r² is the same in any units, and a search computes it faster by name.
_UNITLESS_SCORINGS = (None, "r2")


def _restored(values: Data, centre: Any, scale: Any) -> Array:
    """Return standardised values in the target's units, such that a 0 is exactly 0 again."""
    return np.asarray(scale * (values + centre / scale))


class _Regressor:
    """A regressor of the standardised target that predicts in the target's own units."""

    def __init__(self, regressor: Any, *units: Any) -> None:
        self._regressor, self._units = regressor, units

    def __getattr__(self, name: str) -> Any:
        return getattr(self._regressor, name)

    def predict(self, X: Data) -> Array:
        return _restored(self._regressor.predict(X), *self._units)


class _Metric:
    """A metric of standardised values. It has the name and signature of the one that it calls."""

    def __init__(self, function: Any, *units: Any) -> None:
        update_wrapper(self, function, updated=())
        self._function, self._units = function, units

    def __call__(self, *values: Any, **options: Any) -> Any:
        return self._function(*(_restored(each, *self._units) for each in values), **options)


class _Scorer(_Metric):
    """The same for a function of a model, its rows and their targets."""

    def __call__(self, model: Any, X: Data, y: Data, **options: Any) -> Any:
        model, y = _Regressor(model, *self._units), _restored(y, *self._units)
        return self._function(model, X, y, **options)


def scorings_with_units(estimator: Any) -> dict[str, Any]:
    """Return the `scoring` parameters, at any depth, whose scores may depend on the units."""
    return {
        name: scoring
        for name, scoring in estimator.get_params().items()
        if name.rpartition("__")[2] == "scoring" and scoring not in _UNITLESS_SCORINGS
    }


def in_target_units(estimator: Any, scoring: Any, centre: Any, scale: Any) -> Any:
    """Return a scorer that takes (y − centre) / scale, and gives what `scoring` gives for y."""
    scorer = copy.copy(check_scoring(estimator, scoring))
    # A scorer of a metric must stay one, or a search could not pool its folds. scikit-learn has no
    # public way to ask what `make_scorer` was given.
    if "_score_func" not in vars(scorer):
        return _Scorer(scorer, centre, scale)
    scorer._score_func = _Metric(scorer._score_func, centre, scale)
    return scorer
