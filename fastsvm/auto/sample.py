"""The rows by which a model is chosen, and the folds in which some of them are held out.

Neither depends on the order of the rows, or on whether a row is repeated or given a weight.
"""

import math
from dataclasses import dataclass
from functools import cached_property
from typing import Any, NamedTuple

import numpy as np
import scipy.sparse as sp

from .._types import Array, Data, Indices, Matrix
from ..tuning.copies import copy_groups

_FOLDS = 5
# Folds are held out in turn until they hold about this many rows.
_HELD_OUT_ROWS = 1200
_SORTED_COLUMNS = 16


class Split(NamedTuple):
    """Row numbers in a random order, so that the first of them are a sample too."""

    train: Indices
    test: Indices


@dataclass(frozen=True)
class Sample:
    """Targets, or with classes their positions, and weights with a mean of 1 where they are not 0.

    The first copy of a row has the weight of all. `rows` lists those with any weight, by their
    values, and `units` has a number for each of them, which rows share if folds must not part them.
    """

    y: Any
    n_classes: int
    weight: Array
    weight_unit: float  # what the given weights were divided by
    rows: Indices
    units: Indices

    @cached_property
    def class_shares(self) -> Array:
        # Summed in the order of `rows`, so that not even the last bit depends on that of X.
        totals = np.bincount(self.y[self.rows], self.weight[self.rows], self.n_classes)
        return np.asarray(totals / totals.sum())

    @cached_property
    def _stand_ins(self) -> Indices:
        """A row of each class that has no weight."""
        if not self.n_classes:
            return np.zeros(0, np.intp)
        return np.asarray(np.unique(self.y, return_index=True)[1][self.class_shares == 0])

    def for_training(self, rows: Indices) -> tuple[Indices, Array]:
        """Return these rows and their weights, with a row of weight 0 for each class that has none.

        A model of them has the same classes as that of all rows.
        """
        weight = np.append(self.weight_of(rows), np.zeros(len(self._stand_ins)))
        return np.append(rows, self._stand_ins), weight

    @cached_property
    def class_factors(self) -> Array:
        """Factors that give a rare class more weight, halfway to an equal share on a log scale."""
        roots = np.sqrt(self.class_shares)
        return np.asarray(1 / np.where(roots > 0, roots, 1.0) / roots.sum())

    def thinned(self, rows: Indices, size: int) -> Indices:
        """Return about this many of the first rows, in which rare classes are less rare."""
        if len(rows) <= size or not self.n_classes:
            return rows[:size]
        labels = self.y[rows]
        counts = np.bincount(labels, minlength=self.n_classes)
        quotas = size * np.sqrt(counts) / np.sqrt(counts).sum()
        places = labels.argsort(kind="stable").argsort() - (np.cumsum(counts) - counts)[labels]
        return np.asarray(rows[places < quotas[labels]])

    def weight_of(self, rows: Indices) -> Array:
        """Return weights with a mean of 1, which give the classes their true shares."""
        weight = self.weight[rows]
        if self.n_classes:
            labels = self.y[rows]
            weight = weight * self.class_shares[labels] / np.bincount(labels, weight)[labels]
        return np.asarray(weight / weight.mean())

    def balanced_weight_of(self, rows: Indices) -> Array:
        weight = self.weight_of(rows)
        return weight * self.class_factors[self.y[rows]] if self.n_classes else weight

    def target_columns(self, rows: Indices) -> Array:
        """Return the targets as a column, or an indicator of each class but the first of two."""
        if not self.n_classes:
            return np.array(self.y[rows, None], float)
        return np.array(self.y[rows, None] == np.arange(self.n_classes == 2, self.n_classes), float)

    def splits(self, random: np.random.Generator) -> list[Split]:
        """Return the folds that are held out. A class with only one unit always trains."""
        n_units = self.units.max() + 1
        ranks = random.permutation(n_units)
        # Units are dealt out in turn, by their classes or the size of their targets.
        strata = np.zeros(n_units)
        strata[self.units] = self.y[self.rows]
        if not self.n_classes:
            strata = strata.argsort(kind="stable").argsort() // _FOLDS
        fold_of = (np.lexsort((ranks, strata)).argsort() % _FOLDS)[self.units]
        if self.n_classes:
            labels = self.y[self.rows]
            pairs = np.unique(labels * _FOLDS + fold_of)
            fold_of[np.bincount(pairs // _FOLDS)[labels] == 1] = -1
        order = random.permutation(len(self.rows))
        rows, fold_of = self.rows[order], fold_of[order]
        wanted = max(round(_HELD_OUT_ROWS * _FOLDS / len(rows)), 1)
        folds = [Split(rows[fold_of != fold], rows[fold_of == fold]) for fold in range(_FOLDS)]
        usable = [fold for fold in folds if len(fold.train) and len(fold.test)]
        return usable[:wanted] or [Split(rows, rows)]


def comparable(table: Data) -> Matrix:
    """Return a matrix whose rows are equal where those of the table are."""
    if hasattr(table, "columns"):
        from .frames import as_codes  # it needs pandas

        table = as_codes(table)
    return table if sp.issparse(table) else np.nan_to_num(table + 0.0, nan=-math.ulp(0.0))


def _by_values(matrix: Matrix, y: Any) -> Indices:
    """Return an order of the rows that follows from their values alone."""
    width = matrix.shape[1]
    if sp.issparse(matrix):
        keys = [matrix @ np.random.RandomState(0).rand(width)]
    else:
        keys = [*matrix[:, :: width // _SORTED_COLUMNS + 1].T]
    return np.lexsort([y, *keys])


def sample_of(table: Data, y: Any, n_classes: int, weight: Array, groups: Data) -> Sample:
    """Return the sample of the columns that were read."""
    matrix, (rows,) = comparable(table), weight.nonzero()
    rows = rows[_by_values(matrix[rows], y[rows])]
    if groups is None:
        units = copy_groups(matrix[rows], None if n_classes else y[rows])
    else:
        units = np.unique(np.asarray(groups)[rows], return_inverse=True)[1]
    merged = np.zeros(len(y))
    if groups is None and units.max() + 1 < len(rows):
        pairs = units + 1j * y[rows]  # complex numbers sort by their real parts first
        _, firsts, copies = np.unique(pairs, return_index=True, return_inverse=True)
        merged[rows[firsts]] = np.bincount(copies, weight[rows])
        rows, units = rows[np.sort(firsts)], units[np.sort(firsts)]
    else:
        merged[rows] = weight[rows]
    unit = float(merged[rows].mean())
    return Sample(y, n_classes, merged / unit, unit, rows, units)
