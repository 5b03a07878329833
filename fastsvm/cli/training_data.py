"""Turns a file into the rows and targets to train on, and words what was decided."""

from argparse import Namespace
from dataclasses import dataclass
from typing import Any

import numpy as np
import pandas as pd
import scipy.sparse as sp

from ..io.svmlight import index_range, shifted
from .cells import is_mostly_numbers, refuse_gaps, refuse_second_spellings, to_numbers, to_words
from .layout import DELIMITERS, Layout, find_layout
from .roles import (
    are_row_names,
    choose_task,
    class_labels,
    find_column,
    holds_dates,
    holds_numbers,
    holds_quantities,
    holds_words,
    read_target,
    refuse_totals,
)
from .source import Source
from .sparse import read_sparse_chunks
from .table import read_chunks


@dataclass(frozen=True)
class TrainingData:
    X: Any  # a data frame of floats and categories, or a sparse matrix
    y: Any
    task: str
    origin: dict[str, Any]  # what a model keeps, to read the next file
    form: str  # how the file was read, in words
    row_names: list[str]  # the columns that were left out as such
    dates: list[str]  # likewise
    n_dropped: int


def _targets(target: Any, cells: Any, task: str | None) -> tuple[Any, str, dict[int, str]]:
    if task == "outliers":
        return None, task, {}
    if (task or choose_task(target)) == "regress":
        return target.to_numpy(), "regress", {}
    labels, spellings = class_labels(target, cells, asked=task is not None)
    return labels, "classify", spellings


def _read_sparse(source: Source, options: Namespace) -> TrainingData:
    for option in ("target", "ignore", "text", "keep"):
        if getattr(options, option):
            raise ValueError(f"this is LIBSVM data, which has no columns to name with --{option}.")
    blocks, labels = zip(*read_sparse_chunks(source), strict=True)
    ranges = [index_range(block) for block in blocks]
    first_index = int(min(ranges)[0] > 0 and not options.zero_based)
    width = max(highest for _, highest in ranges) + 1 - first_index
    X = sp.vstack([shifted(block, first_index, width) for block in blocks], format="csr")
    cells = pd.concat(labels)
    y, task, spellings = _targets(to_numbers(cells, "."), cells, options.task)
    origin = {"columns": [], "header": False, "target": None, "literal": [], "like_row_names": []}
    origin |= {"spellings": spellings, "first_index": first_index}
    return TrainingData(X, y, task, origin, f"LIBSVM data, from feature {first_index}", [], [], 0)


def _feature(cells: Any, layout: Layout, literal: bool) -> Any:
    """As floats or as categories. The first rows may be words or gaps, so all have a say."""
    if literal or not (holds_numbers(layout, cells.name) or is_mostly_numbers(cells)):
        return to_words(cells, literal)
    advice = f"Correct it, or pass --text {cells.name!r} if the column holds categories."
    return to_numbers(cells, layout.decimal, advice)


def _complete_rows(features: list[Any], target: Any, missing: str) -> Any:
    incomplete = [cells for cells in features if cells.hasnans]
    if empty := [cells.name for cells in incomplete if cells.isna().all()]:
        raise ValueError(f"column {empty[0]!r} has no values. Pass --ignore {empty[0]!r}.")
    targets = [target] if target is not None and target.hasnans else []
    if missing == "error":
        refuse_gaps(
            [*incomplete, *targets], "Fill it in, or pass --missing drop or --missing median."
        )
    kept = np.ones(len(features[0]), dtype=bool)
    for cells in [*incomplete, *targets] if missing == "drop" else targets:
        kept &= cells.notna().to_numpy()
    if not kept.any():
        raise ValueError("every row has a missing value. Leave columns out with --ignore.")
    return kept


def _form(source: Source, layout: Layout) -> str:
    parts = [
        f"split at {DELIMITERS.get(layout.delimiter, repr(layout.delimiter))}",
        "with a header" if layout.has_header else "with no header",
    ]
    parts += ["decimal commas"] * (layout.decimal == ",")
    parts += [f"{layout.n_titles} title row{'s' * (layout.n_titles > 1)}"] * bool(layout.n_titles)
    parts += [source.encoding] * (not source.encoding.lower().startswith("utf-8"))
    return ", ".join(parts)


def _choose_target(layout: Layout, options: Namespace, ignored: set[str]) -> str | None:
    if options.target is not None:
        return find_column(layout, options.target, "--target")
    candidates = [name for name in layout.used_names if name not in ignored]
    return candidates[-1] if candidates and options.task != "outliers" else None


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
    if not features:
        raise ValueError(
            "no column is left to learn from. If the columns were not told apart, pass "
            "--delimiter. If one was taken for row names or dates, pass --keep."
        )
    for cells in features:
        if cells.dtype.kind != "f" and cells.name not in literal:
            refuse_second_spellings(cells)
    return features, row_names


def _read_whole(source: Source, layout: Layout, as_text: set[str]) -> Any:
    """Words that repeat become categories at once, so that no later step hashes them again."""
    (table,) = read_chunks(source, layout, as_text, whole=True)
    for name in as_text:
        if 4 * len(set(layout.column(name))) <= len(layout.sample):
            table[name] = table[name].astype("category")
    return table


def _read_table(source: Source, options: Namespace) -> TrainingData:
    layout = find_layout(
        source, delimiter=options.delimiter, decimal=options.decimal, header=options.header
    )
    ignored, literal, kept = (
        {find_column(layout, name, f"--{option}") for name in getattr(options, option)}
        for option in ("ignore", "text", "keep")
    )
    target_name = _choose_target(layout, options, ignored)
    if target_name and target_name not in literal and holds_dates(layout, target_name):
        raise ValueError(
            f"the target {target_name!r} holds dates. Name another column with --target, or "
            f"pass --text {target_name!r} to take them as classes."
        )
    names = [name for name in layout.names if name not in ignored and name != target_name]
    # As categories, dates would tell the training rows apart, and say nothing of a later day.
    dates = [name for name in names if name not in kept and holds_dates(layout, name)]
    as_text = literal | {name for name in names if not holds_numbers(layout, name)}
    if target_name and (options.task == "classify" or not holds_quantities(layout, target_name)):
        as_text.add(target_name)  # labels keep their spelling
    table = _read_whole(source, layout, as_text)
    for name in {layout.used_names[0], *names[:1]} - literal:
        refuse_totals(table[name])

    columns = [table[name] for name in names if name not in dates]
    features, row_names = _choose_features(columns, layout, literal, kept)
    cells = target = None
    if options.task != "outliers":
        cells = table[target_name]
        target = read_target(cells, layout.decimal, options.task, target_name in literal)
    complete = _complete_rows(features, target, options.missing)
    X = pd.DataFrame({cells.name: cells for cells in features}, copy=False)
    if not complete.all():
        X, target = X[complete], None if target is None else target[complete]
    y, task, spellings = _targets(target, cells, options.task)
    used = {*layout.used_names, *X.columns}
    origin = {
        "columns": [name for name in layout.names if name in used],
        "header": layout.has_header,
        "target": target_name,
        "literal": sorted(literal),
        "like_row_names": [cells.name for cells in features[:1] if are_row_names(cells, layout)],
        "spellings": spellings,
        "first_index": None,
    }
    return TrainingData(
        X, y, task, origin, _form(source, layout), row_names, dates, int((~complete).sum())
    )


def read_training_data(source: Source, options: Namespace) -> TrainingData:
    is_sparse = options.delimiter is None and source.is_libsvm()
    return _read_sparse(source, options) if is_sparse else _read_table(source, options)
