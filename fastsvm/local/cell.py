"""Fits one cell, on this machine or on a worker."""

from typing import Any, NamedTuple

from .._runtime import Job
from .._solvers.backend import LOCAL
from .._solvers.formulation import Formulation
from .._types import Matrix
from .._validation import Features
from ..tuning.neighbouring import best_neighbouring_point

_TUNING_SHARE = 0.8  # of a cell's time


class CellTask(NamedTuple):
    template: Any
    stated: Formulation
    earlier: Any  # the cell's last fit, for a warm start
    tunes: bool


def fit_cell(X: Matrix, task: CellTask, job: Job) -> Any:
    model, stated = task.template._with(), task.stated
    if task.tunes:
        point = best_neighbouring_point(model, X, stated, job.part(_TUNING_SHARE))
        stated = stated.scaled(point["C"])
        model = model._with(**point | {"C": point["C"] * model.C})
    model._fitted = model._solve(LOCAL, X, Features(X.shape[1]), stated, task.earlier, job)
    return model
