"""Turns a file into the rows and targets to train on, and words what was decided."""

import warnings
from argparse import Namespace
from dataclasses import dataclass, field, replace
from typing import Any

import numpy as np
import pandas as pd
import scipy.sparse as sp

from .._types import Indices
from .._validation import take_rows
from ..io.svmlight import index_range, shifted
from .cells import (
    is_mostly_numbers,
    refusal,
    refuse_gaps,
    refuse_second_spellings,
    to_numbers,
    to_words,
)
from .formats import Table, is_libsvm, open_table
from .layout import Layout
from .roles import (
    are_row_names,
    choose_task,
    class_labels,
    counts_upwards,
    find_column,
    holds_codes,
    holds_dates,
    holds_numbers,
    holds_quantities,
    holds_sentences,
    holds_words,
    read_target,
    refuse_totals,
)
from .source import Source
from .sparse import indicators, read_sparse_chunks, refuse_kernel_values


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

    def rows(self, places: Indices) -> "TrainingData":
        parts = {name: getattr(self, name) for name in ("X", "y", "weight", "groups")}
        return replace(
            self, **{n: take_rows(part, places) for n, part in parts.items() if part is not None}
        )


def _targets(target: Any, cells: Any, task: str | None) -> tuple[Any, str, dict[int, str]]:
    if task == "outliers":
        return None, task, {}
    if (task or choose_task(target)) == "regress":
        return target.to_numpy(), "regress", {}
    labels, spellings = class_labels(target, cells, asked=task is not None)
    return labels, "classify", spellings


def _several_targets(targets: list[Any], task: str | None) -> tuple[Any, str, dict[int, str]]:
    if words := [each.name for each in targets if each.dtype.kind != "f"]:
        raise ValueError(
            f"several targets must be numbers, or labels of 0 and 1, and {words[0]!r} holds text. "
            "Train a model for it alone."
        )
    y = np.column_stack(targets)
    if (task or ("classify" if np.isin(y, (0, 1)).all() else "regress")) == "regress":
        return y, "regress", {}
    return y.astype(np.int64) if np.isin(y, (0, 1)).all() else y, "classify", {}


def _read_sparse(source: Source, options: Namespace) -> TrainingData:
    for option in ("target", "ignore", "text", "free_text", "keep", "group", "weight"):
        if getattr(options, option):
            flag = f"--{option}".replace("_", "-")
            raise ValueError(f"this is LIBSVM data, which has no columns to name with {flag}.")
    blocks, labels = zip(*read_sparse_chunks(source), strict=True)
    ranges = [index_range(block) for block in blocks]
    first_index = int(min(ranges)[0] > 0 and not options.zero_based)
    width = max(highest for _, highest in ranges) + 1 - first_index
    X = sp.vstack([shifted(block, first_index, width) for block in blocks], format="csr")
    refuse_kernel_values(X)
    cells, outputs = pd.concat(labels), None
    if cells.str.contains(",").any():
        outputs = list(bits := indicators(cells))
        y, task, spellings = _several_targets(
            [bits[name].astype(float) for name in outputs], options.task
        )
    else:
        refuse_gaps([target := to_numbers(cells, ".")], "Start the line with its label.")
        y, task, spellings = _targets(target, cells, options.task)
    origin = {"columns": [], "header": False, "target": None, "literal": [], "like_row_names": []}
    origin |= {"spellings": spellings, "first_index": first_index}
    return TrainingData(X, y, task, origin, f"LIBSVM data, from feature {first_index}", outputs)


def _feature(cells: Any, layout: Layout, literal: bool) -> Any:
    """As floats or as categories. The first rows may be words or gaps, so all have a say."""
    is_text = literal or holds_codes(layout, cells.name)
    if is_text or not (holds_numbers(layout, cells.name) or is_mostly_numbers(cells)):
        return to_words(cells, literal)
    advice = f"Correct it, or pass --text {cells.name!r} if the column holds categories."
    return to_numbers(cells, layout.decimal, advice)


def _complete_rows(features: list[Any], needed: list[Any], missing: str) -> Any:
    """The `needed` columns, such as the target, are never filled in."""
    incomplete = [cells for cells in features if cells.hasnans]
    if empty := [cells.name for cells in incomplete if cells.isna().all()]:
        raise ValueError(f"column {empty[0]!r} has no values. Pass --ignore {empty[0]!r}.")
    if missing == "error":
        refuse_gaps(
            [*incomplete, *needed], "Fill it in, or pass --missing drop or --missing median."
        )
    kept = np.ones(len(features[0]), dtype=bool)
    for cells in [*incomplete, *needed] if missing == "drop" else needed:
        kept &= cells.notna().to_numpy()
    if not kept.any():
        raise ValueError("every row has a missing value. Leave columns out with --ignore.")
    return kept


def _choose_targets(
    layout: Layout, options: Namespace, taken: set[str], literal: set[str]
) -> list[str]:
    names = list(dict.fromkeys(find_column(layout, name, "--target") for name in options.target))
    if not names and options.task != "outliers":
        names = [name for name in layout.used_names if name not in taken][-1:]
    for name in set(names) - literal:
        if holds_dates(layout, name):
            raise ValueError(
                f"the target {name!r} holds dates. Name another column with --target, or "
                f"pass --text {name!r} to take them as classes."
            )
    if len(names) == 1 and not options.target and holds_sentences(layout, names[0]):
        raise ValueError(
            f"the last column, {names[0]!r}, holds free text. Name the target with --target."
        )
    return names


def read_weights(cells: Any, decimal: str) -> Any:
    weights = to_numbers(cells, decimal)
    if (weights < 0).any():
        raise refusal(cells, weights < 0, "is negative, and cannot be a weight. Correct it.")
    return weights


