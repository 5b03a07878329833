"""Three ways to improve a linear model by one round. Each also gives a lower bound.

Rows that the driver does not take are dropped or pooled. Either can only lower the optimum, and
a smaller problem's dual variables are feasible for the whole one, with the same objective.
"""

from collections.abc import Callable, Iterator
from dataclasses import dataclass
from typing import Any, NamedTuple, TypeAlias

import numpy as np
from numpy.typing import NDArray
from scipy.linalg import pinvh

from .._solvers.linear import LinearProblems
from .._types import Array, Indices, Matrix
from .line_search import (
    Hyperplane,
    best_between,
    excess,
    implied_duals,
    on_rows,
    penalties,
    with_best_intercept,
)
from .selection import MOST_VALUES, block_size, highest, rows_to_add
from .shards import Shards


class Block(NamedTuple):
    """The solution of a smaller problem."""

    w: Array
    beta: Array
    dual: float
    solver: str


Solver: TypeAlias = Callable[[Matrix, LinearProblems, Array, Array], Block]  # from w and β

# The side of the loss's kink on which a row lay, for each of the last 12 hyperplanes, is kept as
# the digits of a number in base 3. Rows that any of them parted are not pooled.
_HISTORIES = 3**12


@dataclass(frozen=True)
class Step:
    """The result of one round: candidate models, and dual variables with their objective."""

    hyperplanes: list[Hyperplane]  # to choose from, the likeliest to match β first
    beta: Array
    dual: float
    solver: str


def band_size(X: Shards) -> int:
    """Return how many rows to sample for a first fit, and to fetch from around its margin.

    At this size, the first fit's error matches the width of that band (Portnoy and Koenker, 1997).
    """
    n, d = X.shape
    return int(min(2 * (n * n * d) ** (1 / 3), MOST_VALUES / X.row_length, n / 4))


def pilot(X: Shards, problem: LinearProblems, solve: Solver) -> tuple[Array, Array]:
    """Return the w of a first fit on a sample that has both classes evenly, and its mean row."""
    chance = problem.cost / problem.cost.sum()
    if problem.one_sided:
        positive = (problem.target > 0).astype(np.intp)
        chance = chance / np.maximum(2 * np.bincount(positive, chance), 1e-300)[positive]
    chance = np.minimum(chance * band_size(X), 1.0)
    rows = np.flatnonzero(np.random.default_rng(0).random(len(X)) < chance)
    sample = X[rows]
    X.release()
    part = on_rows(problem, problem.target[rows], problem.cost[rows] / chance[rows])
    start = np.zeros(X.shape[1] + 1), np.zeros(len(rows))
    return solve(sample, part, *start).w, np.asarray(sample.mean(axis=0)).ravel()


def working_set_steps(
    X: Shards, problem: LinearProblems, w: Array, beta: Array, solve: Solver
) -> Iterator[Step]:
    """Yield rounds for wide data, each solved on the support vectors and a block of violators."""
    hyperplane = Hyperplane.of(X, problem, w)
    random = np.random.default_rng(0)
    while True:
        held = beta != 0
        excesses = np.where(~held & (problem.cost > 0), excess(problem, hyperplane.errors), -np.inf)
        upward = (problem.target if problem.one_sided else hyperplane.errors) > 0
        up, low = np.where(upward, excesses, -np.inf), np.where(upward, -np.inf, excesses)
        held[rows_to_add(up, low, block_size(X, len(X), held.sum()), random)] = True
        rows = np.flatnonzero(held)
        part = on_rows(problem, problem.target[rows], problem.cost[rows])
        block = solve(X[rows], part, hyperplane.w, beta[rows])
        hyperplane = Hyperplane.of(X, problem, block.w)
        beta = np.zeros(len(X))
        beta[rows] = block.beta
        yield Step([hyperplane], beta, block.dual, block.solver)


def _numbered(keys: NDArray[Any]) -> Indices:
    """Return each key's rank among the distinct keys."""
    return np.searchsorted(np.unique(keys), keys).astype(np.int32)


def _nearest_the_kink(problem: LinearProblems, hyperplane: Hyperplane, count: int) -> Indices:
    """Return, in rising order, the `count` rows that are nearest to the kink of their loss."""
    nearness = -np.abs(excess(problem, hyperplane.errors))
    nearness[problem.cost == 0] = -np.inf
    return np.sort(highest(nearness, count))


def _with_sides(problem: LinearProblems, sides: Indices, hyperplanes: list[Hyperplane]) -> Indices:
    """Return each row's history of sides, with a digit appended for each of these hyperplanes."""
    for hyperplane in hyperplanes:
        side = np.sign(implied_duals(problem, hyperplane.errors)).astype(np.int8) + 1
        sides = (3 * sides + side) % _HISTORIES
    return sides


