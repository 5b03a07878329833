"""The candidates of a search, and the point from which it starts.

The default grids are stated for standardised data. They are moved to the units of X and of each
target, so that the same models are tried in any units.
"""

import math
from collections.abc import Callable
from typing import Any, NamedTuple, TypeAlias

import numpy as np

from .._parameters import NON_NEGATIVE, POSITIVE, check_parameters, sequence_of
from .._runtime import Job
from .._solvers.cross_validator import Point
from .._solvers.problems import spread_of
from .._types import Array, Matrix
from ..kernels.algebra import LINEAR, Kernel, kernel_matrix, terms_of
from ..kernels.gamma import GAMMA
from ..kernels.gram_variance import most_varied_gamma
from ..kernels.units import gamma_power, lower_quartile, power_of_two_near, units_of
from .task import Task, as_candidate, without_rules

Grid: TypeAlias = dict[str, list[Any]]  # the candidates for each parameter

_CANDIDATES = {
    "C": POSITIVE | sequence_of(POSITIVE, "a list of such floats, one an output"),
    "epsilon": NON_NEGATIVE | sequence_of(NON_NEGATIVE, "a list of such floats, one an output"),
    "gamma": GAMMA,
}
# The variances in feature space that the default Cs suit, and the rows that show a kernel's own.
_USUAL_VARIANCES, _VARIANCE_ROWS = (2.0**-6, 2.0**10), 200
_ROUNDING = 1e-12  # of a Gram matrix, relative to its largest entry
# The targets in this share at either end may multiply the standard deviation by at most so much.
_WILD_SHARE, _MOST_INFLATION = 0.01, 4


def magnitude(value: Any) -> float:
    """Return a candidate as one number. That of a tuple, for outputs or features, is its mean."""
    return math.fsum(value) / len(value) if isinstance(value, tuple) else float(value)


def rising(values: Any) -> list[Any]:
    """Return each candidate once: the numbers in order, and then the names of rules."""
    distinct = dict.fromkeys(values)
    rules = sorted(value for value in distinct if isinstance(value, str))
    return sorted((value for value in distinct if value not in rules), key=magnitude) + rules


def nearest_place(values: list[Any], value: Any) -> int:
    """Return the place of the candidate that is nearest to a value, on a logarithmic scale."""
    sizes = np.array([magnitude(each) for each in values])
    if not magnitude(value):
        return int(sizes.argmin())
    with np.errstate(divide="ignore"):
        return int(np.abs(np.log(sizes / magnitude(value))).argmin())


def nearest_point(grid: Grid, point: Point) -> Point:
    """Return the point of the grid that is nearest to this one. A rule counts only by itself."""
    nearest = {}
    for name, value in point.items():
        numbers = without_rules(rising(grid[name]))
        nearest[name] = numbers[nearest_place(numbers, value)] if numbers else rising(grid[name])[0]
    return nearest


def _checked_candidates(owner: str, name: str, given: Any, task: Task) -> list[Any]:
    """Return the candidates that a user gave for a parameter, in their order."""
    values, rule = given.tolist() if isinstance(given, np.ndarray) else given, _CANDIDATES[name]
    rule = sequence_of(rule, f"a list of one or more values, each {rule.description}")
    check_parameters(owner, {f"{name}s": rule}, {f"{name}s": values})
    candidates = [str(each) if isinstance(each, str) else as_candidate(each) for each in values]
    outputs = task.truth.shape[1:] if task.formulation.problems.regresses else ()
    if name != "gamma" and any(np.shape(each) not in ((), outputs) for each in candidates):
        raise ValueError(
            f"Each of {name}s must be one number, or have one for each of several targets. Got "
            f"{given!r} instead."
        )
    return candidates


class _ParameterUnits(NamedTuple):
    """How the parameters' values on standardised data carry over to the data at hand."""

    factors: dict[str, Any]  # by which each is multiplied
    typical_gamma: float = 1.0  # at which a typical distance counts as about 1, before its factor
    # The factor of C suits the features of small size. The largest need a C this much smaller.
    C_span: float = 1.0


class SearchSpace(NamedTuple):
    """The candidates for each parameter, and what is needed to choose a start among them."""

    grid: Grid
    units: _ParameterUnits
    # The candidate γ with the largest Gram variance, which takes a pass over the data to find.
    most_varied_gamma: Callable[[Job], Any]

    def point(self, **standard: float) -> Point:
        """Return the point with these values in the data's units, and with the typical γ."""
        standard["gamma"] = self.units.typical_gamma
        names = [name for name in standard if name in self.grid]
        return {name: as_candidate(standard[name] * self.units.factors[name]) for name in names}


