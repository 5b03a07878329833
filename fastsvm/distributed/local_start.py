"""A start for the exact fit from the solutions of cells, as in csrc/smo/local_start.h."""

from dataclasses import replace
from functools import partial

import numpy as np

from .._model.partition import grouped
from .._runtime import Job
from .._solvers import kernel as local
from .._solvers.kernel import Settings, Start
from .._solvers.partition import find_cells
from .._solvers.problems import Problems
from .._types import Array, Indices, Matrix
from ..kernels.algebra import Kernel, is_of_distances
from .cells import cells_of, map_cells
from .shards import Shards

# Larger cells leave the driver fewer borders to mend, and keep fewer workers busy.
_CELL_SIZE = 32768
# The borders leave larger errors than this.
_CELL_TOL = 0.02


def cells_pay(kernel: Kernel, problems: Problems, settings: Settings) -> bool:
    """Return whether to start from cells.

    A fit that max_iter may cut short is better off with an iterate of the whole problem. The
    cells gain by the variables that stay at their bounds, so the boxes must be finite.
    """
    is_large = len(problems.rows) > 2 * _CELL_SIZE
    is_bounded = bool(np.isfinite(problems.boxes).all())
    return is_of_distances(kernel) and is_large and is_bounded and settings.max_iter < 0


def _solve_cell(X: Matrix, task: tuple[Kernel, Problems, Settings], job: Job) -> Array:
    kernel, problems, settings = task
    return local.solve(X, kernel, problems, None, settings, job).coef


def start_from_cells(
    X: Shards, kernel: Kernel, problems: Problems, settings: Settings, job: Job
) -> Start:
    """Return the cells' solutions as a start. Each meets its share of the equality constraint."""
    partition, cell_of = find_cells(X, kernel, problems.rows, _CELL_SIZE, cells_of, job)
    whole = replace(problems, folds=None, fold_weights=None, normalize=False)
    settings = replace(settings, tol=max(settings.tol, _CELL_TOL), history=False, products=False)
    groups = grouped(cell_of[problems.rows], partition.n_cells)

    def task(places: Indices) -> tuple[Kernel, Problems, Settings]:
        part = whole.restricted(places)
        return kernel, replace(part, rows=part.rows.argsort().argsort()), settings

    cells = [(np.sort(problems.rows[places]), partial(task, places)) for places in groups]
    coef = np.empty(problems.coef_shape)
    parts = map_cells(_solve_cell, X, cells, job.part(0.5, watched=False))
    for places, part in zip(groups, parts, strict=True):
        coef[..., places] = part
    return Start(coef, None, np.ones(len(problems)), np.zeros(len(problems)))
