"""Reads an SVM and the scaler before it from an estimator that is to be cross-validated."""

from typing import Any, NamedTuple

import numpy as np
from sklearn.pipeline import Pipeline
from sklearn.preprocessing import MinMaxScaler, StandardScaler
from sklearn.utils import check_array

from .._solvers.scalers import NO_SCALER, Scaler
from .._types import Data
from .._validation import take_rows

# MinMaxScaler leaves a column unscaled if its range is below this many epsilons of X's type.
_CONSTANT_EPSILONS = 10


class ScaledModel(NamedTuple):
    """A last step, the scaler before it, and the name under which its `fit` gets weights."""

    model: Any
    scaler: Scaler
    weight_name: str


def _scaler_of(step: Any, X: Data) -> Scaler | None:
    """Return the core's form of a step, or None if it has none or its parameters are unusual."""
    if type(step) is StandardScaler:
        options = step.with_mean, step.with_std
        return Scaler("standard", *options) if {*map(type, options)} == {bool} else None
    if type(step) is not MinMaxScaler or type(step.feature_range) is not tuple:
        return None
    low, high = map(float, step.feature_range)
    if not low < high:
        return None
    first, kinds = take_rows(X, np.arange(1)), [float, np.float32, np.float16]
    dtype = check_array(first, accept_sparse=True, dtype=kinds, ensure_all_finite=False).dtype
    least_range = _CONSTANT_EPSILONS * float(np.finfo(dtype).eps)
    return Scaler("min_max", low=low, high=high, least_range=least_range, clips=bool(step.clip))


def scaled_model(estimator: Any, X: Data) -> ScaledModel | None:
    """Return the parts of an estimator, or None for a pipeline with any other steps."""
    if type(estimator) is not Pipeline:
        return ScaledModel(estimator, NO_SCALER, "sample_weight")
    *before, (name, model) = estimator.steps
    steps = [step for _, step in before if step not in (None, "passthrough")]
    scaler = _scaler_of(steps[0], X) if steps else NO_SCALER
    if scaler is None or len(steps) > 1:
        return None
    return ScaledModel(model, scaler, f"{name}__sample_weight")
