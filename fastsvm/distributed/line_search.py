"""A hyperplane with its errors on all rows: enough to search a line and to report, without X."""

import math
from dataclasses import dataclass, replace

import numpy as np
from scipy.optimize import brentq

from .._model.reports import make_report
from .._runtime import Job
from .._solvers.linear import LinearProblems, LinearSettings, evaluate_linear
from .._types import Array, Report
from .shards import Shards


@dataclass(frozen=True)
class Hyperplane:
    w: Array  # the coefficients, and then the intercept
    errors: Array  # target − f

    @staticmethod
    def of(X: Shards, problem: LinearProblems, w: Array) -> "Hyperplane":
        return Hyperplane(w, problem.target - X.multiply(w[:-1]) - w[-1])


def penalties(problem: LinearProblems, size: int) -> Array:
    """Return the factor of each squared weight in the penalty: 0 for a free or absent intercept."""
    scale = problem.intercept_scale
    return np.append(np.ones(size - 1), scale**-2 if scale else 0.0)


def excess(problem: LinearProblems, errors: Array) -> Array:
    """Return how far each row is past the kink of its loss, which is negative if it has none."""
    return (problem.target * errors if problem.one_sided else np.abs(errors)) - problem.epsilon


def implied_duals(problem: LinearProblems, errors: Array) -> Array:
    """Return the β that these errors imply: each cost times the slope of its loss."""
    size = excess(problem, errors)
    size[:] = 2 * size.clip(min=0) if problem.squared else size > 0
    size *= problem.cost
    return np.asarray(np.copysign(size, errors, out=size))


# The next two are not closures, whose arrays SciPy's root finder would keep alive in a cycle.
def _slope(
    length: float,
    problem: LinearProblems,
    start: Hyperplane,
    change: Array,
    step: Array,
    penalised: Array,
) -> float:
    """Return the derivative of the primal objective at this length along the step."""
    losses = implied_duals(problem, start.errors + length * change) @ change
    return float((start.w + length * step) @ penalised + losses)


def _imbalance(change: float, problem: LinearProblems, errors: Array) -> float:
    """Return Σβ after this change of the intercept. It is 0 at the best free intercept."""
    return float(implied_duals(problem, errors - change).sum())


def best_between(problem: LinearProblems, start: Hyperplane, end: Hyperplane) -> Hyperplane:
    """Return the hyperplane between these two that has the lowest primal objective."""
    step, change = end.w - start.w, end.errors - start.errors
    penalised = penalties(problem, len(step)) * step

    line = (problem, start, change, step, penalised)
    if _slope(1.0, *line) <= 0:
        return end
    if _slope(0.0, *line) >= 0:
        return start
    length = brentq(_slope, 0.0, 1.0, args=line, rtol=1e-3, disp=False)
    return Hyperplane(start.w + length * step, start.errors + length * change)


def with_best_intercept(problem: LinearProblems, hyperplane: Hyperplane) -> Hyperplane:
    """Return the hyperplane with the free intercept at which a squared loss is least."""
    far = float(np.abs(hyperplane.errors).max()) + problem.epsilon
    if far == 0:
        return hyperplane
    change = brentq(
        _imbalance, -far, far, args=(problem, hyperplane.errors), xtol=1e-16 * far, disp=False
    )
    return Hyperplane(
        np.append(hyperplane.w[:-1], hyperplane.w[-1] + change), hyperplane.errors - change
    )


def report_on(
    problem: LinearProblems, hyperplane: Hyperplane, beta: Array, dual: float, solver: str, job: Job
) -> Report:
    """Return the report over all rows, given the dual objective of β.

    The core evaluates the rows projected on w. They have the same errors and the same ‖w‖, so the
    primal objective and the KKT violation are those of the whole problem.
    """
    norm, bias = math.hypot(*hyperplane.w[:-1]), hyperplane.w[-1]
    projected = (problem.target - hyperplane.errors - bias)[:, None] / (norm or math.inf)
    point = np.array([norm, bias]), beta, LinearSettings(0.0, 0)
    known = evaluate_linear(projected, problem, *point, job.part(watched=False))[0]
    gap = max(known["primal_objective"] - dual, 0.0)
    figures = known | {"dual_objective": known["primal_objective"] - gap, "duality_gap": gap}
    return make_report(figures, 0, "max_iter", solver)


def gap_to_stop_on(problem: LinearProblems, hyperplane: Hyperplane, report: Report) -> float:
    """Return the gap relative to an objective with outliers capped: see csrc/linear/problem.h."""
    losses = excess(problem, hyperplane.errors).clip(min=0) ** (2 if problem.squared else 1)
    if losses.max() <= problem.ordinary_error:
        return float(report["relative_duality_gap"])
    penalty = penalties(problem, len(hyperplane.w)) @ hyperplane.w**2 / 2
    ordinary = penalty + problem.cost @ losses.clip(max=problem.ordinary_error)
    return float(report["duality_gap"] / ordinary if ordinary else report["relative_duality_gap"])


def on_rows(problem: LinearProblems, target: Array, cost: Array) -> LinearProblems:
    """Return the same kind of problem on other rows."""
    return replace(problem, target=target, cost=cost)
