"""A hyperplane with its errors on all rows: enough to search a line and to report, without X."""

import math
from dataclasses import dataclass, replace

import numpy as np
from scipy.optimize import brentq

from .._runtime import Job
from .._solvers.linear import LinearProblem, LinearSettings, LinearState, solve_linear
from .._solvers.report import make_report
from .._types import Array, Report
from .rounds import unwatched
from .shards import Shards


@dataclass(frozen=True)
class Plane:
    w: Array  # ends in the intercept
    errors: Array  # target − f

    @staticmethod
    def of(X: Shards, problem: LinearProblem, w: Array) -> "Plane":
        return Plane(w, problem.target - X.multiply(w[:-1]) - w[-1])


def penalties(problem: LinearProblem, size: int) -> Array:
    """The weight of each square in the penalty. A free or absent intercept has none."""
    scale = problem.intercept_scale
    return np.append(np.ones(size - 1), scale**-2 if scale else 0.0)


def reach(problem: LinearProblem, errors: Array) -> Array:
    """How far each row is past the kink of its loss. It is negative where there is no loss."""
    return (problem.target * errors if problem.one_sided else np.abs(errors)) - problem.epsilon


def slopes(problem: LinearProblem, errors: Array) -> Array:
    """The β that these errors call for: each cost times the slope of its loss."""
    size = reach(problem, errors)
    size[:] = 2 * size.clip(min=0) if problem.squared else size > 0
    size *= problem.cost
    return np.asarray(np.copysign(size, errors, out=size))


# Not closures: SciPy's root finder would hold their arrays in a cycle, until a collection.
def _slope(
    length: float, problem: LinearProblem, start: Plane, change: Array, step: Array, pull: Array
) -> float:
    losses = slopes(problem, start.errors + length * change) @ change
    return float((start.w + length * step) @ pull + losses)


def _imbalance(change: float, problem: LinearProblem, errors: Array) -> float:
    return float(slopes(problem, errors - change).sum())


def best_between(problem: LinearProblem, start: Plane, end: Plane) -> Plane:
    """The lowest point of the primal objective on a segment."""
    step, change = end.w - start.w, end.errors - start.errors
    pull = penalties(problem, len(step)) * step

    line = (problem, start, change, step, pull)
    if _slope(1.0, *line) <= 0:
        return end
    if _slope(0.0, *line) >= 0:
        return start
    length = brentq(_slope, 0.0, 1.0, args=line, rtol=1e-3, disp=False)
    return Plane(start.w + length * step, start.errors + length * change)


def with_best_intercept(problem: LinearProblem, plane: Plane) -> Plane:
    """For a squared loss and a free intercept. It makes the slopes add up to 0."""
    far = float(np.abs(plane.errors).max()) + problem.epsilon
    if far == 0:
        return plane
    change = brentq(
        _imbalance, -far, far, args=(problem, plane.errors), xtol=1e-16 * far, disp=False
    )
    return Plane(np.append(plane.w[:-1], plane.w[-1] + change), plane.errors - change)


def report_on(
    problem: LinearProblem, plane: Plane, beta: Array, dual: float, solver: str, job: Job
) -> Report:
    """The report over all rows, given the dual objective of β.

    The core judges the rows projected on w. They have the same errors and the same ‖w‖, so the
    primal objective and the KKT violation are those of the whole problem. It may take the
    rounding out of β's bounds and sum, in place.
    """
    norm, bias = math.hypot(*plane.w[:-1]), plane.w[-1]
    projected = (problem.target - plane.errors - bias) / (norm or math.inf)
    state = LinearState(np.array([norm, bias]), beta)
    only_judge = LinearSettings(tol=0.0, max_iter=0, method="newton")
    (judged,) = solve_linear(projected[:, None], [(problem, state)], only_judge, unwatched(job))
    known = judged.report
    gap = max(known["primal_objective"] - dual, 0.0)
    report = make_report(
        dual=known["primal_objective"] - gap,
        gap=gap,
        kkt_violation=known["kkt_violation"],
        equality_residual=known["equality_residual"],
        box_violation=0.0,
        n_iter=0,
        stop_reason="max_iter",
        solver=solver,
    )
    return {**report, "primal_objective": known["primal_objective"]}


def on_rows(problem: LinearProblem, target: Array, cost: Array) -> LinearProblem:
    """The same kind of problem, on other rows."""
    return replace(problem, rows=np.arange(len(target)), target=target, cost=cost)
