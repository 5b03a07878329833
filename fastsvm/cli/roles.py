"""Decides what a table's columns are for, and which task its target poses."""

import re
from difflib import get_close_matches
from functools import lru_cache
from typing import Any

import numpy as np
import pandas as pd

from .cells import (
    fold,
    is_date,
    is_missing,
    is_mostly_numbers,
    is_number,
    parse_number,
    refusal,
    refuse_second_spellings,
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
# So many words, with so few rows each, name customers or patients: a model would learn who
# they are, score well on them, and know nothing of the next one.
_MOST_RARE_WORDS, _LEAST_ROWS_A_WORD = 100, 5
_TOTAL = re.compile("((grand)?totals?|sum|summe|gesamt|mean|average):?")
_IDENTIFIER = re.compile(r"(?i:(.*[ _.])?id|index|row(name|id)?s?|#)|.*[a-z](Id|ID)")
_COUNTER = re.compile(
    r"(?i).*id|(.*[ _.])?(n[or]?|num(ber)?|idx|key|seq|serial|obs(ervation)?|record|case|sample|"
    r"subject|patient|item|entry|line|番号)\.?"
)
_CODE = re.compile(r"[^\W\d].*\d.*|\d+[-/]?[A-Z]+\d.*")
# Sentences have about this many words or more, and differ from row to row.
_LEAST_WORDS = 5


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
    return _are_mostly_numbers(tuple(layout.column(name))) and not holds_codes(layout, name)


def holds_words(layout: Layout, name: str) -> bool:
    return not holds_numbers(layout, name) and not all(map(is_missing, layout.column(name)))


def holds_quantities(layout: Layout, name: str) -> bool:
    """Numbers, and too many different ones for classes."""
    values = {parse_number(cell, layout.decimal) for cell in layout.column(name)} - {None}
    return holds_numbers(layout, name) and len(values) > MOST_NUMBERED_CLASSES


def holds_dates(layout: Layout, name: str) -> bool:
    if holds_numbers(layout, name):
        return False
    filled = [cell for cell in layout.column(name) if not is_missing(cell)]
    return 2 * sum(map(is_date, filled)) > len(filled)


def holds_sentences(layout: Layout, name: str) -> bool:
    texts = [cell for cell in set(layout.column(name)) if not is_missing(cell)]
    is_varied = len(texts) > max(_LEAST_WORDS, len(layout.sample) / 2)
    return is_varied and bool(np.median([len(text.split()) for text in texts]) >= _LEAST_WORDS)


def holds_codes(layout: Layout, name: str) -> bool:
    """Such as tickets and part numbers, of which many may be only digits. One or two are slips."""
    cells = {cell for cell in layout.column(name) if not is_missing(cell)}
    others = [cell for cell in cells if not cell.isdecimal()]
    return sum(map(bool, map(_CODE.fullmatch, others))) > 2 and not any(map(is_number, others))


def counts_upwards(numbers: Any) -> bool:
    if numbers.dtype.kind != "f" or len(numbers) < _LEAST_COUNTED_ROWS:
        return False
    values = numbers.to_numpy()
    are_years = 1700 < values[0] < 2100
    is_telling = values[0] in (0, 1) or (len(values) > MOST_NUMBERED_CLASSES and not are_years)
    return bool(is_telling and values[1] == values[0] + 1 and (np.diff(values) == 1).all())


def are_row_names(cells: Any, layout: Layout) -> bool:
    """Whether a column, of floats or of text, only says which row is which, or whose."""
    is_nameless = layout.has_header and cells.name in layout.unnamed
    if is_nameless and cells.name == layout.used_names[0]:
        return True
    if len(cells) < _LEAST_COUNTED_ROWS:
        return False
    is_called_so = _IDENTIFIER.fullmatch(cells.name) is not None
    if cells.dtype.kind == "f":
        is_counter = is_called_so or cells.name in layout.unnamed or _COUNTER.fullmatch(cells.name)
        if is_counter and counts_upwards(cells):
            return True
        if not (is_called_so or is_nameless) or (cells.dropna() % 1).any():
            return False
    count = cells.count()
    distinct = len(cells.cat.categories) if cells.dtype == "category" else cells.nunique()
    if count >= _LEAST_COUNTED_ROWS and distinct > 0.9 * count:  # names may repeat now and then
        return True
    if is_called_so:
        return bool(distinct > MOST_NUMBERED_CLASSES)
    return cells.dtype.kind != "f" and distinct > max(_MOST_RARE_WORDS, count / _LEAST_ROWS_A_WORD)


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
    if not literal:
        refuse_second_spellings(words)
    return words


def class_labels(target: Any, cells: Any, asked: bool) -> tuple[Any, dict[int, str]]:
    """The labels to train on, and how the file spells those that are whole numbers."""
    count = target.nunique()
    if count == 1:
        raise ValueError(
            f"every row has the same label in column {target.name!r}. Name another column "
            "with --target, or pass --task outliers."
        )
    is_scattered = not asked and count > max(MOST_NUMBERED_CLASSES, len(target) / 2)
    if count > MOST_CLASSES or is_scattered or 2 < count == len(target):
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
