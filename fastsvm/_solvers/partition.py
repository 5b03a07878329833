"""Cuts data into cells of nearby rows, by hierarchical k-means on a sample."""

import math
from typing import Any

import numpy as np
import scipy.sparse as sp
from sklearn.utils.extmath import row_norms

from .. import _core
from .._model.base import linear_predictor
from .._model.partition import Partition, grouped
from .._runtime import Job
from .._types import Array, Indices, Matrix
from .._validation import as_matrix
from ..kernels.matrices import row_products

_SAMPLE_PER_CELL = 256
_MOST_CHILDREN = 64  # each row is scored against them all
_SEED_TRIALS, _LLOYD_STEPS, _POWER_STEPS = 6, 10, 5
# Clusters differ in size. One is split again only if it is this many times too large.
_MOST_EXCESS = 2
# A split that leaves more than this in one child would make the tree deep.
_LARGEST_CHILD = 0.8

Scores = tuple[Matrix, Array]  # the weights and intercepts of a node's children


def _best(X: Matrix, scores: Scores, job: Job) -> Indices:
    values = _core.predict(linear_predictor(*scores), X, None, job.execution())
    return np.asarray(values.argmax(axis=1))


def _seeds(X: Matrix, k: int, job: Job) -> list[int]:
    """By greedy k-means++ (Arthur and Vassilvitskii, 2007), which finds small clusters too."""
    random, norms = np.random.RandomState(0), row_norms(X, squared=True)
    seeds, distances, candidates = [], np.full(X.shape[0], np.inf), np.zeros(1, np.intp)
    for _ in range(k):
        to_each = norms + norms[candidates, None] - 2 * row_products(X, X[candidates], job).T
        to_each = np.minimum(distances, to_each, order="C").clip(min=0)
        best = to_each.sum(axis=1).argmin()
        seeds.append(int(candidates[best]))
        totals = (distances := to_each[best]).cumsum()
        candidates = totals.searchsorted(random.uniform(size=_SEED_TRIALS) * totals[-1])
    return seeds


def _k_means(X: Matrix, k: int, job: Job) -> Scores:
    origin = None if sp.issparse(X) else X.mean(axis=0)  # squares of a large offset would cancel
    centred, n = X if origin is None else X - origin, X.shape[0]
    centres = centred[_seeds(centred, k, job)]
    for _ in range(_LLOYD_STEPS):
        nearest = _best(centred, (centres, -row_norms(centres, squared=True) / 2), job)
        _, labels, counts = np.unique(nearest, return_inverse=True, return_counts=True)
        centres = as_matrix(sp.csc_array((1 / counts[labels], labels, np.arange(n + 1))) @ centred)
    intercepts = -row_norms(centres, squared=True) / 2
    return centres, intercepts if origin is None else intercepts - (centres * origin).sum(axis=1)


def _slabs(X: Matrix, k: int) -> Scores:
    """Equal slices across the first principal axis, for data that has no clusters, such as text."""
    rows, along = sp.csr_array(X), np.arange(X.shape[0], dtype=float)
    for _ in range(_POWER_STEPS):
        axis = sp.csr_array((along - along.mean())[None]) @ rows
        axis /= abs(axis).max() or 1.0
        along = (rows @ axis.T).toarray().ravel()
    values = np.unique(along)
    after = np.unique(values.searchsorted(np.quantile(along, np.arange(1, k) / k)).clip(min=1))
    after = after[after < len(values)]
    # Score j exceeds score j − 1 beyond the j-th border.
    borders = np.concatenate([[0], values[after - 1] / 2 + values[after] / 2])
    weights = sp.csr_array(np.arange(len(borders), dtype=float)[:, None]) @ axis
    return as_matrix(weights) if sp.issparse(X) else weights.toarray(), -borders.cumsum()


def _split(X: Matrix, capacity: float, job: Job) -> tuple[Scores, list[Indices]]:
    """The scores and rows of its children, none of which is empty."""
    k = min(math.ceil(X.shape[0] / capacity), X.shape[0])
    k = k if k <= 2 * _MOST_CHILDREN else min(math.isqrt(k), _MOST_CHILDREN)
    labels = _best(X, scores := _k_means(X, k, job), job)
    if np.bincount(labels).max() > _LARGEST_CHILD * len(labels):
        labels = _best(X, scores := _slabs(X, k), job)
    used, labels = np.unique(labels, return_inverse=True)
    return (scores[0][used], scores[1][used]), grouped(labels, len(used))


def find_cells(
    X: Any, rows: Indices, cell_size: int, cells_of: Any, job: Job
) -> tuple[Partition, Indices]:
    """A partition with about cell_size of these rows in a cell, and each row of X's cell.

    Every cell gets one of them. `cells_of(partition, X, job)` reads X, wherever that lies.
    """
    size = min(math.ceil(len(rows) * _SAMPLE_PER_CELL / cell_size), len(rows))
    # The legacy generator, because its stream is the same in every NumPy.
    chosen = np.sort(rows)[np.random.RandomState(0).permutation(len(rows))[:size]]
    sample, capacity = as_matrix(X[chosen]), cell_size * size / len(rows)
    nodes, n_children, leaves = [np.arange(size)], list[int](), []
    weights, intercepts = [sample[:1] * 0.0], [np.zeros(1)]
    for places in nodes:  # the list grows
        children: list[Indices] = []
        if len(places) > capacity * (_MOST_EXCESS if n_children else 1):
            scores, children = _split(sample[places], capacity, job)
        n_children.append(len(children) if len(children) > 1 else 0)
        if n_children[-1]:
            nodes += [places[child] for child in children]
            weights.append(scores[0])
            intercepts.append(scores[1])
        else:
            leaves.append(chosen[places])
    partition = Partition(
        weights=as_matrix((sp.vstack if sp.issparse(sample) else np.vstack)(weights)),
        intercepts=np.concatenate(intercepts),
        n_children=np.array(n_children),
    )
    cells = cells_of(partition, X, job)
    for cell, own in enumerate(leaves):  # a tie could round the other way in another batch
        cells[own] = cell
    return partition, cells
