"""The pruned search: the points of a grid that could be its best, and their neighbours.

A line of trials, along C or γ, is extended at either end while that end is the best of the line, or
has not clearly lost to the best of all. Each decision depends on scores alone, never on timing.
"""

import math
from collections.abc import Callable
from functools import partial
from itertools import product, takewhile
from typing import Any

from .._solvers.cross_validator import Point
from .grids import Grid, magnitude, nearest_place, nearest_point, rising
from .results import Trial, first_best, lead_error, standard_error
from .task import without_rules
from .walker import Peak, Walker

# A trial has clearly lost if it is behind by this many standard errors of the folds' differences,
# by this many of the best score itself, and by this share of that score.
_PAIRED_ERRORS, _OWN_ERRORS, _LEAST_MARGIN = 1.5, 0.5, 0.003
# Beyond a valley, γ is probed at this many times the first C, until the score changes by less than
# this share of the best.
_PROBE_FACTOR, _LEVEL = 4, 1e-3
# About how many points share a kernel.
_POINTS_PER_GAMMA = 4


def _score(trial: Trial) -> float:
    return -math.inf if math.isnan(trial.score) else trial.score


def _has_lost(trial: Trial, best: Trial) -> bool:
    noise = max(_PAIRED_ERRORS * lead_error(best, trial), _OWN_ERRORS * standard_error(best.splits))
    return _score(best) - _score(trial) > max(noise, _LEAST_MARGIN * abs(best.score))


