"""Gives a fitted classifier probabilities, and makes it predict the class that they favour."""

from dataclasses import replace
from typing import Any

import numpy as np

from .._model.heads import Softmax
from .._solvers.softmax import fit_softmax
from .._types import Array, Indices
from ..local.fitted import FittedLocal


def fit_calibration(margins: Array, labels: Indices, weight: Array, shares: Array) -> Softmax:
    """Return the softmax of held-out margins, of classes that have these shares of all rows.

    A class too rare to be held out takes the offset of the rarest one that was.
    """
    (held,) = np.bincount(labels, weight, len(shares)).nonzero()
    offsets = np.zeros(len(shares))
    if len(held) < 2:
        return Softmax(1.0, np.log(np.where(shares > 0, shares, 1.0)))
    temperature, offsets[held] = fit_softmax(margins[:, held], held.searchsorted(labels), weight)
    offsets[np.delete(np.arange(len(shares)), held)] = offsets[held[shares[held].argmin()]]
    return Softmax(temperature, offsets)


def _calibrated(model: Any, calibration: Softmax, log_prices: Array, own: Any) -> Any:
    """Return a kernel or linear model of its `own` classes, calibrated, and the shift it took."""
    temperature, log_prices = calibration.temperature, log_prices[own]
    shift = temperature * (calibration.offsets[own] + log_prices)
    if len(shift) > 2:
        fields = {"temperature": temperature, "class_offsets": -log_prices}
    else:
        # The one value is the second class's margin, and minus the first's. A pair's sigmoid gives
        # the first class's probability from the first class's margin.
        shift, offset = np.diff(shift) / 2, np.diff(log_prices)
        is_pair = getattr(model, "has_pairs", False)
        fields = {"prob_a": np.array([-2 / temperature]), "prob_b": -offset if is_pair else offset}
    return replace(model, intercept=model.intercept + shift, **fields), shift


def calibrated(svm: Any, calibration: Softmax, classes: Any, prices: Array) -> Any:
    """Return a copy that predicts the class with the largest product of probability and price.

    Its intercepts are moved for that, so that every export and explanation follows. The SVM was
    fitted on places in `classes`, and the copy has the classes themselves.
    """
    fitted, log_prices = svm._fitted, np.log(np.maximum(prices, np.finfo(float).eps * prices.max()))
    if isinstance(fitted, FittedLocal):
        cells, fits = [], []
        for cell, fit in zip(fitted.model.cells, fitted.fits, strict=True):
            model, shift = _calibrated(cell.model, calibration, log_prices, cell.model.classes)
            cells.append(replace(cell, model=model))
            fits.append(replace(fit, intercept_shift=shift))
        fitted = replace(
            fitted, model=replace(fitted.model, cells=cells, classes=classes), fits=fits
        )
    else:
        model, shift = _calibrated(fitted.model, calibration, log_prices, slice(None))
        fitted = replace(fitted, model=replace(model, classes=classes), intercept_shift=shift)
    factors = dict(zip(classes.tolist(), svm.class_weight.values(), strict=True))
    return svm._with(_fitted=fitted, probability=True, class_weight=factors)
