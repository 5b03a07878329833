"""Feasible starts: from nothing, or from the solution of a neighbouring problem."""

from dataclasses import dataclass

import numpy as np

from .._types import Array
from .formulations import DualProblem

# A sum that is off by this share is right but for rounding.
_ROUNDING = 1e-14
_GOLDEN_RATIO = 0.6180339887498949


@dataclass
class DualState:
    """What the core starts from, and overwrites with its result."""

    beta: Array
    residual: Array
    known_beta: Array | None = None  # the point that `residual` belongs to, if any
    history: Array | None = None


def _adjusted(sizes: Array, caps: Array, total: float) -> Array:
    """Bring sizes to a total, changing as few as it can: each change costs a kernel row."""
    excess = float(sizes.sum()) - total
    if abs(excess) <= _ROUNDING * total:
        return sizes
    ends = np.zeros(len(sizes)) if excess > 0 else caps
    room = np.abs(ends - sizes)
    # The free ones go first, and then an even spread, as rows are often sorted.
    at_bound = (sizes == 0) | (sizes == caps)
    order = np.argsort(at_bound + np.arange(len(sizes)) * _GOLDEN_RATIO % 1)
    reached = np.cumsum(room[order])
    whole = int(np.searchsorted(reached, abs(excess) * (1 + _ROUNDING), side="right"))
    sizes = sizes.copy()
    sizes[order[:whole]] = ends[order[:whole]]
    left = total - float(sizes.sum())
    if whole < len(sizes) and abs(left) > _ROUNDING * total:
        last = order[whole]
        sizes[last] = np.clip(sizes[last] + left, 0, caps[last])
    return sizes


def feasible(problem: DualProblem, beta: Array) -> Array:
    """A point near beta that meets the problem's bounds and equalities."""
    positive = np.clip(beta, 0, problem.upper)
    negative = np.clip(-beta, 0, -problem.lower)
    shared = float(min(positive.sum(), negative.sum(), problem.budget / 2))
    up, down = problem.totals or (shared, shared)
    return _adjusted(positive, problem.upper, up) - _adjusted(negative, -problem.lower, down)


def cold_start(problem: DualProblem) -> DualState:
    beta = np.zeros(len(problem.rows))
    return DualState(feasible(problem, beta) if problem.totals else beta, np.empty(len(beta)))


def best_growth(problem: DualProblem, beta: Array, products: Array, growth: float) -> float:
    """Whether to grow a solution with its box, or to leave it: one with no errors is done."""
    if growth <= 1 or problem.totals:
        return growth
    slope = float((problem.target * beta).sum() - problem.epsilon * np.abs(beta).sum())
    return growth if slope > float((beta * products).sum()) * (growth + 1) / 2 else 1.0


def warm_start(problem: DualProblem, beta: Array, products: Array | None = None) -> DualState:
    """Start near beta. If the products Kβ are known, they are not computed again."""
    # A rescaled solution misses the new bounds by rounding, and would count as free.
    bound = np.where(beta > 0, problem.upper, problem.lower)
    beta = np.where(np.abs(beta - bound) <= _ROUNDING * np.abs(beta), bound, beta)
    if products is None:
        return DualState(feasible(problem, beta), np.empty(len(beta)))
    return DualState(feasible(problem, beta), problem.target - products, beta)
