"""A division of space into cells, which are the leaves of a tree.

A row is first mapped into the coordinates of a `Metric`. It then descends from the root, each time
to the child whose linear score for it is highest.
"""

from dataclasses import dataclass
from functools import cached_property
from typing import Annotated, Any

import numpy as np
import scipy.sparse as sp
from sklearn.preprocessing import normalize

from .. import _core
from .._parameters import BOOLEAN
from .._runtime import Job
from .._state.fields import Sizes, floats, integers, require, within
from .._state.values import Value
from .._types import Array, Indices, Matrix
from .._validation import as_matrix, take_columns
from .base import linear_predictor

_BLOCK_VALUES = 2**22  # how many entries of rows and scores are held at a time


def grouped(labels: Indices, count: int) -> list[Indices]:
    """Return, for each label below `count`, the positions that hold it, in rising order."""
    order = labels.astype(np.min_scalar_type(count)).argsort(kind="stable")
    return np.split(order, np.bincount(labels, minlength=count).cumsum()[:-1])


def fixed_projection(X: Matrix) -> Array:
    """Return Σⱼ cos(j)·xⱼ for each row.

    Different rows almost always get different values. The direction owes nothing to the training
    data, and takes no room however many columns there are.
    """
    if not sp.issparse(X):
        return np.asarray((X * np.cos(np.arange(X.shape[1]))).sum(axis=1))
    rows = np.repeat(np.arange(X.shape[0]), np.diff(X.indptr))
    return np.asarray(np.bincount(rows, X.data * np.cos(X.indices), X.shape[0]), float)


@dataclass(frozen=True, eq=False, kw_only=True)
class Metric(Value):
    """Coordinates in which Euclidean distances follow a kernel. The defaults change nothing."""

    # The only features that count, in rising order, and the factor of each.
    columns: Annotated[Indices | None, integers("columns")] = None
    scales: Annotated[Array | None, floats("columns")] = None
    # Whether each row is then divided by its length, so that only its direction counts.
    normalizes: Annotated[bool, BOOLEAN] = False

    def coordinates(self, X: Matrix) -> Matrix:
        """Return the rows of X in these coordinates."""
        X = as_matrix(X)
        if self.columns is not None and self.scales is not None:
            X = as_matrix(take_columns(X, self.columns))
            if sp.issparse(X):
                X.data *= self.scales[X.indices]
            else:
                X *= self.scales
        return as_matrix(normalize(X)) if self.normalizes else X

    def check(self, sizes: Sizes) -> None:
        super().check(sizes)
        require((self.columns is None) == (self.scales is None), "the metric is incomplete")
        if (columns := self.columns) is not None:
            rises = len(columns) > 0 and (columns[:-1] < columns[1:]).all()
            require(rises and within(columns, sizes["features"]), "the metric has wrong columns")
        sizes.setdefault("columns", sizes["features"])


@dataclass(frozen=True, eq=False, kw_only=True)
class NodeScores(Value):
    """A linear score for each of some nodes: w·x + intercept + slope·fixed_projection(x)."""

    weights: Annotated[Matrix, floats("nodes", "columns", sparse=True)]
    intercepts: Annotated[Array, floats("nodes")]
    slopes: Annotated[Array, floats("nodes")]

    def __getitem__(self, nodes: slice | Indices) -> "NodeScores":
        return NodeScores(
            weights=self.weights[nodes],
            intercepts=self.intercepts[nodes],
            slopes=self.slopes[nodes],
        )

    @cached_property
    def _predictor(self) -> Any:
        return linear_predictor(self.weights, self.intercepts)

    def best(self, X: Matrix, job: Job) -> Indices:
        """Return, for each row, the position of the node that scores it highest."""
        scores = _core.predict(self._predictor, X, None, job.execution())
        if self.slopes.any():
            scores += np.outer(fixed_projection(X), self.slopes)
        return np.asarray(scores.argmax(axis=1))


@dataclass(frozen=True, eq=False, kw_only=True)
class Partition(Value):
    """The tree. Its nodes are numbered level by level, and its cells are the leaves in that order.

    The root competes with no other node, so its score is 0.
    """

    metric: Metric
    scores: NodeScores
    n_children: Annotated[Indices, integers("nodes")]

    @property
    def n_cells(self) -> int:
        return int((self.n_children == 0).sum())

    @cached_property
    def cell_of_leaf(self) -> Indices:
        """The number of each leaf's cell, by node. The entries of inner nodes mean nothing."""
        return np.cumsum(self.n_children == 0, dtype=np.int32) - 1

    @cached_property
    def _splits(self) -> dict[int, tuple[int, NodeScores]]:
        """For each inner node, the number of its first child and the scores of all its children."""
        ends = 1 + self.n_children.cumsum()
        starts = ends - self.n_children
        return {
            node: (int(starts[node]), self.scores[starts[node] : ends[node]])
            for node in np.flatnonzero(self.n_children).tolist()
        }

    def _leaves(self, node: int, X: Matrix, job: Job) -> Indices:
        """Return the leaf that each row reaches from an inner node."""
        first_child, scores = self._splits[node]
        children = first_child + scores.best(X, job)
        leaves = children.copy()
        for child in self._splits.keys() & np.unique(children).tolist():
            rows = np.flatnonzero(children == child)
            leaves[rows] = self._leaves(child, X[rows], job)
        return leaves

    def cells_of(self, X: Matrix, job: Job) -> Indices:
        """Return the number of each row's cell."""
        n_rows = X.shape[0]
        leaves = np.zeros(n_rows, np.intp)
        if self._splits and n_rows:
            step = _BLOCK_VALUES // (X.size // n_rows + int(self.n_children.max())) + 1
            for first in range(0, n_rows, step):
                block = slice(first, first + step)
                leaves[block] = self._leaves(0, self.metric.coordinates(X[block]), job)
        return np.asarray(self.cell_of_leaf[leaves])

    def check(self, sizes: Sizes) -> None:
        super().check(sizes)
        counts = self.n_children.astype(float)
        # Each node must have been named as a child before its own turn.
        unvisited = 1 + np.cumsum(counts - 1)
        is_tree = len(counts) and counts.min() >= 0 and (unvisited[:-1] > 0).all()
        require(is_tree and unvisited[-1] == 0, "the partition is not a tree")
