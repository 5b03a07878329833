"""Fits a few of a model's vectors to rows: by its task's loss, and with new probabilities."""

from typing import Any

import numpy as np

from .._model.kernel import KernelModel
from .._runtime import Job, require_memory
from .._types import Array, Indices
from .._validation import as_matrix
from ..tuning.copies import copy_groups
from .heads import calibrated, many_classes, with_outputs
from .losses import LogLoss, Loss, TubeLoss
from .primal import Primal, Solution
from .rows import Rows
from .search import Trial, is_clearly_less, search
from .task import Task, class_loss, own_penalty, regression_loss

# So many rows are enough, or so many for each vector. One in five is held out, if that gives ten.
_ENOUGH_ROWS, _ROWS_A_VECTOR, _FOLDS, _LEAST_HELD = 20_000, 20, 5, 10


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


def _fewest(are_on: Indices) -> int:
    """Return the fewest rows on either side, of two classes or of any label."""
    return int(np.minimum(are_on.sum(axis=0), (1 - are_on).sum(axis=0)).min())


def _projection_leads(
    projected: KernelModel, task: Task, found: Trial, held: Primal, labels: Any, units: Array
) -> bool:
    """Return whether the projection, with its own coefficients, is better on the held-out rows."""
    if isinstance(held.loss, LogLoss):  # its values are no logits, so errors are counted
        winners = np.flatnonzero(~projected.absent)[found.held_out.argmax(axis=0)]
        answers = projected.predict(held.X, held.job, "winners"), winners
        theirs, ours = (held.loss.weight * (each != labels) for each in answers)
        return not projected.has_probabilities and is_clearly_less(theirs, ours)
    shift = 0.0 if task.intercept_shift is None else task.intercept_shift
    values = (projected.predict(held.X, held.job) - shift).T / units
    return bool(held.loss(values).losses.sum() <= found.losses.sum())


def refit(
    model: KernelModel, task: Task, rows: Rows, projected: KernelModel, job: Job
) -> KernelModel:
    """Return a model of no more vectors than the projection has.

    It is the projection itself if that has the same head, and held-out rows favour it.
    """
    start = np.flatnonzero(np.isin(model.support, projected.support))
    rows, weight, held = _sample(rows, max(_ENOUGH_ROWS, _ROWS_A_VECTOR * len(start)))
    may_project = task.has_pairs == model.has_pairs
    if may_project and not len(held):
        return projected
    require_memory(3 * len(weight), len(start), "Compression", "Ask for fewer vectors.")
    loss: Loss
    if model.classes is None:
        (loss, units), n_outputs = regression_loss(model, task, rows, weight, job), model.n_outputs
    else:
        (loss, n_outputs), units = class_loss(model, task, rows, weight, job), np.ones((1, 1))
    penalty = own_penalty(model, task, rows, loss, units, job)
    primal = Primal(as_matrix(model.support_vectors), rows.X, loss, job)
    zeros = np.zeros((n_outputs, 1 + len(start)))
    found = search(primal, held, Solution(model.kernel, penalty, start, zeros))
    if may_project and _projection_leads(
        projected, task, found, primal.take(held), rows.y[held], units
    ):
        return projected

    if model.has_probabilities:
        if not len(held) or (isinstance(loss, TubeLoss) and _fewest(rows.y[held]) < _LEAST_HELD):
            # A sigmoid must not hang on a few held-out rows of a rare class.
            held, values = np.arange(len(weight)), primal.values(found.solution)
            found = found._replace(held_out=values)
        return calibrated(model, task, found, rows, weight, held, job)
    if isinstance(loss, LogLoss):
        return many_classes(model, task, found, None)
    return with_outputs(model, found, units * found.solution.coef, model.has_pairs)