def _pools(problem: LinearProblems, beta: Array, sides: Indices) -> Indices:
    """Return each row's pool, which it shares with those of the same class, sides and β / cost."""
    keys = _numbered(_shares(beta, problem.cost)).astype(np.int64)
    keys *= 2
    keys += problem.target > 0 if problem.one_sided else 0
    keys *= _HISTORIES
    keys += sides
    return _numbered(keys)


def _shares(beta: Array, cost: Array) -> Array:
    """Return β / cost in single precision, so that rounding does not part the rows of a pool."""
    shares = np.zeros(len(cost), dtype=np.float32)
    return np.asarray(np.divide(beta, cost, out=shares, where=cost > 0))


def _solve_pooled(
    X: Shards, problem: LinearProblems, w: Array, rows: Indices, pools: Indices, solve: Solver
) -> tuple[Block, Array]:
    """Return the solution on some rows and the means of the others' pools, and β for all rows."""
    weight = problem.cost.copy()
    weight[rows] = 0.0
    totals = np.bincount(pools, weight)
    weight /= np.where(totals > 0, totals, 1.0)[pools]
    # Pools whose rows all come singly, or have no cost, are left out.
    filled = np.flatnonzero(totals)
    pools = np.searchsorted(filled[:-1], np.arange(len(totals))).astype(np.int32)[pools]
    totals = totals[filled] if len(filled) else totals[:1]
    means = np.bincount(pools, weight * problem.target)
    pooled = np.copysign(1, means) if problem.one_sided else means
    target = np.append(problem.target[rows], pooled).astype(np.float64)
    part = on_rows(problem, target, np.append(problem.cost[rows], totals).astype(np.float64))
    data = X.take_and_pool(rows, pools, weight, len(totals))
    block = solve(data, part, w, np.zeros(len(target)))
    beta = (block.beta[len(rows) :] / np.where(totals > 0, totals, 1.0))[pools]
    beta *= problem.cost
    beta[rows] = block.beta[: len(rows)]
    return block, beta


def pooled_steps(X: Shards, problem: LinearProblems, w: Array, solve: Solver) -> Iterator[Step]:
    """Yield rounds for tall data and a loss that is linear on either side of a kink.

    A mean row then stands exactly for rows that are all on one side. Rows near the kink are fetched
    singly. A pool never mixes different shares of the last β, so the bound can only rise.
    """
    hyperplanes = [Hyperplane.of(X, problem, w)]
    beta = np.zeros(len(X))
    sides: Indices = np.zeros(len(X), dtype=np.int32)
    while True:
        sides = _with_sides(problem, sides, hyperplanes)
        best = hyperplanes[-1]
        rows = _nearest_the_kink(problem, best, band_size(X))
        block, beta = _solve_pooled(X, problem, best.w, rows, _pools(problem, beta, sides), solve)
        trial = Hyperplane.of(X, problem, block.w)
        best = best_between(problem, best, trial)
        hyperplanes = [trial] if best is trial else [trial, best]
        yield Step(hyperplanes, beta, block.dual, block.solver)


def _newton_direction(hessian: Array, gradient: Array) -> Array:
    """Return −H⁺g, with H scaled to a unit diagonal so that the features' units do not matter."""
    scale = np.sqrt(hessian.diagonal())
    scale[scale == 0] = 1.0
    return np.asarray(-(pinvh(hessian / scale / scale[:, None]) @ (gradient / scale)) / scale)


def newton_steps(X: Shards, problem: LinearProblems, w: Array, centre: Array) -> Iterator[Step]:
    """Yield rounds of Newton's method, for tall data and a squared loss.

    The workers take their sums about a centre, as an offset would drown the curvature in rounding.
    """
    hyperplane = Hyperplane.of(X, problem, w)
    penalty = penalties(problem, len(w))
    if X.sparse or not problem.intercept_scale:
        centre = np.zeros(len(centre))
    uncentre = np.eye(len(w))
    uncentre[-1, :-1] = -centre
    free = problem.intercept_scale == np.inf
    moving = slice(None if problem.intercept_scale else -1)
    while True:
        hyperplane = with_best_intercept(problem, hyperplane) if free else hyperplane
        beta = implied_duals(problem, hyperplane.errors)
        loss_gradient, hessian = X.newton_sums(beta, 2 * problem.cost * (beta != 0), centre)
        implied = loss_gradient[:-1] + (0.0 if free else loss_gradient[-1] * centre)
        bias_term = 0.0 if free else loss_gradient[-1] * problem.intercept_scale
        gains = beta @ problem.target - np.abs(beta) @ (
            problem.epsilon + excess(problem, hyperplane.errors) / 2
        )
        yield Step([hyperplane], beta, gains - (implied @ implied + bias_term**2) / 2, "newton")

        gradient = uncentre.T @ (penalty * hyperplane.w) - loss_gradient
        hessian += (uncentre.T * penalty) @ uncentre
        step = uncentre[:, moving] @ _newton_direction(hessian[moving, moving], gradient[moving])
        trial = Hyperplane.of(X, problem, hyperplane.w + step)
        hyperplane = best_between(problem, hyperplane, trial)
