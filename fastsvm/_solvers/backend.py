"""The steps of a fit that read X. These are for data in memory: fastsvm.distributed has its own."""

import hashlib
from collections.abc import Callable
from dataclasses import dataclass
from typing import Any

import numpy as np
import scipy.sparse as sp

from .._model.partition import Partition
from .._model.reports import Reports
from .._types import Array, Indices, Matrix
from .._validation import Features, check_solver_data
from ..kernels.gamma import resolve_gamma
from .cells import map_cells
from .grams import Gram, shared_gram
from .kernel import Solutions, solve
from .linear import solve_linear
from .means import column_means
from .offsets import large_offsets, shifted


def digest(*parts: Any) -> str:
    """Return a hash of these arrays, sparse matrices and texts."""
    total = hashlib.sha256()
    for part in parts:
        total.update(str(np.shape(part)).encode())
        for array in (part.data, part.indices, part.indptr) if sp.issparse(part) else (part,):
            total.update(np.ascontiguousarray(array).data)
    return total.hexdigest()


@dataclass(frozen=True)
class Backend:
    """The functions through which a fit reads X, so that the same fit can run on Dask."""

    read: Callable[[Any, Any], tuple[Matrix, Features]] = check_solver_data
    resolve_gamma: Callable[..., Any] = resolve_gamma
    large_offsets: Callable[[Matrix], Array | None] = large_offsets
    shifted: Callable[[Matrix, Array], Matrix] = shifted
    column_means: Callable[[Matrix, Array], Array] = column_means
    digest: Callable[[Matrix], str] = digest
    shared_gram: Callable[..., Gram] = shared_gram
    solve: Callable[..., Solutions] = solve
    solve_linear: Callable[..., Reports] = solve_linear
    cells_of: Callable[..., Indices] = Partition.cells_of
    map_cells: Callable[..., list[Any]] = map_cells


LOCAL = Backend()
