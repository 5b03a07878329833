"""The full grid and the fast search: which points to try, and in what order."""

import math
from collections.abc import Iterator
from dataclasses import replace
from itertools import product
from typing import Any

from .._solvers.cross_validator import Point
from .grids import Grid, rising
from .results import Trial, first_best
from .walker import Walker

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


def count_points(grid: Grid, stages: list[str] | None) -> int:
    """Return the number of points in the grid, or in one round of the stages."""
    sizes = {name: len(set(values)) for name, values in grid.items()}
    return math.prod(sizes.values()) if stages is None else sum(sizes[name] for name in stages)


def grid_search(grid: Grid, walker: Walker) -> tuple[list[Trial], Trial]:
    trials, _ = _walk(grid, "grid", walker)
    return trials, first_best(trials)


def _chose_too_early(first: Trial, last: Trial) -> bool:
    """Return whether a round's first choice was made for a much worse model than its last."""
    share = _GAIN_IN_A_WIDE_TUBE if last.in_tube > _WIDE_TUBE else _GAIN
    return last.score - first.score > share * abs(last.score)


def fast_search(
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
            line = {name: grid[name] if name == stage else [start[name]] for name in grid}
            tried, walker = _walk(line, stage, walker)
            trials += tried
            winners.append(first_best(tried))
            start = winners[-1].point
        if not _chose_too_early(winners[0], winners[-1]):
            break
    return trials, winners[-1]
