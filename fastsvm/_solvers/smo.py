"""Runs the block SMO solver, and reads solutions and reports off what it returns."""

import math
import time
from collections.abc import Iterable, Iterator
from dataclasses import dataclass, replace
from typing import TYPE_CHECKING

import numpy as np

from .. import _core
from .._runtime import Job
from .._types import Array, Indices, Matrix, Report
from ..kernels.algebra import LINEAR, Kernel
from .batches import batches
from .formulations import DualProblem
from .report import HISTORY_COLUMNS, HISTORY_LENGTH, make_report
from .starts import DualState, cold_start

if TYPE_CHECKING:
    from .._core import _Outcome


@dataclass(frozen=True)
class Settings:
    tol: float = 1e-3
    max_iter: int = -1
    cache_size: float = 200.0
    shrinking: bool = True
    history: bool = False
    method: str = "block_smo"  # or, for C-SVC, "platt" or "gradient"
    # Which `products` are in float64: all, or if "screened" those that enter the certificate, or if
    # "rough" none, where tol is far above the rounding of float32.
    verdicts: str = "exact"


@dataclass(frozen=True)
class Solution:
    """The model f(x) = Σ coef·K(row, x) + bias, where coef = β / scale."""

    rows: Indices
    coef: Array
    products: Array  # f − bias on those rows
    bias: float
    epsilon: float
    scale: float
    magnitude: float  # the largest kernel value seen
    report: Report
    history: Array | None
    weights: Array | None = None  # Σ coef·x, from a solver that has it to more digits than the sum


def _has_no_margin(outcome: "_Outcome") -> bool:
    gave_up = outcome["stop_reason"] in ("rounding", "stalled")
    return gave_up and not -outcome["epsilon"] > max(outcome["violation"], 0)


def _abstention(problem: DualProblem, outcome: "_Outcome", settings: Settings) -> Solution:
    """A ν-SVC whose optimum has w = 0. Rather than noise, it names the heavier class."""
    constant = constant_solution(float(np.sign((problem.upper + problem.lower).sum())), settings)
    report = make_report(
        dual=0.0,
        gap=math.inf,
        kkt_violation=math.inf,
        equality_residual=0.0,
        box_violation=0.0,
        n_iter=outcome["n_iter"],
        stop_reason="no_margin",
        solver=constant.report["solver"],
    )
    zeros = np.zeros(len(problem.rows))
    return replace(
        constant, rows=problem.rows, coef=zeros, products=zeros, scale=math.inf, report=report
    )


def _objectives(problem: DualProblem, outcome: "_Outcome", scale: float) -> tuple[float, float]:
    """The dual objective and the gap, of the model divided by scale."""
    quadratic = outcome["quadratic"] / scale / scale
    if problem.coupling == "norm_fixed":
        dual = outcome["norm"] / scale - quadratic / 2
    else:
        dual = outcome["linear"] - problem.epsilon * outcome["norm"] - quadratic / 2
    shortfall = outcome["shortfall"]
    if shortfall == 0:
        return dual, outcome["gap"] / scale / scale
    # With C = ∞ a loss is not allowed. A classifier can be scaled up until it has none.
    if shortfall < 1 and not (np.minimum(problem.upper, -problem.lower) > 0).any():
        return dual, quadratic / (2 * (1 - shortfall) ** 2) - dual
    return dual, math.inf


def _gap_without_margin(problem: DualProblem, state: DualState, bias: float) -> float:
    """A ν-SVC that stopped before it had a margin is judged as the C-SVC of its own box."""
    shortfall = 1 - np.sign(problem.upper + problem.lower) * (bias - state.residual)
    losses = (problem.upper - problem.lower) * np.maximum(shortfall, 0)
    return float((losses - np.abs(state.beta) * shortfall).sum())


