"""What a worker does with one chunk of rows.

Tasks keep no state, so Dask can repeat any of them elsewhere. Each takes one thread, as Dask
runs a task on each of a worker's cores.
"""

from collections.abc import Callable
from typing import Any, NamedTuple

import numpy as np
import scipy.sparse as sp

from .. import _core
from .._runtime import Job
from .._types import Array, Data, Indices, Matrix
from .._validation import as_dense, as_matrix, check_matrix
from ..kernels.algebra import Kernel
from ..kernels.expansion import Expansion

# Rows enough to notice that a chunk has been shuffled or drawn anew.
_SIGNED_ROWS = 64


class Outline(NamedTuple):
    rows: int
    columns: int
    stored: int
    sparse: bool
    signature: Array


class Move(NamedTuple):
    """Σ coef·K(x, vector) over some of the vectors that were sent."""

    vectors: Indices
    coef: Array


def checked(number: int, chunk: Data) -> Matrix:
    if chunk.shape[0] == 0:
        return np.empty(chunk.shape)
    try:
        return check_matrix(chunk)
    except ValueError as error:
        raise ValueError(f"In chunk {number} of X: {error}") from None


def _signature(chunk: Matrix) -> Array:
    """The count of rows, and a number for each of a few. Unlike a hash, it survives rounding."""
    n, d = chunk.shape
    some = chunk[:: n // _SIGNED_ROWS + 1]
    return np.append(n, abs(some) @ (np.linspace(0.5, 1, d) / d))


def outline(chunk: Matrix) -> Outline:
    n, d = chunk.shape
    return Outline(n, d, chunk.size, sp.issparse(chunk), _signature(chunk))


def if_unchanged(
    function: Callable[..., Any], signed: tuple[Array, Any], chunk: Matrix, shared: Any
) -> Any:
    """The driver knows rows by their places, so a chunk that is computed again must keep them."""
    (expected, own), found = signed, _signature(chunk)
    if found[0] != expected[0] or not np.allclose(found, expected, rtol=1e-9, atol=0):
        raise ValueError(
            "A chunk of X came out differently when Dask computed it again. After a shuffle or a "
            "merge, the order of the rows is left to chance. Persist the data before taking X and "
            "y from it, or write it to files and read it back."
        )
    return function(own, chunk, shared)


def extremes(_: None, chunk: Matrix, __: None) -> Array:
    """The least and the greatest value of each column, as two rows."""
    ends = chunk.min(axis=0), chunk.max(axis=0)
    return np.vstack([end.toarray() if sp.issparse(end) else end for end in ends])


def moments(weight: Array, chunk: Matrix, _: None) -> tuple[float, float, float]:
    """The weight, the mean and the variance of all entries together."""
    total = float(weight.sum())
    variance = _core.variance(chunk, weight, Job(1).execution())
    if variance == 0:  # a sum would round, and set constant chunks apart
        return total, float(chunk[[int(weight.argmax())]].max()), 0.0
    return total, float((weight / total @ chunk).mean()), variance


def take(rows: Indices, chunk: Matrix, _: None) -> Matrix:
    return chunk[rows]


def multiply(_: None, chunk: Matrix, w: Array) -> Array:
    return np.asarray(chunk @ w)


def take_and_pool(
    own: tuple[Indices, Indices, Array], chunk: Matrix, n_groups: int
) -> tuple[Matrix, Matrix]:
    """Some rows as they are, and each group's weighted sum of rows."""
    rows, groups, weight = own
    members = sp.csc_array((weight, groups, np.arange(len(groups) + 1)), (n_groups, len(groups)))
    return chunk[rows], members @ chunk


def newton_sums(own: tuple[Array, Array], chunk: Matrix, centre: Array) -> tuple[Array, Array]:
    """Zᵀβ and Zᵀ·diag(curvature)·Z, where Z is the centred chunk and a column of ones."""
    beta, curvature = own
    active = np.flatnonzero(curvature)
    root, rows = np.sqrt(curvature[active]), chunk[active]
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
    """For each model, its move on its rows. A linear kernel's move comes as w."""
    kernel, vectors, moves = shared

    def sums(rows: Indices, move: Any) -> Array:
        if len(rows) == 0:
            return np.empty(0)
        if not isinstance(move, Move):
            return np.asarray(chunk[rows] @ move)
        expansion = Expansion(kernel, as_matrix(vectors[move.vectors]), move.coef)
        return expansion.values(as_matrix(chunk[rows]), Job(1))

    return [sums(*pair) for pair in zip(rows, moves, strict=True)]
