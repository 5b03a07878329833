"""The rules that set γ from the data."""

import math

from .. import _core
from .._parameters import NON_NEGATIVE, one_of
from .._runtime import Job
from .._types import Array, Matrix
from .gram_variance import CANDIDATES, most_varied_gamma

GAMMA = one_of("scale", "auto", "gram_variance") | NON_NEGATIVE


def resolve_gamma(gamma: str | float, X: Matrix, weight: Array | None, job: Job) -> float:
    """The number that a `gamma` parameter stands for. A row counts as its weight says."""
    if not isinstance(gamma, str):
        return float(gamma)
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
    return float(value)


def _varies(X: Matrix, weight: Array | None) -> bool:
    rows = X if weight is None else X[weight > 0]
    return bool(rows.max() > rows.min())
