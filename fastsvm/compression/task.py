"""States the problem of a new fit: the loss of the model's task, and a first penalty."""

from dataclasses import dataclass
from typing import Any

import numpy as np
from scipy.special import softmax

from .._model.heads import Labels
from .._model.kernel import KernelModel
from .._model.local import Cell
from .._runtime import Job
from .._types import Array
from .._validation import as_dense, label_weights
from .losses import LogLoss, Loss, TubeLoss
from .rows import Rows

# The knee of a plain regression's loss, in interquartile ranges of the target. A quantile's
# is this share of the larger model's usual error, as it must be well within the noise.
_KNEE = 0.1
# This share of a row's target is the larger model's answer, which has less noise. Among classes
# that is the softmax of its margins times the second number (Hinton, Vinyals and Dean, 2015).
_SOFT_SHARE, _SHARPNESS = 0.5, 3.0


@dataclass(frozen=True)
class Task:
    """What a new fit must know beside the model and the rows."""

    has_squared_loss: bool
    class_weight: Any  # a factor for each of the model's classes, or for labels the parameter
    # What was added to the intercepts, if the model predicts by its probabilities.
    intercept_shift: Array | None
    has_pairs: bool  # whether the small model has a binary model for each pair of classes


def _margin_loss(are_on: Any, weight: Array) -> TubeLoss:
    return TubeLoss(np.where(are_on, 1.0, -np.inf), np.where(are_on, np.inf, -1.0), weight)


def class_loss(
    model: KernelModel, task: Task, rows: Rows, weight: Array, job: Job
) -> tuple[Loss, int]:
    """Return a classifier's loss, and its number of outputs: one a label, or a present class."""
    y = rows.y
    if isinstance(model.head, Labels):
        weights = label_weights(task.class_weight, np.where(y, 1.0, -1.0), weight)
        return _margin_loss(y.T, weights.T), y.shape[1]
    weight = weight if task.class_weight is None else weight * task.class_weight[y]
    if len(model.classes) == 2:
        return _margin_loss(y[None], weight), 1
    present = np.flatnonzero(~model.absent)
    targets = (present[:, None] == y).astype(float)
    margins = Cell(model=model).margins(rows.X, job)[:, present]
    targets += _SOFT_SHARE * (softmax(_SHARPNESS * margins, axis=1).T - targets)
    return LogLoss(targets, weight), len(present)


def regression_loss(
    model: KernelModel, task: Task, rows: Rows, weight: Array, job: Job
) -> tuple[TubeLoss, Array]:
    """Return a regression's loss, for targets of one spread, and the unit of each output."""
    y = np.broadcast_to(rows.y.T, (model.n_outputs, len(weight)))
    quartiles = np.quantile(y, [0.25, 0.75], axis=1)  # a few wild targets must not set the knee
    spreads = np.where(np.ptp(quartiles, axis=0), np.ptp(quartiles, axis=0), y.std(axis=1))[:, None]
    units = np.where(spreads > 0, spreads, 1.0)
    answers = model.predict(rows.X, job).T
    if model.quantiles is not None and rows.are_observed:
        knee = _KNEE * max(np.median(np.abs((answers - y) / units)), _KNEE**2)
        targets, quantiles = y / units, np.reshape(model.quantiles, (-1, 1))
        return TubeLoss(targets, targets, weight, knee, quantiles), units
    targets = (y + _SOFT_SHARE * (answers - y)) / units
    return TubeLoss(targets, targets, weight, np.inf if task.has_squared_loss else _KNEE), units


def own_penalty(
    model: KernelModel, task: Task, rows: Rows, loss: Loss, units: Array, job: Job
) -> float:
    """Return about the penalty of the model's own fit, whatever its estimator called it.

    At the optimum, a row's coefficient times the penalty is the slope of its loss.
    """
    sizes = np.abs(as_dense(model.dual_coef) / units)
    if isinstance(loss, TubeLoss) and rows.are_observed:
        shift = 0.0 if task.intercept_shift is None else task.intercept_shift
        slopes = loss((model.predict(rows.X, job) - shift).T / units).gradient
        if slopes.any() and sizes.any():
            return float(np.abs(slopes).sum() / sizes.sum())
    return float(1 / (sizes.max() or 1.0))  # the steepest slope is about 1
