"""Decides what a table's columns are for, and which task its target poses."""

import re
from difflib import get_close_matches
from functools import lru_cache
from typing import Any

import numpy as np
import pandas as pd

from .cells import (
    fold,
    is_missing,
    is_mostly_numbers,
    parse_number,
    refusal,
    second_spelling,
    to_numbers,
    to_words,
)
from .layout import Layout

# Whole numbers with more distinct values than this are taken as a quantity.
MOST_NUMBERED_CLASSES = 20
# Each pair of classes is a model, so more than this is a mistake that would take hours.
MOST_CLASSES = 1000
# In fewer rows than this, a true feature may well count upwards.
_LEAST_COUNTED_ROWS = 5
_TOTAL = re.compile("((grand)?totals?|sum|summe|gesamt|mean|average):?")
_IDENTIFIER = re.compile(r"(?i:(.*[ _.])?id|index|row(name|id)?s?|#)|.*[a-z](Id|ID)")


def find_column(layout: Layout, wanted: str, option: str) -> str:
    """The column with this name or, failing that, at this position from 1."""
    names = layout.used_names
    if wanted in names:
        return wanted
    if len(alike := [name for name in names if fold(name) == fold(wanted)]) == 1:
        return alike[0]
    if wanted.isdecimal() and 1 <= int(wanted) <= len(layout.names):
        return layout.names[int(wanted) - 1]
    close = get_close_matches(wanted, names, n=1) if layout.has_header else []
    hint = f"Did you mean {close[0]!r}?" if close else f"Give a name, or 1 to {len(layout.names)}."
    raise ValueError(f"there is no column {wanted!r} for {option}. {hint}")


@lru_cache(maxsize=256)
def _are_mostly_numbers(sample: tuple[str, ...]) -> bool:
    return is_mostly_numbers(pd.Series(sample, dtype=object))


def holds_numbers(layout: Layout, name: str) -> bool:
    return _are_mostly_numbers(tuple(layout.column(name)))


def holds_words(layout: Layout, name: str) -> bool:
    return not holds_numbers(layout, name) and not all(map(is_missing, layout.column(name)))


def holds_quantities(layout: Layout, name: str) -> bool:
    """Numbers, and too many different ones for classes."""
    values = {parse_number(cell, layout.decimal) for cell in layout.column(name)} - {None}
    return holds_numbers(layout, name) and len(values) > MOST_NUMBERED_CLASSES


def are_row_names(cells: Any, layout: Layout) -> bool:
    """Whether a column, of floats or of text, only tells its rows apart."""
    is_first = cells.name == layout.used_names[0]
    if is_first and layout.has_header and cells.name in layout.unnamed:
        return True
    cells = cells.dropna() if cells.hasnans else cells
    if len(cells) < _LEAST_COUNTED_ROWS:
        return False
    if cells.dtype.kind != "f":  # names may repeat now and then
        return bool(cells.nunique() > 0.9 * len(cells))
    if is_first and cells.iloc[0] in (0, 1) and (np.diff(cells) == 1).all():
        return True
    is_called_so = _IDENTIFIER.fullmatch(cells.name) is not None
    return is_called_so and bool((cells % 1 == 0).all() and cells.nunique() > 0.9 * len(cells))


def refuse_totals(cells: Any) -> None:
    """A spreadsheet's last row may sum up the others, and would train as a wild outlier."""
    last = cells.iloc[-1]
    if isinstance(last, str) and _TOTAL.fullmatch(fold(last)) and (cells == last).sum() == 1:
        raise refusal(cells.iloc[-1:], [True], "sums up the other rows. Remove the row.")


def choose_task(target: Any) -> str:
    """For a target of floats or of categories, with no gaps."""
    if target.dtype.kind != "f":
        return "classify"
    if target.iloc[:1000].nunique() > MOST_NUMBERED_CLASSES:  # counting them all is slow
        return "regress"
    distinct = target.nunique()
    few = distinct <= min(MOST_NUMBERED_CLASSES, len(target) / 2)
    return "classify" if distinct <= 2 or (few and (target % 1 == 0).all()) else "regress"


def read_target(cells: Any, decimal: str, task: str | None, literal: bool) -> Any:
    """As floats or as categories. Among numbers, a word is a typing error unless asked for."""
    if cells.dtype.kind in "iuf":
        return to_numbers(cells, decimal)
    if task == "regress" and not is_mostly_numbers(cells):
        raise ValueError(f"the target {cells.name!r} holds text, so it cannot be regressed on.")
    if task == "regress" or (not literal and is_mostly_numbers(cells)):
        advice = f"Correct it, or pass --text {cells.name!r} to take the labels as words."
        return to_numbers(cells, decimal, advice)
    words = to_words(cells, literal)
    if not literal and (complaint := second_spelling(words)):
        raise complaint
    return words


def class_labels(target: Any, cells: Any) -> tuple[Any, dict[int, str]]:
    """The labels to train on, and how the file spells those that are whole numbers."""
    count = target.nunique()
    if count == 1:
        raise ValueError(
            f"every row has the same label in column {target.name!r}. Name another column "
            "with --target, or pass --task outliers."
        )
    if count > MOST_CLASSES or (count > 2 and count == len(target)):
        raise ValueError(
            f"column {target.name!r} has {count:,} different labels in {len(target):,} rows, "
            "too many for classes. Name another column with --target, or pass --task regress."
        )
    if target.dtype.kind != "f":
        return target.to_numpy(dtype=object), {}
    firsts = target.drop_duplicates()
    spellings = {value: str(cells[row]).strip() for row, value in firsts.items()}
    if (firsts % 1 == 0).all() and firsts.abs().max() < 2**53:
        return target.to_numpy(dtype=np.int64), {int(v): text for v, text in spellings.items()}
    return target.map(spellings).to_numpy(dtype=object), {}
