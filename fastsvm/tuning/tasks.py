"""What a fold must solve at a point of the grid, and what it then says of its held-out rows.

Every fold has the same rows in each binary model. Those it holds out are fixed at 0.
"""

import copy
from functools import partial
from typing import Any, TypeAlias

import numpy as np
from sklearn.utils import check_random_state

from .. import _core
from .._runtime import Job
from .._solvers.formulations import (
    DualProblem,
    c_classification,
    row_bounds,
    scaled_weights,
    spread_of,
)
from .._solvers.routing import solve
from .._solvers.smo import Solution, constant_solution
from .._types import Array, Indices
from .._validation import check_class_weight
from ..estimators.calibration import couple, fit_sigmoid, held_out_decisions, stratified_folds
from ..estimators.pairs import class_pairs, contested_pairs, lay_out, pair_table
from .folds import WHOLE, Fold
from .grams import Gram

Point: TypeAlias = dict[str, Any]  # C, and epsilon and gamma where the model has them
Problems: TypeAlias = dict[int, DualProblem]  # by the number of the binary model
Models: TypeAlias = dict[int, tuple[DualProblem, Solution]]

# Entries of a stored matrix that are copied at once.
_ENTRIES_PER_BATCH = 2**19


def _off_the_gradient(solution: Solution, test: Indices, n_rows: int) -> Array:
    products = np.zeros(n_rows)
    products[solution.rows] = solution.products
    return products[test] + solution.bias


class Regression:
    """Solved in a unit taken from y, so that the tolerance means the same in any units."""

    def __init__(self, y: Array, weight: Array) -> None:
        self.y, self.weight = y, weight
        self._rows = np.flatnonzero(weight)
        targets = y[self._rows]
        self.sigma = spread_of(targets, weight[self._rows]) or 1.0
        self._centre = float(np.median(targets))
        # One wild target inflates σ, and would loosen the tolerance for all the others.
        typical = 1.5 * float(np.median(np.abs(targets - self._centre)))
        self._unit = min(self.sigma, typical or self.sigma)
        self._targets = (targets - self._centre) / self._unit

    def costs(self, held_out: Indices) -> Array:
        return self.weight

    def problems(self, fold: Fold, point: Point) -> Problems:
        bound = row_bounds(point["C"] / self._unit, fold.training_weight(self.weight)[self._rows])
        epsilon = point["epsilon"] / self._unit
        return {0: DualProblem(self._rows, self._targets, -bound, bound, epsilon)}

    def decisions(self, fold: Fold, models: Models, gram: Gram, job: Job) -> Array:
        return self._centre + self._unit * _off_the_gradient(models[0][1], fold.test, len(self.y))


class Classification:
    """Decisions have a column for each pair, and are positive for its first class."""

    def __init__(
        self, classes: Any, labels: Indices, weight: Array, class_weight: Any, random_state: Any
    ) -> None:
        self.classes, self.labels, self.weight = classes, labels, weight
        self.y = classes[labels]
        self._random_state = random_state
        self._pairs = class_pairs(len(classes)).tolist()
        self._contested = list(contested_pairs(labels, weight, len(classes)))
        by_class = check_class_weight(class_weight, classes, labels, weight)
        self._fixed_weights = None if isinstance(class_weight, str) else by_class[labels]

    def costs(self, held_out: Indices) -> Array:
        """Class weights price errors. A score without them would pick a C that undoes them."""
        if self._fixed_weights is not None:
            return self._fold_weight(WHOLE)
        totals = np.bincount(self.labels[held_out], self.weight[held_out], len(self.classes))
        return np.asarray(self.weight / np.where(totals, totals, np.inf)[self.labels])

    def classes_trained(self, fold: Fold) -> Any:
        return self._present(self._fold_weight(fold))

    def _present(self, weight: Array) -> Any:
        return np.bincount(self.labels, weight, len(self.classes)) > 0

    def _fold_weight(self, fold: Fold) -> Array:
        """Sample weight times class weight. "balanced" counts the fold's training rows alone."""
        weight = fold.training_weight(self.weight)
        if self._fixed_weights is not None:
            return scaled_weights(self._fixed_weights, weight)
        if self._present(weight).sum() > 1:
            weight *= check_class_weight("balanced", self.classes, self.labels, weight)[self.labels]
        return weight

    def problems(self, fold: Fold, point: Point) -> Problems:
        """A pair whose class the fold lacks has nothing to solve."""
        bounds = row_bounds(point["C"], self._fold_weight(fold))
        present = self._present(bounds)
        return {
            model: c_classification(rows, signs, bounds[rows])
            for model, rows, signs in self._contested
            if present[self._pairs[model]].all()
        }

    def _solutions(self, fold: Fold, models: Models, gram: Gram) -> list[Solution]:
        if len(models) == len(self._pairs):
            return [solution for _, solution in models.values()]
        present = self.classes_trained(fold).astype(float)
        return [
            models[model][1]
            if model in models
            else constant_solution(present[i] - present[j], gram.settings)
            for model, (i, j) in enumerate(self._pairs)
        ]

    def decisions(self, fold: Fold, models: Models, gram: Gram, job: Job) -> Array:
        solutions, k = self._solutions(fold, models, gram), len(self.classes)
        if k == 2:
            return _off_the_gradient(solutions[0], fold.test, len(self.y))[:, None]
        # A pair's gradient covers only its own two classes. Adding the held-out rows of the
        # others would compute each kernel value k − 1 times, where prediction does it once.
        support, coef = lay_out(solutions, self.labels, k)
        starts = np.searchsorted(self.labels[support], np.arange(k + 1))
        program = gram.kernel.program if gram.kernel else ()
        vectors = gram.data[support] if gram.kernel else support
        step = max(len(fold.test) if gram.kernel else _ENTRIES_PER_BATCH // len(self.y), 1)
        sums = np.empty((len(fold.test), len(solutions)))
        for first in range(0, len(sums), step):
            X, out = gram.data[fold.test[first : first + step]], sums[first : first + step]
            _core.kernel_sums(
                program, vectors, coef, starts, pair_table(k), X, out, job.execution()
            )
        sums += [solution.bias for solution in solutions]
        return sums

    def probabilities(self, fold: Fold, models: Models, gram: Gram, job: Job) -> Array:
        """Calibrated as `SVC` would be, on inner folds of the fold's own training rows."""
        weight, sample_weight = self._fold_weight(fold), fold.training_weight(self.weight)
        random = check_random_state(copy.deepcopy(self._random_state))
        inner = stratified_folds(self.labels, weight, random)
        held_out = held_out_decisions(
            partial(solve, gram.data, gram.kernel), list(models.values()), inner, gram.settings, job
        )
        slopes, offsets = np.zeros((2, len(self._pairs)))
        for (model, (problem, _)), values in zip(models.items(), held_out, strict=True):
            trained = weight[problem.rows] > 0
            slopes[model], offsets[model] = fit_sigmoid(
                values[trained], problem.target[trained], sample_weight[problem.rows[trained]]
            )
        decisions, present = self.decisions(fold, models, gram, job), self._present(weight)
        if present.sum() < 2:
            return np.tile(present.astype(float), (len(decisions), 1))
        return couple(decisions, slopes, offsets, np.flatnonzero(present), len(self.classes))


Task: TypeAlias = Regression | Classification
