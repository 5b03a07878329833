"""Which points a search tries, and in what order. The pruned search is in pruning.py."""

import math
from collections.abc import Iterator
from dataclasses import replace
from itertools import product
from typing import Any, NamedTuple

from .._runtime import Job
from .._solvers.cross_validator import Point
from .grids import Grid, SearchSpace, nearest_point, rising
from .pruning import pruned_search
from .results import Trial, first_best
from .walker import OutOfTimeError, Walker

# A round is repeated if it gains this share of its score after its first stage. Less is enough
# where the tube holds most held-out rows, as ε may then be what limits the fit.
_GAIN, _GAIN_IN_A_WIDE_TUBE, _WIDE_TUBE = 0.1, 0.01, 2 / 3
_MOST_ROUNDS = 5


def _to_and_fro(Cs: list[float], epsilons: list[Any]) -> Iterator[tuple[float, Any]]:
    """Yield every pair in an order in which C only rises, and each is a neighbour of the last."""
    for turn, C in enumerate(Cs):
        for epsilon in epsilons if turn % 2 else reversed(epsilons):
            yield C, epsilon


def _walk(grid: Grid, stage: str, walker: Walker) -> tuple[list[Trial], Walker]:
    """Return the trials of every point of the grid, with the last parameter varying fastest.

    With them comes a walker at the first point of the last γ, where the next walk best begins.
    """
    Cs, epsilons, gammas = (rising(grid.get(name, [0.0])) for name in ("C", "epsilon", "gamma"))
    trials, best = {}, -math.inf
    for gamma in gammas:
        for count, (C, epsilon) in enumerate(_to_and_fro(Cs, epsilons)):
            values = {"C": C, "epsilon": epsilon, "gamma": gamma}
            point = {name: values[name] for name in grid}
            trial = trials[tuple(point.values())] = walker.run(point, len(Cs) * len(epsilons))
            trial.stage, best = stage, max(best, trial.score)
            if count == 0:
                corner = walker.fork()
        for trial in trials.values():
            trial.predictions = trial.predictions if trial.score >= best else None
        walker = corner
    return [replace(trials[values]) for values in product(*grid.values())], walker


def _grid_search(grid: Grid, walker: Walker) -> tuple[list[Trial], Trial]:
    trials, _ = _walk(grid, "grid", walker)
    return trials, first_best(trials)


def _chose_too_early(first: Trial, last: Trial) -> bool:
    """Return whether a round's first choice was made for a much worse model than its last."""
    share = _GAIN_IN_A_WIDE_TUBE if last.in_tube > _WIDE_TUBE else _GAIN
    return last.score - first.score > share * abs(last.score)


def _fast_search(
    grid: Grid, start: Point, stages: list[str], walker: Walker
) -> tuple[list[Trial], Trial]:
    """Vary one parameter at a time, with the others at their best (Kaneko and Funatsu, 2015).

    Their one round trusts the first γ. At a γ too smooth for y, all of y looks like noise, and
    calls for a wide tube or a small C that then cripples the right γ. So a round may be repeated.
    """
    trials: list[Trial] = []
    for _ in range(_MOST_ROUNDS):
        winners = []
        for stage in stages:
            one_axis = {name: grid[name] if name == stage else [start[name]] for name in grid}
            tried, walker = _walk(one_axis, stage, walker)
            trials += tried
            winners.append(first_best(tried))
            start = winners[-1].point
        if not _chose_too_early(winners[0], winners[-1]):
            break
    return trials, winners[-1]


class Strategy(NamedTuple):
    """A search's way through its grid: "pruned", "grid" or "fast"."""

    name: str
    refine_gamma: bool
    has_deadline: bool

    def count_points(self, grid: Grid) -> int | None:
        """Return the points of the grid, or of one round of the fast search, if that is known."""
        sizes = {name: len(set(values)) for name, values in grid.items()}
        if self.name == "pruned" or self.has_deadline:
            return None
        if self.name == "grid":
            return math.prod(sizes.values())
        return sum(sizes[name] for name in self._stages(grid))

    def follow(
        self, space: SearchSpace, walker: Walker, job: Job
    ) -> tuple[list[Trial], Trial, bool]:
        """Return the trials, the best of them, and whether the time sufficed for them all."""
        try:
            return *self._try_points(space, walker, job), True
        except OutOfTimeError:
            return walker.tried, first_best(walker.tried), False

    def _try_points(
        self, space: SearchSpace, walker: Walker, job: Job
    ) -> tuple[list[Trial], Trial]:
        grid = space.grid
        usual = nearest_point(grid, space.point(C=2, epsilon=1 / 8))  # about the estimator's own
        if self.name == "pruned":
            return pruned_search(grid, usual, walker)
        if self.has_deadline:
            # The other strategies begin at the edge of the grid, where models are of no use.
            walker.fork().run(usual, 1)
        if self.name == "grid":
            return _grid_search(grid, walker)
        start = space.point(C=3)  # the published C = 3σ
        if "gamma" in grid:
            start["gamma"] = space.most_varied_gamma(job)
        return _fast_search(grid, start, self._stages(grid), walker)

    def _stages(self, grid: Grid) -> list[str]:
        """Return the parameters that the fast search varies in turn."""
        order = ("epsilon", "C", "gamma") if self.refine_gamma else ("epsilon", "C")
        return [name for name in order if name in grid]
