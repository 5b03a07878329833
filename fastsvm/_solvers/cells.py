"""Runs a function on each cell of the data, on a thread of its own."""

from collections.abc import Callable, Sequence
from functools import partial
from typing import Any, TypeAlias

from .._runtime import Job, thread_count
from .._types import Indices, Matrix
from .threads import run_in_threads

# A cell's rows of X, and a function that builds its argument only when the cell is about to run.
Cell: TypeAlias = tuple[Indices, Callable[[], Any]]
CellFunction: TypeAlias = Callable[[Matrix, Any, Job], Any]


def work_of(rows: Indices) -> float:
    """Return the relative cost of solving a cell, estimated as in csrc/batch/solve.c."""
    return float(len(rows) ** 1.5)


def largest_first(cells: Sequence[Cell]) -> list[int]:
    """Return the cells' numbers by falling size, an order in which threads finish together."""
    return sorted(range(len(cells)), key=lambda cell: -len(cells[cell][0]))


def map_cells(function: CellFunction, X: Matrix, cells: Sequence[Cell], job: Job) -> list[Any]:
    """Return function(X[rows], argument(), job) for each cell. Time is shared out by their cost."""
    at_once = min(thread_count(job.n_jobs), len(cells))
    order = largest_first(cells)
    works = [work_of(cells[cell][0]) for cell in order]

    def run(cell: int, share: float, own: Job) -> Any:
        rows, argument = cells[cell]
        return function(X[rows], argument(), own.part(share))

    tasks = []
    left = sum(works)
    for cell, work in zip(order, works, strict=True):
        tasks.append(partial(run, cell, min(at_once * work / max(left, work), 1.0)))
        left -= work
    results = dict(zip(order, run_in_threads(tasks, works, at_once, job), strict=True))
    return [results[cell] for cell in range(len(cells))]
