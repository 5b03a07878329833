"""Probes as an SVM sees them, after any input steps."""

import math
from typing import Any

import numpy as np
import scipy.sparse as sp

from ..._model.heads import Regression
from ..._model.kernel import KernelModel
from ..._model.linear import LinearModel
from ..._model.resolve import Resolved
from ..._runtime import Job
from ..._types import Array, Matrix
from ..._validation import as_dense, as_matrix

N_PROBES = 128
# Wider rows are sparse, with this many entries. Made dense, fewer of them are kept.
_MOST_ENTRIES, _MOST_CELLS = 4096, 2**24
# Where neither the model nor the sample tells how far a number varies, it is taken to vary by no
# more than this. float32 is then too coarse for numbers above about half a million.
ASSUMED_SPREAD = 200.0


def count_dense(width: int) -> int:
    """Return the number of dense probes of this width that memory allows."""
    return min(max(_MOST_CELLS // width, 2), N_PROBES)


def dense_rows(rows: Matrix) -> Any:
    """Return as many of the rows as memory allows, as an array."""
    return as_dense(rows[: count_dense(rows.shape[1])])


def repeated(rows: Matrix, count: int) -> Any:
    """Return `count` rows as an array, taking the given ones in turn."""
    chosen = rows[np.arange(count) % rows.shape[0]]
    return chosen.toarray() if sp.issparse(chosen) else chosen


def _stacked(blocks: list[Matrix]) -> Matrix:
    if any(map(sp.issparse, blocks)):
        return as_matrix(sp.vstack([*map(sp.csr_array, blocks)]))
    return np.vstack(blocks)


def _between(vectors: Matrix, random: np.random.Generator) -> Matrix:
    """Return points on lines between the vectors. Half lie close to one, for narrow kernels."""
    if vectors.shape[0] < 2:
        others = abs(weighed_alike(sp.csr_array((1, vectors.shape[1])), random))
        vectors = _stacked([vectors, others[[0]]])
    starts, ends = random.integers(vectors.shape[0], size=(2, N_PROBES))
    shares = random.random(N_PROBES) ** np.resize([1, 8], N_PROBES)
    entries = np.append(1 - shares, shares), (np.tile(range(N_PROBES), 2), np.append(starts, ends))
    return as_matrix(sp.csr_array(entries, shape=(N_PROBES, vectors.shape[0])) @ vectors)


def weighed_alike(weights: Matrix, random: np.random.Generator, intercept: Any = 0.0) -> Matrix:
    """Return rows whose features add equally to a linear function, and outweigh its intercept."""
    weights = sp.coo_array(weights)
    width = weights.shape[1]
    columns = np.arange(width) if width <= _MOST_ENTRIES else np.union1d(weights.col, [0])
    sizes = np.zeros(len(columns))
    np.maximum.at(sizes, np.searchsorted(columns, weights.col), np.abs(weights.data))
    sizes[sizes <= 1e-20 * sizes.max()] = 1.0
    chosen = np.sort(random.permutation(len(columns))[:_MOST_ENTRIES])
    values = random.normal(size=(N_PROBES, len(chosen))) / sizes[chosen]
    values *= (1 + np.abs(intercept).max()) / np.sqrt(len(chosen))
    return values if width <= _MOST_ENTRIES else placed(values, columns[chosen], width)


def placed(values: Matrix, columns: Any, width: int) -> Matrix:
    """Return a sparse matrix of this width, which has the values in these columns."""
    values = sp.csr_array(values)
    entries = values.data, columns[values.indices], values.indptr
    return as_matrix(sp.csr_array(entries, shape=(values.shape[0], width)))


def expansion_probes(model: KernelModel | LinearModel, random: np.random.Generator) -> Matrix:
    """Return rows that show every part of one expansion."""
    if isinstance(model, LinearModel):
        return weighed_alike(model.weights, random, model.intercept)
    if model.has_formula:
        return _between(as_matrix(model.support_vectors), random)
    weights = placed(model.dual_coef, model.support, model.shape_fit[1])
    return dense_rows(weighed_alike(weights, random, model.intercept))


def svm_probes(svm: Resolved, random: np.random.Generator) -> Matrix | None:
    """Return probes as the SVM sees them, or None if the estimator is of another kind."""
    if svm.local is None:
        return None if svm.model is None else expansion_probes(svm.model, random)
    # A cell of one class has no vectors. Only the points between other cells can reach it.
    models = [cell.model for cell in svm.local.cells if len(cell.model.support) > 1]
    if not models:
        return expansion_probes(svm.local.cells[0].model, random)
    chosen = random.permutation(len(models))[:N_PROBES]
    share = math.ceil(N_PROBES / len(chosen))
    within = _stacked([expansion_probes(models[place], random)[:share] for place in chosen])
    rows = _stacked([within, _between(within, random)[: N_PROBES // 2]])
    return rows[random.permutation(rows.shape[0])[:N_PROBES]]


def moved(rows: Array, steps: Array) -> Array:
    """Return the rows with steps added in those columns whose spread the rows do not show."""
    is_constant = (rows == rows[0]).all(axis=0)
    return np.asarray(rows + is_constant * np.clip(steps, -ASSUMED_SPREAD / 2, ASSUMED_SPREAD / 2))


def typical_linear_rows(model: LinearModel, probes: Array, sample: Array) -> Array:
    """Return rows that are spread like a linear model's training data.

    They lie around its mean or, if it has none, around the sample. Where the sample does not vary,
    a column varies by at most its own size, and by what the weights suggest.
    """
    rows = sample
    if model.mean is not None:
        rows = sample - sample.mean(axis=0) + model.mean.as_array(sample.shape[1])
    steps = probes / (1 + np.abs(model.intercept).max())
    if isinstance(model.head, Regression):  # its steps are in the targets' units, not a margin's
        predicted = np.abs(model.predict(as_matrix(rows), Job(1))).max(axis=0).min()
        steps *= predicted if model.mean is None else max(predicted, model.target_size)
    sizes = np.maximum(np.abs(rows), 1.0)
    return moved(rows, steps.clip(-sizes, sizes))
