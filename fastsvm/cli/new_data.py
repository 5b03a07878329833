"""Reads a file for a fitted model, a batch at a time, with its columns matched to the model's."""

import copy
import warnings
from argparse import Namespace
from collections.abc import Callable, Iterator
from dataclasses import dataclass, replace
from functools import partial
from itertools import chain
from typing import Any

import numpy as np
import pandas as pd
import scipy.sparse as sp

from .._model.resolve import resolve
from .._validation import sparse_output
from .._wording import listed
from ..io.svmlight import MOST_FEATURES, index_range, shifted
from ..table.cells import fold, to_numbers, to_words
from ..table.read.source import Source, opened
from ..table.read.table import WEIGHT, open_table
from .arguments import reading_options
from .faults import converted, refuse_gaps, totals_in
from .matching import match_columns
from .models import (
    categories_of,
    dates_of,
    digits_of,
    free_text_of,
    is_from_libsvm,
    origin_of,
    outputs_of,
    spelt_classes,
    task_of,
    units_of,
)
from .ranges import Ranges
from .roles import find_column
from .sparse import indicators, is_libsvm, read_sparse_chunks

_NEW_WORD = "(none of the known categories)"


@dataclass(frozen=True)
class Batch:
    model: Any  # as it must be to take these rows
    X: Any
    usable: Any  # which of the file's rows X holds
    truth: Any  # the targets' cells for all of them, a column each, or None
    decimal: str = "."
    extra: Any = None  # the cells of one more column, if it was asked for

    def targets(self) -> tuple[Any, Any]:
        """Return which rows of X have their targets, and those targets, as numbers or as text."""
        model, columns = self.model, [cells for _, cells in self.truth.items()]
        if task_of(model) == "regress" or model.classes_.dtype.kind in "iuf":
            units = units_of(model)
            names = outputs_of(model) or [origin_of(model)["target"]]
            pairs = zip(columns, names, strict=True)
            columns = [
                to_numbers(cells, self.decimal, units.get(name, "")) for cells, name in pairs
            ]
        else:
            literal = origin_of(model)["target"] in origin_of(model)["literal"]
            columns = [to_words(columns[0], literal, spelt_classes(model)).astype(object)]
        truth = pd.concat(columns, axis=1)[self.usable]
        known = truth.notna().all(axis=1).to_numpy()
        return known, truth.to_numpy()[known] if len(columns) > 1 else truth.to_numpy()[known, 0]


def _conversions(
    model: Any, columns: dict[str, str], decimal: str
) -> dict[str, Callable[[Any], Any]]:
    """Return the function that turns text into a feature, for each of the file's columns."""
    literal, units, digits = origin_of(model)["literal"], units_of(model), digits_of(model)

    def numbers(name: str, cells: Any) -> Any:
        return to_numbers(_with_digits(cells, digits), decimal, units.get(name, ""))

    found: dict[str, Callable[[Any], Any]] = {name: partial(numbers, name) for name in columns}
    found |= dict.fromkeys(free_text_of(model), lambda cells: cells.fillna(""))
    found |= dict.fromkeys(dates_of(model), to_words)
    for name, known in categories_of(model).items():
        found[name] = partial(to_words, literal=name in literal, known=known)
    return {its: found[ours] for ours, its in columns.items()}


def _table_batches(
    model: Any, source: Source, options: Namespace, extra: str | None
) -> Iterator[Batch]:
    categories = categories_of(model)
    table = open_table(
        source,
        **reading_options(options),
        names=set(model.feature_names_in_) if origin_of(model)["header"] else (),
        words={*chain(*categories.values()), *spelt_classes(model)},
    )
    layout, is_predicting = table.layout, options.command == "predict"
    target = options.target and find_column(layout, options.target, "--target")
    extra = extra and find_column(layout, extra, "--id" if is_predicting else "--weight")
    columns, targets = match_columns(model, layout, target, extra)
    extra = extra or (WEIGHT if table.has_weights and not is_predicting else None)
    texts = {*categories, *free_text_of(model), *dates_of(model)}
    numeric = {its for ours, its in columns.items() if ours not in texts}
    numeric |= set(targets if task_of(model) == "regress" else ())
    conversions = _conversions(model, columns, layout.decimal)
    in_per_cent = [
        columns[n] for n, unit in units_of(model).items() if unit == "%" and n in columns
    ]
    warned: set[str] = set()
    for rows in table.blocks():
        cells = table.frame(set(layout.names) - (numeric - {extra}), [rows])
        X = cells[list(columns.values())]
        _refuse_bare_percentages(X[in_per_cent].select_dtypes(float))
        X, fault = converted(
            X, {name: conversions[name] for name in X.select_dtypes(exclude=float)}
        )
        truth = cells[targets] if targets else None
        if options.totals and (totals := totals_in(pd.concat([X, truth], axis=1))):
            if not is_predicting:
                raise ValueError(totals)
            warnings.warn(totals, stacklevel=1)
        if fault:
            raise fault
        if options.missing == "error":
            median = " or --missing median" if resolve(model).schema.has_medians else ""
            refuse_gaps(X, f"Fill it in, or pass --missing drop{median}.")
        for name, known in categories.items():
            X[columns[name]] = _with_new_words_marked(X[columns[name]], known, warned)
        X.columns = list(columns)
        usable = X.notna().to_numpy(bool).all(axis=1) | (options.missing == "median")
        X = X[usable] if resolve(model).feature_names else X.to_numpy()[usable]
        yield Batch(model, X, usable, truth, layout.decimal, cells.get(extra))


