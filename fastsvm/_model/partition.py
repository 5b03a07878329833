"""Cells of space, as the leaves of a tree. A row goes to the child that scores it highest."""

from dataclasses import dataclass
from functools import cached_property
from typing import Annotated, Any

import numpy as np

from .. import _core
from .._runtime import Job
from .._state.fields import Sizes, floats, integers, require
from .._state.values import Value
from .._types import Array, Indices, Matrix
from .._validation import as_matrix
from .base import linear_predictor

_BLOCK_VALUES = 2**22  # of rows and their scores, at a time


def grouped(labels: Indices, count: int) -> list[Indices]:
    """The places that hold each label, rising."""
    order = labels.astype(np.min_scalar_type(count)).argsort(kind="stable")
    return np.split(order, np.bincount(labels, minlength=count).cumsum()[:-1])


@dataclass(frozen=True, eq=False, kw_only=True)
class Partition(Value):
    """Nodes are numbered level by level, and the cells are the leaves in that order."""

    # A linear score for each node. That of the root is unused.
    weights: Annotated[Matrix, floats("nodes", "features", sparse=True)]
    intercepts: Annotated[Array, floats("nodes")]
    n_children: Annotated[Indices, integers("nodes")]

    @property
    def n_cells(self) -> int:
        return int((self.n_children == 0).sum())

    @cached_property
    def _splits(self) -> dict[int, tuple[range, Any]]:
        """Each inner node's children, and the predictor of their scores."""
        ends, splits = 1 + self.n_children.cumsum(), {}
        for node in np.flatnonzero(self.n_children).tolist():
            own = slice(ends[node] - self.n_children[node], ends[node])
            predictor = linear_predictor(self.weights[own], self.intercepts[own])
            splits[node] = range(own.start, own.stop), predictor
        return splits

    def _leaves(self, node: int, X: Matrix, job: Job) -> Indices:
        children, predictor = self._splits[node]
        chosen = _core.predict(predictor, X, None, job.execution()).argmax(axis=1)
        leaves: Indices = children.start + chosen
        for child in self._splits.keys() & np.unique(leaves).tolist():
            (rows,) = (chosen == child - children.start).nonzero()
            leaves[rows] = self._leaves(child, X[rows], job)
        return leaves

    def cells_of(self, X: Matrix, job: Job) -> Indices:
        n, leaves = X.shape[0], np.zeros(X.shape[0], np.intp)
        step = _BLOCK_VALUES // (X.size // n + int(self.n_children.max()) + 1) + 1
        for first in range(0, n if self._splits else 0, step):
            leaves[first : first + step] = self._leaves(0, as_matrix(X[first : first + step]), job)
        return np.asarray((np.cumsum(self.n_children == 0, dtype=np.int32) - 1)[leaves])

    def check(self, sizes: Sizes) -> None:
        super().check(sizes)
        counts = self.n_children.astype(float)
        # Each node must have been named as a child before its own turn.
        unvisited = 1 + np.cumsum(counts - 1)
        is_tree = len(counts) and counts.min() >= 0 and (unvisited[:-1] > 0).all()
        require(is_tree and unvisited[-1] == 0, "the partition is not a tree")
