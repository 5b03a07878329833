"""Tunes one cell of a local model, among the values of C and γ around those that it was given."""

from contextlib import suppress
from typing import Any

import numpy as np

from .._runtime import Job
from .._solvers.cross_validator import Point
from .._solvers.formulation import Formulation
from .._types import Matrix
from .._validation import Features, as_matrix
from .fold_scores import FoldScorer
from .pruning import pruned_search
from .scoring import Scorer
from .splits import shuffled_folds
from .task import Task, as_candidate
from .walker import OutOfTimeError, Walker

_FOLDS = 3
_FACTORS = [4.0**power for power in range(-4, 5)]


def best_neighbouring_point(model: Any, X: Matrix, formulation: Formulation, job: Job) -> Point:
    """Return the best point, whose "C" is a factor on the model's own C.

    The model's γ must be a number or an array. Ties go to the point that was tried first.
    """
    rows, labels = formulation.problems.rows, formulation.labels
    has_choice = labels is None or np.ptp(labels[rows]) > 0
    if not (has_choice and len(rows) >= 2 * _FOLDS and np.isfinite(model.C).all()):
        return {"C": 1.0}
    task = Task(model, as_matrix(X), Features(X.shape[1]), formulation)
    grid: dict[str, list[Any]] = {"C": _FACTORS}
    if task.has_gamma:
        grid["gamma"] = [as_candidate(factor * np.asarray(model.gamma)) for factor in _FACTORS]
    folds = shuffled_folds(_FOLDS, task.rows, formulation)
    kernels = task.kernels(*task.kernel_data(job), grid.get("gamma", ()))
    costs = {"sample_weight": task.error_costs(folds.pool)}
    scorer = FoldScorer(task, folds, Scorer(None, model, task.classes), costs)
    walker = Walker(task, task.cross_validator(folds, kernels, job), scorer)
    with suppress(OutOfTimeError):
        pruned_search(grid, {"C": 1.0, **task.own_point()}, walker)
    return max(walker.tried, key=lambda trial: trial.score).point
