"""Turns a file into the rows and targets to train on, and words what was decided."""

from argparse import Namespace
from dataclasses import dataclass, field, replace
from functools import cached_property, partial
from typing import Any

import numpy as np
import pandas as pd
import scipy.sparse as sp

from .._types import Indices
from .._validation import take_rows
from ..io.svmlight import index_range, shifted
from ..table.cells import is_number, meaning, to_numbers, to_words
from ..table.kinds import MOST_NUMBERED_CLASSES, counts_upwards, spread_sample, unit_of
from ..table.read.layout import Layout
from ..table.read.source import Source
from ..table.read.table import WEIGHT, Table, open_table
from ..tuning.copies import copy_groups
from .arguments import asks_for_plain_model, reading_options
from .faults import converted, refuse_gaps, totals_in
from .features import conversions_for, final_kinds, first_kinds, nothing_left
from .models import new_origin, usual_missing
from .roles import COLUMN_OPTIONS, are_row_names, flag_of, named_columns
from .sparse import indicators, is_libsvm, read_sparse_chunks, refuse_kernel_values
from .targets import pose, read_target, read_weights


@dataclass(frozen=True)
class TrainingData:
    X: Any  # a data frame of floats and categories, or a sparse matrix
    y: Any
    task: str
    origin: dict[str, Any]  # what a model keeps, to read the next file
    form: str  # how the file was read, in words
    outputs: list[str] | None = None  # the names of several targets or labels
    free_text: list[str] = field(default_factory=list)
    row_names: list[str] = field(default_factory=list)  # the columns that were left out as such
    dates: list[str] = field(default_factory=list)  # likewise
    empty: list[str] = field(default_factory=list)  # likewise
    n_dropped: int = 0
    n_filled: int = 0
    weight: Any = None
    groups: Any = None
    is_automatic: bool = False  # whether AutoSVC or AutoSVR is to learn it

    @cached_property
    def fold_groups(self) -> Any:
        """The groups that folds keep together: those given, or else the copies of each row.

        It is None if every row stands alone, or if all are the same.
        """
        if self.groups is not None:
            return self.groups
        X = self.X
        if isinstance(X, pd.DataFrame):
            X = np.column_stack([column.factorize()[0] for _, column in X.items()])
        copies = copy_groups(X, self.y if self.task == "regress" else None)
        return copies if 0 < copies.max() < len(copies) - 1 else None

    def rows(self, places: Indices) -> "TrainingData":
        parts = {name: getattr(self, name) for name in ("X", "y", "weight", "groups")}
        return replace(
            self, **{n: take_rows(part, places) for n, part in parts.items() if part is not None}
        )


def _read_sparse(source: Source, options: Namespace) -> TrainingData:
    if given := [flag_of(option) for option in COLUMN_OPTIONS if getattr(options, option)]:
        raise ValueError(f"this is LIBSVM data, which has no columns to name with {given[0]}.")
    blocks, labels = zip(*read_sparse_chunks(source), strict=True)
    ranges = [index_range(block) for block in blocks]
    first_index = int(min(ranges)[0] > 0 and not options.zero_based)
    width = max(highest for _, highest in ranges) + 1 - first_index
    X = sp.vstack([shifted(block, first_index, width) for block in blocks], format="csr")
    refuse_kernel_values(X)
    cells, outputs = pd.concat(labels), None
    if cells.str.contains(",").any():
        outputs = list(bits := indicators(cells).astype(float))
        targets = [bits[name] for name in outputs]
    else:
        targets = [to_numbers(cells, ".")]
        refuse_gaps(targets[0].to_frame(), "Start the line with its label.")
    y, task, spellings = pose(targets, cells, options.task)
    missing = options.missing or usual_missing(is_automatic=False)
    origin = new_origin(spellings=dict(spellings), first_index=first_index, missing=missing)
    return TrainingData(X, y, task, origin, f"LIBSVM data, from feature {first_index}", outputs)


def _is_literal(name: str, layout: Layout, named: dict[str, list[str]]) -> bool:
    """Return whether a target's cells are words as they stand: by --text, or as declared."""
    is_declared = layout.declared.get(name) == "categories"
    labels = set(layout.sample[name]) - {""}
    are_numbers = all(map(is_number, labels)) and len(set(map(meaning, labels))) == len(labels)
    return name in named["text"] or (is_declared and not are_numbers)


