"""Chooses the vectors, the penalty and the kernel's width of a small model, by held-out rows.

Few vectors need less of a penalty than many, and must reach further, so neither the model's own C
nor its γ would do.
"""

from dataclasses import replace
from typing import NamedTuple

import numpy as np

from .._types import Array, Indices
from ..kernels.algebra import Kernel, is_of_distances
from ..kernels.steps import PARAMETERS
from .primal import Primal, Solution

# The factors of one step, and the most steps in each direction.
_PENALTY_STEP, _GAMMA_STEP, _MOST_STEPS = 6.0, 0.5, 6
_LEAST_GAIN = 2e-3  # of the held-out loss, for which a step is taken
_TRIAL_PASSES, _FINAL_PASSES = 3, 8
_TRIAL_ROWS = 6000  # on which the first vectors are chosen, and most steps are tried


class Found(NamedTuple):
    solution: Solution
    gamma_factor: float
    held_out: Array  # the held-out rows' values, from the fit without them


def with_gamma_times(kernel: Kernel, factor: float) -> Kernel:
    steps = (
        step._replace(gamma=(factor * np.array(step.gamma)).tolist())
        if step.name in PARAMETERS
        else step
        for step in kernel.program
    )
    return Kernel.from_program(steps)


class _Walk:
    """Moves the penalty and γ of a solution, for as long as the held-out loss falls."""

    def __init__(self, fitted: Primal, held: Primal, start: Solution, gamma_factor: float) -> None:
        self._fitted, self._held, self.gamma_factor = fitted, held, gamma_factor
        self.best, self.loss = self._tried(start)

    def _tried(self, start: Solution) -> tuple[Solution, float]:
        solution = self._fitted.minimum(start, _TRIAL_PASSES if start.coef.any() else _FINAL_PASSES)
        return solution, self._held.loss(self._held.values(solution)).total

    def _step(self, penalty_factor: float, gamma_factor: float) -> bool:
        start = replace(self.best, penalty=penalty_factor * self.best.penalty)
        if gamma_factor != 1:
            kernel = with_gamma_times(start.kernel, gamma_factor)
            start = replace(start, kernel=kernel, coef=np.zeros(start.coef.shape))
        solution, loss = self._tried(start)
        if is_better := loss < (1 - _LEAST_GAIN) * self.loss:
            self.best, self.loss = solution, loss
            self.gamma_factor *= gamma_factor
        return is_better

    def _follow(self, penalty_factor: float, gamma_factor: float = 1.0) -> bool:
        """Step in one direction while that gains, and return whether it gained at all."""
        count = 0
        while count < _MOST_STEPS and self._step(penalty_factor, gamma_factor):
            count += 1
        return count > 0

    def run(self) -> "_Walk":
        if not self._follow(1 / _PENALTY_STEP):
            self._follow(_PENALTY_STEP)
        if is_of_distances(self.best.kernel):
            self._follow(_GAMMA_STEP**2, _GAMMA_STEP)  # the same function then has a larger norm
        return self


def search(whole: Primal, held: Indices, projected: Solution, count: int) -> Found:
    """Return the solution on all the rows, with at most `count` vectors.

    It starts from the kernel and the penalty of `projected`. Where labels are noisy, that one's
    vectors do better than any that the labels choose. The rows must be in random order.
    """
    if not len(held):
        solution = whole.minimum(projected, _FINAL_PASSES)
        return Found(solution, 1.0, whole.values(solution))
    others, tests = np.setdiff1d(np.arange(whole.X.shape[0]), held), whole.take(held)
    few, fitted = whole.take(others[:_TRIAL_ROWS]), whole.take(others)
    first = _Walk(few, tests, few.greedy(projected, count), 1.0).run()
    walks = [
        _Walk(fitted, tests, projected, 1.0),
        _Walk(fitted, tests, fitted.greedy(first.best, count), first.gamma_factor),
    ]
    walk = min(walks, key=lambda walk: walk.loss).run()
    return Found(
        whole.minimum(walk.best, _FINAL_PASSES), walk.gamma_factor, tests.values(walk.best)
    )
