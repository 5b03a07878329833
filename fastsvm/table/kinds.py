"""Decides what a table's columns hold, and which of them only name the rows."""

import re
from collections import Counter
from typing import Any, Literal, TypeAlias

import dateutil.parser
import numpy as np

from .cells import MISSING_NUMBERS, is_missing, is_number, is_symbol, split_unit

Kind: TypeAlias = Literal["empty", "numbers", "digits", "codes", "dates", "sentences", "words"]

_SAMPLE_CELLS, _SAMPLE_DATES = 1000, 40
_NEARLY_ALL = 0.9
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
_PLAIN_NUMBERS = re.compile(r"(-?\d{1,7}([.,]\d+)?(e[-+]\d+)?\n)+")
_DIGITS = re.compile(r"[01]{8,}|\d{21,}")
# dateutil also takes "1.2.3" and "18-24". A date has a year, a month's name or three full parts.
_DATE_PARTS = re.compile(
    r"(?i)\b(1[5-9]|20)\d\d\W+\w|\w\W+(1[5-9]|20)\d\d\b|[a-z]{3}\W+\d\d|\d/\d+/\d\d"
    r"|^\d\d([-.]\d\d){2}(?![.\d])"
)
_JAPANESE_DATES = str.maketrans("年月", "//", "日")


def is_date(text: str) -> bool:
    """Return whether `text` is a date, in any order of day and month, perhaps with a time."""
    text = text.translate(_JAPANESE_DATES)
    try:
        return bool(_DATE_PARTS.search(text) and dateutil.parser.parse(text, ignoretz=True))
    except (ValueError, OverflowError):
        return False


def spread_sample(cells: Any) -> list[str]:
    """Return filled cells from all over a column, as text."""
    filled = cells.dropna()
    return [str(cell) for cell in filled.iloc[:: len(filled) // _SAMPLE_CELLS + 1].tolist()]


def unit_of(sample: list[str]) -> str | None:
    """Return the unit that a column's numbers share, which may be "", or None if it holds words.

    A column counts if it is half numbers, so that a fault in it is named. Whole numbers with a word
    may be answers or names instead, as "2 years", "4G" and "rig 12" are, so they need more.
    """
    counts = Counter(text for text in sample if not is_missing(text))
    units, fractions = Counter[str](), Counter[str]()
    for text, count in counts.items():
        number, unit = split_unit(text)
        units[unit] += count * is_number(number)
        fractions[unit] += count * (is_number(number) and not number.lstrip("-+").isdecimal())
    unit, total = max(units, key=units.__getitem__, default=""), counts.total()
    numeric = sum(units[own] if own == unit or is_symbol(own) else fractions[own] for own in units)
    if is_symbol(unit[-1:]) or fractions[unit]:
        return unit if 2 * numeric >= total > 0 else None
    is_varied = len(counts) > MOST_NUMBERED_CLASSES and units[unit] > _NEARLY_ALL * total
    if max(counts).startswith(unit):  # USD 1538 is an amount, unless it rises as INV 1001 does
        is_amount = is_varied and re.fullmatch("[A-Z]{3}", unit) and list(counts) != sorted(counts)
        return unit if is_amount else None
    return unit if is_varied or all(text.endswith(f" {unit}") for text in counts) else None


def kind_of(sample: list[str]) -> Kind:
    """Return what a sample of a column's cells holds.

    Codes, such as tickets and part numbers, may be mostly digits. Among numbers, one or two cells
    that look like codes are taken for typing errors. A string of digits, such as a fingerprint's
    bits, is not one number.
    """
    lines = "".join([f"{t}\n" for t in sample if t not in MISSING_NUMBERS])
    if _PLAIN_NUMBERS.fullmatch(lines):  # for speed
        return "numbers"
    counts = Counter(text for text in sample if not is_missing(text))
    if not counts:
        return "empty"
    if all(map(_DIGITS.fullmatch, counts)) and (min(counts)[0] == "0" or len(min(counts)) > 20):
        return "digits"
    others = [text for text in counts if not text.isdecimal()]
    are_codes = not any(map(is_number, others)) and len(list(filter(_CODE.fullmatch, others))) > 2
    if (unit := unit_of(sample)) or (unit is not None and not are_codes):
        return "numbers"
    commonest = dict(counts.most_common(_SAMPLE_DATES))
    if 2 * sum(n for text, n in commonest.items() if is_date(text)) > sum(commonest.values()):
        return "dates"
    is_varied = len(counts) > max(_LEAST_WORDS, len(sample) / 2)
    if is_varied and np.median([len(text.split()) for text in counts]) >= _LEAST_WORDS:
        return "sentences"
    return "codes" if are_codes else "words"


def is_called_identifier(name: str) -> bool:
    return _IDENTIFIER.fullmatch(name) is not None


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
    is_called_so = is_called_identifier(cells.name)
    if cells.dtype.kind == "f":
        is_counter = is_called_so or may_count or _COUNTER.fullmatch(cells.name)
        if is_counter and counts_upwards(cells):
            return True
        if not (is_called_so or is_nameless) or (cells.dropna() % 1).any():
            return False
    count = int(cells.count())
    enough = max(_MOST_RARE_WORDS, count / _LEAST_ROWS_A_WORD) if cells.dtype.kind != "f" else count
    if cells.iloc[: len(cells) // 4].nunique() > enough:  # counting them all is slow
        return True
    distinct = len(cells.cat.categories) if cells.dtype == "category" else cells.nunique()
    # Names may repeat now and then.
    if count >= _LEAST_COUNTED_ROWS and distinct > _NEARLY_ALL * count:
        return True
    if is_called_so:
        return bool(distinct > MOST_NUMBERED_CLASSES)
    return bool(distinct > enough)
