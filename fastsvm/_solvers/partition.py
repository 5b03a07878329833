"""Divides data into cells of nearby rows, by hierarchical k-means on a sample.

The tree is stored with the model, so it must not give away a training row. Every weight in it is
therefore an average over several different rows that all have that feature.
"""

import math
from collections.abc import Callable, Iterator
from typing import Any

import numpy as np
import scipy.sparse as sp
from sklearn.utils.extmath import row_norms

from .._model.partition import NodeScores, Partition, fixed_projection, grouped
from .._runtime import Job
from .._types import Array, Indices, Matrix
from .._validation import as_dense, as_matrix
from ..kernels.algebra import Kernel
from ..kernels.matrices import row_products
from .metric import metric_of

_SAMPLE_PER_CELL = 256
_MOST_CHILDREN = 64  # each row is scored against them all
_SEED_TRIALS = 6
_LLOYD_STEPS = 10
_AXIS_STEPS = 5
# Clusters differ in size. One is split again only if it is this many times too large.
_MOST_EXCESS = 2
# A split that leaves more than this share in one child would make the tree deep.
_LARGEST_CHILD = 0.8
# The fewest different rows behind a stored weight. More would hide them better, and blur the cells.
_FEWEST_ROWS = 5


def _group_sums(X: Matrix, groups: Indices, weight: Array) -> Matrix:
    """Return the weighted sum of the rows in each group."""
    return as_matrix(sp.csc_array((weight, groups, np.arange(len(groups) + 1))) @ X)


def _without_rare_features(means: Matrix, X: Matrix, groups: Indices, is_first: Array) -> Matrix:
    """Return the groups' means, with 0 for each feature that too few of a group's rows have.

    `is_first` is 1 for one copy of each different row, and 0 for the other copies.
    """
    is_common = _group_sums((X != 0).astype(float), groups, is_first) >= _FEWEST_ROWS
    if not sp.issparse(X):
        return np.where(is_common, means, 0.0)
    means = as_matrix(means.multiply(is_common))
    means.eliminate_zeros()
    return means


def _nearest_centre_scores(centres: Matrix, origin: Array | None = None) -> NodeScores:
    """Return scores that are highest for the nearest centre. Centres are relative to `origin`."""
    intercepts = -row_norms(centres, squared=True) / 2
    if origin is not None:
        intercepts -= (centres * origin).sum(axis=1)
    return NodeScores(weights=centres, intercepts=intercepts, slopes=np.zeros(len(intercepts)))


def _seeds(X: Matrix, k: int, job: Job) -> list[int]:
    """Return k rows by greedy k-means++ (Arthur and Vassilvitskii, 2007)."""
    random = np.random.RandomState(0)
    norms = row_norms(X, squared=True)
    seeds = []
    distances = np.full(X.shape[0], np.inf)
    candidates = np.zeros(1, np.intp)
    for _ in range(k):
        to_each = norms + norms[candidates, None] - 2 * row_products(X, X[candidates], job).T
        to_each = np.minimum(distances, to_each, order="C").clip(min=0)
        best = to_each.sum(axis=1).argmin()
        seeds.append(int(candidates[best]))
        distances = to_each[best]
        totals = distances.cumsum()
        candidates = totals.searchsorted(random.uniform(size=_SEED_TRIALS) * totals[-1])
    return seeds


def _cluster_scores(X: Matrix, clusters: Indices, is_first: Array) -> NodeScores | None:
    """Return the scores of the clusters that have enough different rows, or None if none has."""
    large = np.flatnonzero(np.bincount(clusters, is_first) >= _FEWEST_ROWS)
    if not len(large):
        return None
    means = _group_sums(X, clusters, 1 / np.bincount(clusters)[clusters])
    centres = _without_rare_features(means, X, clusters, is_first)[large]
    if sp.issparse(X):
        return _nearest_centre_scores(centres)
    origin = centres.mean(axis=0)
    return _nearest_centre_scores(centres - origin, origin)


def _k_means(X: Matrix, k: int, is_first: Array, job: Job) -> NodeScores | None:
    """Return the scores of up to k clusters, or None if no cluster has enough different rows."""
    centred = X if sp.issparse(X) else X - X.mean(axis=0)  # a large offset's squares would cancel
    nearest = _nearest_centre_scores(centred[_seeds(centred, k, job)]).best(centred, job)
    for _ in range(_LLOYD_STEPS):
        scores = _cluster_scores(X, np.unique(nearest, return_inverse=True)[1], is_first)
        if scores is None:
            break
        nearest = scores.best(X, job)
    return scores


def _main_axis(X: Matrix, is_first: Array) -> Matrix:
    """Return a direction in which the rows spread widely, as a sparse matrix of one row.

    It joins the means of the two halves that it parts the rows into. The first principal axis would
    spread them more, but one long row can turn that into a copy of itself.
    """
    rows = sp.csr_array(X)
    one_group = np.zeros(X.shape[0], np.intp)
    positions = np.arange(X.shape[0], dtype=float)
    for _ in range(_AXIS_STEPS):
        sides = (positions > np.median(positions)).astype(float)
        axis = _group_sums(rows, one_group, sides - sides.mean())
        axis = _without_rare_features(axis, rows, one_group, is_first)
        axis /= abs(axis).max() or 1.0
        positions = as_dense(rows @ axis.T).ravel()
    return axis


