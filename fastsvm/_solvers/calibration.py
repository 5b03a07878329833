"""Probabilities for one-vs-rest, from the scores of held-out rows. Pairs are calibrated in C."""

import math
from collections.abc import Callable
from dataclasses import replace
from typing import Any

import numpy as np
from scipy.optimize import brentq
from scipy.special import softmax

from .. import _core
from .._model.records import LinearRecord
from .._runtime import Job
from .._types import Array, Indices
from .grams import Gram
from .kernel import Solutions, Start
from .problems import FOLD_TOL, N_FOLDS, Problems, stratified_folds

_LOG_RANGE = 12.0  # of the temperature, around the spread of the scores


def fit_temperature(scores: Array, labels: Indices, weight: Array) -> float:
    """The T at which softmax(scores / T) has the least log loss (Guo et al., 2017).

    As in Platt's method, labels are smoothed by about one row, so T is above 0 even without errors.
    """
    if not len(labels):
        return 1.0
    scores, shares = scores - scores.max(axis=1, keepdims=True), weight / weight.sum()
    spread, smoothing = -float((shares * scores.mean(axis=1)).sum()), 1 / (len(labels) + 2)
    own = float((shares * scores[np.arange(len(labels)), labels]).sum())
    wanted = (1 - smoothing) * own - smoothing * spread
    if not spread > 0:
        return 1.0

    def slope(log_inverse: float) -> float:
        """It rises, as the loss is convex in 1 / T."""
        expected = np.einsum(
            "ij,ij->i", softmax(scores * (math.exp(log_inverse) / spread), 1), scores
        )
        return float((shares * expected).sum()) - wanted

    if slope(-_LOG_RANGE) >= 0 or slope(_LOG_RANGE) <= 0:
        return spread * math.exp(math.copysign(_LOG_RANGE, slope(0.0)))
    return spread / math.exp(brentq(slope, -_LOG_RANGE, _LOG_RANGE, xtol=1e-4))


def _held_out_scores(
    solve: Any, gram: Gram, problems: Problems, whole: Solutions, folds: Indices, job: Job
) -> Array:
    """Each row's value in each variant, from the fold that held it out."""
    assert whole.products is not None
    scores = whole.products[:, 0] + whole.bias[:, None]
    start = Start(whole.coef, whole.products, whole.scale, whole.drift)
    settings = replace(gram.settings, tol=max(gram.settings.tol, FOLD_TOL), history=False)
    unit = scores.std(axis=1).clip(max=1.0)
    for fold in np.unique(folds[folds >= 0]):
        held = folds == fold
        part = replace(
            problems, bounds=np.where(held, 0.0, problems.bounds), unit=np.where(unit, unit, 1.0)
        )
        own = job.part(1 / (N_FOLDS - fold), watched=False)
        solutions = solve(gram.data, gram.kernel, part, start, settings, own)
        scores[:, held] = solutions.products[:, 0, held] + solutions.bias[:, None]
    return np.asarray(scores.T)


def with_constant_labels(sigmoids: Array, signs: Array) -> Array:
    """A label that is always or never on has no scores to fit. It gets Laplace's estimate."""
    is_constant = signs.min(axis=1) == signs.max(axis=1)
    offsets = -signs[:, 0] * math.log(signs.shape[1] + 1)
    return np.where(is_constant[:, None], np.column_stack([0 * offsets, offsets]), sigmoids)


def solve_and_calibrate(
    solve: Any, gram: Gram, problems: Problems, start: Start | None, job: Job
) -> tuple[Solutions, dict[str, float]]:
    """Also the temperature, if there is one. Variants that share their folds are classes."""
    folds, weight = problems.folds, problems.fold_weights
    if folds is None or weight is None or folds.ndim == problems.bounds.ndim:
        solutions = solve(gram.data, gram.kernel, problems, start, gram.settings, job)
        if folds is not None and problems.target is not None:
            sigmoids = with_constant_labels(solutions.sigmoids, problems.target)
            solutions = replace(solutions, sigmoids=sigmoids)
        return solutions, {}
    gram = replace(gram, settings=replace(gram.settings, products=True))
    problems = replace(problems, folds=None, fold_weights=None)
    whole = solve(gram.data, gram.kernel, problems, start, gram.settings, job.part(0.5))
    scores = _held_out_scores(solve, gram, problems, whole, folds, job)
    present, held = problems.targets.max(axis=1) > 0, folds >= 0
    signs = problems.targets[np.ix_(present, held)]
    temperature = fit_temperature(scores[np.ix_(held, present)], signs.argmax(axis=0), weight[held])
    return whole, {"temperature": temperature}


def calibrate_planes(
    values_of: Callable[[Any, float], Array], record: LinearRecord, weight: Array, random: Any
) -> dict[str, Any]:
    """The sigmoids or the temperature of a linear classifier.

    `values_of(held, share)` gives all rows' values from a fit without those held, in that share of
    the time.
    """
    n = len(weight)
    strata = record.labels
    counts = record.bounds.reshape(len(weight), -1).max(axis=1)
    if strata is None:  # each row's rarest label
        on = record.signs(range(record.n_planes)) > 0
        strata = np.where(on, on.sum(axis=1, keepdims=True), n + 1).argmin(axis=0)
    folds, fitted = stratified_folds(strata, counts, random), values_of(np.zeros(n, bool), 1.0)
    by_fold = (values_of(folds == fold, 1 / (N_FOLDS - fold)) for fold in range(N_FOLDS))
    if record.labels is not None and record.n_planes > 1:
        for fold, values in enumerate(by_fold):
            fitted[folds == fold] = values[folds == fold]
        present, held = np.bincount(strata, counts) > 0, folds >= 0
        labels = (np.cumsum(present) - 1)[strata[held]]
        return {"temperature": fit_temperature(fitted[np.ix_(held, present)], labels, weight[held])}
    signs, weight = record.signs(range(record.n_planes)), weight * (counts > 0)
    sigmoids = [
        _core.fit_sigmoid(own, weight, whole, folds, values, FOLD_TOL * min(whole.std(), 1.0))
        for own, whole, values in zip(
            signs, fitted.T, np.array([*by_fold]).transpose(2, 0, 1), strict=True
        )
    ]
    prob_a, prob_b = with_constant_labels(np.array(sigmoids), signs[:, counts > 0]).T.copy()
    return {"prob_a": prob_a, "prob_b": prob_b}
