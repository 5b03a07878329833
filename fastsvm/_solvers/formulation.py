"""What an estimator asks of the kernel solvers, and how that changes with C, folds and cells."""

from collections.abc import Mapping, Sequence
from dataclasses import replace
from typing import Any, NamedTuple

import numpy as np

from .._model.pairs import class_pairs, public_sign
from .._types import Array, Indices
from .folds import Fold
from .problems import Problems, scaled_weights, target_units


def _balancing_factors(labels: Indices, weight: Array) -> Array:
    """Return each row's class weight under "balanced", which is 0 if its class has no weight."""
    totals = np.bincount(labels, weight)
    by_class = totals.sum() / np.count_nonzero(totals) / np.where(totals, totals, np.inf)
    return np.asarray(by_class[labels])


class Formulation(NamedTuple):
    """An estimator's problems, and what it knows of every training row.

    The problems list only the rows that have weight. The other arrays have a row for each of X.
    """

    problems: Problems
    sample_weight: Array
    bounds: Array  # with a column for each output, where those differ
    targets: Array | None = None
    labels: Indices | None = None
    class_weight: Array | None = None
    described: Mapping[str, Any] = {}  # the model's fields that follow from y
    is_balanced: bool = False  # whether a fold works out its class weights from its own rows
    pairs_are_variants: bool = False  # see `with_pairs_as_variants`

    @property
    def classes(self) -> Any:
        return self.described.get("classes", ())

    @property
    def has_pairs(self) -> bool:
        return len(self.problems.class_starts) > 2

    @property
    def is_one_vs_rest(self) -> bool:
        return self.labels is not None and not (self.has_pairs or self.pairs_are_variants)

    def places_of(self, rows: Indices) -> Indices:
        """Return where these rows of X lie in the problems."""
        places = np.zeros(len(self.sample_weight), np.intp)
        places[self.problems.rows] = np.arange(len(self.problems.rows))
        return places[rows]

    def scaled(self, C: Any = 1.0, epsilon: Any = 1.0) -> "Formulation":
        """Return the formulation with its C and its ε multiplied by these factors.

        Each is a number, or a tuple with one for each output.
        """
        if C == epsilon == 1:
            return self
        if isinstance(C, tuple):
            boxes = scaled_weights(np.array(C)[:, None], self.problems.bounds)
            bounds = self.bounds.reshape(len(self.bounds), -1) * C
        else:
            boxes, bounds = scaled_weights(float(C), self.problems.bounds), C * self.bounds
        tubes = np.multiply(self.problems.epsilon, epsilon)
        return self._replace(
            problems=replace(self.problems, bounds=boxes, epsilon=tubes), bounds=bounds
        )

    def with_squared_loss(self) -> "Formulation":
        """Return the formulation in which each row pays for the square of its loss."""
        return self._replace(problems=replace(self.problems, squared=True))

    def with_pairs_as_variants(self) -> "Formulation":
        """Return a one-vs-one classification in which each pair of classes has all the rows.

        The rows of the other classes are fixed at 0, so memory grows as pairs × rows. But the rows
        no longer lie by class, and folds with other labels can then share a batch.
        """
        assert self.labels is not None
        problems, k = self.problems, len(self.classes)
        first, second = (self.labels[problems.rows] == side[:, None] for side in class_pairs(k).T)
        problems = replace(
            problems,
            class_starts=problems.class_starts[[0, -1]],
            bounds=np.where(first | second, problems.bounds, 0.0),
            target=public_sign(k) * np.where(first, 1.0, -1.0),
        )
        return self._replace(problems=problems, pairs_are_variants=True)

    def restricted(self, rows: Indices, places: Indices) -> "Formulation":
        """Return the formulation on some rows of X, which lie at these places in the problems.

        Both lists rise. The class weights stay those of all the rows.
        """
        problems = self.problems.restricted(places)
        names = "sample_weight", "bounds", "targets", "labels"
        parts = {n: v[rows] for n in names if (v := getattr(self, n)) is not None}
        if problems.regresses and len(places):
            units = target_units(problems.targets, self.sample_weight[problems.rows])
            problems = replace(problems, unit=units)
        return self._replace(
            problems=replace(problems, rows=rows.searchsorted(problems.rows)),
            described=self._described_by(problems.rows),
            is_balanced=False,
            **parts,
        )

    def in_fold(self, fold: Fold) -> "Formulation":
        """Return the formulation of one fold, in which the held-out rows are fixed at 0."""
        rows = self.problems.rows
        bounds = self.in_folds([fold]).bounds.reshape(self.problems.bounds.shape)
        by_row = np.zeros(self.bounds.shape)
        by_row[rows] = bounds.T if by_row.ndim == 2 else np.atleast_2d(bounds)[0]
        return self._replace(
            problems=replace(self.problems, bounds=bounds, folds=None, fold_weights=None),
            sample_weight=fold.training_weight(self.sample_weight),
            bounds=by_row,
            described=self.described_in(fold),
        )

    def in_folds(self, folds: Sequence[Fold]) -> Problems:
        """Return the problems of all these folds as one batch: their variants, fold by fold."""
        problems, ones = self.problems, np.ones(len(self.sample_weight))
        shape = len(folds), problems.n_variants, len(problems.rows)
        factors = np.array([fold.training_weight(ones) for fold in folds])[:, None, problems.rows]
        sources = self._target_places(folds)
        if self.is_balanced:
            factors = factors * self._class_weight_ratios(factors[:, 0], sources)

        def by_fold(values: Array) -> Array:
            return np.broadcast_to(np.atleast_2d(values)[:, sources].swapaxes(0, 1), shape)

        def repeated(values: Array) -> Array:
            return np.tile(values, len(folds))

        # An infinite bound times 0 would be NaN.
        bounds = np.where(factors > 0, by_fold(problems.bounds), 0.0) * factors
        target = None if problems.target is None else by_fold(problems.target).reshape(-1, shape[2])
        return replace(
            problems,
            bounds=bounds.reshape(-1, shape[2]),
            target=target,
            epsilon=repeated(problems.epsilons),
            unit=repeated(problems.units),
            quantiles=None if problems.quantiles is None else repeated(problems.quantiles),
            folds=None,
            fold_weights=None,
        )

    def described_in(self, fold: Fold) -> Mapping[str, Any]:
        """Return the fields of a fold's model that follow from y."""
        rows = self.problems.rows
        return self._described_by(rows[fold.training_weight(self.sample_weight)[rows] > 0])

    def _described_by(self, rows: Indices) -> Mapping[str, Any]:
        if self.labels is None:
            return self.described
        counts = np.bincount(self.labels[rows], minlength=len(self.classes))
        return {**self.described, "present": counts > 0}

    def _target_places(self, folds: Sequence[Fold]) -> Indices:
        """Return the place whose target each place has, with a row for each permuted fold."""
        rows = self.problems.rows
        if folds[0].order is None:
            return np.arange(len(rows))[None]
        return self.places_of(np.array([fold.order for fold in folds])[:, rows])

    def _class_weight_ratios(self, copies: Array, sources: Indices) -> Array:
        """Return each fold's "balanced" class weights, over those of all the rows."""
        rows = self.problems.rows
        weight = self.sample_weight[rows]
        if self.labels is None:
            labellings = (self.problems.targets > 0).astype(np.intp)
        else:
            labellings = self.labels[None, rows]

        def ratios(labels: Indices, own_weight: Array) -> Array:
            return _balancing_factors(labels, own_weight) / _balancing_factors(labels, weight)

        by_fold = zip(copies * weight, np.broadcast_to(sources, copies.shape), strict=True)
        return np.array(
            [[ratios(labels[places], own) for labels in labellings] for own, places in by_fold]
        )
