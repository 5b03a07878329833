"""Thresholds and p-values from held-out scores (Vovk, Gammerman and Shafer, 2005).

The new row counts as one more, of average weight, and as worse than all the others.
"""

import numpy as np

from .._types import Array


def sorted_with_shares(scores: Array, weight: Array) -> tuple[Array, Array]:
    """Each column of scores in rising order, and the weights in that order, with a mean of 1."""
    order = scores.argsort(axis=0, kind="stable")
    return np.take_along_axis(scores, order, axis=0), (weight / weight.mean())[order]


def upper_limit(scores: Array, weights: Array, level: float) -> float:
    """What a new score stays within, with this probability. Infinite if the rows are too few."""
    place = np.cumsum(weights).searchsorted(level * (len(scores) + 1) * (1 - 1e-12))
    return float(scores[place]) if place < len(scores) else np.inf


def p_values(scores: Array, weights: Array, new: Array) -> Array:
    """The chance of a score at least as large as each new one."""
    above = np.append(np.cumsum(weights[::-1])[::-1], 0)
    return np.asarray(np.minimum((1 + above[scores.searchsorted(new)]) / (len(scores) + 1), 1))


def error_fields(truth: Array, predicted: Array, weight: Array) -> dict[str, Array]:
    """What a fitted regression keeps of its held-out rows, with a column for each output."""
    errors, weights = sorted_with_shares(np.abs(predicted - truth).reshape(len(truth), -1), weight)
    return {"errors": errors, "error_weights": weights}


def half_widths(errors: Array, weights: Array, level: float) -> Array:
    """Those of each output's interval, from `error_fields`."""
    return np.array([upper_limit(*each, level) for each in zip(errors.T, weights.T, strict=True)])
