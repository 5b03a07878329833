"""The common factor on the sigmoids of all pairs, at which their coupling is calibrated.

Each pair's sigmoid sees few rows, and is cautious. A class that wins every one of many pairs with
0.99 is still left far from certain by the coupling. One factor on every A and B mends that, and
keeps LIBSVM's form of model.

Where the pairs agree, the coupled probability of class c is 1 / (1 + Σⱼ odds of j against c)
(Price, Knerr, Personnaz and Dreyfus, 1995). So a row's likelihood needs only the held-out values of
its own class's pairs, which the sigmoids were fitted to.
"""

import numpy as np

from .._model.pairs import pair_signs, pair_table
from .._types import Array
from .kernel import Solutions
from .problems import Problems

_LOG2_FACTORS = np.arange(-1, 5) / 2
_LARGEST_LOG_ODDS = 100  # times the largest factor, their exponential is still within float64


def fit_common_factor(problems: Problems, solutions: Solutions) -> float:
    """Return the factor with the least log loss on the held-out rows."""
    assert problems.folds is not None
    assert problems.fold_weights is not None
    log_odds = _rivals_log_odds(problems, solutions)
    is_held_out = (problems.folds >= 0) & np.isfinite(log_odds).any(axis=0)
    if not is_held_out.any():
        return 1.0
    log_odds, weight = log_odds[:, is_held_out], problems.fold_weights[is_held_out]
    # As in Platt's method, about one row in all counts as wrong, even if none is.
    smoothing = 1 / (len(weight) + 2)

    def loss(factor: float) -> float:
        odds = np.exp(factor * log_odds).sum(axis=0)
        return float((weight * (np.log1p(odds) - smoothing * np.log(odds))).sum())

    losses = np.array([loss(factor) for factor in 2.0**_LOG2_FACTORS])
    # A sigmoid's two parameters were fitted to these same values, which flatters small classes.
    optimism = np.count_nonzero(np.diff(problems.class_starts)) / len(weight)
    return float(2.0 ** (max(1 - optimism, 0) * _interpolated_minimum(_LOG2_FACTORS, losses)))


def _rivals_log_odds(problems: Problems, solutions: Solutions) -> Array:
    """Return the held-out log odds of each other class against each row's own, laid out as coef.

    They are −∞ where the row had no part in a sigmoid, as against a class without weight.
    """
    assert solutions.sigmoids is not None
    assert solutions.held_out is not None
    sizes = np.diff(problems.class_starts)
    k = len(sizes)
    # A·f + B is the log odds of a pair's second class.
    signs = pair_signs(k)
    slopes, offsets = (
        np.repeat((signs * each[pair_table(k)]).T, sizes, axis=1) for each in solutions.sigmoids.T
    )
    log_odds = (slopes * solutions.held_out[0] + offsets).clip(
        -_LARGEST_LOG_ODDS, _LARGEST_LOG_ODDS
    )
    return np.where(np.isnan(log_odds), -np.inf, log_odds)


def _interpolated_minimum(x: Array, y: Array) -> float:
    """Return where the parabola around the least y is lowest. x is evenly spaced."""
    best = int(y.argmin())
    if best in (0, len(y) - 1):
        return float(x[best])
    before, after = y[best - 1] - y[best], y[best + 1] - y[best]
    return float(x[best] + (x[1] - x[0]) * (before - after) / (2 * (before + after)))
