"""Solves and evaluates linear problems, by the methods of csrc/linear.

Each function starts from `w`, whose rows end in their intercepts, and from the dual variables
`beta`. It overwrites both with its result.
"""

import math
from dataclasses import dataclass
from typing import Any

import numpy as np

from .. import _core
from .._model.reports import Reports, relative_gap
from .._runtime import Job, require_memory
from .._types import Array, Indices, Matrix
from .._validation import as_matrix, without_empty_columns

# Beyond this C·‖x‖², the penalty is lost in the rounding of the loss.
_RESOLVABLE = 1e24


@dataclass(frozen=True)
class LinearProblems:
    """Minimise ½‖w‖² + ½(b/s)² + Σ cost·loss(target − Xw − b), as in csrc/linear/problem.h.

    s is `intercept_scale`: 0 for no intercept, and infinite for a free one.
    """

    target: Array  # with a row for each problem, if there are several
    cost: Array
    one_sided: bool
    squared: bool
    intercept_scale: float
    epsilon: float = 0.0
    ordinary_error: float = math.inf


@dataclass(frozen=True)
class CrammerSingerProblem:
    """The joint problem of all classes, in which each row's own class must outscore the others."""

    labels: Indices
    n_classes: int
    cost: Array
    intercept_scale: float

    @property
    def core_arguments(self) -> tuple[Indices, int, Array, float]:
        return self.labels, self.n_classes, self.cost, self.intercept_scale


@dataclass(frozen=True)
class LinearSettings:
    tol: float
    max_iter: int
    solver: str = "auto"  # "proximal_newton" also makes the penalty L1
    seed: int = 0
    history: bool = False


def _reports(results: dict[str, Any]) -> Reports:
    return Reports(**results["reports"], histories=results["histories"])


def _require_resolvable(X: Matrix, cost: Array, reports: Reports) -> None:
    """Raise if the fit stopped far from the optimum because float64 cannot resolve the problem."""
    gaps = relative_gap(reports.primal_objective, reports.dual_objective, reports.duality_gap)
    if ((reports.stopped_by("rounding") | reports.stopped_by("stalled")) & (gaps > 1e-3)).any():
        largest = float(max(X.max(), -X.min()))
        if float(cost.max()) * largest * largest > _RESOLVABLE:
            raise ValueError(
                f"With values up to {largest:.3g} and C up to {cost.max():.3g}, this problem "
                "would overflow the precision of float64. Scale the data, or lower C."
            )


def solve_linear(
    X: Matrix, problems: Any, w: Array, beta: Array, settings: LinearSettings, job: Job
) -> Reports:
    """Solve LinearProblems or a CrammerSingerProblem, and return the reports."""
    data, columns = without_empty_columns(X, w.size // w.shape[-1])
    if columns is None:
        return _solve(X, problems, w, beta, settings, job)
    columns = np.append(columns, [X.shape[1]])
    used = w.take(columns, axis=-1)
    reports = _solve(data, problems, used, beta, settings, job)
    w[...] = 0.0
    w[..., columns] = used
    return reports


def _solve(
    X: Matrix, problems: Any, w: Array, beta: Array, settings: LinearSettings, job: Job
) -> Reports:
    """Run the core's solver on X in the layout that it reads best, and return the reports."""
    if isinstance(X, np.ndarray) and settings.solver != "proximal_newton":
        X = np.ascontiguousarray(X)  # these solvers read whole rows, many times over
    if settings.solver == "interior_point":
        remedy = 'solver="auto" needs no such matrix.'
        require_memory(3 * X.shape[1], X.shape[1], 'solver="interior_point"', remedy)
    if isinstance(problems, CrammerSingerProblem):
        problem = problems.core_arguments
        results = _core.solve_crammer_singer(X, *problem, w, beta, settings, job.execution())
    else:
        data = as_matrix(X.T) if settings.solver == "proximal_newton" else X
        results = _core.solve_linear(data, problems, w, beta, settings, job.execution())
    reports = _reports(results)
    if not reports.converged:
        _require_resolvable(X, problems.cost, reports)
    return reports


def evaluate_linear(
    X: Matrix, problems: Any, w: Array, beta: Array, settings: LinearSettings, job: Job
) -> Reports:
    """Return the reports of `w` and `beta` as they are, without solving."""
    if isinstance(problems, CrammerSingerProblem):
        problem = problems.core_arguments
        return _reports(_core.evaluate_crammer_singer(X, *problem, w, beta, job.execution()))
    is_l1 = settings.solver == "proximal_newton"
    data = as_matrix(X.T) if is_l1 else X
    return _reports(_core.evaluate_linear(data, problems, w, beta, is_l1, job.execution()))
