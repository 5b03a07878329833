"""Chooses the vectors, the penalty and the kernel's width of a small model, by held-out rows.

Few vectors need less of a penalty than many, and must reach further, so neither the model's own C
nor its γ would do.
"""

from collections.abc import Callable
from dataclasses import dataclass, replace
from functools import partial
from typing import NamedTuple

import numpy as np

from .._types import Array, Indices
from ..kernels.algebra import Kernel, is_of_distances
from ..kernels.steps import PARAMETERS
from .losses import LogLoss, Loss
from .primal import Primal, Solution

# The factors of one step, and the most steps in each direction.
_PENALTY_STEP, _GAMMA_STEP, _MOST_STEPS = 6.0, 0.5, 6
_CLEAR_LEAD = 1.0  # in standard errors, by which a trial replaces the best so far
# A wrong row counts for no more than this. Under a polynomial kernel, one that lies far out can
# have a greater loss than all the others together, and would decide each step alone.
_MOST_LOG_LOSS = 10.0
_TRIAL_PASSES, _FULL_PASSES = 3, 8
_TRIAL_ROWS = 6000  # on which the first vectors are chosen, and most steps are tried


def is_clearly_less(losses: Array, others: Array) -> bool:
    """Return whether these losses of some rows are below those others, by more than chance."""
    gains = others - losses
    return bool(gains.mean() > _CLEAR_LEAD * gains.std() / np.sqrt(len(gains)))


def _held_out_losses(loss: Loss, values: Array) -> Array:
    losses = loss(values).losses
    return np.minimum(losses, _MOST_LOG_LOSS * loss.weight) if isinstance(loss, LogLoss) else losses


class Trial(NamedTuple):
    solution: Solution
    gamma_factor: float
    held_out: Array  # the held-out rows' values, from a fit without them
    losses: Array  # of those rows

    def leads(self, other: "Trial") -> bool:
        return is_clearly_less(self.losses, other.losses)


def _widened(solution: Solution) -> Solution:
    """Return the solution with a lower γ, and with less of a penalty, as norms then grow."""
    steps = list(solution.kernel.program)
    for place, step in enumerate(steps):
        if step.name in PARAMETERS:
            steps[place] = step._replace(gamma=(_GAMMA_STEP * np.array(step.gamma)).tolist())
    penalty = _GAMMA_STEP**2 * solution.penalty
    return replace(solution, kernel=Kernel.from_program(steps), penalty=penalty)


@dataclass(frozen=True)
class _Split:
    fitted: Primal
    held: Primal

    def trial(self, start: Solution, gamma_factor: float) -> Trial:
        solution = self.fitted.minimum(start, _TRIAL_PASSES if start.coef.any() else _FULL_PASSES)
        values = self.held.values(solution)
        return Trial(solution, gamma_factor, values, _held_out_losses(self.held.loss, values))

    def _followed(self, best: Trial, step: Callable[[Trial], Trial]) -> Trial:
        """Return the trial at which such steps stop gaining."""
        for _ in range(_MOST_STEPS):
            if not (trial := step(best)).leads(best):
                break
            best = trial
        return best

    def _with_penalty_times(self, factor: float, at: Trial) -> Trial:
        return self.trial(
            replace(at.solution, penalty=factor * at.solution.penalty), at.gamma_factor
        )

    def _with_lower_gamma(self, at: Trial) -> Trial:
        """Return a trial with other vectors too, as those suit the γ that they were chosen for."""
        start = self.fitted.greedy(_widened(at.solution), len(at.solution.kept))
        return self.trial(start, _GAMMA_STEP * at.gamma_factor)

    def with_best_penalty(self, first: Trial) -> Trial:
        best = self._followed(first, partial(self._with_penalty_times, 1 / _PENALTY_STEP))
        if best is first:
            best = self._followed(first, partial(self._with_penalty_times, _PENALTY_STEP))
        return best

    def with_best_gamma(self, first: Trial) -> Trial:
        is_free = is_of_distances(first.solution.kernel)
        return self._followed(first, self._with_lower_gamma) if is_free else first


def search(whole: Primal, held: Indices, projected: Solution) -> Trial:
    """Return the best trial, whose solution has been fitted to all the rows in the end.

    It starts from the kernel, the penalty and the number of vectors of `projected`. Where labels
    are noisy, that one's vectors do better than any that the labels choose. The rows must be in
    random order. If none is `held`, there is only that one trial.
    """
    if not len(held):
        return _Split(whole, whole).trial(projected, 1.0)
    others, count = np.setdiff1d(np.arange(whole.X.shape[0]), held), len(projected.kept)
    split = _Split(whole.take(others), whole.take(held))
    rough = replace(split, fitted=whole.take(others[:_TRIAL_ROWS]))
    first = rough.trial(rough.fitted.greedy(projected, count), 1.0)
    first = rough.with_best_gamma(rough.with_best_penalty(first))
    best = split.trial(split.fitted.greedy(first.solution, count), first.gamma_factor)
    best, plain = split.with_best_penalty(best), split.trial(projected, 1.0)
    if not best.leads(plain):
        best = split.with_best_penalty(plain)
    return best._replace(solution=whole.minimum(best.solution, _FULL_PASSES))