def search_space(
    owner: str,
    standard: dict[str, Array],
    given: dict[str, Any],
    task: Task,
    data: Matrix,
    kernel: Kernel | None,
) -> SearchSpace:
    """Return the space of a search, given the task's `kernel_data`.

    The candidates that the user has `given` stand as they are. Where those are None, the `standard`
    ones are moved to the data's units.
    """
    units = _units_of_parameters(task, data, kernel)
    standard = standard | {"C": _extended_downwards(standard["C"], units.C_span)}
    grid = {}
    for name, values in given.items():
        if values is not None:
            grid[name] = _checked_candidates(owner, name, values, task)
        else:
            grid[name] = [as_candidate(value * units.factors[name]) for value in standard[name]]
    if not task.has_gamma:
        del grid["gamma"]

    def most_varied(job: Job) -> Any:
        numbers = np.array([gamma for gamma in grid["gamma"] if isinstance(gamma, float)])
        if len(set(numbers)) < 2:
            return grid["gamma"][0]
        return most_varied_gamma(data, task.weight, numbers, job, task.estimator.kernel)

    return SearchSpace(grid, units, most_varied)


def _extended_downwards(values: Array, span: float) -> Array:
    """Return a geometric series with more values before it, down to its first over `span`."""
    ratio = values[1] / values[0]
    count = math.ceil(math.log2(span) / math.log2(ratio))
    return np.concatenate([values[0] * ratio ** np.arange(-count, 0), values])


def _units_of_parameters(task: Task, data: Matrix, kernel: Kernel | None) -> _ParameterUnits:
    problems = task.formulation.problems
    sigma = _target_spreads(task) if problems.regresses else 1.0
    # Weights multiply C. Only whole powers of 16 count, so that ordinary ones leave the grid alone.
    weight = power_of_two_near(np.median(task.weight[task.weight > 0]) ** 0.25) ** 4
    factors = {"C": (1.0 if problems.squared else sigma) / weight, "epsilon": sigma, "gamma": 1.0}
    if kernel is not None and task.has_gamma:
        (term,) = terms_of(kernel)
        units = units_of(data, task.weight, centred=term.is_distance)
        factors["gamma"] = units.size ** -gamma_power(term.step.name)
        return _ParameterUnits(factors, typical_gamma=1 / units.n_entries)
    if kernel == LINEAR:
        units = units_of(data, task.weight)
        large, small = units.size**2, units.small_size**2
    else:
        large, small = _kernel_variances(data, kernel, task.weight)
    # Multiplying a kernel by a number has the same effect as multiplying C by it.
    return _ParameterUnits(factors | {"C": factors["C"] / small}, C_span=large / small)


def _capped_spread(y: Array, weight: Array) -> float:
    """Return the standard deviation of y, unless a few wild values make up most of it."""
    ordered, n_wild = np.sort(y), int(_WILD_SHARE * len(y))
    clipped = spread_of(y.clip(ordered[n_wild], ordered[-1 - n_wild]), weight)
    return min(spread_of(y, weight), _MOST_INFLATION * clipped or math.inf)


def _target_spreads(task: Task) -> Any:
    """Return each target's standard deviation, or one number if they agree.

    A constant target takes the largest of the others', or 1.
    """
    problems = task.formulation.problems
    weight = task.weight[problems.rows]
    spreads = np.array([_capped_spread(each, weight) for each in np.atleast_2d(problems.targets)])
    spreads[spreads == 0] = spreads.max() or 1.0
    return float(spreads[0]) if np.allclose(spreads, spreads[0], atol=0) else spreads


def _kernel_variances(data: Matrix, kernel: Kernel | None, weight: Array) -> tuple[float, float]:
    """Return a fixed kernel's variance in feature space, and that along its lesser axes.

    Both are powers of two, and 1 if the variance is usual. Such a kernel does not show how it
    depends on the units of X.
    """
    # The legacy generator, because its stream is the same in every NumPy.
    rows = np.random.RandomState(0).permutation(np.flatnonzero(weight))[:_VARIANCE_ROWS]
    gram = kernel_matrix(kernel, data[rows], None, Job(1)) if kernel else data[np.ix_(rows, rows)]
    centred = gram - gram.mean(axis=0) - gram.mean(axis=1)[:, None] + gram.mean()
    variance, rounding = centred.diagonal().mean(), _ROUNDING * np.abs(gram).max()
    least, most = _USUAL_VARIANCES
    if variance <= rounding or least <= variance <= most:
        return 1.0, 1.0
    if variance < least:
        return power_of_two_near(variance), power_of_two_near(variance)
    axes = np.linalg.eigvalsh(centred) / len(rows)
    small = lower_quartile(axes[axes >= min(rounding, axes.max())])
    return power_of_two_near(variance), power_of_two_near(max(small, 1.0))
