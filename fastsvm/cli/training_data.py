"""Turns a file into the rows and targets to train on, and words what was decided."""

import warnings
from argparse import Namespace
from dataclasses import dataclass, field, replace
from functools import cached_property
from typing import Any

import numpy as np
import pandas as pd
import scipy.sparse as sp

from .._types import Indices
from .._validation import take_rows
from ..io.svmlight import index_range, shifted
from ..table.cells import (
    holds_numbers,
    refuse_gaps,
    refuse_second_spellings,
    to_numbers,
    to_weights,
    to_words,
)
from ..table.kinds import MOST_NUMBERED_CLASSES, counts_upwards, kind_of
from ..tuning.copies import copy_groups
from .arguments import asks_for_plain_model
from .formats import Table, is_libsvm, open_table
from .layout import Layout
from .models import new_origin, usual_missing
from .roles import are_row_names, find_column, refuse_totals
from .source import Source
from .sparse import indicators, read_sparse_chunks, refuse_kernel_values
from .targets import pose, read_target

# The options that name columns.
_OPTIONS = "target", "ignore", "text", "free_text", "keep", "group", "weight"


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


def _flag(option: str) -> str:
    return f"--{option}".replace("_", "-")


def _read_sparse(source: Source, options: Namespace) -> TrainingData:
    if given := [_flag(option) for option in _OPTIONS if getattr(options, option)]:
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
        refuse_gaps(targets := [to_numbers(cells, ".")], "Start the line with its label.")
    y, task, spellings = pose(targets, cells, options.task)
    missing = options.missing or usual_missing(is_automatic=False)
    origin = new_origin(spellings=dict(spellings), first_index=first_index, missing=missing)
    return TrainingData(X, y, task, origin, f"LIBSVM data, from feature {first_index}", outputs)


def _named_columns(layout: Layout, options: Namespace) -> dict[str, list[str]]:
    """Return the columns that each option names. The default target is the last unused column."""
    named = {}
    for option in _OPTIONS:
        wanted = getattr(options, option) or []
        wanted = [wanted] if isinstance(wanted, str) else wanted
        named[option] = list(dict.fromkeys(find_column(layout, w, _flag(option)) for w in wanted))
    if not named["target"] and options.task != "outliers":
        taken = {*named["ignore"], *named["free_text"], *named["group"], *named["weight"]}
        named["target"] = [name for name in layout.used_names if name not in taken][-1:]
    for name in set(named["target"]) - set(named["text"]):
        if (kind := kind_of(layout.sample[name])) == "dates":
            raise ValueError(
                f"the target {name!r} holds dates. Name another column with --target, or "
                f"pass --text {name!r} to take them as classes."
            )
        if kind == "sentences" and not options.target:
            raise ValueError(
                f"the last column, {name!r}, holds free text. Name the target with --target."
            )
    return named


def _feature_kinds(layout: Layout, named: dict[str, list[str]]) -> dict[str, str]:
    """Return each feature's kind, as `kind_of` gives it, or "literal" for those of --text."""
    others = {*named["ignore"], *named["target"], *named["group"], *named["weight"]}
    kinds: dict[str, str] = {n: kind_of(layout.sample[n]) for n in layout.names}
    kinds |= {name: "words" for name in named["keep"] if kinds[name] in ("dates", "sentences")}
    kinds |= {name: "literal" for name in named["text"] if kinds[name] != "dates"}
    kinds |= dict.fromkeys(named["free_text"], "sentences")
    return {name: kind for name, kind in kinds.items() if name not in others}


def _read_whole(
    table: Table, kinds: dict[str, str], named: dict[str, list[str]], task: str | None
) -> Any:
    sample = table.layout.sample
    as_text = {*named["text"], *(name for name, kind in kinds.items() if kind != "numbers")}
    for name in named["target"]:  # labels keep their spelling
        are_few = len(set(sample[name])) <= 2 * MOST_NUMBERED_CLASSES
        if task == "classify" or are_few or kind_of(sample[name]) != "numbers":
            as_text.add(name)
    (frame,) = table.read(as_text, True)
    for name in as_text:  # words that repeat become categories, so that none is hashed twice
        if 4 * len(set(sample[name])) <= len(sample[name]):
            frame[name] = frame[name].astype("category")
    for name in {table.layout.used_names[0], *list(kinds)[:1]} - set(named["text"]):
        refuse_totals(frame[name])
    return frame


def _feature(cells: Any, kind: str, decimal: str) -> Any:
    """Return a column as floats or as categories, judged by all its rows and not only the first."""
    if kind in ("literal", "codes") or not (kind == "numbers" or holds_numbers(cells)):
        return to_words(cells, kind == "literal")
    advice = f"Correct it, or pass --text {cells.name!r} if the column holds categories."
    return to_numbers(cells, decimal, advice)


