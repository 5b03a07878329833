"""Stores the Gram matrix when many solves share a kernel, if that saves time and it fits."""

import copy
from dataclasses import dataclass, replace
from functools import cached_property

import numpy as np
import scipy.sparse as sp

from .. import _core
from .._runtime import Job, affordable_mebibytes
from .._types import Array, Matrix
from ..kernels.algebra import LINEAR, Kernel, embed, terms_of
from .kernel import Settings

# Estimated nanoseconds for one kernel value: to compute it in a tile, to read it from a stored
# matrix, and to write it there. They are fixed, so that every machine makes the same choice.
_TILE_COST, _TILE_COST_PER_FEATURE = 0.5, 0.03
_READ_COST, _WRITE_COST = 1.0, 2.0
_MOST_POOLED = 4  # several outputs may together use this many times cache_size


@dataclass(frozen=True)
class Gram:
    """What the solver reads: rows and their kernel, or a matrix and None."""

    data: Matrix
    kernel: Kernel | None
    settings: Settings


class Grams:
    """Gives the solver's input for one kernel after another on the same rows.

    It holds at most two matrices, within `cache_size`: the current kernel's values, and the
    exponents log₂ K from which those at any smaller γ follow. If several γ are to come, `largest`
    is the kernel at the largest.
    """

    def __init__(self, X: Matrix, settings: Settings, largest: Kernel | None = None) -> None:
        self.X = X
        self.settings = settings
        self._largest = largest
        self._matrices_allowed = int(settings.cache_size * 2.0**20 // (8 * X.shape[0] ** 2))
        self._values: Array | None = None
        self._exponents: Array | None = None
        self._stored: Kernel | None = None

    def for_threads(self, count: int) -> list["Grams"]:
        """Return this object and copies for other threads: `count` in all, if memory allows.

        The copies share the exponents, and each has its own matrix of values.
        """
        twins = [copy.copy(self) for _ in range(min(count, self._matrices_allowed - 1) - 1)]
        for twin in twins:
            twin._values = twin._stored = None
        return [self, *twins]

    def at(self, kernel: Kernel | None, n_solves: int, job: Job) -> Gram:
        """Return the solver's input for a kernel that is about to serve `n_solves` solves.

        The next call may overwrite the matrix.
        """
        if kernel is None:
            return Gram(self.X, None, self.settings)
        if kernel != self._stored:
            if not (self._matrices_allowed and self._storing_pays(n_solves)):
                return Gram(self.X, kernel, self._remaining_settings())
            self._store(kernel, job)
        return Gram(self._values, None, self._remaining_settings())

    @cached_property
    def _tile_cost(self) -> float:
        """Return the estimated nanoseconds to compute one kernel value from the rows."""
        stored = self.X.nnz if sp.issparse(self.X) else np.count_nonzero(self.X)
        return float(_TILE_COST + _TILE_COST_PER_FEATURE * stored / self.X.shape[0])

    def _storing_pays(self, n_solves: int) -> bool:
        """Return whether storing the matrix is faster than computing its values in each solve.

        A warm-started solve visits about as many entries as the matrix has.
        """
        return n_solves * (self._tile_cost - _READ_COST) > self._tile_cost + _WRITE_COST

    def _remaining_settings(self) -> Settings:
        """Return the settings with the stored matrices' memory taken off `cache_size`."""
        used = sum(part.nbytes for part in (self._values, self._exponents) if part is not None)
        return replace(self.settings, cache_size=self.settings.cache_size - used / 2.0**20)

    def _ratio(self, kernel: Kernel) -> float:
        """Return the kernel's γ over the largest, or 0 if the exponents cannot give its matrix."""
        if self._largest is None or self._matrices_allowed < 2:
            return 0.0
        gamma, largest = kernel.program[0].gamma, self._largest.program[0].gamma
        return (
            gamma / largest if terms_of(kernel)[0].is_exponential and 0 < gamma <= largest else 0.0
        )

    def _store(self, kernel: Kernel, job: Job) -> None:
        if self._values is None:
            self._values = np.empty((self.X.shape[0],) * 2)
        ratio = self._ratio(kernel)
        execution = job.execution()
        embedding = embed(kernel, self.X.shape[1])
        X = embedding.rows(self.X)
        if ratio and self._largest and self._exponents is None:
            self._exponents = np.empty_like(self._values)
            _core.kernel_exponents(self._largest.program, X, self._exponents, execution)
        if ratio and self._exponents is not None:
            _core.exponentiate(self._exponents, ratio, self._values, execution)
        else:
            _core.kernel_matrix(embedding.program, X, None, self._values, execution)
        self._stored = kernel


def shared_gram(
    X: Matrix, kernel: Kernel | None, n_outputs: int, settings: Settings, job: Job
) -> Gram:
    """Return the solver's input for all outputs of a fit, whose caches may pool into a matrix."""
    if n_outputs == 1 or kernel == LINEAR or settings.solver != "block_smo":
        return Gram(X, kernel, settings)
    pooled = affordable_mebibytes(min(n_outputs, _MOST_POOLED) * settings.cache_size)
    gram = Grams(X, replace(settings, cache_size=pooled)).at(kernel, n_outputs, job)
    return replace(gram, settings=settings)
