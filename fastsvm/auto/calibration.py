"""Gives a fitted classifier probabilities, and makes it predict the class that they favour."""

from dataclasses import replace
from typing import Any

import numpy as np
from scipy.special import logsumexp, softmax

from .._model.heads import Softmax
from .._model.local import Cell
from .._solvers.softmax import fit_softmax
from .._types import Array, Indices
from ..local.fitted import FittedLocal

# The final model's intercepts differ from the folds' by up to the folds' tolerance. Where margins
# hardly vary, a lower temperature would turn that difference into certainty.
_LEAST_TEMPERATURE = 0.03
# These offsets move the predictions too, so a class's own part of one needs more evidence.
_OFFSET_PRIOR = 0.25


def fit_calibration(margins: Array, labels: Indices, weight: Array, shares: Array) -> Softmax:
    """Return the softmax of held-out margins, of classes that have these shares of all rows.

    A class too rare to be held out takes the offset with which its mean odds are its share's.
    """
    is_held = np.bincount(labels, weight, len(shares)) > 0
    (held,), (rare,) = is_held.nonzero(), (~is_held & (shares > 0)).nonzero()
    temperature, offsets = 1.0, np.zeros(len(shares))
    if len(held) > 1:
        temperature, offsets[held] = fit_softmax(
            margins[:, held], held.searchsorted(labels), weight, _LEAST_TEMPERATURE, _OFFSET_PRIOR
        )
    if len(rare):
        logits = margins / temperature + offsets
        log_odds = logits[:, rare] - logsumexp(logits[:, held], axis=1, keepdims=True)
        log_means = logsumexp(log_odds, axis=0, b=weight[:, None] / weight.sum())
        offsets[rare] = np.log(shares[rare] / shares[held].sum()) - log_means
    return Softmax(temperature, offsets)


def _calibrated(model: Any, calibration: Softmax, log_prices: Array, own: Any) -> Any:
    """Return a kernel or linear model of its `own` classes, calibrated, and the shift it took."""
    temperature, log_prices = calibration.temperature, log_prices[own]
    shift = temperature * (calibration.offsets[own] + log_prices)
    if (~model.absent).sum() == 1:  # no price may hand its rows to a class that it never saw
        shift = np.zeros(len(shift))
    if len(shift) > 2:
        fields = {"temperature": temperature, "class_offsets": -log_prices}
    else:
        # The one value is the second class's margin, and minus the first's. A pair's sigmoid gives
        # the first class's probability from the first class's margin.
        shift, offset = np.diff(shift) / 2, np.diff(log_prices)
        is_pair = getattr(model, "has_pairs", False)
        fields = {"prob_a": np.array([-2 / temperature]), "prob_b": -offset if is_pair else offset}
    return replace(model, intercept=model.intercept + shift, **fields), shift


def _calibrated_cells(fitted: FittedLocal, calibration: Softmax, log_prices: Array) -> FittedLocal:
    """Return a local model in which all the cells share one calibration."""
    whole, cells, fits = fitted.model, [], []
    # Calibrated margins compare across cells as they are, unless some cell lacks a class's.
    is_complete = all(len(cell.model.classes) == len(log_prices) for cell in whole.cells)
    is_complete &= all(cell.model.has_pairs == whole.has_pairs for cell in whole.cells)
    for cell, fit in zip(whole.cells, fitted.fits, strict=True):
        model, shift = _calibrated(cell.model, calibration, log_prices, cell.model.classes)
        cells.append(Cell(model=model, statistics=None if is_complete else cell.statistics))
        fits.append(replace(fit, intercept_shift=shift))
    # A cell mixes one row's worth of the priors into its probabilities. These add the same to each
    # product of probability and price, so the largest stays that of the predicted class.
    priors = softmax(np.where(whole.priors > 0, -log_prices, -np.inf))
    strengths = None if is_complete else whole.prior_strengths
    whole = replace(whole, cells=cells, priors=priors, prior_strengths=strengths)
    return replace(fitted, model=whole, fits=fits)


def calibrated(svm: Any, calibration: Softmax, classes: Any, prices: Array) -> Any:
    """Return a copy that predicts the class with the largest product of probability and price.

    Its intercepts are moved for that, so that every export and explanation follows. The SVM was
    fitted on places in `classes`, and the copy has the classes themselves.
    """
    fitted, log_prices = svm._fitted, np.log(np.maximum(prices, np.finfo(float).eps * prices.max()))
    if isinstance(fitted, FittedLocal):
        fitted = _calibrated_cells(fitted, calibration, log_prices)
        fitted = replace(fitted, model=replace(fitted.model, classes=classes))
    else:
        model, shift = _calibrated(fitted.model, calibration, log_prices, slice(None))
        fitted = replace(fitted, model=replace(model, classes=classes), intercept_shift=shift)
    factors = dict(zip(classes.tolist(), svm.class_weight.values(), strict=True))
    return svm._with(_fitted=fitted, probability=True, class_weight=factors)
