"""Which points to try, and in what order to walk them."""

import math
from collections.abc import Callable, Iterator
from dataclasses import replace
from itertools import product
from typing import Any, TypeAlias

from .results import Trial, first_best
from .tasks import Point
from .validator import Validator

Grid: TypeAlias = dict[str, list[Any]]  # the candidates for each parameter
# Given a point, and how many points in a row have its kernel.
Evaluate: TypeAlias = Callable[[Point, int], Trial]


def rising(values: list[Any]) -> list[Any]:
    """Each value once: numbers in order, and then the names of rules."""
    return sorted(set(values), key=lambda value: (isinstance(value, str), value))


def _to_and_fro(Cs: list[float], epsilons: list[Any]) -> Iterator[tuple[float, Any]]:
    """C only rises, and each point is a neighbour of the last."""
    for turn, C in enumerate(Cs):
        for epsilon in epsilons if turn % 2 else reversed(epsilons):
            yield C, epsilon


def _walk(grid: Grid, stage: str, validator: Validator, evaluate: Evaluate) -> list[Trial]:
    """Every point of the grid, listed with the last parameter varying fastest."""
    Cs, epsilons, gammas = (rising(grid.get(name, [None])) for name in ("C", "epsilon", "gamma"))
    trials = {}
    for gamma in gammas:
        for count, (C, epsilon) in enumerate(_to_and_fro(Cs, epsilons)):
            values = {"C": C, "epsilon": epsilon, "gamma": gamma}
            point = {name: values[name] for name in grid}
            trials[tuple(point.values())] = evaluate(point, len(Cs) * len(epsilons))
            if count == 0:
                corner = validator.mark()
        validator.return_to(corner)
    return [replace(trials[values], stage=stage) for values in product(*grid.values())]


def count_points(grid: Grid, stages: list[str] | None) -> int:
    sizes = {name: len(set(values)) for name, values in grid.items()}
    return math.prod(sizes.values()) if stages is None else sum(sizes[name] for name in stages)


def grid_search(grid: Grid, validator: Validator, evaluate: Evaluate) -> tuple[list[Trial], Trial]:
    trials = _walk(grid, "grid", validator, evaluate)
    return trials, first_best(trials)


def fast_search(
    grid: Grid, start: Point, stages: list[str], validator: Validator, evaluate: Evaluate
) -> tuple[list[Trial], Trial]:
    """One parameter at a time, with the others at their best so far (Kaneko and Funatsu, 2015)."""
    trials: list[Trial] = []
    for stage in stages:
        line = {name: grid[name] if name == stage else [start[name]] for name in grid}
        tried = _walk(line, stage, validator, evaluate)
        trials += tried
        best = first_best(tried)
        start = best.point
    return trials, best