def _choose_features(
    columns: list[Any], layout: Layout, literal: set[str], kept: set[str]
) -> tuple[list[Any], list[str]]:
    """The columns to learn from, and the names of those left out as row names."""
    # Names are found before they are tidied, which would cost more than reading them did.
    names = {
        cells.name
        for cells in columns
        if cells.name not in kept
        and holds_words(layout, cells.name)
        and are_row_names(cells, layout)
    }
    features = [_feature(c, layout, c.name in literal) for c in columns if c.name not in names]
    features = [c for c in features if c.name not in layout.unnamed or c.notna().any()]
    if len(features) > 1:  # a lone 1, 2, 3 … is the axis of a curve
        names |= {c.name for c in features if c.name not in kept and are_row_names(c, layout)}
    features = [cells for cells in features if cells.name not in names]
    row_names = [cells.name for cells in columns if cells.name in names]
    for cells in features:
        if cells.name not in kept and len(features) > 1 and counts_upwards(cells):
            warnings.warn(
                f"column {cells.name!r} counts up with the rows, and is used. If it only numbers "
                "them, leave it out with --ignore.",
                stacklevel=1,
            )
        if cells.dtype.kind != "f" and cells.name not in literal:
            refuse_second_spellings(cells)
    return features, row_names


def _read_whole(table: Table, as_text: set[str]) -> Any:
    """Words that repeat become categories at once, so that no later step hashes them again."""
    (frame,) = table.read(as_text, True)
    for name in as_text:
        if 4 * len(set(table.layout.column(name))) <= len(table.layout.sample):
            frame[name] = frame[name].astype("category")
    return frame


def _refuse_no_features(row_names: list[str], dates: list[str]) -> None:
    if names := row_names or dates:
        raise ValueError(
            f"no column is left to learn from, as {names[0]!r} looks like "
            f"{'row names' if row_names else 'dates'}. Pass --keep {names[0]!r} to use its cells "
            f"as categories, or --free-text {names[0]!r} to use their words."
        )
    raise ValueError(
        "no column is left to learn from. If they were not told apart, pass --delimiter."
    )


def _read_table(table: Table, options: Namespace) -> TrainingData:
    layout = table.layout
    ignored, literal, sentences, kept = (
        {
            find_column(layout, name, f"--{option}".replace("_", "-"))
            for name in getattr(options, option)
        }
        for option in ("ignore", "text", "free_text", "keep")
    )
    group, weight = (
        getattr(options, option) and find_column(layout, getattr(options, option), f"--{option}")
        for option in ("group", "weight")
    )
    target_names = _choose_targets(layout, options, ignored | sentences | {group, weight}, literal)
    names = [name for name in layout.names if name not in {*ignored, *target_names, group, weight}]
    free_text = [
        name
        for name in names
        if name in sentences or (name not in kept | literal and holds_sentences(layout, name))
    ]
    # As categories, dates would tell the training rows apart, and say nothing of a later day.
    dates = [
        name for name in names if name not in {*kept, *free_text} and holds_dates(layout, name)
    ]
    as_text = literal | {*free_text} | {name for name in names if not holds_numbers(layout, name)}
    for name in target_names:
        if options.task == "classify" or not holds_quantities(layout, name):
            as_text.add(name)  # labels keep their spelling
    frame = _read_whole(table, as_text)
    for name in {layout.used_names[0], *names[:1]} - literal:
        refuse_totals(frame[name])

    columns = [frame[name] for name in names if name not in {*dates, *free_text}]
    features, row_names = _choose_features(columns, layout, literal, kept)
    features += [frame[name].astype(object).fillna("") for name in free_text]
    if not features:
        _refuse_no_features(row_names, dates)
    needed = {
        name: read_target(frame[name], layout.decimal, options.task, name in literal)
        for name in (target_names if options.task != "outliers" else ())
    }
    needed |= {group: to_words(frame[group])} if group else {}
    needed |= {weight: read_weights(frame[weight], layout.decimal)} if weight else {}
    complete = _complete_rows(features, list(needed.values()), options.missing)
    X = pd.DataFrame({cells.name: cells for cells in features}, copy=False)
    if not complete.all():
        X, needed = X[complete], {name: cells[complete] for name, cells in needed.items()}
    is_several = len(target_names) > 1 and options.task != "outliers"
    target = target_names[0] if target_names else None
    if is_several:
        y, task, spellings = _several_targets([needed[name] for name in target_names], options.task)
    else:
        y, task, spellings = _targets(needed.get(target or ""), frame.get(target), options.task)
    used = {*layout.used_names, *X.columns}
    origin = {
        "columns": [name for name in layout.names if name in used],
        "header": layout.has_header,
        "target": target,
        "literal": sorted(literal),
        "like_row_names": [
            c.name for c in features[:1] if are_row_names(c, layout) or counts_upwards(c)
        ],
        "spellings": spellings,
        "first_index": None,
    }
    return TrainingData(
        X,
        y,
        task,
        origin,
        table.form,
        target_names if is_several else None,
        free_text,
        row_names,
        dates,
        n_dropped=int((~complete).sum()),
        n_filled=int(X.isna().to_numpy().sum()) if options.missing == "median" else 0,
        weight=needed[weight].to_numpy() if weight else None,
        groups=needed[group].cat.codes.to_numpy() if group else None,
    )


def read_training_data(source: Source, options: Namespace) -> TrainingData:
    if is_libsvm(source, options.delimiter):
        return _read_sparse(source, options)
    return _read_table(
        open_table(source, options.delimiter, decimal=options.decimal, header=options.header),
        options,
    )
