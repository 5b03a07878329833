"""The training record: what a fit knew of each row. Prediction needs none of it.

It serves warm starts and `dual_problem`, and is stored only on request.
"""

import math
from dataclasses import dataclass, field, replace
from typing import Annotated, Any, TypeVar, cast

import numpy as np

from .._parameters import BOOLEAN, NON_NEGATIVE, number, one_of
from .._state.fields import TEXT, Sizes, any_array, check_field, floats, integers, require, within
from .._state.values import Value
from .._types import Array, Indices
from .heads import Quantiles, Sphere
from .kernel import KernelModel
from .pairs import class_pairs

Self = TypeVar("Self", bound="TrainingRecord")
_BY_ROW = any_array("f", 1) | any_array("f", 2)


@dataclass(frozen=True, eq=False, kw_only=True)
class TrainingRecord(Value):
    """Each row's bound, and its class or target.

    `bounds` and `targets` may have a column for each output. A label's targets are ±1.
    """

    bounds: Annotated[Array, _BY_ROW]  # C times each row's weight
    labels: Annotated[Indices | None, integers("rows")] = None
    targets: Annotated[Array | None, _BY_ROW] = None
    squared: Annotated[bool, BOOLEAN] = False  # whether the loss is squared

    def for_output(self: Self, number: int) -> Self:
        """Return the record of one output alone."""
        arrays = {"bounds": self.bounds, "targets": self.targets}
        parts: dict[str, Any] = {
            name: array[:, number]
            for name, array in arrays.items()
            if array is not None and array.ndim == 2
        }
        return replace(self, **parts)

    def _regression(self, beta: Array, epsilon: float) -> dict[str, Any]:
        """Return a regression's dual, in which a row has a variable for each side of the tube."""
        assert self.targets is not None
        return {
            "alpha": np.concatenate([beta, -beta]).clip(min=0),
            "signs": np.repeat([1.0, -1.0], len(beta)),
            "linear_term": epsilon + np.concatenate([-self.targets, self.targets]),
            "indices": np.tile(np.arange(len(beta)), 2),
        }

    def _classification(self, beta: Array, rows: Indices, positive: int) -> dict[str, Any]:
        """Return the dual on these rows, in which the class `positive` has the sign +1."""
        signs = (
            self.targets if self.labels is None else np.where(self.labels == positive, 1.0, -1.0)
        )
        assert signs is not None
        return {
            "alpha": np.abs(beta[rows]),
            "signs": signs[rows],
            "linear_term": np.full(len(rows), -1.0),
            "indices": rows,
        }

    def _loss_terms(self, cost: Array) -> dict[str, Array]:
        """Return what these costs make of the dual: a box, or under a squared loss a diagonal."""
        if not self.squared:
            return {"upper": cost}
        diagonal = np.divide(0.5, cost, out=np.zeros(len(cost)), where=cost > 0)
        return {"upper": np.where(cost > 0, np.inf, 0.0), "diagonal": diagonal}

    def check(self, sizes: Sizes) -> None:
        super().check(sizes)
        for name in ["bounds"] if self.targets is None else ["bounds", "targets"]:
            values = getattr(self, name)
            shape = ("rows", "binary models")[: values.ndim]
            check_field(name, values, floats(*shape, finite=name == "targets"), sizes)
        has_signs = self.labels is not None or getattr(self.targets, "ndim", 0) == 2
        is_fitting = has_signs if "classes" in sizes else self.labels is None
        require(is_fitting, "the labels do not fit the model")
        is_sound = self.labels is None or within(self.labels, sizes["classes"])
        require(is_sound, "a row's label is not a class")


