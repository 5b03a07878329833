"""The candidates of a search, and the point from which it starts.

The default grids are stated for standardised data. They are moved to the units of X and of each
target, so that the same models are tried in any units.
"""

import math
from typing import Any, NamedTuple, TypeAlias

import numpy as np

from .._parameters import NON_NEGATIVE, POSITIVE, check_parameters, sequence_of
from .._runtime import Job
from .._solvers.cross_validator import Point
from .._solvers.problems import spread_of
from .._types import Array, Matrix
from ..kernels.algebra import LINEAR, Kernel, kernel_matrix, terms_of
from ..kernels.gamma import GAMMA
from ..kernels.units import gamma_power, units_of
from .task import Task, as_candidate

Grid: TypeAlias = dict[str, list[Any]]  # the candidates for each parameter

_CANDIDATES = {
    "C": POSITIVE | sequence_of(POSITIVE, "a list of such floats, one an output"),
    "epsilon": NON_NEGATIVE | sequence_of(NON_NEGATIVE, "a list of such floats, one an output"),
    "gamma": GAMMA,
}
# The variances in feature space that the default Cs suit, and the rows that show a kernel's own.
_USUAL_VARIANCES, _VARIANCE_ROWS = (2.0**-6, 2.0**10), 200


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
    ratios = np.array([magnitude(each) for each in values]) / (magnitude(value) or 1.0)
    with np.errstate(divide="ignore"):
        return int(np.abs(np.log(ratios)).argmin())


def nearest_point(grid: Grid, point: Point) -> Point:
    """Return the point of the grid that is nearest to this one. A rule counts only by itself."""
    nearest = {}
    for name, value in point.items():
        numbers = [each for each in rising(grid[name]) if not isinstance(each, str)]
        nearest[name] = numbers[nearest_place(numbers, value)] if numbers else rising(grid[name])[0]
    return nearest


def checked_candidates(owner: str, name: str, given: Any, task: Task) -> list[Any]:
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


class Scales(NamedTuple):
    """What each default grid is multiplied by, and the γ that suits a typical distance."""

    factors: dict[str, Any]
    typical_gamma: float = 0.0

    def grid(self, standard: dict[str, Array]) -> Grid:
        """Return the grids in the data's units, without those that the model does not have."""
        return {
            name: [as_candidate(value * self.factors[name]) for value in values]
            for name, values in standard.items()
            if name in self.factors
        }

    def start(self, **standard: float) -> Point:
        """Return the point with these values in the data's units, and the typical γ."""
        grid = self.grid({name: np.array([value]) for name, value in standard.items()})
        point = {name: values[0] for name, values in grid.items()}
        return point | {"gamma": self.typical_gamma} if "gamma" in self.factors else point


def scales_of(task: Task, data: Matrix, kernel: Kernel | None, job: Job) -> Scales:
    """Return the scales of a task, given its `kernel_data`."""
    regresses = task.formulation.problems.regresses
    sigma = _target_spreads(task) if regresses else 1.0
    factors = {"C": sigma, "epsilon": sigma} if regresses else {"C": sigma}
    if kernel is not None and task.has_gamma:
        (term,) = terms_of(kernel)
        units = units_of(data, task.weight, centred=term.is_distance)
        factor = units.size ** -gamma_power(term.step.name)
        return Scales(factors | {"gamma": factor}, factor / units.n_entries)
    # Multiplying a kernel by a number has the same effect as multiplying C by it.
    if kernel == LINEAR:
        return Scales(factors | {"C": sigma / units_of(data, task.weight).size ** 2})
    return Scales(factors | {"C": sigma / _kernel_size(data, kernel, task.weight, job)})


def _target_spreads(task: Task) -> Any:
    """Return each target's standard deviation, or one number if they agree.

    A constant target takes the largest of the others', or 1.
    """
    problems = task.formulation.problems
    weight = task.weight[problems.rows]
    spreads = np.array([spread_of(each, weight) for each in np.atleast_2d(problems.targets)])
    spreads[spreads == 0] = spreads.max() or 1.0
    return float(spreads[0]) if np.allclose(spreads, spreads[0], atol=0) else spreads


def _kernel_size(data: Matrix, kernel: Kernel | None, weight: Array, job: Job) -> float:
    """Return a fixed kernel's variance in feature space as a power of two, or 1 if it is usual.

    Such a kernel does not show how it depends on the units of X.
    """
    # The legacy generator, because its stream is the same in every NumPy.
    rows = np.random.RandomState(0).permutation(np.flatnonzero(weight))[:_VARIANCE_ROWS]
    gram = kernel_matrix(kernel, data[rows], None, job) if kernel else data[np.ix_(rows, rows)]
    variance, (least, most) = gram.diagonal().mean() - gram.mean(), _USUAL_VARIANCES
    is_rounding = variance <= 1e-12 * np.abs(gram).max()
    return 1.0 if is_rounding or least <= variance <= most else 2.0 ** round(math.log2(variance))
