"""Warm starts from one point of a grid to the next."""

from dataclasses import dataclass

import numpy as np

from .._solvers.formulations import DualProblem
from .._solvers.smo import Solution
from .._solvers.starts import DualState, best_growth, cold_start, warm_start
from .._types import Array
from ..kernels.algebra import Kernel

# Scaling a solution scales the rounding error of its products too. Once that has grown to this
# share of the tolerance, they are computed afresh.
_HARMLESS_ERROR = 1e-3
_ROUNDING = 1e-15

# A variable that is left behind by its bound costs a kernel row to bring back. Where this share of
# the support is at a bound, that outweighs what the objective says.
_BOUND_SHARE = 0.2


@dataclass(frozen=True)
class Foothold:
    """The solution of one binary model at one point."""

    C: float
    kernel: Kernel | None
    coef: Array
    products: Array
    error: float  # of the products


@dataclass(frozen=True)
class Step:
    """A problem on its way to the solver."""

    problem: DualProblem
    state: DualState
    C: float
    kernel: Kernel | None
    error: float = 0.0

    def arrive(self, solution: Solution) -> Foothold:
        error = self.error + _ROUNDING * max(1.0, solution.magnitude * np.abs(solution.coef).max())
        return Foothold(self.C, self.kernel, solution.coef, solution.products, error)


def _growth(problem: DualProblem, last: Foothold, ratio: float) -> float:
    """What to multiply the last solution by, now that its box is `ratio` times as wide."""
    if ratio <= 1:
        return ratio
    bound = np.maximum(problem.upper, -problem.lower)
    at_bound = np.count_nonzero(np.abs(last.coef) * (ratio * (1 + 10 * _ROUNDING)) > bound)
    if at_bound > _BOUND_SHARE * np.count_nonzero(last.coef):
        return ratio
    return best_growth(problem, last.coef, last.products, ratio)


def step_from(
    last: Foothold | None, problem: DualProblem, C: float, kernel: Kernel | None, tol: float
) -> Step:
    if last is None:
        return Step(problem, cold_start(problem), C, kernel)
    growth = _growth(problem, last, C / last.C)
    if kernel != last.kernel or growth * last.error > _HARMLESS_ERROR * tol:
        return Step(problem, warm_start(problem, growth * last.coef), C, kernel)
    state = warm_start(problem, growth * last.coef, growth * last.products)
    return Step(problem, state, C, kernel, growth * last.error)
