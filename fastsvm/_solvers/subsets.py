"""Solves folds that each have data of their own: a subset of the columns, scaled in that fold.

The core runs them side by side, and returns only the decision values of the held-out rows.
"""

from collections.abc import Iterator, Sequence
from dataclasses import dataclass, replace
from itertools import pairwise
from typing import Any, NamedTuple

import numpy as np
import scipy.sparse as sp

from .. import _core
from .._model.reports import STOP_REASONS
from .._runtime import Job
from .._types import Array, Indices, Matrix
from ..kernels.algebra import LINEAR, Kernel
from ..kernels.gamma import resolve_gamma
from .folds import Folds
from .formulation import Formulation
from .kernel import Settings
from .linear import LinearSettings
from .problems import Problems
from .scalers import NO_SCALER, Scaler

# One call of the core has about this many bounds at most.
_MOST_BOUNDS = 2**20


@dataclass(frozen=True)
class Lists:
    """Lists of indices, end to end."""

    items: Indices
    starts: Indices

    @staticmethod
    def of(lists: Sequence[Indices]) -> "Lists":
        return Lists(np.concatenate(lists), np.cumsum([0, *map(len, lists)]))

    def __len__(self) -> int:
        return len(self.starts) - 1

    def __iter__(self) -> Iterator[Indices]:
        return (self.items[first:end] for first, end in pairwise(self.starts.tolist()))

    def __getitem__(self, part: slice) -> "Lists":
        first, end, _ = part.indices(len(self))
        starts = self.starts[first : end + 1]
        return Lists(self.items[starts[0] : starts[-1]], starts - starts[0])


class LinearMethod(NamedTuple):
    """What turns a formulation with the linear kernel into `LinearProblems`, and their settings."""

    settings: LinearSettings
    intercept_scale: float
    ordinary_error: float


class _SubsetProblems(NamedTuple):
    """The fields of fsvm_subset_problems, in csrc/batch/subsets.h."""

    columns: Lists | None
    scaler: Scaler
    gammas: Array
    problems: Problems
    variant_starts: Indices
    copies: Array
    held_out: Lists


class SubsetValues(NamedTuple):
    """What the folds say on each subset."""

    decisions: Array  # of shape (subsets, rows of the pool, variants)
    stops: Any  # of shape (subsets, folds, variants)

    def stopped_by(self, reason: str) -> Any:
        return self.stops == STOP_REASONS.index(reason)


@dataclass(frozen=True)
class SubsetSolver:
    """Solves folds on subsets of the columns of X, which must be dense if it is to be scaled.

    `kernel` has one term, whose γ gives way to `gamma`: a number or the name of a rule. With
    `linear`, the problems are those of the linear estimators.
    """

    X: Matrix
    scaler: Scaler
    kernel: Kernel
    gamma: Any
    settings: Settings
    linear: LinearMethod | None = None

    def solve(
        self, formulation: Formulation, folds: Folds, subsets: Lists | None, job: Job
    ) -> SubsetValues:
        """Solve a formulation whose variants are one problem each. None stands for all columns."""
        has_free_intercept = not self.linear or self.linear.intercept_scale == np.inf
        solver = self
        if self.kernel == LINEAR and has_free_intercept and not sp.issparse(self.X):
            # Only the intercept sees offsets, and large ones would drown the rest in rounding.
            solver = replace(self, scaler=self.scaler.centred())
        if subsets is None and solver.scaler != NO_SCALER:
            subsets = Lists.of([np.arange(self.X.shape[1])])
        n_variants, count = formulation.problems.n_variants, len(subsets) if subsets else 1
        found = SubsetValues(
            np.empty((count, len(folds.pool), n_variants)),
            np.empty((count, len(folds), n_variants), np.uint8),
        )
        splits = folds.by_split()
        step = _MOST_BOUNDS // (formulation.problems.bounds.size * max(map(len, splits))) + 1
        for first in range(0, len(splits), step):
            some = splits[first : first + step]
            results = solver._solve_splits(formulation, folds, some, subsets, job)
            numbers = np.concatenate(some)
            found.stops[:, numbers] = results["stops"].reshape(count, -1, n_variants)
            places = _places_of_values(folds, numbers, n_variants)
            found.decisions.reshape(count, -1)[:, places] = results["values"]
        return found

    def _solve_splits(
        self,
        formulation: Formulation,
        folds: Folds,
        splits: list[list[int]],
        subsets: Lists | None,
        job: Job,
    ) -> dict[str, Any]:
        firsts = [folds[split[0]] for split in splits]
        tests = Lists.of([fold.test for fold in firsts])
        ones = np.ones(self.X.shape[0])
        copies = np.array([fold.training_weight(ones) for fold in firsts])
        problems = _SubsetProblems(
            subsets,
            self.scaler,
            self._gammas(subsets, copies, formulation.sample_weight, job),
            formulation.in_folds([folds[number] for split in splits for number in split]),
            formulation.problems.n_variants * np.cumsum([0, *map(len, splits)]),
            copies,
            replace(tests, items=formulation.places_of(tests.items)),
        )
        method = self.kernel.program, self.settings, self.linear
        return _core.solve_subsets(self.X, problems, *method, job.execution())

    def _gammas(self, subsets: Lists | None, copies: Array, weight: Array, job: Job) -> Array:
        """Return γ for each subset and split, as a fit on its scaled rows would find it."""
        if not isinstance(self.gamma, str):
            return np.full((len(subsets) if subsets else 1, len(copies)), self.gamma)
        name = self.kernel.program[0].name

        def gamma_of(columns: Indices | None, own: Array) -> Any:
            X = self.X if columns is None else self.scaler.transform(self.X, columns, own, job)
            return resolve_gamma(self.gamma, X, own * weight, job, name)

        return np.array([[gamma_of(each, own) for own in copies] for each in subsets or [None]])


def _places_of_values(folds: Folds, numbers: Indices, n_variants: int) -> Indices:
    """Return where the core's values lie in an array of the pool's rows by the variants.

    The core lists them for these folds in turn, and within a fold variant by variant.
    """
    sizes = folds.sizes[numbers].repeat(n_variants)
    firsts = (folds.starts[numbers, None] * n_variants + np.arange(n_variants)).ravel()
    within = np.arange(sizes.sum()) - (sizes.cumsum() - sizes).repeat(sizes)
    return np.asarray(firsts.repeat(sizes) + within * n_variants)
