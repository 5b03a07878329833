"""Reads X, y and the weights, and refuses them if their rows may be out of step.

No one check is enough. Two copies of a shuffle can differ in the same way every time, which only
the graphs show. A user's own function can be random, which only a second reading shows. And data
that was persisted has no graph left, only its index.
"""

import re
from collections.abc import Callable
from functools import partial
from typing import Any, NamedTuple

import numpy as np

from .._types import Array, Data
from . import chunks
from .chunks import REMEDY
from .engine import Engine, require_dask, task
from .inputs import Column, feature_chunks, known_sizes
from .shards import Shards

# Dask's names for its tasks, which it does not promise to keep. test_alignment.py checks each.
# The first is for the tasks behind a data frame's shuffles, sorts, joins and groups.
_SHUFFLE = re.compile(r"(disk|task|simple|p2p)shuffle|hashjoinp2p|broadcastjoin")
_MERGE = re.compile("blockwisemerge")  # a merge whose order follows the partitions
_CHAIN = re.compile("-fused-")  # a chain of steps, whose name may hide such a merge
_TO_ARRAY = re.compile(r"(^|-)values-")  # the step from a data frame to an array
_GIVEN = re.compile(r"^(frompandas|(original-)?array)-")  # data that was handed to Dask as it is


class _Reading(NamedTuple):
    """What one computation of X and the columns gave."""

    rows: list[Any]
    outlines: list[chunks.Outline]
    values: tuple[Data, ...]  # for each column
    indexes: tuple[list[Any], ...]


def _unshared(graph: dict[Any, Any], other: dict[Any, Any]) -> tuple[list[str], list[str]]:
    """Return the names of the tasks, and of the persisted data, that the other graph lacks."""
    is_task = require_dask().core.istask
    names = {
        (str(key[0] if isinstance(key, tuple) else key), is_task(graph[key]))
        for key in graph.keys() - other.keys()
    }
    persisted = [name for name, computes in names if not (computes or _GIVEN.match(name))]
    return [name for name, computes in names if computes], persisted


def _check_graphs(X: Data, rows: list[Any], column: Column) -> bool:
    """Raise unless X and the column come from the same shuffles and merges.

    Return whether they were taken from a data frame and then persisted separately, in which case
    only their indexes can show that they are aligned.
    """
    graphs = [dict(lazy[0].__dask_graph__()) if lazy else {} for lazy in (rows, column.chunks)]
    tasks, stored = _unshared(*graphs)
    their_tasks, their_stored = _unshared(*graphs[::-1])
    tasks += their_tasks
    merged = any(_MERGE.search(name) or (column.chunks and _CHAIN.search(name)) for name in tasks)
    if any(map(_SHUFFLE.search, tasks)) or (merged and len(column.chunks) != len(rows)):
        raise ValueError(
            f"X and {column.name} may be misaligned: they do not come from the same shuffle, sort "
            "or merge. `.values` and `to_dask_array` give each a copy of it, with an order of its "
            f"own, where the data frame's columns would share one. {REMEDY}"
        )
    if not column.chunks:
        return any(map(_TO_ARRAY.search, stored))
    # Chunks of unknown size are all that is left of a frame after later steps.
    unsized = np.isnan(known_sizes(X) + known_sizes(column.values)).any()
    was_frame = unsized or any(map(_TO_ARRAY.search, tasks + stored + their_stored))
    return bool(stored and their_stored and was_frame)


def _check_indexes(name: str, ours: list[Any], theirs: list[Any], stored_apart: bool) -> None:
    """Raise if the indexes differ in order, or cannot vouch for data that was persisted apart."""
    if all(part is not None for part in ours + theirs):
        first, second = (parts[0].append(parts[1:]) for parts in (ours, theirs))
        if first.equals(second):
            stored_apart = stored_apart and not first.is_unique
        elif first.sort_values().equals(second.sort_values()):
            raise ValueError(
                f"X and {name} are misaligned: their indexes have the same labels in different "
                "orders. Sort both alike or, if they do match by position, reset both indexes."
            )
    if stored_apart:
        raise ValueError(
            f"X and {name} may be misaligned: they were filtered or taken from a frame, then "
            f"persisted apart, and no unique index shows that they kept the same order. {REMEDY}"
        )


def _check_pairing(name: str, signatures: list[Array], values: list[Data]) -> None:
    """Raise unless each row has the same value in both readings, whatever the rows' order."""
    both = np.concatenate([np.ravel(column) for column in values])
    if len(both) != sum(map(len, signatures)):  # the estimator will say what is wrong
        return
    if both.dtype.kind not in "biuf":
        both = np.unique(both.astype(str), return_inverse=True)[1]
    first, second = zip(signatures, np.split(both.astype(float), [len(signatures[0])]), strict=True)
    if all(map(chunks.agree, first, second)):
        return
    if not all(
        map(chunks.agree, *(np.array(pair)[:, np.lexsort(pair)] for pair in (first, second)))
    ):
        raise ValueError(
            f"X and {name} may be misaligned: their rows came out differently when Dask computed "
            f"them again, as after a random sample or permutation. {REMEDY}"
        )


def _together(submit: Callable[[list[Any]], list[Any]], *groups: list[Any]) -> list[list[Any]]:
    """Return the results of groups of tasks, submitted as one graph so that they share work."""
    results = iter(submit([each for group in groups for each in group]))
    return [[next(results) for _ in group] for group in groups]


def _read(engine: Engine, X: Data, rows: list[Any], columns: list[Column], keep: bool) -> _Reading:
    """Return one reading of X and the columns. With `keep`, their chunks stay on the workers."""
    rows = [task(partial(chunks.checked, at), chunk) for at, chunk in enumerate(rows)]
    lazy = [column.tasks() for column in columns]
    if keep:
        rows, *lazy = _together(engine.keep, rows, *lazy)
    outlines, *parts = _together(engine.run, [task(chunks.outline, c) for c in rows], *lazy)
    engine.traffic.passes += 1
    sizes = [outline.rows for outline in outlines]
    joined = (column.join(own, X, sizes) for column, own in zip(columns, parts, strict=True))
    return _Reading(rows, outlines, *zip(*joined, strict=True))


def aligned(engine: Engine, X: Data, columns: list[Column]) -> tuple[Shards, tuple[Data, ...]]:
    """Return X on the workers, in chunks that raise if they change, and each column's values."""
    rows = feature_chunks(X)
    by_row = {at: c for at, c in enumerate(columns) if c.chunks or np.ndim(c.values)}
    stored_apart = {at: _check_graphs(X, rows, column) for at, column in by_row.items()}
    # A first reading serves only to show whether the rows come with the same values twice.
    readings = [_read(engine, X, rows, columns, keep=False)] if by_row else []
    last = _read(engine, X, rows, columns, keep=True)
    readings.append(last)
    pairs = zip(last.rows, last.outlines, strict=True)
    guarded = [task(partial(chunks.if_unchanged, o.signatures), chunk) for chunk, o in pairs]
    shards = Shards(engine, engine.keep(guarded), last.outlines)
    signatures = [np.concatenate([o.signatures for o in each.outlines]) for each in readings]
    index = [outline.index for outline in last.outlines if outline.rows]
    for at, column in by_row.items():
        _check_indexes(column.name, index, last.indexes[at], stored_apart[at])
        _check_pairing(column.name, signatures, [each.values[at] for each in readings])
    return shards, last.values
