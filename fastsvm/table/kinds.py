"""Decides what a table's columns hold, and which of them only name the rows."""

import re
from collections import Counter
from typing import Any, Literal

import numpy as np

from .cells import is_date, is_missing, is_mostly_numbers, is_number

# Whole numbers with more distinct values than this are taken as a quantity.
MOST_NUMBERED_CLASSES = 20
# In fewer rows than this, a true feature may well count upwards.
_LEAST_COUNTED_ROWS = 5
# So many words, with so few rows each, name customers or patients: a model would learn who
# they are, score well on them, and know nothing of the next one.
_MOST_RARE_WORDS, _LEAST_ROWS_A_WORD = 100, 5
_IDENTIFIER = re.compile(r"(?i:(.*[ _.])?id|index|row(name|id)?s?|#)|.*[a-z](Id|ID)")
_COUNTER = re.compile(
    r"(?i).*id|(.*[ _.])?(n[or]?|num(ber)?|idx|key|seq|serial|obs(ervation)?|record|case|sample|"
    r"subject|patient|item|entry|line|番号)\.?"
)
_CODE = re.compile(r"[^\W\d].*\d.*|\d+[-/]?[A-Z]+\d.*")
# Sentences have about this many words or more, and differ from row to row.
_LEAST_WORDS = 5


def kind_of(
    sample: list[str],
) -> Literal["empty", "numbers", "codes", "dates", "sentences", "words"]:
    """Return what a sample of a column's cells holds.

    Codes, such as tickets and part numbers, may be mostly digits. Among numbers, one or two cells
    that look like codes are taken for typing errors.
    """
    counts = Counter(text for text in sample if not is_missing(text))
    if not counts:
        return "empty"
    others = [text for text in counts if not text.isdecimal()]
    are_codes = not any(map(is_number, others)) and len(list(filter(_CODE.fullmatch, others))) > 2
    if is_mostly_numbers(counts) and not are_codes:
        return "numbers"
    if 2 * sum(count for text, count in counts.items() if is_date(text)) > counts.total():
        return "dates"
    is_varied = len(counts) > max(_LEAST_WORDS, len(sample) / 2)
    if is_varied and np.median([len(text.split()) for text in counts]) >= _LEAST_WORDS:
        return "sentences"
    return "codes" if are_codes else "words"


def counts_upwards(numbers: Any) -> bool:
    if numbers.dtype.kind != "f" or len(numbers) < _LEAST_COUNTED_ROWS:
        return False
    values = numbers.to_numpy()
    are_years = 1700 < values[0] < 2100
    is_telling = values[0] in (0, 1) or (len(values) > MOST_NUMBERED_CLASSES and not are_years)
    return bool(is_telling and values[1] == values[0] + 1 and (np.diff(values) == 1).all())


def identifies_rows(cells: Any, is_nameless: bool = False, may_count: bool = False) -> bool:
    """Return whether a column of floats or text only identifies the rows, or their owners.

    It `is_nameless` if a header leaves its name blank, and `may_count` the rows if it has no name.
    """
    if len(cells) < _LEAST_COUNTED_ROWS:
        return False
    is_called_so = _IDENTIFIER.fullmatch(cells.name) is not None
    if cells.dtype.kind == "f":
        is_counter = is_called_so or may_count or _COUNTER.fullmatch(cells.name)
        if is_counter and counts_upwards(cells):
            return True
        if not (is_called_so or is_nameless) or (cells.dropna() % 1).any():
            return False
    count = int(cells.count())
    distinct = len(cells.cat.categories) if cells.dtype == "category" else cells.nunique()
    if count >= _LEAST_COUNTED_ROWS and distinct > 0.9 * count:  # names may repeat now and then
        return True
    if is_called_so:
        return bool(distinct > MOST_NUMBERED_CLASSES)
    return cells.dtype.kind != "f" and distinct > max(_MOST_RARE_WORDS, count / _LEAST_ROWS_A_WORD)