def _slab_scores(X: Matrix, k: int, axis: Matrix, slope: float) -> NodeScores:
    """Return the scores of up to k equally full slabs across axis·x + slope·fixed_projection(x)."""
    positions = as_dense(sp.csr_array(X) @ axis.T).ravel() + slope * fixed_projection(X)
    values = np.unique(positions)
    after = np.unique(values.searchsorted(np.quantile(positions, np.arange(1, k) / k)).clip(min=1))
    after = after[after < len(values)]
    # Score j exceeds score j − 1 beyond the j-th border.
    borders = np.concatenate([[0], values[after - 1] / 2 + values[after] / 2])
    steps = np.arange(len(borders), dtype=float)
    weights = sp.csr_array(steps[:, None]) @ axis
    return NodeScores(
        weights=as_matrix(weights) if sp.issparse(X) else weights.toarray(),
        intercepts=-borders.cumsum(),
        slopes=slope * steps,
    )


def _possible_splits(X: Matrix, k: int, job: Job) -> Iterator[NodeScores]:
    """Yield ways to part the rows in up to k, those that best keep neighbours together first."""
    is_first = np.zeros(X.shape[0])
    is_first[np.unique(fixed_projection(X), return_index=True)[1]] = 1.0
    scores = _k_means(X, k, is_first, job)
    if scores:
        yield scores
    # For data without clusters, such as text.
    yield _slab_scores(X, k, _main_axis(X, is_first), 0.0)
    # For rows that are too few, or have too little in common, to give an axis.
    yield _slab_scores(X, k, sp.csr_array((1, X.shape[1])), 1.0)


def _split(X: Matrix, capacity: float, job: Job) -> tuple[NodeScores, list[Indices]]:
    """Return the scores of a node's children, and the rows of each. No child is empty."""
    k = min(math.ceil(X.shape[0] / capacity), X.shape[0])
    if k > 2 * _MOST_CHILDREN:
        k = min(math.isqrt(k), _MOST_CHILDREN)
    tried = []
    for scores in _possible_splits(X, k, job):
        used, children, sizes = np.unique(
            scores.best(X, job), return_inverse=True, return_counts=True
        )
        tried.append((scores[used], grouped(children, len(used))))
        if sizes.max() <= _LARGEST_CHILD * X.shape[0]:
            break
    return min(tried, key=lambda split: max(map(len, split[1])))


def _grow_tree(X: Matrix, capacity: float, job: Job) -> tuple[NodeScores, Indices, list[Indices]]:
    """Return every node's score and number of children, and the rows of every leaf."""
    no_weights = (sp.csr_array if sp.issparse(X) else np.zeros)((1, X.shape[1]))
    parts = [NodeScores(weights=no_weights, intercepts=np.zeros(1), slopes=np.zeros(1))]
    nodes = [np.arange(X.shape[0])]
    n_children: list[int] = []
    leaves = []
    for rows in nodes:  # the list grows as nodes are split
        is_root = not n_children
        children = [rows]
        if len(rows) > capacity * (1 if is_root else _MOST_EXCESS):
            scores, children = _split(X[rows], capacity, job)
        if len(children) > 1:
            n_children.append(len(children))
            nodes += [rows[child] for child in children]
            parts.append(scores)
        else:
            n_children.append(0)
            leaves.append(rows)
    stack = sp.vstack if sp.issparse(X) else np.vstack
    all_scores = NodeScores(
        weights=as_matrix(stack([part.weights for part in parts])),
        intercepts=np.concatenate([part.intercepts for part in parts]),
        slopes=np.concatenate([part.slopes for part in parts]),
    )
    return all_scores, np.array(n_children), leaves


def find_cells(
    X: Any,
    kernel: Kernel | None,
    rows: Indices,
    cell_size: int,
    cells_of: Callable[[Partition, Any, Job], Indices],
    job: Job,
) -> tuple[Partition, Indices]:
    """Return a partition in the kernel's metric, and the cell of each row of X.

    A typical cell has `cell_size` of the given `rows`, and every cell has at least one of them.
    `cells_of` applies a partition to X, whether that is in memory or on Dask.
    """
    size = min(math.ceil(len(rows) * _SAMPLE_PER_CELL / cell_size), len(rows))
    # The legacy generator, because its stream is the same in every NumPy.
    chosen = np.sort(rows)[np.random.RandomState(0).permutation(len(rows))[:size]]
    sample = as_matrix(X[chosen])
    metric = metric_of(kernel, sample)
    capacity = cell_size * size / len(rows)
    scores, n_children, leaves = _grow_tree(metric.coordinates(sample), capacity, job)
    partition = Partition(metric=metric, scores=scores, n_children=n_children)
    cells = cells_of(partition, X, job)
    for cell, own in enumerate(leaves):  # a tie could round the other way in another batch
        cells[chosen[own]] = cell
    return partition, cells
