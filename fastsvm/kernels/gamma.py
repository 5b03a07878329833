"""The rules that set γ from the data."""

import math
from typing import Any

import numpy as np

from .. import _core
from .._parameters import NON_NEGATIVE, is_number, one_of
from .._runtime import Job
from .._types import Array, Matrix
from .gram_variance import CANDIDATES, most_varied_gamma
from .steps import GAMMA_VALUE

_RULE_NAME = one_of("scale", "auto", "gram_variance")
GAMMA, SINGLE_GAMMA = _RULE_NAME | GAMMA_VALUE, _RULE_NAME | NON_NEGATIVE


def resolve_gamma(
    gamma: Any, X: Matrix, weight: Array | None, job: Job, kernel: str = "rbf"
) -> Any:
    """The number or array that a `gamma` parameter stands for. A row counts as its weight says."""
    if not isinstance(gamma, str):
        return float(gamma) if is_number(gamma) else np.array(gamma, dtype=float)
    if gamma == "auto":
        return float(1 / X.shape[1])
    if gamma == "gram_variance":
        return most_varied_gamma(X, weight, CANDIDATES, job)
    relative = None if weight is None else weight / weight.max()
    variance = _core.variance(X, relative, job.execution())
    value = 1 / (X.shape[1] * variance) if variance else 1.0
    if not 0 < value < math.inf or (variance == 0 and _varies(X, weight)):
        raise ValueError(
            "gamma='scale' is not finite: the variance of X would overflow or underflow "
            "float64. The dual coefficients or intercepts are not finite at such a scale: "
            "rescale the data."
        )
    if kernel == "chi2" and variance:  # its distance is a squared one over twice the mean
        means = np.asarray(X.sum(axis=1, dtype=float)).ravel() / X.shape[1]
        value *= abs(np.average(means, weights=relative))
    return float(value)


def _varies(X: Matrix, weight: Array | None) -> bool:
    rows = X if weight is None else X[weight > 0]
    return bool(rows.max() > rows.min())
