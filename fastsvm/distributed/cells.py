"""Gives the workers the cells of a partition. Their rows never pass through the driver."""

import math
from collections.abc import Sequence
from functools import partial
from itertools import count
from typing import Any

import numpy as np

from .._model.partition import Partition
from .._runtime import Job
from .._solvers import cells as local
from .._solvers.cells import Cell, CellFunction, largest_first, work_of
from .._types import Indices, Matrix
from .engine import identity, task
from .shards import Shards

# With no cluster, the cells that are in memory together hold about this many values.
_VALUES_AT_ONCE = 2**27


def _chunk_cells(_: None, chunk: Matrix, partition: Partition) -> Indices:
    return partition.cells_of(chunk, Job(1))


def cells_of(partition: Partition, X: Shards, job: Job) -> Indices:
    """Return each row's cell, as the workers find it for their own chunks."""
    return np.concatenate(X.map_chunks(_chunk_cells, partition))


def _run_group(function: CellFunction, cells: list[Any], seconds: float, X: Matrix) -> list[Any]:
    """Return the function's results for a group of cells whose rows are X, on one worker."""
    lazy = [(rows, partial(identity, argument)) for rows, argument in cells]
    return local.map_cells(function, X, lazy, Job(1, seconds))


def map_cells(function: CellFunction, X: Shards, cells: Sequence[Cell], job: Job) -> list[Any]:
    """Return the function's result for each cell, computed on the workers.

    Every chunk sends a piece to every task, so cells are grouped into few tasks of equal work.
    """
    engine = X.engine
    threads = engine.count_threads()
    n_groups = min(max(X.n_chunks, 2 * threads), len(cells))
    groups: list[list[int]] = [[] for _ in range(n_groups)]
    loads = np.zeros(n_groups)
    for cell in largest_first(cells):
        lightest = int(loads.argmin())
        groups[lightest].append(cell)
        loads[lightest] += work_of(cells[cell][0])

    seconds = job.seconds_left() / math.ceil(n_groups / threads)
    tasks = []
    for group in groups:
        rows = np.sort(np.concatenate([cells[cell][0] for cell in group]))
        own = [(rows.searchsorted(cells[cell][0]), cells[cell][1]()) for cell in group]
        tasks.append(task(partial(_run_group, function, own, seconds), X.lazy_rows(rows)))

    finished = count(1)
    n_waves = 1 if engine.has_workers else math.ceil(len(X) * X.row_length / _VALUES_AT_ONCE)
    results: dict[int, Any] = {}
    for wave in np.array_split(np.arange(n_groups), min(n_waves, n_groups)):
        X.traffic.passes += 1
        parts = engine.run(
            [tasks[group] for group in wave],
            lambda: job.report(job.n_models * next(finished) / n_groups, 0, math.nan),
        )
        for group, part in zip(wave, parts, strict=True):
            results.update(zip(groups[group], part, strict=True))
    return [results[cell] for cell in range(len(cells))]
