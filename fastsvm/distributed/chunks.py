"""What a worker does with one chunk of rows.

Tasks keep no state, so Dask can repeat any of them elsewhere. Each takes one thread, as Dask
runs a task on each of a worker's cores. Those that `Engine.sweep` runs take three arguments: one
for this chunk alone, the chunk, and one that all chunks share.
"""

from typing import Any, NamedTuple

import numpy as np
import scipy.sparse as sp

from .. import _core
from .._runtime import Job
from .._types import Array, Data, Indices, Matrix
from .._validation import as_dense, as_matrix, check_matrix
from ..kernels.algebra import Kernel
from ..kernels.expansion import Expansion
from ..kernels.gamma import entry_means

# The share by which a value may change when it is computed again, as on another processor.
_ROUNDING = 1e-11
REMEDY = (
    "Put X, y and the weights in one table, call `table = table.persist()`, and only then take "
    "them from it. Or write the table to files and read it back."
)


class Outline(NamedTuple):
    """What the driver learns of a chunk without fetching its rows."""

    rows: int
    columns: int
    stored: int
    sparse: bool
    signatures: Array
    index: Any


class Move(NamedTuple):
    """A change to a model's values: Σ coef·K(x, vector) over some of the vectors that were sent."""

    vectors: Indices
    coef: Array


def readable(chunk: Data) -> Data:
    """Return the chunk, with an array of the `sparse` package converted to SciPy's."""
    return chunk.asformat("coo").to_scipy_sparse() if hasattr(chunk, "to_scipy_sparse") else chunk


def checked(number: int, chunk: Data) -> tuple[Matrix, Any]:
    """Return the chunk as a checked matrix, and its index if it is a data frame."""
    if chunk.shape[0] == 0:
        return np.empty(chunk.shape), None
    try:
        return check_matrix(readable(chunk)), index_of(chunk)
    except ValueError as error:
        raise ValueError(f"In chunk {number} of X: {error}") from None


def index_of(data: Data) -> Any:
    return data.index if hasattr(data, "iloc") else None


def _signatures(chunk: Matrix) -> Array:
    """Return a number for each row that tells it apart and, unlike a hash, survives rounding."""
    d = chunk.shape[1]
    direction = (1 + np.sin(np.arange(1, d + 1) ** 2.0) / 2) / (2 * d)
    # Not BLAS, whose sum for a row depends on its place.
    return np.asarray(
        chunk @ direction if sp.issparse(chunk) else np.einsum("ij,j->i", chunk, direction)
    )


def agree(first: Array, second: Array) -> bool:
    """Return whether two arrays differ by no more than rounding."""
    if first.shape != second.shape:
        return False
    return np.array_equal(first, second, equal_nan=True) or np.allclose(
        first, second, rtol=_ROUNDING, atol=_ROUNDING * np.median(np.abs(first))
    )


def outline(labelled: tuple[Matrix, Any]) -> Outline:
    chunk, index = labelled
    n, d = chunk.shape
    return Outline(n, d, chunk.size, sp.issparse(chunk), _signatures(chunk), index)


def if_unchanged(signatures: Array, labelled: tuple[Matrix, Any]) -> Matrix:
    """Return a chunk's matrix, or raise if its rows are not those that were first read.

    The driver knows rows by their positions, so a chunk that is computed again must keep them.
    """
    if not agree(signatures, _signatures(labelled[0])):
        raise ValueError(
            "A chunk of X came out differently when Dask computed it again. After a shuffle or a "
            f"merge, the order of the rows is left to chance. {REMEDY}"
        )
    return labelled[0]


def column_ranges(_: None, chunk: Matrix, __: None) -> Array:
    """Return the least and the greatest value of each column, as two rows."""
    ends = chunk.min(axis=0), chunk.max(axis=0)
    return np.vstack([end.toarray() if sp.issparse(end) else end for end in ends])


def moments(weight: Array, chunk: Matrix, _: None) -> tuple[float, float, float, float]:
    """Return the weight, and of all entries the mean, the variance and the share that is not 0."""
    variance = _core.variance(chunk, weight, Job(1).execution())
    mean, density = entry_means(chunk, weight)
    if variance == 0:  # a sum would round, and set constant chunks apart
        mean = float(chunk[[int(weight.argmax())]].max())
    return float(weight.sum()), mean, variance, density


def take(rows: Indices, chunk: Matrix, _: None) -> Matrix:
    return chunk[rows]


def stack(sparse: bool, *parts: Matrix) -> Matrix:
    return (
        as_matrix(sp.vstack([sp.csr_array(part) for part in parts])) if sparse else np.vstack(parts)
    )


def multiply(_: None, chunk: Matrix, w: Array) -> Array:
    return np.asarray(chunk @ w)


def take_and_pool(
    own: tuple[Indices, Indices, Array], chunk: Matrix, n_groups: int
) -> tuple[Matrix, Matrix]:
    """Return some of the chunk's rows as they are, and each group's weighted sum of rows."""
    rows, groups, weight = own
    members = sp.csc_array((weight, groups, np.arange(len(groups) + 1)), (n_groups, len(groups)))
    return chunk[rows], members @ chunk


def newton_sums(own: tuple[Array, Array], chunk: Matrix, centre: Array) -> tuple[Array, Array]:
    """Return Zᵀβ and Zᵀ·diag(curvature)·Z, where Z is the centred chunk and a column of ones."""
    beta, curvature = own
    active = np.flatnonzero(curvature)
    root = np.sqrt(curvature[active])
    rows = chunk[active]
    if sp.issparse(rows) and not centre.any():
        Z = as_matrix(sp.hstack([rows, np.ones((len(root), 1))]))
        Z.data *= np.repeat(root, np.diff(Z.indptr))
    else:
        Z = np.column_stack([as_dense(rows) - centre, np.ones(len(root))])
        Z *= root[:, None]
    return Z.T @ (beta[active] / root), as_dense(Z.T @ Z)


def kernel_sums(
    rows: list[Indices], chunk: Matrix, shared: tuple[Kernel, Matrix, list[Move | Array]]
) -> list[Array]:
    """Return the values of each model's move on its rows. A linear kernel's move comes as w."""
    kernel, vectors, moves = shared

    def sums(rows: Indices, move: Any) -> Array:
        if len(rows) == 0:
            return np.empty(0)
        if not isinstance(move, Move):
            return np.asarray(chunk[rows] @ move)
        expansion = Expansion(kernel, as_matrix(vectors[move.vectors]), move.coef)
        return expansion.values(as_matrix(chunk[rows]), Job(1))

    return [sums(*pair) for pair in zip(rows, moves, strict=True)]