def _features(
    frame: Any, layout: Layout, kinds: dict[str, str], kept: list[str]
) -> tuple[dict[str, Any], list[str]]:
    """Return the columns of numbers and categories, and the names of those that name the rows."""
    names = [name for name, kind in kinds.items() if kind not in ("dates", "sentences")]
    # Text is judged before it is tidied, which for names would cost more than reading them did.
    texts = (n for n in names if kinds[n] in ("words", "codes") and n not in kept)
    left_out = {name for name in texts if are_row_names(frame[name], layout)}
    columns = (_feature(frame[n], kinds[n], layout.decimal) for n in names if n not in left_out)
    features = {c.name: c for c in columns if c.name not in layout.unnamed or c.notna().any()}
    if len(features) > 1:  # a lone 1, 2, 3 … is the axis of a curve
        left_out |= {n for n, c in features.items() if n not in kept and are_row_names(c, layout)}
    features = {name: cells for name, cells in features.items() if name not in left_out}
    for name, cells in features.items():
        if name not in kept and len(features) > 1 and counts_upwards(cells):
            message = "counts up with the rows, and is used. If it only numbers them, leave it out"
            warnings.warn(f"column {name!r} {message} with --ignore.", stacklevel=1)
        if cells.dtype.kind != "f" and kinds[name] != "literal":
            refuse_second_spellings(cells)
    return features, [name for name in names if name in left_out]


def _nothing_left(layout: Layout, row_names: list[str], dates: list[str]) -> ValueError:
    advice = ", as each is ignored or has another use."
    if len(layout.names) == 1:
        advice = ". If they were not told apart, pass --delimiter."
    if names := row_names or dates:
        advice = (
            f", as {names[0]!r} looks like {'row names' if row_names else 'dates'}. Pass --keep "
            f"{names[0]!r} to use its cells as categories, or --free-text {names[0]!r} to use "
            "their words."
        )
    return ValueError(f"no column is left to learn from{advice}")


def _complete_rows(X: Any, needed: list[Any], missing: str) -> Any:
    """Return which rows to keep. A `needed` column, such as the target, is never filled in."""
    incomplete = [cells for _, cells in X.items() if cells.hasnans]
    if empty := [cells.name for cells in incomplete if cells.isna().all()]:
        raise ValueError(f"column {empty[0]!r} has no values. Pass --ignore {empty[0]!r}.")
    if missing == "error":
        refuse_gaps(incomplete + needed, "Fill it in, or pass --missing drop or --missing median.")
    kept = np.ones(len(X), dtype=bool)
    for cells in incomplete + needed if missing == "drop" else needed:
        kept &= cells.notna().to_numpy()
    if not kept.any():
        raise ValueError("every row has a missing value. Leave columns out with --ignore.")
    return kept


def _read_table(table: Table, options: Namespace) -> TrainingData:
    layout, task = table.layout, options.task
    named = _named_columns(layout, options)
    kinds = _feature_kinds(layout, named)
    frame = _read_whole(table, kinds, named, task)
    features, row_names = _features(frame, layout, kinds, named["keep"])
    # As categories, dates would tell the training rows apart, and say nothing of a later day.
    dates, free_text = ([n for n in kinds if kinds[n] == kind] for kind in ("dates", "sentences"))
    features |= {name: frame[name].astype(object).fillna("") for name in free_text}
    if not features:
        raise _nothing_left(layout, row_names, dates)

    names = named["target"] if task != "outliers" else []
    targets = [read_target(frame[n], layout.decimal, task, n in named["text"]) for n in names]
    groups = [to_words(frame[name]) for name in named["group"]]
    weights = [to_weights(frame[name], layout.decimal) for name in named["weight"]]
    X = pd.DataFrame(features, copy=False)
    is_automatic = len(targets) == 1 and not asks_for_plain_model(options)
    missing = options.missing or usual_missing(is_automatic)
    kept = _complete_rows(X, targets + groups + weights, missing)
    X, rows = (X, slice(None)) if kept.all() else (X[kept], kept)
    target = next(iter(named["target"]), None)
    y, task, spellings = pose([cells.iloc[rows] for cells in targets], frame.get(target), task)
    first, used = next(iter(features.values())), {*layout.used_names, *features}
    origin = new_origin(
        columns=[name for name in layout.names if name in used],
        header=layout.has_header,
        target=target,
        literal=sorted(named["text"]),
        like_row_names=[first.name]
        if counts_upwards(first) or are_row_names(first, layout)
        else [],
        spellings=dict(spellings),
        missing=missing,
    )
    return TrainingData(
        X,
        y,
        task,
        origin,
        table.form,
        outputs=names if len(names) > 1 else None,
        free_text=free_text,
        row_names=row_names,
        dates=dates,
        n_dropped=len(kept) - len(X),
        n_filled=int(X.isna().to_numpy().sum()) if missing == "median" else 0,
        weight=weights[0].to_numpy()[rows] if weights else None,
        groups=groups[0].cat.codes.to_numpy()[rows] if groups else None,
        is_automatic=is_automatic,
    )


def read_training_data(source: Source, options: Namespace) -> TrainingData:
    if is_libsvm(source, options.delimiter):
        return _read_sparse(source, options)
    table = open_table(source, options.delimiter, decimal=options.decimal, header=options.header)
    return _read_table(table, options)
