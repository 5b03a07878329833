"""A matrix whose rows lie on the workers, and the passes that the driver can make over it."""

import copy
from collections.abc import Callable, Iterator
from functools import partial, reduce
from itertools import pairwise
from typing import Any

import numpy as np

from .._solvers.offsets import shifted
from .._types import Array, Indices, Matrix
from .._validation import as_dense, as_matrix
from ..kernels.algebra import Kernel
from . import chunks
from .engine import Engine, graph_node, task


class Shards:
    """A matrix in chunks of rows on Dask, which has a shape and gives rows by number.

    That is all that an estimator asks of its data. The rows last fetched stay on the driver, so
    only new ones travel.
    """

    def __init__(
        self, engine: Engine, lazy_chunks: list[Any], outlines: list[chunks.Outline]
    ) -> None:
        self.engine, self.traffic = engine, engine.traffic
        self._chunks = [c for c, outline in zip(lazy_chunks, outlines, strict=True) if outline.rows]
        outlines = [outline for outline in outlines if outline.rows]
        widths = sorted({outline.columns for outline in outlines})
        if not outlines:
            raise ValueError("X has no rows: all of its chunks are empty.")
        if len(widths) > 1:
            raise ValueError(f"The chunks of X must have the same columns, and have {widths}.")
        self._edges = np.cumsum([0] + [outline.rows for outline in outlines])
        self.shape = (int(self._edges[-1]), widths[0])
        self.n_chunks = len(outlines)
        self.sparse = any(outline.sparse for outline in outlines)
        self.row_length = max(sum(outline.stored for outline in outlines) / self.shape[0], 1.0)
        self.release()

    def release(self) -> None:
        """Forget the rows last fetched."""
        self._held_rows: Indices = np.empty(0, np.intp)
        self._held = self._stack([np.empty((0, self.shape[1]))])

    def __len__(self) -> int:
        return self.shape[0]

    def __getitem__(self, rows: Indices) -> Matrix:
        wanted = np.unique(rows)
        known = np.isin(self._held_rows, wanted)
        new = np.setdiff1d(wanted, self._held_rows, assume_unique=True)
        fetched = self.engine.sweep(chunks.take, self._chunks_with(new))
        self._held = self._stack([self._held[np.flatnonzero(known)], *fetched])
        self._held_rows = np.concatenate([self._held_rows[known], new])
        self.traffic.most_rows_held = max(self.traffic.most_rows_held, len(wanted))
        order = np.argsort(self._held_rows)
        return as_matrix(self._held[order[np.searchsorted(wanted, rows)]])

    def lazy_rows(self, rows: Indices) -> Any:
        """Return a task whose result is these rows, which must be sorted."""
        pieces = [
            task(partial(chunks.take, own), chunk, None) for chunk, own in self._chunks_with(rows)
        ]
        self.traffic.bytes_between_workers += int(8 * len(rows) * self.row_length)
        return task(chunks.stack, self.sparse, *pieces)

    def _stack(self, parts: list[Matrix]) -> Matrix:
        return chunks.stack(self.sparse, *parts)

    def _cut(self, rows: Indices) -> list[Indices]:
        """Return sorted row numbers split by chunk, each counted from its chunk's first row."""
        parts = np.split(rows, np.searchsorted(rows, self._edges[1:-1]))
        return [
            (part - first).astype(np.int32)
            for part, first in zip(parts, self._edges[:-1], strict=True)
        ]

    def _chunks_with(self, rows: Indices) -> list[tuple[Any, Indices]]:
        """Return the chunks that hold any of these sorted rows, each with its part of them."""
        pairs = zip(self._chunks, self._cut(rows), strict=True)
        return [(chunk, own) for chunk, own in pairs if len(own)]

    def _spans(self) -> Iterator[tuple[Any, slice]]:
        """Return each chunk with the slice of all rows that it holds."""
        return zip(self._chunks, (slice(*ends) for ends in pairwise(self._edges)), strict=True)

    def map_chunks(self, function: Callable[..., Any], shared: Any = None) -> list[Any]:
        """Return function(None, chunk, shared) for each chunk, computed on the workers."""
        return self.engine.sweep(function, [(chunk, None) for chunk in self._chunks], shared)

    def column_ranges(self) -> Array:
        """Return two rows for each chunk, with its columns' least and greatest values."""
        return np.vstack(self.map_chunks(chunks.column_ranges))

    def shifted(self, offsets: Array) -> "Shards":
        """Return X + offsets, which the workers compute when it is read."""
        moved = copy.copy(self)
        common = graph_node(offsets)
        moved._chunks = [task(shifted, chunk, common) for chunk in self._chunks]
        moved.release()
        return moved

    def moments(self, weight: Array) -> Array:
        """Return a row for each chunk that has weight, with the figures of `chunks.moments`."""
        work = [(chunk, weight[span]) for chunk, span in self._spans() if weight[span].any()]
        return np.array(self.engine.sweep(chunks.moments, work))

    def multiply(self, w: Array) -> Array:
        """Return the product Xw."""
        if not w.any():
            return np.zeros(len(self))
        return np.concatenate(self.map_chunks(chunks.multiply, w))

    def take_and_pool(self, rows: Indices, groups: Indices, weight: Array, n_groups: int) -> Matrix:
        """Return the given sorted rows, and below them each group's weighted sum of rows."""
        work = [
            (chunk, (own, groups[span], weight[span]))
            for (chunk, span), own in zip(self._spans(), self._cut(rows), strict=True)
        ]
        taken, sums = zip(*self.engine.sweep(chunks.take_and_pool, work, n_groups), strict=True)
        self.traffic.most_rows_held = max(self.traffic.most_rows_held, len(rows) + n_groups)
        return self._stack([*taken, reduce(np.add, map(as_dense, sums))])

    def newton_sums(self, beta: Array, curvature: Array, centre: Array) -> tuple[Array, Array]:
        """Return the totals of `chunks.newton_sums` over all chunks."""
        work = [(chunk, (beta[span], curvature[span])) for chunk, span in self._spans()]
        gradients, hessians = zip(*self.engine.sweep(chunks.newton_sums, work, centre), strict=True)
        return reduce(np.add, gradients), reduce(np.add, hessians)

    def kernel_sums(
        self, kernel: Kernel, vectors: Matrix, moves: list[Any], rows: list[Indices]
    ) -> list[Array]:
        """Return each move's values on its own list of rows, all computed in one pass."""
        orders = [np.argsort(own, kind="stable") for own in rows]
        cuts = zip(*(self._cut(r[o]) for r, o in zip(rows, orders, strict=True)), strict=True)
        work = [(c, own) for c, own in zip(self._chunks, cuts, strict=True) if any(map(len, own))]
        parts = self.engine.sweep(chunks.kernel_sums, work, (kernel, vectors, moves))
        sums = [np.empty(len(own)) for own in rows]
        for model, (move, order) in enumerate(zip(moves, orders, strict=True)):
            if len(order):
                sums[model][order] = np.concatenate([part[model] for part in parts])
            if isinstance(move, chunks.Move):
                self.traffic.kernel_entries += len(order) * len(move.coef)
        return sums
