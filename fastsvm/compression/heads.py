"""Makes a model of a new fit's functions, with its pairs or classes and its probabilities."""

from dataclasses import replace
from typing import Any

import numpy as np

from .._model.heads import Labels, Softmax
from .._model.kernel import KernelModel
from .._model.pairs import class_pairs
from .._runtime import Job
from .._types import Array, Indices
from .._validation import as_matrix
from ..auto.calibration import fit_calibration
from ..kernels.algebra import kernel_diagonal
from .projection import on_vectors
from .rows import Rows
from .search import Trial
from .task import Task


def with_outputs(model: KernelModel, found: Trial, coef: Array, has_pairs: bool) -> KernelModel:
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


def many_classes(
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
    return replace(with_outputs(model, found, coef, task.has_pairs), **fields)


def calibrated(
    model: KernelModel, task: Task, found: Trial, rows: Rows, weight: Array, held: Indices, job: Job
) -> KernelModel:
    """Return a classifier with probabilities, which are fitted to the trial's `held` rows."""
    tests = _calibration_rows(model, rows, weight, held, job)
    if isinstance(model.head, Labels) or len(model.classes) == 2:
        small = with_outputs(model, found, found.solution.coef, model.has_pairs)
        return _sigmoids(model, small, task, found.held_out, *tests)
    scores = np.zeros((len(held), len(model.classes)))
    scores[:, ~model.absent] = found.held_out.T
    shares = np.bincount(rows.y, weight, len(model.classes)).astype(float)
    return many_classes(model, task, found, fit_calibration(scores, *tests, shares))
