"""States and solves the problem of one cell, on this machine or on a worker."""

import math
from dataclasses import replace
from typing import Any, NamedTuple

import numpy as np

from .._model.fitted import FittedKernelSVM
from .._model.local import Cell
from .._model.ranking import ClassStatistics
from .._runtime import Job
from .._solvers.backend import LOCAL
from .._solvers.formulation import Formulation
from .._types import Array, Matrix
from .._validation import Features, as_matrix
from ..estimators.one_vs_rest import by_class
from ..tuning.neighbouring import best_neighbouring_point
from ..tuning.task import as_candidate
from .fitted import CellFit

_TUNING_SHARE = 0.8  # of a cell's time
_MOST_SAMPLED_ROWS = 1024  # for the mean and deviation of the margins, which need few digits


class CellTask(NamedTuple):
    """All that the fit of a cell needs besides its rows."""

    template: Any  # an SVC or SVR with the parameters, and with γ as a number
    formulation: Formulation  # on the cell's rows and all the classes, and never one-vs-rest
    earlier: FittedKernelSVM | None  # the cell's last fit, for a warm start
    tunes: bool
    needs_statistics: bool  # to compare its class scores with those of other cells


def class_shares(formulation: Formulation) -> Array:
    """Return each class's or label's share of the weight."""
    row_shares = formulation.sample_weight / formulation.sample_weight.sum()
    if formulation.labels is not None:
        n_classes = len(formulation.described["classes"])
        return np.asarray(np.bincount(formulation.labels, row_shares, n_classes))
    assert formulation.targets is not None
    return np.asarray(np.einsum("i,ij->j", row_shares, formulation.targets > 0))


def _on_own_classes(formulation: Formulation, multi_class: str) -> Formulation:
    """Return a one-vs-one classification without the classes that none of its rows has.

    Its classes are then positions among the former ones. It is one-vs-rest if `multi_class` asks
    for that, and more than a pair is left.
    """
    problems, labels = formulation.problems, formulation.labels
    assert labels is not None
    assert formulation.class_weight is not None
    own = np.unique(labels)
    if len(own) == 1:  # a classifier needs a second class, if only an absent one
        own = np.union1d(own, [1 if own[0] == 0 else 0])
    present = formulation.described["present"][own]
    starts = np.append(problems.class_starts[own], len(problems.rows))
    pairs = formulation._replace(
        problems=replace(problems, class_starts=starts),
        labels=own.searchsorted(labels).astype(np.int32),
        class_weight=formulation.class_weight[own],
        described={**formulation.described, "classes": own.astype(np.intp), "present": present},
    )
    return by_class(pairs) if multi_class == "ovr" and len(own) > 2 and present.sum() > 1 else pairs


def _statistics(cell: Cell, X: Matrix, formulation: Formulation, job: Job) -> ClassStatistics:
    """Return the shares of a cell's classes, and how their margins spread on its own rows."""
    rows = formulation.problems.rows
    sample = rows[:: math.ceil(len(rows) / _MOST_SAMPLED_ROWS)]
    return cell.statistics_of(as_matrix(X[sample]), class_shares(formulation), job)


def fit_cell(X: Matrix, task: CellTask, job: Job) -> tuple[Cell, CellFit]:
    """Return the exact model of a cell's rows, and the account of its fit."""
    svm, formulation = task.template, task.formulation
    if formulation.labels is not None:
        formulation = _on_own_classes(formulation, svm.multi_class)
    if task.tunes:
        point = best_neighbouring_point(svm, X, formulation, job.part(_TUNING_SHARE))
        formulation = formulation.scaled(point["C"])
        svm = svm._with(**point | {"C": point["C"] * np.asarray(svm.C)})
    fitted = svm._solve(LOCAL, X, Features(X.shape[1]), formulation, task.earlier, job)
    cell = Cell(model=fitted.model)
    if task.needs_statistics:  # a model needs them even when its time has run out
        cell = replace(cell, statistics=_statistics(cell, X, formulation, Job(job.n_jobs)))
    fit = CellFit(
        C=as_candidate(svm.C),
        class_weight=fitted.class_weight,
        reports=fitted.reports,
        record=fitted.record,
    )
    return cell, fit
