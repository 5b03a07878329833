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
from .cells import fold, to_numbers, to_words
from .layout import Layout, find_layout
from .output import counted, listed
from .roles import are_row_names, holds_numbers
from .source import Source
from .sparse import read_sparse_chunks
from .table import read_chunks
from .training_data import refuse_gaps


@dataclass(frozen=True)
class Batch:
    model: Any  # as it must be to take these rows
    X: Any
    usable: Any  # which of the file's rows X holds
    truth: Any  # the target's cells for all of them, or None
    decimal: str = "."


def _origin(model: Any) -> dict[str, Any]:
    """For a model that was fitted in Python, the plain case: features, and then the target."""
    if "_origin" in vars(model):
        return dict(model._origin)
    has_names = hasattr(model, "feature_names_in_")
    return {"columns": [], "header": has_names, "target": None, "literal": [], "first_index": None}


def _feature_names(model: Any, layout: Layout) -> list[str]:
    if hasattr(model, "feature_names_in_"):
        return list(model.feature_names_in_)
    if model.n_features_in_ > len(layout.names):
        raise _wrong_width(layout, model.n_features_in_)
    return [str(place + 1) for place in range(model.n_features_in_)]


def _has_open_width(model: Any) -> bool:
    """LIBSVM's models take any feature, and one that no vector has counts in a distance."""
    is_libsvm = vars(model).get("_imported", {}).get("source") == "LIBSVM"
    return bool(is_libsvm and model.kernel != "precomputed")


def _wrong_width(layout: Layout, n_features: int) -> ValueError:
    return ValueError(
        f"the table has {counted(len(layout.used_names), 'column')}, and the model has "
        f"{counted(n_features, 'feature')}. Lay it out like the training file, with or "
        "without the target."
    )


def _match_names(layout: Layout, features: list[str], target: str | None) -> dict[str, str]:
    """The file's name for each feature, and for the target if it is there."""
    folded = [fold(name) for name in layout.names]
    places = {name: at for at, name in enumerate(folded)}
    present, repeated = set(layout.names), pd.Index(folded).duplicated(keep=False)
    found = {}
    for name in [*features, *filter(None, [target])]:
        if name in present:
            found[name] = name
        elif (at := places.get(fold(name))) is not None and not repeated[at]:
            found[name] = layout.names[at]
    if absent := [repr(name) for name in features if name not in found]:
        raise ValueError(f"the model needs columns that the header lacks: {listed(absent)}.")
    return found


def _starts_with_row_names(model: Any, layout: Layout, first: str) -> bool:
    """`first` is the model's name for the training file's first column."""
    name = layout.used_names[0]
    cells = pd.Series(layout.column(name), name=name, dtype=object)
    if layout.has_header and name in layout.unnamed:
        return True
    if holds_numbers(layout, name):
        cells = pd.to_numeric(cells, errors="coerce").astype(float)
        if first in _origin(model).get("like_row_names", [first]):
            return False
    elif cells.isin([*getattr(model, "categories_", {}).get(first, ()), *_labels(model)]).any():
        return False
    return are_row_names(cells, layout)


def _labels(model: Any) -> list[str]:
    return list(map(str, getattr(model, "classes_", ())))


def _match_places(model: Any, layout: Layout, features: list[str], target: str) -> dict[str, str]:
    """The file may lack the target, or the columns that were left out, or gain row names."""
    columns, needed = _origin(model)["columns"] or [*features, target], {*features, target}
    unlabelled = [name for name in columns if name != target]
    used = [name for name in columns if name in needed]
    forms = [columns, unlabelled, used, features]
    has_row_names = _starts_with_row_names(model, layout, columns[0])
    if columns[0] in needed and has_row_names:
        forms = [["", *form] for form in forms]
    elif columns[0] not in needed and not has_row_names:
        forms = [columns, used, features, unlabelled]
    for names in (layout.used_names, layout.names):
        for form in forms:
            if len(form) == len(names):
                return {ours: its for ours, its in zip(form, names, strict=True) if ours in needed}
    raise _wrong_width(layout, len(features))


def _match(model: Any, layout: Layout, features: list[str]) -> tuple[dict[str, str], str | None]:
    """The file's name for each feature, and that of its target."""
    origin = _origin(model)
    target = origin["target"] or "\0target"
    if layout.has_header and origin["header"]:
        found = _match_names(layout, features, origin["target"])
        spare = set(layout.used_names) - set(found.values())
        if not origin["columns"] and spare == {layout.used_names[-1]}:
            found[target] = layout.used_names[-1]
    else:
        found = _match_places(model, layout, features, target)
    return {name: found[name] for name in features}, found.get(target)


def _table_batches(model: Any, source: Source, options: Namespace) -> Iterator[Batch]:
    origin, categories = _origin(model), getattr(model, "categories_", {})
    words = {word for values in categories.values() for word in values}
    layout = find_layout(
        source,
        delimiter=options.delimiter,
        decimal=options.decimal,
        header=options.header,
        names=set(model.feature_names_in_) if origin["header"] else (),
        words=words | set(_labels(model)),
    )
    columns, target = _match(model, layout, _feature_names(model, layout))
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
    recorded = vars(model).get("_imported", {}).get("first_index")
    known = [index for index in (_origin(model)["first_index"], recorded) if index is not None]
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