@dataclass(frozen=True, eq=False, kw_only=True)
class KernelRecord(TrainingRecord):
    nu: Annotated[float, NON_NEGATIVE] = 0.0
    scales: Annotated[Array, floats("binary models")]  # the divisor of each solution
    # For a warm start on the same problem, as the fingerprint shows: Kβ, and its largest error.
    fingerprint: Annotated[str | None, TEXT] = None
    products: Annotated[Array | None, floats(None, None, None)] = None
    drift: Annotated[Array | None, floats("binary models", finite=False)] = None

    def dual_problem(self, model: KernelModel, pair: int) -> dict[str, Any]:
        """Return one binary model's dual and its solution, as `BaseSVM.dual_problem` describes."""
        columns, coef = model.pair_coef(pair)
        beta = np.zeros(len(self.bounds))
        beta[model.support[columns]] = coef
        if model.has_pairs:
            first, second = class_pairs(len(model.classes))[pair]
            rows = np.flatnonzero((self.labels == first) | (self.labels == second))
            problem = self._classification(beta, rows, second)
        elif model.classes is not None:
            problem = self._classification(beta, np.arange(len(beta)), pair)
        elif self.targets is not None and not isinstance(model.head, Sphere):
            tube = 0.0 if self.nu or model.epsilon is None else np.atleast_1d(model.epsilon)[pair]
            problem = self._regression(beta, tube)
        else:
            ones, rows = np.ones(len(beta)), np.arange(len(beta))
            linear_term = 0 * ones if self.targets is None else -self.targets / 2
            problem = {"alpha": beta, "signs": ones, "linear_term": linear_term, "indices": rows}
        upper = self.bounds[problem["indices"]] / self.scales[pair]
        if isinstance(model.head, Quantiles):
            quantile = np.atleast_1d(model.head.levels)[pair]
            upper *= np.where(problem["signs"] > 0, quantile, 1 - quantile)
        problem |= self._loss_terms(upper) | {"equality_rhs": 0.0}
        if self.nu:
            problem["nu_rhs"] = self.nu * float(upper.sum()) / (1 if model.epsilon is None else 2)
        if model.classes is None and model.epsilon is None:
            problem["equality_rhs"] = problem.get("nu_rhs", 0.0)
        elif self.nu and len(set(problem["signs"][upper > 0])) < 2:
            problem["nu_rhs"] = 0.0
        return problem


@dataclass(frozen=True, eq=False, kw_only=True)
class LinearRecord(TrainingRecord):
    crammer_singer: Annotated[bool, BOOLEAN] = False
    penalty: Annotated[str, one_of("l1", "l2")] = "l2"
    intercept_scale: Annotated[float, number(0.0, math.inf, "[]")]
    epsilon: Annotated[float, NON_NEGATIVE] = 0.0
    # The dual variables that are not 0. Together they have a row for each binary model, or for
    # Crammer and Singer's a column for each class that is present.
    positions: Annotated[Indices, integers("dual variables")] = field(
        default_factory=lambda: np.empty(0, np.intp)
    )
    duals: Annotated[Array, floats("dual variables")] = field(default_factory=lambda: np.empty(0))

    @property
    def n_planes(self) -> int:
        """The number of a classifier's hyperplanes."""
        if self.labels is None:
            return int(np.shape(cast(Any, self.targets))[1])
        k = int(self.labels.max()) + 1
        return 1 if k == 2 else k

    def signs(self, planes: range) -> Array:
        """Return a classifier's targets of ±1, with a row for each of these hyperplanes."""
        if self.labels is None:
            return np.ascontiguousarray(cast(Any, self.targets)[:, planes].T)
        positive = np.array(planes)[:, None] + (self.n_planes == 1)
        return np.where(self.labels == positive, 1.0, -1.0)

    def beta(self, start: int, size: int) -> Array:
        """Return `size` of the dual variables, zeros included, from position `start` on."""
        first, last = np.searchsorted(self.positions, [start, start + size])
        beta = np.zeros(size)
        beta[self.positions[first:last] - start] = self.duals[first:last]
        return beta

    def dual_problem(self, model: Any, plane: int) -> dict[str, Any]:
        """Return one hyperplane's dual and its solution, as `BaseSVM.dual_problem` describes."""
        if self.penalty != "l2" or self.crammer_singer:
            raise ValueError(
                "dual_problem() describes a quadratic program over a box, and the duals of "
                'penalty="l1" and multi_class="crammer_singer" are not of that form. '
                "optimization_report() has their objectives and gap."
            )
        n = len(self.bounds)
        beta = self.beta(plane * n, n)
        if model.classes is None:
            problem = self._regression(beta, self.epsilon)
        else:
            problem = self._classification(beta, np.arange(n), plane + (len(model.classes) == 2))
        problem |= self._loss_terms(self.bounds[problem["indices"]])
        return problem | {"equality_rhs": 0.0 if self.intercept_scale == math.inf else None}

    def check(self, sizes: Sizes) -> None:
        super().check(sizes)
        require((self.labels is None) != (self.targets is None), "it lacks the rows' targets")
        count = 1 if self.crammer_singer else sizes["planes"]
        require(sizes["binary models"] == count, "there is not one report for each binary model")
        width = sizes["classes"] if self.crammer_singer else count
        require(
            within(self.positions, sizes["rows"] * width) and (np.diff(self.positions) > 0).all(),
            "the dual variables do not fit the training rows",
        )
