"""What the folds must solve at a point of the grid, and what they then say of their held-out rows.

Each fold is a variant of one batch. It has all rows, and those that it holds out are fixed at 0.
"""

import copy
from typing import Any, NamedTuple, TypeAlias

import numpy as np
from sklearn.utils import check_random_state

from .. import _core
from .._model.pairs import Voting
from .._runtime import Job
from .._solvers.kernel import Solutions, model_of
from .._solvers.problems import (
    Problems,
    rows_by_class,
    scaled_weights,
    spread_of,
    stratified_folds,
    target_scale,
)
from .._types import Array, Indices
from .._validation import check_class_weight
from .folds import WHOLE, Fold
from .grams import Gram

Point: TypeAlias = dict[str, Any]  # C, and epsilon and gamma where the model has them

# Entries of a stored matrix that are copied at once.
_ENTRIES_PER_BATCH = 2**19


class SolvedFold(NamedTuple):
    fold: Fold
    gram: Gram
    problems: Problems
    solutions: Solutions
    variant: int

    def decisions(self, n_rows: int) -> Array:
        """Those of its only binary model on its held-out rows, which the solver has computed."""
        products = np.zeros(n_rows)
        products[self.problems.rows] = self.solutions.products[self.variant, 0]  # type: ignore[index]
        return np.asarray(products[self.fold.test] + self.solutions.bias[self.variant])


class Regression:
    """Solved in a unit taken from y, so that the tolerance means the same in any units."""

    def __init__(self, y: Array, weight: Array) -> None:
        self.y, self.weight = y, weight
        self._rows, self._starts = rows_by_class(weight)
        targets, weight = y[self._rows], weight[self._rows]
        self.sigma = spread_of(targets, weight) or 1.0
        self._centre, self._unit = float(np.median(targets)), target_scale(targets, weight)
        self._targets = (targets - self._centre) / self._unit

    def costs(self, held_out: Indices) -> Array:
        return self.weight

    def problems(self, folds: list[Fold], point: Point, answer: str) -> Problems:
        weights = (fold.training_weight(self.weight)[self._rows] for fold in folds)
        bounds = np.array([scaled_weights(point["C"] / self._unit, weight) for weight in weights])
        epsilon = point["epsilon"] / self._unit
        return Problems("epsilon_svr", self._rows, self._starts, bounds, self._targets, epsilon)

    def held_out(self, solved: SolvedFold, answer: str, job: Job) -> Array:
        return self._centre + self._unit * solved.decisions(len(self.y))


class Classification:
    def __init__(
        self, classes: Any, labels: Indices, weight: Array, class_weight: Any, random_state: Any
    ) -> None:
        self.classes, self.labels, self.weight = classes, labels, weight
        self.y = classes[labels]
        self._random_state = random_state
        self._rows, self._starts = rows_by_class(weight, labels, len(classes))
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

    def problems(self, folds: list[Fold], point: Point, answer: str) -> Problems:
        """Probabilities are calibrated as `SVC` would, on inner folds of the training rows."""
        rows, weights = self._rows, [self._fold_weight(fold) for fold in folds]
        bounds = np.array([scaled_weights(point["C"], weight[rows]) for weight in weights])
        if answer != "probabilities":
            return Problems("c_svc", rows, self._starts, bounds)
        randoms = (check_random_state(copy.deepcopy(self._random_state)) for _ in folds)
        inner = np.array(
            [
                stratified_folds(self.labels, *each)[rows]
                for each in zip(weights, randoms, strict=True)
            ]
        )
        counts = np.array([fold.training_weight(self.weight)[rows] for fold in folds])
        return Problems("c_svc", rows, self._starts, bounds, folds=inner, fold_weights=counts)

    def held_out(self, solved: SolvedFold, answer: str, job: Job) -> Any:
        """What a fitted model's `predict` would give as this answer."""
        (fold, gram, problems, solutions, variant), k = solved, len(self.classes)
        present = self.classes_trained(fold) if answer == "probabilities" else None
        if present is not None and present.sum() < 2:
            return np.tile(present.astype(float), (len(fold.test), 1))
        if k == 2:
            a, b = (
                (None, None) if solutions.sigmoids is None else solutions.sigmoids[variant, :, None]
            )
            voting = Voting(answer, k, None, a, b, present)
            return _core.vote(-solved.decisions(len(self.y))[:, None], voting)
        # A pair's products cover only its own two classes. Adding the held-out rows of the
        # others would compute each kernel value k − 1 times, where prediction does it once.
        X, kernel = gram.data, gram.kernel or "precomputed"
        fields = {"shape_fit": X.shape, "classes": np.arange(k), "present": present}
        model = model_of(X, kernel, problems, solutions, variant, **fields)
        batches = 1 if gram.kernel else len(fold.test) * len(self.y) // _ENTRIES_PER_BATCH + 1
        parts = np.array_split(fold.test, min(batches, len(fold.test)))
        return np.concatenate([model.predict(X[rows], job, answer) for rows in parts])


Task: TypeAlias = Regression | Classification
