"""The rules that set γ from the data."""

import math
from collections.abc import Callable
from functools import partial
from typing import Any

import numpy as np

from .. import _core
from .._parameters import NON_NEGATIVE, is_number, one_of
from .._runtime import Job
from .._types import Array, Matrix
from .gram_variance import most_varied_gamma
from .steps import GAMMA_VALUE
from .units import count_entries, gamma_power

_RULE_NAME = one_of("scale", "auto", "gram_variance")
GAMMA = _RULE_NAME | GAMMA_VALUE
SINGLE_GAMMA = _RULE_NAME | NON_NEGATIVE
_NOT_FINITE = (
    "gamma='scale' is not finite: the variance of X would overflow or underflow float64. The dual "
    "coefficients or intercepts are not finite at such a scale: rescale the data."
)


def resolve_gamma(
    gamma: Any, X: Matrix, weight: Array | None, job: Job, kernel: str = "rbf"
) -> Any:
    """Return the number or array that a `gamma` parameter stands for.

    A row counts as often as its weight says.
    """
    if not isinstance(gamma, str):
        return float(gamma) if is_number(gamma) else np.array(gamma, dtype=float)
    if gamma == "auto":
        return float(1 / X.shape[1])
    if gamma == "gram_variance":
        return most_varied_gamma(X, weight, None, job, kernel)
    relative = None if weight is None else weight / weight.max()
    variance = _core.variance(X, relative, job.execution())
    if variance == 0 and _varies(X, weight):
        raise ValueError(_NOT_FINITE)
    return scale_gamma(kernel, X.shape[1], variance, partial(entry_means, X, relative))


def entry_means(X: Matrix, weight: Array | None) -> tuple[float, float]:
    """Return the mean of all entries, and the share of them that is not 0."""
    sums = np.asarray(X.sum(axis=1, dtype=float)).ravel()
    mean = float(np.average(sums, weights=weight)) / X.shape[1]
    return mean, count_entries(X, weight) / X.shape[1]


def scale_gamma(
    kernel: str, n_features: int, variance: float, find_means: Callable[[], tuple[float, float]]
) -> float:
    """Return the γ of the rule "scale", given the variance of all entries and their `entry_means`.

    scikit-learn's 1 / (n_features · variance) suits a squared distance. Any other distance is about
    that one over the size of an entry, so its γ is larger by that size.
    """
    if variance == 0:
        return 1.0
    value = 1 / (n_features * variance)
    if not 0 < value < math.inf:
        raise ValueError(_NOT_FINITE)
    if gamma_power(kernel) == 1:
        mean, density = find_means()
        # Where most entries are 0, the others are larger than the moments of all suggest.
        fill = min(2 * density, 1.0)
        value *= abs(mean) / fill if kernel == "chi2" else math.sqrt(variance / fill)
    return value


def _varies(X: Matrix, weight: Array | None) -> bool:
    """Return whether the rows that have weight hold two different values."""
    rows = X if weight is None else X[weight > 0]
    return bool(rows.max() > rows.min())