def _refuse_bare_percentages(numbers: Any) -> None:
    """Raise if plain numbers are too large to be the shares that 70% and its like were read as."""
    if names := [repr(name) for name, cells in numbers.items() if (cells.abs() > 1).mean() > 0.5]:
        raise ValueError(
            f"training had per cent in {listed(names)}. Write 70 as 70%, or 1.5 as 150%."
        )


def _with_digits(cells: Any, digits: dict[str, str]) -> Any:
    """Return a column in which these words, however they are typed, have become their digits."""
    if not digits:
        return cells
    cells = cells.astype(object)
    return cells.map(lambda cell: digits.get(fold(str(cell)), cell), na_action="ignore")


def _with_new_words_marked(cells: Any, known: list[str], warned: set[str]) -> Any:
    """Return a column with `_NEW_WORD` for each unknown word, and warn once for each column.

    The reader has matched the spellings as the options ask, so the model must match no others.
    """
    is_new = cells.notna() & ~cells.isin(known)
    if not is_new.any():
        return cells
    if cells.name not in warned:
        new = cells[is_new]
        warnings.warn(
            f"row {new.index[0]}, column {cells.name!r}: {new.iloc[0]!r} was not in the "
            "training data. Such values count as none of the known ones.",
            stacklevel=1,
        )
        warned.add(cells.name)
    return cells.astype(object).mask(is_new, _NEW_WORD)


def _widened(model: Any, width: int) -> Any:
    """Return a LIBSVM model that takes more features. Even a new one counts in a distance."""
    wide = copy.copy(model)
    wide.support_vectors_ = sparse_output(shifted(sp.csr_array(model.support_vectors_), 0, width))
    wide.n_features_in_ = width
    return wide


def _is_precomputed(model: Any) -> bool:
    return bool(resolve(model).estimator.get_params().get("kernel") == "precomputed")


def _first_index(model: Any, options: Namespace) -> int:
    if categories_of(model) or free_text_of(model):
        raise ValueError("this is LIBSVM data, and the model needs a table with text columns.")
    if _is_precomputed(model) and options.zero_based:
        raise ValueError("a precomputed kernel's columns count from 1. Leave out --zero-based.")
    if model.n_features_in_ > MOST_FEATURES + 1:
        raise ValueError(f"the model has more features than the limit of {MOST_FEATURES:,}.")
    return int(not options.zero_based and origin_of(model)["first_index"] != 0)


def _sparse_batches(model: Any, source: Source, options: Namespace) -> Iterator[Batch]:
    first_index, width, warned = _first_index(model, options), model.n_features_in_, False
    is_precomputed = _is_precomputed(model)
    for X, labels in read_sparse_chunks(source):
        if is_precomputed:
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
        if X.shape[1] > width and is_from_libsvm(model) and not is_precomputed:
            taker = _widened(model, X.shape[1])
        elif X.shape[1] > width:
            if not warned and not is_precomputed:
                last = width - 1 + first_index
                warnings.warn(f"features after {last} are new, and are ignored.", stacklevel=1)
            X, warned = X[:, :width], True
        truth = indicators(labels, names) if (names := outputs_of(model)) else labels.to_frame()
        yield Batch(taker, X, np.ones(len(labels), dtype=bool), truth)


def read_batches(model: Any, options: Namespace, extra: str | None = None) -> Iterator[Batch]:
    """Yield the batches of the file that the options name. `extra` is a column to bring along."""
    ranges = Ranges.beside(model, options)
    with opened(options.data, options.encoding) as source:
        if not is_libsvm(source, options.delimiter):
            batches = _table_batches(model, source, options, extra)
        elif column := extra or options.target:
            raise ValueError(f"this is LIBSVM data, which has no column {column!r}.")
        else:
            batches = _sparse_batches(model, source, options)
        for batch in batches:
            if ranges and batch.usable.any():
                model, X = ranges.apply(batch.model, batch.X)
                batch = replace(batch, model=model, X=X)
            yield batch


def read_whole(model: Any, options: Namespace) -> Batch:
    """Return the file that the options name as one batch."""
    if not (batches := [batch for batch in read_batches(model, options) if batch.usable.any()]):
        raise ValueError(f"{options.data} has no row without missing values. Try --missing median.")
    widest, parts = max(batches, key=lambda batch: batch.X.shape[1]), [batch.X for batch in batches]
    if sp.issparse(widest.X):
        X = sp.vstack([shifted(part, 0, widest.X.shape[1]) for part in parts], "csr")
    else:
        X = pd.concat(parts) if isinstance(widest.X, pd.DataFrame) else np.vstack(parts)
    usable = np.concatenate([batch.usable for batch in batches])
    truth = None if widest.truth is None else pd.concat([batch.truth for batch in batches])
    return replace(widest, X=X, usable=usable, truth=truth, extra=None)
