"""The softmax that turns one-vs-rest scores into probabilities (Guo et al., 2017).

P(class c) ∝ exp(score_c / T + b_c). The offsets b undo what class weights and the hinge do to the
share of a rare class, which one temperature T cannot.
"""

import numpy as np
from scipy.optimize import minimize

from .._types import Array, Indices

# The standard deviation of each class's own part of its offset, a priori.
_OFFSET_PRIOR = 1.0
# The range of 1 / T, in units of the scores' spread. Above 0, a higher score is always likelier.
_LEAST_SLOPE, _MOST_SLOPE = 1e-3, 1e3
_TOLERANCE = 1e-6  # of the loss


def _standardised(values: Array) -> Array:
    return np.asarray((values - values.mean()) / (values.std() or 1.0))


def fit_softmax(scores: Array, labels: Indices, weight: Array) -> tuple[float, Array]:
    """Return the temperature and the offsets with the least log loss. Every class has a row.

    As in Platt's method, the labels are smoothed by about one row in all, so that the temperature
    is above 0 even where no row is misclassified.

    Small classes have too few errors to settle an offset each. So the offsets are a trend in the
    classes' mean scores and log shares, plus a part of each class's own that is penalised.
    """
    (n, k), shares = scores.shape, weight / weight.sum()
    centres = np.einsum("i,ij->j", shares, scores)
    centred = scores - centres
    spread = float(np.sqrt(np.einsum("i,ij,ij->", shares, centred, centred) / k)) or 1.0
    standard, smoothing = centred / spread, 1 / (n + 2)
    trends = np.array([_standardised(centres), _standardised(np.log(np.bincount(labels, shares)))])
    # The loss is Σ count·log Σ exp(logit), less a part that is linear in the slope and the offsets.
    counts = n * shares
    own_scores = (1 - smoothing) * standard[np.arange(n), labels] + smoothing * standard.mean(
        axis=1
    )
    slope_term = (counts * own_scores).sum()
    offset_terms = (1 - smoothing) * np.bincount(labels, counts) + smoothing * n / k
    by_class = np.ascontiguousarray(standard.T)  # sums over a few classes are quicker this way

    def offsets_of(parameters: Array) -> Array:
        return np.asarray(np.einsum("i,ij->j", parameters[1:3], trends) + parameters[3:])

    def loss_and_gradient(parameters: Array) -> tuple[float, Array]:
        slope, offsets, own = parameters[0], offsets_of(parameters), parameters[3:] / _OFFSET_PRIOR
        logits = slope * by_class + offsets[:, None]
        largest = logits.max(axis=0)
        odds = np.exp(logits - largest)
        totals = odds.sum(axis=0)
        expected = odds * (counts / totals)
        loss = (counts * (largest + np.log(totals))).sum() + (own * own).sum() / 2
        loss -= slope * slope_term + (offsets * offset_terms).sum()
        by_slope = np.einsum("ij,ij->", expected, by_class) - slope_term
        by_offset = expected.sum(axis=1) - offset_terms
        by_trend = (trends * by_offset).sum(axis=1)
        return loss, np.concatenate([[by_slope], by_trend, by_offset + own / _OFFSET_PRIOR])

    bounds = [(_LEAST_SLOPE, _MOST_SLOPE)] + [(None, None)] * (2 + k)
    start = np.append(1.0, np.zeros(2 + k))
    options = {"jac": True, "bounds": bounds, "method": "L-BFGS-B", "tol": _TOLERANCE}
    best = minimize(loss_and_gradient, start, **options).x
    temperature = spread / best[0]
    return float(temperature), offsets_of(best) - centres / temperature
