"""The training record: what a fit knew of each row. Prediction needs none of it.

It serves warm starts and `dual_problem`, and is stored only on request.
"""

import math
from dataclasses import dataclass, field
from typing import Annotated, Any

import numpy as np

from .._parameters import BOOLEAN, NON_NEGATIVE, number, one_of
from .._state.fields import TEXT, Sizes, floats, integers, require, within
from .._state.values import Value
from .._types import Array, Indices
from .kernel import KernelModel
from .pairs import class_pairs


@dataclass(frozen=True, eq=False, kw_only=True)
class TrainingRecord(Value):
    bounds: Annotated[Array, floats("rows", finite=False)]  # C times each row's weight
    labels: Annotated[Indices | None, integers("rows")] = None
    targets: Annotated[Array | None, floats("rows")] = None

    def _regression(self, beta: Array, epsilon: float) -> dict[str, Any]:
        """In textbook form, a row has a variable for each side of the tube."""
        assert self.targets is not None
        return {
            "alpha": np.concatenate([beta, -beta]).clip(min=0),
            "signs": np.repeat([1.0, -1.0], len(beta)),
            "linear_term": epsilon + np.concatenate([-self.targets, self.targets]),
            "indices": np.tile(np.arange(len(beta)), 2),
        }

    def _classification(self, beta: Array, rows: Indices, positive: int) -> dict[str, Any]:
        assert self.labels is not None
        return {
            "alpha": np.abs(beta[rows]),
            "signs": np.where(self.labels[rows] == positive, 1.0, -1.0),
            "linear_term": np.full(len(rows), -1.0),
            "indices": rows,
        }

    def check(self, sizes: Sizes) -> None:
        super().check(sizes)
        require((self.labels is None) != ("classes" in sizes), "the labels do not fit the model")
        is_sound = self.labels is None or within(self.labels, sizes["classes"])
        require(is_sound, "a row's label is not a class")


@dataclass(frozen=True, eq=False, kw_only=True)
class KernelRecord(TrainingRecord):
    nu: Annotated[float, NON_NEGATIVE] = 0.0
    scales: Annotated[Array, floats("binary models")]  # what each solution was divided by
    # For a warm start on the same problem, as the fingerprint shows: Kβ, and its largest error.
    fingerprint: Annotated[str | None, TEXT] = None
    products: Annotated[Array | None, floats(1, "lines", None)] = None
    drift: Annotated[Array | None, floats("binary models", finite=False)] = None

    def dual_problem(self, model: KernelModel, pair: int) -> dict[str, Any]:
        columns, coef = model.pair_coef(pair)
        beta = np.zeros(len(self.bounds))
        beta[model.support[columns]] = coef
        if self.labels is not None:
            first, second = class_pairs(len(model.classes))[pair]
            rows = np.flatnonzero((self.labels == first) | (self.labels == second))
            problem = self._classification(beta, rows, second)
        elif self.targets is not None:
            problem = self._regression(beta, 0.0 if self.nu else model.epsilon or 0.0)
        else:
            ones, rows = np.ones(len(beta)), np.arange(len(beta))
            problem = {"alpha": beta, "signs": ones, "linear_term": 0 * ones, "indices": rows}
        upper = self.bounds[problem["indices"]] / self.scales[pair]
        problem |= {"upper": upper, "equality_rhs": 0.0}
        if self.nu:
            problem["nu_rhs"] = self.nu * float(upper.sum()) / (1 if self.targets is None else 2)
        if self.labels is None and self.targets is None:
            problem["equality_rhs"] = self.nu * float(upper.sum())
        elif self.nu and len(set(problem["signs"][upper > 0])) < 2:
            problem["nu_rhs"] = 0.0
        return problem


@dataclass(frozen=True, eq=False, kw_only=True)
class LinearRecord(TrainingRecord):
    crammer_singer: Annotated[bool, BOOLEAN] = False
    penalty: Annotated[str, one_of("l1", "l2")] = "l2"
    squared: Annotated[bool, BOOLEAN]
    intercept_scale: Annotated[float, number(0.0, math.inf, "[]")]
    epsilon: Annotated[float, NON_NEGATIVE] = 0.0
    # The dual variables that are not 0. Together they have a row for each binary model, or for
    # Crammer and Singer's a column for each class that is present.
    positions: Annotated[Indices, integers("dual variables")] = field(
        default_factory=lambda: np.empty(0, np.intp)
    )
    duals: Annotated[Array, floats("dual variables")] = field(default_factory=lambda: np.empty(0))

    def beta(self, start: int, size: int) -> Array:
        """A stretch of all the dual variables."""
        first, last = np.searchsorted(self.positions, [start, start + size])
        beta = np.zeros(size)
        beta[self.positions[first:last] - start] = self.duals[first:last]
        return beta

    def dual_problem(self, model: Any, plane: int) -> dict[str, Any]:
        if self.penalty != "l2" or self.crammer_singer:
            raise ValueError(
                "dual_problem() describes a quadratic program over a box, and the duals of "
                'penalty="l1" and multi_class="crammer_singer" are not of that form. '
                "optimization_report() has their objectives and gap."
            )
        n = len(self.bounds)
        beta = self.beta(plane * n, n)
        if self.labels is None:
            problem = self._regression(beta, self.epsilon)
        else:
            problem = self._classification(beta, np.arange(n), plane + (len(model.classes) == 2))
        cost = self.bounds[problem["indices"]]
        problem |= {
            "upper": cost,
            "equality_rhs": 0.0 if self.intercept_scale == math.inf else None,
        }
        if self.squared:
            problem["upper"] = np.where(cost > 0, np.inf, 0.0)
            problem["diagonal"] = np.divide(0.5, cost, out=np.zeros(len(cost)), where=cost > 0)
        return problem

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