def _read_columns(
    table: Table, named: dict[str, list[str]], task: str | None, seeks_totals: bool
) -> tuple[Any, Any, dict[str, str]]:
    """Return the table's cells, the same with the used columns converted, and their kinds."""
    layout = table.layout
    kinds = first_kinds(layout, named)
    texts = {name for name, kind in kinds.items() if kind not in ("numbers", "empty")}
    for name in named["target"]:  # labels keep their spelling
        if task == "classify" or len(set(layout.sample[name])) <= 2 * MOST_NUMBERED_CLASSES:
            texts.add(name)
    cells = table.frame({*texts, *named["group"], *named["text"], *named["ignore"]})
    kinds = final_kinds(cells, layout, kinds, named)
    written = (name for name in cells.select_dtypes(exclude=float) if name in kinds)
    conversions = conversions_for({name: kinds[name] for name in written}, layout.decimal)
    for name in named["target"] if task != "outliers" else ():
        literal = _is_literal(name, layout, named)
        conversions[name] = partial(read_target, decimal=layout.decimal, task=task, literal=literal)
    conversions |= dict.fromkeys(named["group"], to_words)
    conversions |= dict.fromkeys(named["weight"], partial(read_weights, decimal=layout.decimal))
    frame, fault = converted(cells, conversions)
    # It comes first, as it may be the cause of the fault.
    if seeks_totals and (totals := totals_in(frame.drop(columns=WEIGHT, errors="ignore"))):
        raise ValueError(totals)
    if fault:
        raise fault
    return cells, frame, kinds


def _complete_rows(frame: Any, features: list[str], needed: list[str], missing: str) -> Any:
    """Return which rows to keep. A `needed` column, such as the target, is never filled in."""
    if empty := [name for name in needed if frame[name].isna().all()]:
        raise ValueError(f"column {empty[0]!r} has no values. Name another, as with --target.")
    checked = frame[needed if missing == "median" else list(dict.fromkeys(features + needed))]
    if missing == "error":
        refuse_gaps(checked, "Fill it in, or pass --missing drop or --missing median.")
    if not (kept := checked.notna().to_numpy(bool).all(axis=1)).any():
        raise ValueError("every row has a missing value. Pass --missing median.")
    return kept


def _read_table(table: Table, options: Namespace) -> TrainingData:
    layout, task = table.layout, options.task
    named = named_columns(layout, options)
    names = named["target"] if task != "outliers" else []
    if not task and len(names) == 1 and layout.declared.get(names[0]) == "categories":
        task = "classify"
    if table.has_weights and not named["weight"]:
        named["weight"] = [WEIGHT]
    cells, frame, kinds = _read_columns(table, named, task, options.totals)

    def of_kind(*wanted: str) -> list[str]:
        return [name for name, kind in kinds.items() if kind in wanted]

    features = of_kind("numbers", "words", "codes", "literal") + of_kind("sentences")
    if not features:
        raise nothing_left(layout, kinds)
    is_automatic = len(names) == 1 and not asks_for_plain_model(options)
    missing = options.missing or usual_missing(is_automatic)
    kept = _complete_rows(frame, features, names + named["group"] + named["weight"], missing)
    frame = frame if kept.all() else frame[kept]
    X, target = frame[features], next(iter(named["target"]), None)
    y, task, spellings = pose([frame[name] for name in names], cells.get(target), task)
    weight = next((frame[name].to_numpy() for name in named["weight"]), None)

    first, used = X[features[0]], {*layout.used_names, *features}
    written = cells.select_dtypes(exclude=float).columns.intersection(
        frame.select_dtypes(float).columns
    )
    origin = new_origin(
        columns=[name for name in layout.names if name in used],
        header=layout.has_header,
        target=target,
        literal=sorted(named["text"]),
        like_row_names=[first.name]
        if counts_upwards(first) or are_row_names(first, layout)
        else [],
        spellings=dict(spellings),
        units={name: unit for name in written if (unit := unit_of(spread_sample(cells[name])))},
        missing=missing,
    )
    return TrainingData(
        X,
        y,
        task,
        origin,
        table.form,
        outputs=names if len(names) > 1 else None,
        free_text=of_kind("sentences"),
        row_names=of_kind("row names"),
        dates=of_kind("dates"),
        empty=[name for name in of_kind("empty") if name not in layout.unnamed],
        n_dropped=len(kept) - len(X),
        n_filled=int(np.count_nonzero(X.isna())) if missing == "median" else 0,
        weight=None if weight is None or (weight == 1).all() else weight,
        groups=next((frame[name].cat.codes.to_numpy() for name in named["group"]), None),
        is_automatic=is_automatic,
    )


def read_training_data(source: Source, options: Namespace) -> TrainingData:
    if is_libsvm(source, options.delimiter):
        return _read_sparse(source, options)
    return _read_table(open_table(source, **reading_options(options)), options)
