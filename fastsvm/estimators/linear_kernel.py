"""The weights w = Σ coef·x of a linear kernel. On unscaled data that sum cancels.

So a fit keeps the w that it has to more digits, which stands until the model is edited.
"""

import zlib
from collections.abc import Iterable, Iterator
from typing import Any, TypeAlias

import numpy as np
import scipy.sparse as sp

from .._solvers.smo import Solution
from .._types import Array, Indices, Matrix
from .._validation import as_matrix, sparse_output

Primal: TypeAlias = dict[str, Any]


def _checksum(*matrices: Matrix) -> int:
    total = 0
    for matrix in matrices:
        values = matrix.data if sp.issparse(matrix) else matrix
        total = zlib.crc32(np.ascontiguousarray(values, dtype="<f8").data, total)
    return total


def _stacked(lines: list[Matrix]) -> Matrix:
    return as_matrix(sp.vstack(lines)) if sp.issparse(lines[0]) else np.vstack(lines)


def solved_weights(
    solutions: list[Solution], support: Indices, without_offsets: Matrix | None
) -> Iterator[tuple[int, Array]]:
    """Each binary model whose w is better known now than later, with that w.

    `without_offsets` is the support vectors as the solver saw them, if they were shifted. Once
    an offset is back, it multiplies the rounding of Σ coef.
    """
    order = np.argsort(support, kind="stable")
    for model, solution in enumerate(solutions):
        if solution.weights is not None:
            yield model, solution.weights
        elif without_offsets is not None:
            used = solution.coef != 0
            places = order[np.searchsorted(support, solution.rows[used], sorter=order)]
            yield model, without_offsets[places].T @ solution.coef[used]


def pack_primal(
    weights: Iterable[tuple[int, Array]], sign: float, dual_coef: Matrix, vectors: Matrix
) -> Primal | None:
    form = sp.csr_array if sp.issparse(vectors) else np.asarray
    lines = {model: form(sign * w[None]) for model, w in weights}
    if not lines:
        return None
    stacked = _stacked(list(lines.values()))
    return {
        "models": np.array(list(lines)),
        "weights": sparse_output(stacked) if sp.issparse(stacked) else stacked,
        "checksum": _checksum(dual_coef, vectors),
    }


def weight_vectors(
    layout: tuple[Array, Indices, Any], dual_coef: Matrix, vectors: Matrix, primal: Primal | None
) -> Matrix:
    """A row for each binary model."""
    coefficients, starts, table = layout
    models = np.repeat(table, np.diff(starts), axis=0).T
    columns = np.broadcast_to(np.arange(starts[-1]), models.shape)
    by_model = sp.csr_array(
        (coefficients.ravel(), (models.ravel(), columns.ravel())),
        shape=(table.max() + 1, starts[-1]),
    )
    weights = by_model @ vectors
    if not primal or primal["checksum"] != _checksum(dual_coef, vectors):
        return weights
    lines = np.arange(weights.shape[0])
    lines[primal["models"]] = len(lines) + np.arange(len(primal["models"]))
    return _stacked([weights, as_matrix(primal["weights"])])[lines]
