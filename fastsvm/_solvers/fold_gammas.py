"""What a rule for γ gives on each fold's training rows, as it would in a fit of their own."""

from collections.abc import Callable
from typing import Any

import numpy as np
import scipy.sparse as sp

from .._runtime import Job
from .._types import Array, Indices, Matrix
from ..kernels.gamma import resolve_gamma
from ..kernels.units import gamma_power
from .folds import Folds

# A variance that keeps less than this share of the whole's is computed afresh, for its digits.
_LEAST_KEPT = 0.01
# A relative change of γ moves decision values by about as much, relative to their size. So folds
# share a γ if theirs agree to this share of the tolerance. Under leave-one-out, most of them do.
_SHARE_OF_TOLERANCE = 1 / 4


class FoldGammas:
    """Groups folds by their γ. `tolerance` is the solver's, relative to the decision values."""

    def __init__(
        self,
        X: Matrix,
        weight: Array,
        folds: Folds,
        kernel_at: Callable[[Any], Any],
        tolerance: float,
    ) -> None:
        self._resolution = _SHARE_OF_TOLERANCE * tolerance
        self._X, self._weight, self._folds, self._kernel_at = X, weight, folds, kernel_at
        self._known: dict[str, Array] = {}

    def groups(self, gamma: Any, job: Job) -> list[tuple[Any, Indices]]:
        """Return each value that γ takes, with the numbers of the folds that have it.

        Folds that hold out no row are left out.
        """
        (numbers,) = self._folds.sizes.nonzero()
        if not isinstance(gamma, str):
            return [(gamma, numbers)]
        if gamma not in self._known:
            self._known[gamma] = self._merged(self._by_fold(gamma, job))
        gammas = self._known[gamma][numbers]
        return [(value, numbers[gammas == value]) for value in np.unique(gammas).tolist()]

    def _merged(self, gammas: Array) -> Array:
        """Return the values, with those that agree to the resolution replaced by their median."""
        if not self._kernel_at(1.0).is_psd:  # any change may lead to another local optimum
            return gammas
        order = gammas.argsort()
        bins = np.log(gammas[order]) // max(self._resolution, np.finfo(float).eps)
        _, firsts, sizes = np.unique(bins, return_index=True, return_counts=True)
        merged = np.empty_like(gammas)
        merged[order] = gammas[order[firsts + sizes // 2]].repeat(sizes)
        return merged

    def _by_fold(self, rule: str, job: Job) -> Array:
        name, gammas = self._kernel_at(1.0).program[0].name, np.full(len(self._folds), np.nan)
        if rule == "scale" and gamma_power(name) == 2:
            kept = self._variances_kept()
            whole = resolve_gamma(rule, self._X, self._weight, job)
            np.divide(whole, kept, out=gammas, where=kept > _LEAST_KEPT)
        for number in np.flatnonzero(np.isnan(gammas)):
            weight = self._folds[number].training_weight(self._weight)
            gammas[number] = resolve_gamma(rule, self._X, weight, job, name)
        return gammas

    def _variances_kept(self) -> Array:
        """Return each fold's variance of X over that of all rows, or NaN if X is constant."""
        X, weight = self._X, self._weight / self._weight.sum()
        means = np.asarray(X.sum(axis=1)).ravel() / X.shape[1]
        centre = (weight * means).sum()
        if sp.issparse(X):
            stored = np.diff(X.indptr)
            rows = np.repeat(np.arange(len(stored)), stored)
            squares = np.bincount(rows, (X.data - centre) ** 2, len(stored))
            squares = squares + (X.shape[1] - stored) * centre**2
        else:
            squares = np.einsum("ij,ij->i", centred := X - centre, centred)
        moments = weight, weight * (means - centre), weight * squares / X.shape[1]
        total, first, second = (self._folds.sum_training(moment) for moment in moments)
        with np.errstate(divide="ignore", invalid="ignore"):
            return np.asarray((second / total - (first / total) ** 2) / moments[2].sum())
