"""Sends each dual problem to the solver that suits it.

With a linear kernel, C-SVC and ε-SVR are linear problems with a free intercept. The linear solvers
are much faster on tall data, and they see features whose squares the Gram matrix would round away.
"""

import math
from collections.abc import Iterable, Iterator
from copy import deepcopy

import numpy as np

from .._runtime import Job
from .._types import Matrix
from ..kernels.algebra import LINEAR, Kernel
from . import smo
from .batches import batches
from .formulations import DualProblem
from .linear import LinearProblem, LinearSettings, LinearState, solve_linear
from .smo import Settings, Solution
from .starts import DualState

Task = tuple[DualProblem, DualState]

# A problem of up to this many rows is one block, and its whole Gram matrix costs little.
_FEW_ROWS = 512
# With longer rows than this share of their number, cached kernel values beat passes over X.
_LONG_ROWS = 0.25
# What the linear solvers may take where the user sets no limit.
_MOST_ITERATIONS = 10_000


def _has_linear_form(problem: DualProblem) -> bool:
    bounded = np.isfinite(problem.upper - problem.lower).all()
    return bool(problem.coupling == "any_pair" and problem.totals is None and bounded)


def _is_tall(X: Matrix, problem: DualProblem) -> bool:
    return bool(len(problem.rows) > max(_FEW_ROWS, X.size / X.shape[0] / _LONG_ROWS))


def _as_linear(
    X: Matrix, problem: DualProblem, start: DualState
) -> tuple[LinearProblem, LinearState]:
    linear = LinearProblem(
        problem.rows,
        problem.target,
        np.maximum(problem.upper, -problem.lower),
        one_sided=bool((problem.upper != -problem.lower).any()),
        squared=False,
        intercept_scale=math.inf,
        epsilon=problem.epsilon,
        unit=problem.unit,
    )
    w = np.zeros(X.shape[1] + 1)
    if start.beta.any():
        w[:-1] = X.T @ np.bincount(problem.rows, start.beta, X.shape[0])
        free = (start.beta != 0) & (np.abs(start.beta) < linear.cost)
        if free.any():
            w[-1] = np.median(problem.target[free] - X[problem.rows[free]] @ w[:-1])
    return linear, LinearState(w, start.beta, errors=start.residual)


def _solve_as_linear(
    X: Matrix, tasks: list[Task], settings: Settings, job: Job
) -> Iterator[Solution]:
    limit = settings.max_iter if settings.max_iter >= 0 else _MOST_ITERATIONS
    linear = LinearSettings(settings.tol, limit, history=settings.history, stops_on_violation=True)
    solved = solve_linear(X, (_as_linear(X, *task) for task in tasks), linear, job)
    for (problem, start), solution in zip(tasks, solved, strict=True):
        bias = float(solution.w[-1])
        if settings.max_iter < 0 and solution.report["stop_reason"] == "max_iter":
            solution.report["stop_reason"] = "stalled"
        yield Solution(
            rows=problem.rows,
            coef=solution.beta,
            products=problem.target - start.residual - bias,
            bias=bias,
            epsilon=problem.epsilon,
            scale=1.0,
            magnitude=0.0,
            report=solution.report,
            history=solution.history,
            weights=solution.w[:-1],
        )


def _solve_with_linear_kernel(
    X: Matrix, tasks: list[Task], settings: Settings, job: Job
) -> Iterator[Solution]:
    tall = [_is_tall(X, problem) for problem, _ in tasks]
    # The block solver overwrites its starts, and may have to hand a problem on.
    others = [
        (problem, deepcopy(start))
        for (problem, start), is_tall in zip(tasks, tall, strict=True)
        if not is_tall
    ]
    by_blocks = smo.solve(X, LINEAR, others, settings, job)
    solutions = [None if is_tall else next(by_blocks) for is_tall in tall]
    left = [s is None or s.report["stop_reason"] in ("rounding", "stalled") for s in solutions]
    redone = _solve_as_linear(
        X, [t for t, redo in zip(tasks, left, strict=True) if redo], settings, job
    )
    for solution, redo in zip(solutions, left, strict=True):
        yield next(redone) if redo or solution is None else solution


def solve(
    X: Matrix,
    kernel: Kernel | None,
    tasks: Iterable[Task],
    settings: Settings,
    job: Job,
    scale: float = 1.0,
) -> Iterator[Solution]:
    """As `smo.solve`."""
    if kernel != LINEAR or settings.method != "block_smo":
        yield from smo.solve(X, kernel, tasks, settings, job, scale)
        return
    for batch in batches(tasks):
        if all(_has_linear_form(problem) for problem, _ in batch):
            yield from _solve_with_linear_kernel(X, batch, settings, job)
        else:
            yield from smo.solve(X, kernel, batch, settings, job, scale)
