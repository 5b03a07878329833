"""Thresholds and p-values from held-out scores (Vovk, Gammerman and Shafer, 2005).

The new row counts as one more, of average weight, and as worse than all the others.

A model keeps a table of the scores' quantiles, and not each row's score and weight. Each entry is
a score and the count of rows since the entry before. Treating those rows as if they all had that
score errs on the safe side, and is exact at the table's own levels.
"""

import numpy as np

from .._parameters import check_parameters, number
from .._types import Array, Indices

# The chances of a larger score that a table has: each percent, and finer steps below 10%.
_DECADES = [np.arange(2, 20) / 2 * 10.0**-power for power in range(2, 10)]
_TAILS = np.concatenate([np.arange(10, 100) / 100, *_DECADES])
_ROUNDING = 1e-12  # of a count of rows
_ERROR_BITS = 16  # stored errors are rounded up to these, so that none is a row's own


def _ranks(n_rows: int, levels: Array) -> Array:
    """Return the place among the rising scores, from 1, that each level needs."""
    return np.ceil(levels * (n_rows + 1) * (1 - _ROUNDING))


def rounded_up(values: Array, bits: int) -> Array:
    """Return the next numbers that have this many significant bits."""
    fractions, exponents = np.frexp(values)
    return np.asarray(np.ldexp(np.ceil(np.ldexp(fractions, bits)), exponents - bits))


def quantile_table(scores: Array, weight: Array, *tails: float) -> tuple[Array, Array]:
    """Return a table's rising scores and their counts. It has these tails among its levels too."""
    n, order = len(scores), scores.argsort(kind="stable")
    ranks = np.unique(_ranks(n, 1 - np.append(_TAILS, tails)).clip(1, n))
    totals = np.cumsum(weight[order] / weight.mean())
    places: Indices = totals.searchsorted(ranks * (1 - _ROUNDING)).clip(max=n - 1)
    return scores[order[places]], np.diff(ranks, prepend=0)


def upper_limit(scores: Array, counts: Array, level: float) -> float:
    """Return what a new score stays within at this level, or infinity if the rows are too few."""
    place = np.cumsum(counts).searchsorted(level * (counts.sum() + 1) * (1 - _ROUNDING))
    return float(scores[place]) if place < len(scores) else np.inf


def p_values(scores: Array, counts: Array, new: Array) -> Array:
    """Return the chance of a score at least as large as each new one."""
    above = np.append(np.cumsum(counts[::-1])[::-1], 0)
    return np.asarray(np.minimum((1 + above[scores.searchsorted(new)]) / (above[0] + 1), 1))


def error_fields(truth: Array, predicted: Array, weight: Array) -> dict[str, Array]:
    """Return what a regression keeps of its held-out errors: a table, with a column an output."""
    errors = rounded_up(np.abs(predicted - truth).reshape(len(truth), -1), _ERROR_BITS)
    sizes, counts = np.stack([quantile_table(column, weight) for column in errors.T], axis=-1)
    return {"errors": sizes, "error_weights": counts}


def intervals(predicted: Array, errors: Array, counts: Array, level: float) -> Array:
    """Return the lower and upper ends around predictions, in a last axis, from `error_fields`."""
    rules = {"confidence_level": number(0.0, 1.0, "()")}
    check_parameters("predict_interval", rules, {"confidence_level": level})
    half = np.array([upper_limit(*each, level) for each in zip(errors.T, counts.T, strict=True)])
    return np.stack([predicted - half, predicted + half], axis=-1)