def _read_solution(
    problem: DualProblem, state: DualState, outcome: "_Outcome", scale: float, method: str
) -> Solution:
    if problem.coupling == "norm_fixed":
        # Dividing by the margin turns a ν-SVC into its equivalent C-SVC.
        scale = -outcome["epsilon"] if outcome["epsilon"] < 0 else 1.0
    dual, gap = _objectives(problem, outcome, scale)
    if problem.coupling == "norm_fixed" and outcome["epsilon"] >= 0:
        gap = _gap_without_margin(problem, state, outcome["bias"])
    up, down = problem.totals or (0.0, 0.0)
    report = make_report(
        dual=dual,
        gap=gap,
        kkt_violation=outcome["violation"] / scale,
        equality_residual=abs(outcome["total"] - (up - down)) / scale,
        box_violation=outcome["box_violation"] / scale,
        n_iter=outcome["n_iter"],
        stop_reason=outcome["stop_reason"],
        solver=method,
    )
    history = None
    if state.history is not None:
        history = state.history[: outcome["checkpoints"]] / [1, scale**2, scale, 1, 1]
        history[:, 1] += dual - history[-1, 1]  # ν-SVC's C-SVC has a constant more
    return Solution(
        rows=problem.rows,
        coef=state.beta / scale,
        products=(problem.target - state.residual) / scale,
        bias=outcome["bias"] / scale,
        epsilon=outcome["epsilon"],
        scale=scale,
        magnitude=outcome["magnitude"],
        report=report,
        history=history,
    )


def _require_separable(
    X: Matrix, kernel: Kernel | None, problems: Iterable[DualProblem], settings: Settings, job: Job
) -> None:
    """Raise if a hard margin does not exist.

    A textbook solver could take for ever to tell a narrow margin from none, so the block
    solver is asked. Its solutions are thrown away.
    """
    hard = [(p, cold_start(p)) for p in problems if np.isinf(p.upper).any()]
    with Job(job.n_jobs, job.deadline - time.monotonic()) as quietly:
        list(solve(X, kernel, hard, Settings(cache_size=settings.cache_size), quietly))


def solve(
    X: Matrix,
    kernel: Kernel | None,
    tasks: Iterable[tuple[DualProblem, DualState]],
    settings: Settings,
    job: Job,
    scale: float = 1.0,
) -> Iterator[Solution]:
    """Solve problems on rows of X, which is a Gram matrix if there is no kernel.

    `scale` divides the solutions of problems with no targets, whose scale is a convention.
    """
    for batch in batches(tasks):
        problems, states = zip(*batch, strict=True)
        if settings.method != "block_smo":
            _require_separable(X, kernel, problems, settings, job)
        for state in states if settings.history else ():
            state.history = np.empty((HISTORY_LENGTH, len(HISTORY_COLUMNS)))
        outcomes = _core.solve_duals(
            X,
            kernel.program if kernel else (),
            problems,
            states,
            settings.tol,
            min(settings.max_iter, 2**62),
            settings.cache_size * 2.0**20,
            settings.shrinking,
            job.execution(),
            settings.method,
            settings.verdicts,
        )
        job.models_done += len(batch)
        for problem, state, outcome in zip(problems, states, outcomes, strict=True):
            if problem.coupling == "norm_fixed" and _has_no_margin(outcome):
                yield _abstention(problem, outcome, settings)
            else:
                yield _read_solution(problem, state, outcome, scale, settings.method)


def judge(
    problem: DualProblem, state: DualState, settings: Settings, job: Job, scale: float = 1.0
) -> Solution:
    """The solution that a point with a known residual stands for. It needs no data."""
    n = len(problem.rows)
    unnumbered = replace(problem, rows=np.arange(n))
    (outcome,) = _core.solve_duals(
        np.zeros((n, 1)),
        LINEAR.program,
        (unnumbered,),
        (state,),
        settings.tol,
        0,
        0.0,
        False,
        job.execution(),
        "judge",
    )
    return _read_solution(problem, state, outcome, scale, settings.method)


def constant_solution(bias: float, settings: Settings) -> Solution:
    """The optimum of a classification with at most one class: it has nothing to learn."""
    report = make_report(
        dual=0.0,
        gap=0.0,
        kkt_violation=0.0,
        equality_residual=0.0,
        box_violation=0.0,
        n_iter=0,
        stop_reason="converged",
        solver=settings.method,
    )
    history = np.zeros((1, len(HISTORY_COLUMNS))) if settings.history else None
    nothing = np.empty(0)
    return Solution(np.empty(0, np.intp), nothing, nothing, bias, 0.0, 1.0, 0.0, report, history)
