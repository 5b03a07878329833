"""Fits a few of a model's vectors to rows: by its task's loss, and with new probabilities."""

from dataclasses import dataclass, replace
from typing import Any

import numpy as np

from .._model.heads import Labels, Softmax
from .._model.kernel import KernelModel
from .._model.pairs import class_pairs
from .._runtime import Job, require_memory
from .._types import Array, Indices
from .._validation import as_dense, as_matrix, label_weights
from ..auto.calibration import fit_calibration
from ..kernels.algebra import kernel_diagonal
from ..tuning.copies import copy_groups
from .losses import LogLoss, Loss, TubeLoss
from .primal import Primal, Solution
from .projection import on_vectors
from .rows import Rows
from .search import Trial, search

# So many rows are enough, or so many for each vector. One in five is held out, if that gives ten.
_ENOUGH_ROWS, _ROWS_A_VECTOR, _FOLDS, _LEAST_HELD = 20_000, 20, 5, 10
# The knee of a plain regression's loss, in standard deviations of the target. That of a quantile's
# is this share of the larger model's mean error, as it must be well within the noise.
_KNEE = 0.1


@dataclass(frozen=True)
class Task:
    """What a new fit must know beside the model and the rows."""

    has_squared_loss: bool
    class_weight: Any  # a factor for each of the model's classes, or for labels the parameter
    # What was added to the intercepts, if the model predicts by its probabilities.
    intercept_shift: Array | None
    has_pairs: bool  # whether the small model has a binary model for each pair of classes


def _sample(rows: Rows, size: int) -> tuple[Rows, Array, Indices]:
    """Return about so many rows in random order, how many each stands for, and which are held out.

    Rare classes keep all their rows. Copies stay together, and no class is wholly held out.
    """
    random, n = np.random.RandomState(0), rows.X.shape[0]
    strata = rows.y if rows.y.ndim == 1 else np.zeros(n, np.intp)
    sizes = np.bincount(strata)
    chances = np.maximum(size / n, size / np.count_nonzero(sizes) / sizes[strata]).clip(max=1)
    chosen = random.permutation(np.flatnonzero(random.rand(n) < chances))
    rows = rows.take(chosen)
    groups = copy_groups(rows.X)
    firsts = np.unique(strata[chosen], return_index=True)[1]
    is_held = (groups % _FOLDS == _FOLDS - 1) & ~np.isin(groups, groups[firsts])
    held = np.flatnonzero(is_held)
    return rows, 1 / chances[chosen], held if len(held) >= _LEAST_HELD else held[:0]


def _margin_loss(are_on: Any, weight: Array) -> TubeLoss:
    return TubeLoss(np.where(are_on, 1.0, -np.inf), np.where(are_on, np.inf, -1.0), weight)


def _class_loss(model: KernelModel, task: Task, y: Indices, weight: Array) -> tuple[Loss, int]:
    """Return a classifier's loss, and its number of outputs: one a label, or a present class."""
    if isinstance(model.head, Labels):
        weights = label_weights(task.class_weight, np.where(y, 1.0, -1.0), weight)
        return _margin_loss(y.T, weights.T), y.shape[1]
    weight = weight if task.class_weight is None else weight * task.class_weight[y]
    if len(model.classes) == 2:
        return _margin_loss(y[None], weight), 1
    present = np.flatnonzero(~model.absent)
    return LogLoss(present.searchsorted(y), weight), len(present)


def _regression_loss(
    model: KernelModel, task: Task, rows: Rows, weight: Array, job: Job
) -> tuple[TubeLoss, Array]:
    """Return a regression's loss, for targets of one spread, and the unit of each output."""
    y = np.broadcast_to(rows.y.T, (model.n_outputs, len(weight)))
    spreads = y.std(axis=1, keepdims=True)
    units = np.where(spreads > 0, spreads, 1.0)
    loss = TubeLoss(y / units, y / units, weight, np.inf if task.has_squared_loss else _KNEE)
    if model.quantiles is not None and rows.are_observed:
        error = np.abs((model.predict(rows.X, job).T - y) / units).mean()
        levels = np.reshape(model.quantiles, (-1, 1))
        loss = replace(loss, knee=_KNEE * max(error, _KNEE**2), share_below=levels)
    return loss, units