class _Search:
    def __init__(self, grid: Grid, walker: Walker) -> None:
        self._grid, self._walker = {name: rising(each) for name, each in grid.items()}, walker
        self._gammas = without_rules(self._grid.get("gamma", []))
        self._rules = self._grid.get("gamma", [])[len(self._gammas) :]
        self.trials: dict[tuple[Any, ...], Trial] = {}

    def _visit(self, point: Point, walker: Walker, n_kernel_uses: int) -> Trial:
        point = {name: point[name] for name in self._grid}
        if (key := tuple(point.values())) not in self.trials:
            self.trials[key] = walker.run(point, n_kernel_uses)
        return self.trials[key]

    def along(self, name: str, start: Point, best: Trial | None, walker: Walker) -> Peak:
        """Search along C or ε, from the candidate nearest to the start.

        `best` is the best trial of the other lines, if there is one yet.
        """
        values = self._grid[name]
        first = nearest_place(values, start[name])

        def visit(place: int, walker: Walker) -> Trial:
            return self._visit(start | {name: values[place]}, walker, _POINTS_PER_GAMMA)

        origin = peak = Peak(visit(first, walker), walker.fork())
        for step, places in ((1, range(first + 1, len(values))), (-1, range(first - 1, -1, -1))):
            end, side = origin.trial, origin.walker.fork()
            for place in places:
                leader = max(best or peak.trial, peak.trial, key=_score)
                has_lost = end is not peak.trial and _has_lost(end, leader)
                changes_nothing = name == "C" and step > 0 and not end.has_loss
                if has_lost or changes_nothing:
                    break
                end = visit(place, side)
                if _score(end) > _score(peak.trial):
                    peak = Peak(end, side.fork())
        return peak

    def _next_line(
        self, last: Peak, gamma: Any, best: Trial
    ) -> tuple[Walker, Callable[[Walker], Peak]]:
        """Return the walker and the search for the line at a new γ, which begins at the last peak.

        A small γ acts as a linear kernel at C·γ (Keerthi and Lin, 2003), so C grows as 1 / γ.
        """
        point = last.trial.point
        old, new = magnitude(point["gamma"]), magnitude(gamma)
        C = magnitude(point["C"]) * (old / new if 0 < new < old else 1)
        return last.walker, partial(self.along, "C", point | {"C": C, "gamma": gamma}, best)

    def over_C_and_gamma(self, start: Point, walker: Walker) -> Peak:
        """Search C and γ. The lines go outwards in waves of doubling width, to run side by side."""
        gammas, sides = self._gammas, []
        if gammas:
            middle = 0 if isinstance(start["gamma"], str) else nearest_place(gammas, start["gamma"])
            start = start | {"gamma": gammas[middle]}
            sides = [gammas[:middle][::-1], gammas[middle + 1 :]]
        best = centre = self.along("C", start, None, walker)
        ends, width = [centre] * len(sides), 1
        while any(sides):
            wave = [(s, gamma) for s, side in enumerate(sides) for gamma in side[:width]]
            peaks = self._walker.branch(
                [self._next_line(ends[s], gamma, best.trial) for s, gamma in wave]
            )
            best = max(best, *peaks, key=lambda peak: _score(peak.trial))
            for (s, _), peak in zip(wave, peaks, strict=True):
                ends[s] = peak
            sides = [
                [] if _has_lost(end.trial, best.trial) else side[width:]
                for side, end in zip(sides, ends, strict=True)
            ]
            width *= 2
        for rule in (each for each in self._rules if each != start["gamma"]):
            point = best.trial.point | {"gamma": rule}
            peak = self.along("C", point, best.trial, best.walker.fork())
            best = max(best, peak, key=lambda peak: _score(peak.trial))
        return best

    def _interpolates_below(self, gamma: Any, C: Any) -> bool:
        """Return whether a lost trial at a smaller γ and at most this C has no training loss.

        That kernel already fits every row, so no pattern is too fine for it.
        """
        best = max(self.trials.values(), key=_score)
        return any(
            not trial.has_loss
            and _has_lost(trial, best)
            and trial.point["gamma"] in self._gammas[: self._gammas.index(gamma)]
            and magnitude(trial.point["C"]) <= magnitude(C)
            and trial.point.get("epsilon") == best.point.get("epsilon")
            for trial in self.trials.values()
        )

    def beyond_valley(self, best: Peak, C: Any) -> Peak | None:
        """Return a point that has not lost, among the values of γ above all those tried.

        Data with a trend and a finer pattern has a peak for each. Between them the kernel fits only
        noise. One trial for each γ finds the second, until no two rows are near enough to matter.
        """
        tried = {trial.point.get("gamma") for trial in self.trials.values()}
        untried = [*takewhile(lambda gamma: gamma not in tried, reversed(self._gammas))]
        walker, last = best.walker.fork(), best.trial
        for gamma in reversed(untried):
            if self._interpolates_below(gamma, C):
                break
            trial = self._visit(best.trial.point | {"C": C, "gamma": gamma}, walker, 1)
            if not _has_lost(trial, best.trial):
                return Peak(trial, walker)
            if abs(_score(trial) - _score(last)) <= _LEVEL * abs(best.trial.score):
                break
            last = trial
        return None


def pruned_search(grid: Grid, start: Point, walker: Walker) -> tuple[list[Trial], Trial]:
    """Return the trials in the order of the grid, and the first best.

    `start` is a point of the grid. ε takes turns with C and γ.
    """
    search = _Search(grid, walker)
    best = search.over_C_and_gamma(start, walker)
    probe_C = nearest_point(grid, {"C": _PROBE_FACTOR * magnitude(start["C"])})["C"]
    while other := search.beyond_valley(best, probe_C):
        peak = search.over_C_and_gamma(other.trial.point, other.walker)
        best = max(best, peak, key=lambda each: _score(each.trial))
    while "epsilon" in grid:
        tube = search.along("epsilon", best.trial.point, None, best.walker.fork())
        if not _has_lost(best.trial, tube.trial):
            break
        best = search.over_C_and_gamma(tube.trial.point, tube.walker.fork())
    keys = dict.fromkeys(product(*grid.values()))
    trials = [search.trials[key] for key in keys if key in search.trials]
    return trials, first_best(trials)
