"""What the folds must solve at a point of the grid, and what they then say of their held-out rows.

Each output of each fold is a variant of one batch, with all rows. Those held out are fixed at 0.
"""

import copy
from typing import Any, NamedTuple, TypeAlias

import numpy as np
from sklearn.utils import check_random_state

from .. import _core
from .._model.pairs import Voting
from .._runtime import Job
from .._solvers.grams import Gram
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

Point: TypeAlias = dict[str, Any]  # C, and epsilon and gamma where the model has them

# Entries of a stored matrix that are copied at once.
_ENTRIES_PER_BATCH = 2**19


class SolvedFold(NamedTuple):
    fold: Fold
    gram: Gram
    problems: Problems
    solutions: Solutions
    variants: slice

    def decisions(self, places: Indices) -> Array:
        """Those of its held-out rows, which the solver has computed: a column for each variant.

        `places` has each row's place in the problems.
        """
        products: Any = self.solutions.products
        values = products[self.variants, 0][:, places[self.fold.test]]
        return np.asarray(values.T + self.solutions.bias[self.variants])


def _places_of(rows: Indices, n_rows: int) -> Indices:
    places = np.zeros(n_rows, np.intp)
    places[rows] = np.arange(len(rows))
    return places


class Regression:
    """Solved in a unit taken from y, so that the tolerance means the same in any units.

    If `is_absolute`, the tolerance is `SVR`'s instead, which is relative only to a scale below 1.
    """

    classes = ()
    has_fixed_weights = True

    def __init__(self, y: Array, weight: Array, is_absolute: bool = False) -> None:
        self.y, self.weight = y, weight
        self.rows, self.starts = rows_by_class(weight)
        self.places = _places_of(self.rows, len(y))
        targets, weight = np.atleast_2d(y[self.rows].T), weight[self.rows]
        self.n_outputs = len(targets)
        self.sigma = _typical([spread_of(line, weight) for line in targets])
        scales = np.array([target_scale(line, weight) for line in targets])
        self._centre, self._unit = np.median(targets, axis=1), _typical(scales)
        self._units = (np.minimum(scales, 1.0) if is_absolute else scales) / self._unit
        self._targets = (targets - self._centre[:, None]) / self._unit

    def costs(self, held_out: Indices) -> Array:
        return self.weight

    def problems(self, folds: list[Fold], point: Point, calibrates: bool) -> Problems:
        weights = (fold.training_weight(self.weight)[self.rows] for fold in folds)
        bounds = np.array([scaled_weights(point["C"] / self._unit, weight) for weight in weights])
        return Problems(
            "epsilon_svr",
            self.rows,
            self.starts,
            bounds.repeat(self.n_outputs, axis=0),
            np.tile(self._targets, (len(folds), 1)),
            point["epsilon"] / self._unit,
            unit=np.tile(self._units, len(folds)),
        )

    def permuted_problems(self, orders: Indices, weights: Array, point: Point) -> Problems:
        """A variant for each line of both. There must be one output, and no row without weight."""
        bounds = scaled_weights(point["C"] / self._unit, weights)
        epsilon = point["epsilon"] / self._unit
        targets = self._targets[0][orders]
        return Problems(
            "epsilon_svr", self.rows, self.starts, bounds, targets, epsilon, unit=self._units[0]
        )

    def in_own_units(self, decisions: Array) -> Array:
        return np.asarray(self._centre + self._unit * decisions).reshape(-1, *self.y.shape[1:])

    def held_out(self, solved: SolvedFold, answer: str, job: Job) -> Array:
        return self.in_own_units(solved.decisions(self.places))


def _typical(sizes: Any) -> float:
    """The median of those above 0, or else 1."""
    positive = sorted(size for size in sizes if size > 0)
    return float(positive[(len(positive) - 1) // 2]) if positive else 1.0


class Classification:
    n_outputs = 1

    def __init__(
        self, classes: Any, labels: Indices, weight: Array, class_weight: Any, random_state: Any
    ) -> None:
        self.classes, self.labels, self.weight = classes, labels, weight
        self.y = classes[labels]
        self._random_state = random_state
        self.rows, self.starts = rows_by_class(weight, labels, len(classes))
        self.places = _places_of(self.rows, len(labels))
        self.has_fixed_weights = not isinstance(class_weight, str)
        by_class = check_class_weight(class_weight, classes, labels, weight)
        self._fixed_weights = by_class[labels] if self.has_fixed_weights else None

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

    def problems(self, folds: list[Fold], point: Point, calibrates: bool) -> Problems:
        """Probabilities are calibrated as `SVC` would, on inner folds of the training rows."""
        rows, weights = self.rows, [self._fold_weight(fold) for fold in folds]
        bounds = np.array([scaled_weights(point["C"], weight[rows]) for weight in weights])
        if not calibrates:
            return Problems("c_svc", rows, self.starts, bounds)
        randoms = (check_random_state(copy.deepcopy(self._random_state)) for _ in folds)
        inner = np.array(
            [
                stratified_folds(self.labels, *each)[rows]
                for each in zip(weights, randoms, strict=True)
            ]
        )
        counts = np.array([fold.training_weight(self.weight)[rows] for fold in folds])
        return Problems("c_svc", rows, self.starts, bounds, folds=inner, fold_weights=counts)

    def held_out(self, solved: SolvedFold, answer: str, job: Job) -> Any:
        """What a fitted model's `predict` would give as this answer."""
        fold, gram, problems, solutions, variants = solved
        k, variant = len(self.classes), variants.start
        present = self.classes_trained(fold) if answer == "probabilities" else None
        if present is not None and present.sum() < 2:
            return np.tile(present.astype(float), (len(fold.test), 1))
        if k == 2:
            a, b = (
                (None, None) if solutions.sigmoids is None else solutions.sigmoids[variant, :, None]
            )
            voting = Voting(answer, k, None, a, b, present)
            return _core.vote(-solved.decisions(self.places), voting)
        # A pair's products cover only its own two classes. Adding the held-out rows of the
        # others would compute each kernel value k − 1 times, where prediction does it once.
        X, kernel = gram.data, gram.kernel or "precomputed"
        fields = {"shape_fit": X.shape, "classes": np.arange(k), "present": present}
        model = model_of(X, kernel, problems, solutions, variant, **fields)
        batches = 1 if gram.kernel else len(fold.test) * len(self.y) // _ENTRIES_PER_BATCH + 1
        parts = np.array_split(fold.test, min(batches, len(fold.test)))
        return np.concatenate([model.predict(X[rows], job, answer) for rows in parts])


Task: TypeAlias = Regression | Classification
