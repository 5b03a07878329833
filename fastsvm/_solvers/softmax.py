"""The softmax that turns one-vs-rest scores into probabilities (Guo et al., 2017).

P(class c) ∝ exp(score_c / T + b_c). The offsets b undo what class weights and the hinge do to the
share of a rare class, which one temperature T cannot.
"""

from collections.abc import Callable
from typing import NamedTuple

import numpy as np

from .. import _core
from .._runtime import Job
from .._types import Array, Indices
from ..kernels.matrices import row_products

# The range of 1 / T, in units of the scores' spread. Above 0, a higher score is always likelier.
_LEAST_SLOPE, _MOST_SLOPE = 1e-3, 1e3
_TOLERANCE = 1e-10  # of a row's loss
# The two trends coincide where there are two classes, so each row adds this much curvature.
_DAMPING = 1e-10
_MOST_EVALUATIONS = 200


class _Expansion(NamedTuple):
    loss: float
    gradient: Array
    hessian: Array


def _newton_step(at: _Expansion, slope: float, most_slope: float, job: Job) -> Array:
    """Return Newton's step, which keeps the slope, the first parameter, within its range."""
    inverse = np.empty_like(at.hessian)
    _core.invert(at.hessian, inverse, job.execution())
    step = -np.einsum("ij,j->i", inverse, at.gradient)
    excess = step[0] - np.clip(step[0], _LEAST_SLOPE - slope, most_slope - slope)
    return np.asarray(step - excess * inverse[0] / inverse[0, 0])


def _minimum(
    expansion: Callable[[Array], _Expansion],
    point: Array,
    most_slope: float,
    tolerance: float,
    job: Job,
) -> Array:
    """Return the minimum, by Newton's method with steps that are halved until they gain.

    SciPy's minimisers call a BLAS, whose threads take far longer to wake than this takes in all.
    """
    at = expansion(point)
    step = _newton_step(at, point[0], most_slope, job)
    for _ in range(_MOST_EVALUATIONS):
        if -(at.gradient * step).sum() <= tolerance:
            return np.asarray(point + step)
        if (there := expansion(point + step)).loss < at.loss:
            point, at = point + step, there
            step = _newton_step(at, point[0], most_slope, job)
        else:
            step = step / 2
    return point


def _standardised(values: Array) -> Array:
    return np.asarray((values - values.mean()) / (values.std() or 1.0))


def fit_softmax(
    scores: Array,
    labels: Indices,
    weight: Array,
    least_temperature: float = 0.0,
    offset_prior: float = 1.0,
) -> tuple[float, Array]:
    """Return the temperature and the offsets with the least log loss. Every class has a row.

    As in Platt's method, the labels are smoothed by about one row in all, so that the temperature
    is above 0 even where no row is misclassified.

    Small classes have too few errors to settle an offset each. So the offsets are a trend in the
    classes' mean scores and log shares, plus a part of each class's own, whose standard deviation
    a priori is `offset_prior`.
    """
    (n, k), shares = scores.shape, weight / weight.sum()
    centres = np.einsum("i,ij->j", shares, scores)
    centred = scores - centres
    spread = float(np.sqrt(np.einsum("i,ij,ij->", shares, centred, centred) / k))
    spread = max(spread, least_temperature) or 1.0
    most_slope = spread / max(least_temperature, spread / _MOST_SLOPE)
    standard, smoothing = centred / spread, 1 / (n + 2)
    trends = np.array([_standardised(centres), _standardised(np.log(np.bincount(labels, shares)))])
    # The loss is Σ count·log Σ exp(logit), less a part that is linear in the slope and the offsets.
    counts = n * shares
    own_scores = (1 - smoothing) * standard[np.arange(n), labels]
    own_scores += smoothing * standard.mean(axis=1)
    slope_term = (counts * own_scores).sum()
    offset_terms = (1 - smoothing) * np.bincount(labels, counts) + smoothing * n / k
    by_class = np.ascontiguousarray(standard.T)  # sums over a few classes are quicker this way
    # How the slope and the offsets, the columns, follow from the parameters.
    design, job = np.zeros((k + 3, k + 1)), Job(1)
    design[0, 0], design[1:3, 1:], design[3:, 1:] = 1.0, trends, np.eye(k)
    precisions = np.append(np.zeros(3), np.full(k, offset_prior**-2))

    def offsets_of(parameters: Array) -> Array:
        return np.asarray(np.einsum("i,ij->j", parameters[1:3], trends) + parameters[3:])

    def expansion(parameters: Array) -> _Expansion:
        slope, offsets = parameters[0], offsets_of(parameters)
        logits = slope * by_class + offsets[:, None]
        largest = logits.max(axis=0)
        odds = np.exp(logits - largest)
        totals = odds.sum(axis=0)
        chances = odds / totals
        expected, pull = chances * counts, precisions * parameters
        loss = (counts * (largest + np.log(totals))).sum() + (pull * parameters).sum() / 2
        loss -= slope * slope_term + (offsets * offset_terms).sum()
        means, class_counts = (chances * by_class).sum(axis=0), expected.sum(axis=1)
        first = np.append((counts * means).sum() - slope_term, class_counts - offset_terms)
        deviations, second = by_class - means, np.empty((k + 1, k + 1))
        second[0, 0] = np.einsum("ij,ij,ij->", expected, deviations, deviations)
        second[0, 1:] = second[1:, 0] = np.einsum("ij,ij->i", expected, deviations)
        second[1:, 1:] = np.diag(class_counts) - row_products(expected, chances, job)
        hessian = row_products(row_products(design, second, job), design, job)
        hessian += np.diag(precisions + _DAMPING * n)
        return _Expansion(loss, np.einsum("ij,j->i", design, first) + pull, hessian)

    best = _minimum(expansion, np.append(1.0, np.zeros(2 + k)), most_slope, _TOLERANCE * n, job)
    temperature = spread / best[0]
    return float(temperature), offsets_of(best) - centres / temperature