def _own_penalty(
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


def _with_outputs(model: KernelModel, found: Trial, coef: Array, has_pairs: bool) -> KernelModel:
    """Return the model of the vectors that were found. Rows of `coef` start with the intercept."""
    kept, kernel = found.solution.kept, found.solution.kernel
    small = on_vectors(model, np.sort(kept), coef[:, 1:][:, kept.argsort()].copy(), has_pairs)
    gamma = found.gamma_factor * model.gamma
    order = model.class_order if has_pairs else None
    return replace(
        small, intercept=coef[:, 0].copy(), kernel=kernel, gamma=gamma, class_order=order
    )


def _calibration_rows(
    model: KernelModel, rows: Rows, weight: Array, held: Indices, job: Job
) -> tuple[Indices, Array]:
    """Return the labels and the weights of the held-out rows, with the classes' shares of all rows.

    Rows that were not observed get labels that are as likely as the larger model says.
    """
    labels = rows.y
    if not rows.are_observed:
        chances = model.predict(rows.X, job, "probabilities")
        draws = np.random.RandomState(0).rand(*chances.shape)
        by_class = (draws[:, :1] > chances.cumsum(axis=1)[:, :-1]).sum(axis=1)
        labels = (draws < chances).astype(np.intp) if labels.ndim > 1 else by_class
    if labels.ndim > 1:
        return labels[held], weight[held]
    own = labels[held]
    factors = np.bincount(labels, weight)[own] / np.bincount(own, weight[held])[own]
    return own, weight[held] * factors


def _log_odds(values: Array, labels: Indices, weight: Array) -> tuple[float, float]:
    """Return the slope and the offset of the second class's log odds, as a line in the values."""
    shares: Any = np.bincount(labels, weight, 2) + 1  # as by Laplace's rule
    found = fit_calibration(np.outer(values, [-1.0, 1.0]), labels, weight, shares)
    return 2 / found.temperature, float(np.diff(found.offsets)[0])


def _sigmoids(
    model: KernelModel,
    small: KernelModel,
    task: Task,
    values: Array,
    labels: Indices,
    weight: Array,
) -> KernelModel:
    """Return a model of two classes or of labels, with probabilities for these held-out values."""
    outputs = zip(values, labels.reshape(len(labels), -1).T, strict=True)
    slopes, offsets = np.array([_log_odds(own, are_on, weight) for own, are_on in outputs]).T
    sign = 1.0 if small.has_pairs else -1.0  # a pair's sigmoid is that of its first class
    if task.intercept_shift is not None:
        intercept = small.intercept + (offsets - sign * model.prob_b) / slopes
        return replace(small, prob_a=-slopes, intercept=intercept)
    return replace(small, prob_a=-slopes, prob_b=sign * offsets)


def _many_classes(
    model: KernelModel, task: Task, found: Trial, calibration: Softmax | None
) -> KernelModel:
    """Return the model of a score for each class, or of their differences for each pair.

    Votes on those differences choose the highest score, and their coupling gives its softmax.
    """
    coef = np.zeros((len(model.classes), found.solution.coef.shape[1]))
    coef[~model.absent] = found.solution.coef
    largest = kernel_diagonal(model.kernel, as_matrix(model.support_vectors)).max()
    coef[model.absent, 0] = -1 - max(largest, 1) * np.abs(coef).sum(axis=1).max()
    fields: dict[str, Any] = dict.fromkeys(["prob_a", "prob_b", "temperature", "class_offsets"])
    first, second = class_pairs(len(coef)).T
    if calibration is not None:
        temperature, offsets = calibration.temperature, calibration.offsets
        if task.intercept_shift is not None:
            coef[:, 0] += temperature * (offsets - model.class_offsets)
            offsets = model.class_offsets
        if task.has_pairs:
            fields |= {"prob_a": np.full(len(first), -1 / temperature)}
            fields |= {"prob_b": offsets[second] - offsets[first]}
        else:
            fields |= {"temperature": temperature, "class_offsets": offsets}
    coef = coef[first] - coef[second] if task.has_pairs else coef
    return replace(_with_outputs(model, found, coef, task.has_pairs), **fields)


def refit(model: KernelModel, task: Task, rows: Rows, start: Indices, job: Job) -> KernelModel:
    """Return a model of no more vectors than `start` has, which are the projection's."""
    n_vectors = len(start)
    rows, weight, held = _sample(rows, max(_ENOUGH_ROWS, _ROWS_A_VECTOR * n_vectors))
    require_memory(3 * len(weight), n_vectors, "Compression", "Ask for fewer vectors.")
    loss: Loss
    if model.classes is None:
        (loss, units), n_outputs = _regression_loss(model, task, rows, weight, job), model.n_outputs
    else:
        (loss, n_outputs), units = _class_loss(model, task, rows.y, weight), np.ones((1, 1))
    penalty = _own_penalty(model, task, rows, loss, units, job)
    primal = Primal(as_matrix(model.support_vectors), rows.X, loss, job)
    projected = Solution(model.kernel, penalty, start, np.zeros((n_outputs, 1 + n_vectors)))
    found = search(primal, held, projected)

    held = held if len(held) else np.arange(len(weight))
    tests = _calibration_rows(model, rows, weight, held, job) if model.has_probabilities else None
    if not isinstance(loss, LogLoss):
        small = _with_outputs(model, found, units * found.solution.coef, model.has_pairs)
        return small if tests is None else _sigmoids(model, small, task, found.held_out, *tests)
    if tests is None:
        return _many_classes(model, task, found, None)
    scores = np.zeros((len(held), len(model.classes)))
    scores[:, ~model.absent] = found.held_out.T
    shares = np.bincount(rows.y, weight, len(model.classes)).astype(float)
    return _many_classes(model, task, found, fit_calibration(scores, *tests, shares))
