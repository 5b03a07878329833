"""Reads a file for a fitted model, a batch at a time, with its columns matched to the model's."""

import copy
import warnings
from argparse import Namespace
from collections.abc import Iterator
from dataclasses import dataclass
from typing import Any

import numpy as np
import pandas as pd
import scipy.sparse as sp

from .._validation import sparse_output
from ..io import TableModel
from ..io.svmlight import MOST_FEATURES, index_range, shifted
from .cells import refuse_gaps, to_numbers, to_words
from .layout import find_layout
from .matching import labels_of, match_columns, origin_of
from .source import Source
from .sparse import read_sparse_chunks
from .table import read_chunks


@dataclass(frozen=True)
class Batch:
    model: Any  # as it must be to take these rows
    X: Any
    usable: Any  # which of the file's rows X holds
    truth: Any  # the target's cells for all of them, or None
    decimal: str = "."


def _has_open_width(model: Any) -> bool:
    """LIBSVM's models take any feature, and one that no vector has counts in a distance."""
    is_libsvm = hasattr(model, "_imported") and model._imported.source == "LIBSVM"
    return bool(is_libsvm and model.kernel != "precomputed")


def _table_batches(model: Any, source: Source, options: Namespace) -> Iterator[Batch]:
    origin, categories = origin_of(model), getattr(model, "categories_", {})
    words = {word for values in categories.values() for word in values}
    layout = find_layout(
        source,
        delimiter=options.delimiter,
        decimal=options.decimal,
        header=options.header,
        names=set(model.feature_names_in_) if origin["header"] else (),
        words=words | set(labels_of(model)),
    )
    columns, target = match_columns(model, layout)
    numeric = {columns[name] for name in columns if name not in categories}
    unseen: set[str] = set()
    for chunk in read_chunks(source, layout, set(layout.names) - numeric):
        cells = {
            name: to_words(chunk[its], name in origin["literal"], categories[name])
            if name in categories
            else to_numbers(chunk[its], layout.decimal)
            for name, its in columns.items()
        }
        if options.missing == "error":
            median = " or --missing median" * isinstance(model, TableModel)
            refuse_gaps(list(cells.values()), f"Fill it in, or pass --missing drop{median}.")
        for name in categories.keys() - unseen:
            unseen |= _warn_of_new_words(cells[name], name, categories[name])
        X = pd.DataFrame(cells)
        usable = X.notna().all(axis=1).to_numpy() | (options.missing == "median")
        X = X[usable] if hasattr(model, "feature_names_in_") else X.to_numpy()[usable]
        yield Batch(model, X, usable, chunk[target] if target else None, layout.decimal)


def _warn_of_new_words(cells: Any, name: str, known: list[str]) -> set[str]:
    new = cells[cells.notna() & ~cells.isin(known)]
    if len(new):
        warnings.warn(
            f"row {new.index[0]}, column {cells.name!r}: {new.iloc[0]!r} was not in the "
            "training data. Such values count as none of the known ones.",
            stacklevel=1,
        )
    return {name} if len(new) else set()


def _widened(model: Any, width: int) -> Any:
    wide = copy.copy(model)
    wide.support_vectors_ = sparse_output(shifted(sp.csr_array(model.support_vectors_), 0, width))
    wide.n_features_in_ = width
    return wide


def _first_index(model: Any, options: Namespace) -> int:
    if getattr(model, "categories_", None):
        raise ValueError("this is LIBSVM data, and the model needs a table with text columns.")
    if getattr(model, "kernel", None) == "precomputed" and options.zero_based:
        raise ValueError("a precomputed kernel's columns count from 1. Leave out --zero-based.")
    if model.n_features_in_ > MOST_FEATURES + 1:
        raise ValueError(f"the model has more features than the limit of {MOST_FEATURES:,}.")
    recorded = model._imported.first_index if hasattr(model, "_imported") else None
    known = [index for index in (origin_of(model)["first_index"], recorded) if index is not None]
    return 0 if options.zero_based else [*known, 1][0]


def _sparse_batches(model: Any, source: Source, options: Namespace) -> Iterator[Batch]:
    first_index, width, warned = _first_index(model, options), model.n_features_in_, False
    for X, labels in read_sparse_chunks(source):
        if getattr(model, "kernel", None) == "precomputed":
            X.data[X.indices == 0] = 0.0  # the row's serial number
            X.eliminate_zeros()
        lowest, highest = index_range(X)
        if lowest < first_index:
            line = labels.index[np.searchsorted(X.indptr, X.indices.argmin(), side="right") - 1]
            raise ValueError(
                f"line {line} has a feature 0, and the model's features count from 1. Pass "
                "--zero-based if 0 is the first of them."
            )
        X = shifted(X, first_index, max(highest + 1 - first_index, width))
        taker = model
        if X.shape[1] > width and _has_open_width(model):
            taker = _widened(model, X.shape[1])
        elif X.shape[1] > width:
            if not warned and getattr(model, "kernel", None) != "precomputed":
                last = width - 1 + first_index
                warnings.warn(f"features after {last} are new, and are ignored.", stacklevel=1)
            X, warned = X[:, :width], True
        yield Batch(taker, X, np.ones(len(labels), dtype=bool), labels)


def read_batches(model: Any, source: Source, options: Namespace) -> Iterator[Batch]:
    is_sparse = options.delimiter is None and source.is_libsvm()
    return (_sparse_batches if is_sparse else _table_batches)(model, source, options)
