"""Runs the linear solvers of csrc/linear, and reads solutions and reports off them."""

from collections.abc import Iterable, Iterator
from dataclasses import dataclass
from typing import TYPE_CHECKING

import numpy as np

from .. import _core
from .._runtime import Job, require_memory
from .._types import Array, Indices, Matrix, Report
from .._validation import as_matrix
from .batches import batches
from .report import HISTORY_COLUMNS, HISTORY_LENGTH, make_report

if TYPE_CHECKING:
    from .._core import _LinearOutcome

# Beyond this C·‖x‖², the penalty is lost in the rounding of the loss.
_RESOLVABLE = 1e24


@dataclass(frozen=True)
class LinearProblem:
    """Minimise ½‖w‖² + ½(b/s)² + Σ cost·loss(target − Xw − b), as in csrc/linear/problem.h.

    s is `intercept_scale`: 0 for no intercept, and infinite for a free one.
    """

    rows: Indices
    target: Array
    cost: Array
    one_sided: bool
    squared: bool
    intercept_scale: float
    epsilon: float = 0.0
    unit: float = 1.0


@dataclass
class LinearState:
    """What the core starts from, and overwrites with its result. `w` ends in the intercept."""

    w: Array
    beta: Array
    history: Array | None = None
    errors: Array | None = None  # to be filled with target − f


@dataclass(frozen=True)
class LinearSettings:
    tol: float
    max_iter: int
    method: str = "auto"  # "proximal_newton" also makes the penalty L1
    seed: int = 0
    history: bool = False
    stops_on_violation: bool = False


@dataclass(frozen=True)
class LinearSolution:
    w: Array
    beta: Array
    report: Report
    history: Array | None


def _with_history(state: LinearState, settings: LinearSettings) -> LinearState:
    if settings.history:
        state.history = np.empty((HISTORY_LENGTH, len(HISTORY_COLUMNS)))
    return state


def _read_solution(
    X: Matrix, cost: Array, state: LinearState, outcome: "_LinearOutcome"
) -> LinearSolution:
    report = make_report(
        dual=outcome["primal"] - outcome["gap"],
        gap=outcome["gap"],
        kkt_violation=outcome["violation"],
        equality_residual=outcome["equality_residual"],
        box_violation=0.0,
        n_iter=outcome["n_iter"],
        stop_reason=outcome["stop_reason"],
        solver=outcome["method"],
    )
    report["primal_objective"] = outcome["primal"]  # an early dual can be too far off to add to
    if report["stop_reason"] in ("rounding", "stalled") and report["relative_duality_gap"] > 1e-3:
        largest = float(max(X.max(), -X.min()))
        if float(cost.max()) * largest * largest > _RESOLVABLE:
            raise ValueError(
                f"With values up to {largest:.3g} and C up to {cost.max():.3g}, this problem "
                "would overflow the precision of float64. Scale the data, or lower C."
            )
    history = None if state.history is None else state.history[: outcome["checkpoints"]].copy()
    return LinearSolution(state.w, state.beta, report, history)


def solve_linear(
    X: Matrix,
    tasks: Iterable[tuple[LinearProblem, LinearState]],
    settings: LinearSettings,
    job: Job,
) -> Iterator[LinearSolution]:
    if settings.method == "interior_point":
        remedy = 'solver="auto" needs no such matrix.'
        require_memory(3 * X.shape[1], X.shape[1], 'solver="interior_point"', remedy)
    data = as_matrix(X.T) if settings.method == "proximal_newton" else X
    # Some models together, even of large problems, so that each thread has one.
    for batch in batches(tasks, least=8):
        problems = tuple(problem for problem, _ in batch)
        states = tuple(_with_history(state, settings) for _, state in batch)
        outcomes = _core.solve_linear(data, problems, states, settings, job.execution())
        job.models_done += len(batch)
        for problem, state, outcome in zip(problems, states, outcomes, strict=True):
            yield _read_solution(X, problem.cost, state, outcome)


def solve_joint(
    X: Matrix,
    labels: Indices,
    cost: Array,
    intercept_scale: float,
    state: LinearState,
    settings: LinearSettings,
    job: Job,
) -> LinearSolution:
    """Crammer and Singer's problem. `w` has a row for each class, and `beta` holds the blames."""
    outcome = _core.solve_joint(
        X,
        labels,
        len(state.w),
        cost,
        intercept_scale,
        _with_history(state, settings),
        settings,
        job.execution(),
    )
    return _read_solution(X, cost, state, outcome)
