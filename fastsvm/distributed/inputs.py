"""Reads Dask arrays and data frames as lists of lazy chunks of rows."""

import math
from typing import Any

import numpy as np

from .._types import Data
from .chunks import index_of
from .engine import require_dask, task


def is_lazy(data: Data) -> bool:
    return bool(require_dask().is_dask_collection(data))


def _row_chunks(data: Data) -> list[Any]:
    """Return the data as lazy chunks of whole rows.

    The graph is not optimised, or X and y would each get a copy of a shuffle with its own order.
    """
    if not hasattr(data, "chunks"):
        return list(data.to_delayed(optimize_graph=False))
    whole_rows = data.rechunk(dict.fromkeys(range(1, data.ndim), -1))
    return list(whole_rows.to_delayed(optimize_graph=False).ravel())


def feature_chunks(X: Data) -> list[Any]:
    """Return X as lazy chunks of whole rows, having checked that it is a Dask matrix or frame."""
    if not (is_lazy(X) and hasattr(X, "ndim")):
        raise TypeError(
            f"X must be a Dask array or DataFrame, and is a {type(X).__name__}. For data in "
            "memory, call the estimator's own methods."
        )
    if X.ndim != 2:
        raise ValueError(f"X must have 2 dimensions, and has {X.ndim}. Reshape it.")
    return _row_chunks(X)


def known_sizes(data: Data) -> list[float]:
    """Return the number of rows in each chunk, or NaN where only computing would tell."""
    return list(data.chunks[0]) if hasattr(data, "chunks") else [math.nan] * data.npartitions


def blank_row(X: Data, n_features: int) -> Data:
    """Return a row of zeros with the columns of X, for an estimator to record or compare."""
    row = np.zeros((1, n_features))
    if not hasattr(X, "columns"):
        return row
    import pandas as pd

    return pd.DataFrame(row, columns=X.columns)


def _values_and_index(chunk: Data) -> tuple[Any, Any]:
    return np.asarray(chunk.todense() if hasattr(chunk, "todense") else chunk), index_of(chunk)


class Column:
    """Holds y or the weights. They are small beside X, so the driver takes them whole."""

    def __init__(self, name: str, values: Data) -> None:
        self.name = name
        self.values = values
        self.chunks = _row_chunks(values) if is_lazy(values) else []

    def tasks(self) -> list[Any]:
        """Return a new task for each chunk, so that cancelling it spares the user's own data."""
        return [task(_values_and_index, chunk) for chunk in self.chunks]

    def join(self, parts: list[Any], X: Data, sizes: list[int]) -> tuple[Data, list[Any]]:
        """Return the whole column and its chunks' indexes. `sizes` are those of X's chunks."""
        if not self.chunks:
            return self.values, [index_of(self.values)]
        own = [len(part) for part, _ in parts]
        if sum(own) != sum(sizes):
            raise ValueError(
                f"X and {self.name} are misaligned: X has {sum(sizes):,} rows, and {self.name} "
                f"has {sum(own):,}."
            )
        # Chunks of unknown size come from a filter, which must have been the same for both.
        filtered = all(np.isnan(known_sizes(data)).any() for data in (X, self.values))
        if filtered and len(own) == len(sizes) and own != sizes:
            at = int(np.flatnonzero(np.not_equal(own, sizes))[0])
            raise ValueError(
                f"X and {self.name} are misaligned: chunk {at} has {sizes[at]:,} rows in X, and "
                f"{own[at]:,} in {self.name}. Filter and partition both alike."
            )
        parts = [part for part in parts if len(part[0])] or parts
        return np.concatenate([values for values, _ in parts]), [index for _, index in parts]
