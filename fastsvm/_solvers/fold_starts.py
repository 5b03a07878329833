"""The solutions from which folds start at the next point of a search."""

import copy
from collections.abc import Sequence
from typing import Any, NamedTuple

import numpy as np

from .._types import Array
from ..kernels.algebra import Kernel
from .folds import Folds
from .held_out import SolvedFolds
from .kernel import Start

# A fold that differs from the whole data in at most this share of the rows is nearer to the
# whole's solution than to its own at the last point.
_SMALL_CHANGE = 0.02


class _Last(NamedTuple):
    """The solution of a fold, or of the whole data, at some point."""

    C: float
    kernel: Kernel | None
    coef: Array
    products: Any
    drift: Array


class FoldStarts:
    """Keeps solutions by the number of their fold. None stands for the whole data.

    Each fold starts from its own last solution, and never sees another's. Many small folds, as of
    leave-one-out, would need n² numbers for that. There only the whole data keeps its solution, and
    each fold starts from it: the optimum is the same.
    """

    def __init__(self, folds: Folds, n_rows: int, has_max_iter: bool) -> None:
        are_small = max(len(fold.changed) for fold in folds) <= _SMALL_CHANGE * n_rows
        # A fit that is cut short keeps some of its start, which must then know no held-out row.
        self.from_whole = are_small and not has_max_iter and not folds.are_permuted
        self._keeps_folds = not are_small
        self._lasts: dict[int | None, _Last] = {}

    def fork(self) -> "FoldStarts":
        twin = copy.copy(self)
        twin._lasts = dict(self._lasts)
        return twin

    def start_of(
        self, numbers: Sequence[int | None], C: float, kernel: Kernel | None
    ) -> Start | None:
        """Return the start of these folds at a new point, or None for a cold one."""
        origins = [None] if self.from_whole else numbers
        if not all(origin in self._lasts for origin in origins):
            return None
        Cs, kernels, coef, products, drift = zip(
            *map(self._lasts.__getitem__, origins), strict=True
        )
        drifts = np.concatenate(drift)
        known = np.concatenate(products) if set(kernels) == {kernel} else None
        return Start(np.concatenate(coef), known, np.ones(len(drifts)), drifts, C / Cs[0])

    def keep(
        self, numbers: Sequence[int | None], solved: SolvedFolds, C: float, kernel: Kernel | None
    ) -> None:
        """Keep those of the folds' solutions that later fits will start from."""
        # With an indefinite kernel, the start would decide which local optimum is found.
        is_convex = kernel is None or kernel.is_psd
        if not (is_convex and (self._keeps_folds or numbers == [None])):
            return
        coef, products = solved.solutions.coef, solved.solutions.products
        assert products is not None
        drifts = solved.solutions.drift.reshape(len(numbers), -1)
        for place, number in enumerate(numbers):
            own = solved.variants(place)
            self._lasts[number] = _Last(C, kernel, coef[own], products[own], drifts[place])
