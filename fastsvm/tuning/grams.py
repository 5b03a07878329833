"""The kernel at each γ of a search: a stored matrix where that pays and fits, else the rows."""

from dataclasses import dataclass, replace

import numpy as np
import scipy.sparse as sp

from .. import _core
from .._runtime import Job
from .._solvers.kernel import Settings
from .._types import Array, Matrix
from ..kernels.algebra import Kernel, properties_of

# A model of nanoseconds an entry, the same on any machine. The first two are for computing
# one on a tile, and the others for reading one from a matrix, and for putting it there.
_TILE_COST, _TILE_COST_PER_FEATURE = 0.5, 0.03
_READ_COST, _WRITE_COST = 1.0, 2.0


@dataclass(frozen=True)
class Gram:
    """What the solver reads: rows and their kernel, or a matrix and None."""

    data: Matrix
    kernel: Kernel | None
    settings: Settings


def _storing_pays(X: Matrix, n_solves: int) -> bool:
    """A warm-started solve visits about as many entries as the matrix has."""
    row_length = (X.nnz if sp.issparse(X) else np.count_nonzero(X)) / X.shape[0]
    cost = _TILE_COST + _TILE_COST_PER_FEATURE * row_length
    return bool(n_solves * (cost - _READ_COST) > cost + _WRITE_COST)


class Grams:
    """Holds at most two matrices, within `cache_size`: the current kernel's, and log₂ K.

    `largest` is the kernel at the largest γ to come, or None if X is a Gram matrix already.
    """

    def __init__(self, X: Matrix, largest: Kernel | None, settings: Settings, job: Job) -> None:
        self.X, self._largest, self._settings, self._job = X, largest, settings, job
        self._matrices_allowed = settings.cache_size * 2.0**20 // (8 * X.shape[0] ** 2)
        self._values: Array | None = None
        self._exponents: Array | None = None
        self._stored: Kernel | None = None

    def at(self, kernel: Kernel | None, n_solves: int) -> Gram:
        """For this many solves to come. The next call may overwrite the matrix."""
        if kernel is None:
            return Gram(self.X, None, self._settings)
        if kernel != self._stored:
            if not (self._matrices_allowed and _storing_pays(self.X, n_solves)):
                return Gram(self.X, kernel, self._remaining_settings())
            self._store(kernel)
        return Gram(self._values, None, self._remaining_settings())

    def _remaining_settings(self) -> Settings:
        used = sum(part.nbytes for part in (self._values, self._exponents) if part is not None)
        return replace(self._settings, cache_size=self._settings.cache_size - used / 2.0**20)

    def _ratio(self, kernel: Kernel) -> float:
        """Its γ over the largest, if its matrix follows from the stored exponents. Else 0."""
        assert self._largest is not None
        (step, *others), largest = kernel.program, self._largest.program[0]
        if others or not properties_of(step)[0].is_exponential or self._matrices_allowed < 2:
            return 0.0
        return step.gamma / largest.gamma if 0 < step.gamma <= largest.gamma else 0.0

    def _store(self, kernel: Kernel) -> None:
        assert self._largest is not None
        if self._values is None:
            self._values = np.empty((self.X.shape[0],) * 2)
        ratio, execution = self._ratio(kernel), self._job.execution()
        if ratio and self._exponents is None and kernel != self._largest:
            self._exponents = np.empty_like(self._values)
            _core.kernel_exponents(self._largest.program, self.X, self._exponents, execution)
        if ratio and self._exponents is not None:
            _core.exponentiate(self._exponents, ratio, self._values, execution)
        else:
            _core.kernel_matrix(kernel.program, self.X, None, self._values, execution)
        self._stored = kernel
