"""What a cell's text stands for: a number as people write one, a word, or nothing."""

import re
import unicodedata
from collections.abc import Mapping, Sequence
from functools import cache
from typing import Any

import numpy as np
import pandas as pd

from .._types import Array

_MISSING = ("", "?", "-", "--", ".", "na", "n/a", "#n/a", "<na>", "nan", "null", "none", "\\n")
# As words, "-" and "none" are answers, and "Na" is sodium.
MISSING_WORDS = ("", "?", "NA", "N/A", "n/a", "#N/A", "<NA>", "NaN", "nan", "NULL", "null")
_OTHER_MARK = {".": ",", ",": "."}
_TO_ASCII = {ord("−"): ord("-"), **{wide: wide - 0xFEE0 for wide in range(0xFF01, 0xFF5F)}}
_WITH_UNIT = re.compile(r"\W{0,3}\d[\d,]*[.,]\d+\s?\D{0,6}")
_CURRENCY = re.compile(r"^([-+]?)[$€£¥₹]\s?|\s?[$€£¥₹]$")
_YEAR, _MONTH = r"[12]\d{3}", r"[^\W\d]{3,9}\.?"
_DATES = (
    rf"{_YEAR}[-/.年]\d\d?[-/.月]\d\d?日?",
    rf"{_YEAR}[-/](0\d|1[0-2])",
    rf"\d\d?[-/.] ?\d\d?[-/.] ?{_YEAR}",
    r"\d\d?/\d\d?/\d\d|\d\d[-.]\d\d[-.]\d\d",
    rf"\d\d?\.? {_MONTH},? {_YEAR}|\d\d?-{_MONTH}-\d{{2,4}}|{_MONTH} \d\d?,? {_YEAR}",
)
_DATE = re.compile(rf"({_MONTH},? )?({'|'.join(_DATES)})((T|,? )\d\d?:\d\d.*)?")


def tidy(text: str) -> str:
    """Return the text without stray spaces, and with each accented letter in one form."""
    return unicodedata.normalize("NFC", " ".join(text.split()).strip("\u200b\ufeff"))


def fold(text: str) -> str:
    """Return a name or word without its case, spaces, underscores and final full stop."""
    plain = unicodedata.normalize("NFKC", text).casefold().replace("_", " ")
    return "".join(plain.split()).removesuffix(".")


def is_missing(text: str) -> bool:
    return text.strip().lower() in _MISSING


@cache
def _number_pattern(decimal: str) -> re.Pattern[str]:
    grouped = rf"[1-9]\d{{0,2}}(?:[{_OTHER_MARK[decimal]}'’\s]\d{{3}})+"
    fraction = rf"[{decimal}]\d*"
    return re.compile(
        rf"([-+]?)({grouped}|\d+|(?=[{decimal}]\d))({fraction})?([eE][-+]?\d+)?\s?(%?)"
    )


def parse_number(text: str, decimal: str) -> float | None:
    """Return the number that `text` stands for, or None.

    It may have grouped thousands, a currency or a per cent sign.
    """
    text = text.strip().translate(_TO_ASCII)
    if text.startswith("(") and text.endswith(")"):  # an accountant's minus
        text = f"-{text[1:-1]}"
    elif text.endswith("-"):  # and a ledger's
        text = f"-{text[:-1]}"
    match = _number_pattern(decimal).fullmatch(_CURRENCY.sub(r"\1", text))
    if match is None:
        return None
    sign, whole, fraction, exponent, percent = match.groups("")
    digits = "".join(filter(str.isdigit, whole))
    return float(f"{sign}0{digits}.{fraction[1:]}{exponent}") / (100 if percent else 1)


def decimal_marks(text: str) -> list[str]:
    """Return the decimal marks under which `text` reads as a number."""
    return [mark for mark in ".," if parse_number(text, mark) is not None]


def is_number(text: str) -> bool:
    is_plain = text.removeprefix("-").replace(",", ".").replace(".", "", 1).isdecimal()  # quick
    return is_plain or bool(decimal_marks(text))


def is_date(text: str) -> bool:
    """Return whether `text` is a date, in any order of day and month, perhaps with a time."""
    return _DATE.fullmatch(text) is not None


def meaning(text: str) -> str | float:
    """Return the key by which words match, so that "YORK" finds "York" and "0,50" finds "0.5"."""
    marks = decimal_marks(text)
    return parse_number(text, marks[0]) or 0.0 if marks else fold(text)


def refusal(cells: Any, bad: Any, problem: str) -> ValueError:
    """Return an error that names the first bad cell. The index of `cells` numbers the rows."""
    places = np.flatnonzero(bad)
    text = cells.iloc[places[0]]
    shown = "the empty cell" if pd.isna(text) else repr(str(text).strip()[:40])
    return ValueError(f"row {cells.index[places[0]]}, column {cells.name!r}: {shown} {problem}")


def refuse_gaps(columns: list[Any], advice: str) -> None:
    """Raise an error that names the first missing value in the file, if there is one."""
    gaps = [(cells.isna().idxmax(), place) for place, cells in enumerate(columns) if cells.hasnans]
    if gaps:
        row, place = min(gaps)
        cells = columns[place]
        words = f' If "NA" or "?" is a word here, train with --text {cells.name!r}.'
        raise ValueError(
            f"row {row}, column {cells.name!r}: the value is missing. {advice}"
            + words * (cells.dtype.kind != "f")
        )


def is_blank(cells: Any) -> Any:
    return (
        cells.isna()
        if cells.dtype.kind in "iuf"
        else cells.isna() | cells.astype(str).str.isspace()
    )


def without_empty_rows(frame: Any) -> Any:
    empty = frame.index
    for name in sorted(frame, key=lambda name: frame[name].dtype.kind not in "iuf"):
        empty = empty[is_blank(frame[name] if len(empty) == len(frame) else frame[name][empty])]
        if empty.empty:
            return frame
    return frame.drop(empty)


def _distinct(cells: Any, decimal: str = ".") -> tuple[Any, list[str]]:
    """Return each cell's place among the distinct texts, and those texts, with "" at the end."""
    if cells.dtype == "category":
        codes, texts = cells.array.codes, cells.array.categories
    else:
        codes, texts = pd.factorize(cells)
    texts = [t if type(t) is str else str(t).replace(".", decimal) for t in texts.tolist()]
    return codes, [*texts, ""]


def _parse_all(texts: list[str], decimal: str) -> Array:
    """Return the texts as numbers, with NaN for a missing value and infinity for any other word."""
    plain = texts if decimal == "." else [t.replace(".", "!").replace(",", ".") for t in texts]
    values = np.array(pd.to_numeric(np.array(plain, dtype=object), errors="coerce"), dtype=float)
    for place in np.flatnonzero(np.isnan(values)):
        if not is_missing(texts[place]):
            value = parse_number(texts[place], decimal)
            values[place] = np.inf if value is None else value
    return values


def _may_be_decimals(texts: list[str], decimal: str) -> Any:
    """Return which texts could have either decimals or thousands, as 1,234 among 0.5 and 2.25."""
    other = _OTHER_MARK[decimal]
    marked = [text for text in texts if decimal in text]
    if not marked or any(other in text for text in marked):
        return np.zeros(len(texts), dtype=bool)
    return np.array([other in text and len(decimal_marks(text)) == 2 for text in texts])


def is_mostly_numbers(counts: Mapping[Any, int]) -> bool:
    """Return whether most filled cells are numbers, given how often each text occurs.

    "3.5 kg" counts as one, so that measurements are never taken for words.
    """
    filled = numeric = 0
    for cell, count in counts.items():
        if not is_missing(text := str(cell)):
            filled += count
            if not text[0].isalpha() and (is_number(text) or _WITH_UNIT.fullmatch(text)):
                numeric += count
    return 2 * numeric >= filled > 0


def holds_numbers(cells: Any) -> bool:
    return cells.dtype.kind in "iuf" or is_mostly_numbers(cells.value_counts(sort=False))


def to_numbers(cells: Any, decimal: str, advice: str = "Correct it.") -> Any:
    """Return a column as floats, with NaN where a value is missing. Any other text is an error."""
    if cells.dtype.kind in "iuf":
        values = cells.to_numpy(dtype=float)
    else:
        codes, texts = _distinct(cells, decimal)
        values = _parse_all(texts, decimal)[codes]
        if (unsure := _may_be_decimals(texts, decimal)).any():
            raise refusal(cells, unsure[codes], "may have decimals or thousands. Rewrite it.")
    if (bad := np.isinf(values)).any():
        other = _OTHER_MARK[decimal]
        if parse_number(str(cells.iloc[bad.argmax()]), other) not in (None, np.inf, -np.inf):
            advice = f"Its decimal mark is not {decimal!r}: correct it, or pass --decimal {other}"
        raise refusal(cells, bad, f"is not a number, in a column of numbers. {advice}")
    return pd.Series(values, index=cells.index, name=cells.name, copy=False)


def to_weights(cells: Any, decimal: str) -> Any:
    weights = to_numbers(cells, decimal)
    if (weights < 0).any():
        raise refusal(cells, weights < 0, "is negative, and cannot be a weight. Correct it.")
    return weights


def to_words(cells: Any, literal: bool = False, known: Sequence[str] = ()) -> Any:
    """Return a column as categories, spelt as the `known` ones where only the typing differs.

    If `literal`, every difference counts, and "NA" and its like are words too.
    """
    codes, texts = _distinct(cells)
    missing = ("",) if literal else MISSING_WORDS
    words = [None if (word := tidy(text)) in missing else word for text in texts]
    if known and not literal and (strangers := set(filter(None, words)).difference(known)):
        alike = pd.Series(known, map(meaning, known), object)
        spellings = alike[~alike.index.duplicated(keep=False)].to_dict()  # two are no match
        words = [spellings.get(meaning(w), w) if w and w in strangers else w for w in words]
    places, distinct = pd.factorize(np.array(words, dtype=object))
    categories = pd.Categorical.from_codes(places[codes], pd.Index(distinct, dtype=object))
    return pd.Series(categories, index=cells.index, name=cells.name)


def refuse_second_spellings(words: Any) -> None:
    """Raise if two categories differ only in their typing.

    York and YORK are one word, but the genotypes AA and Aa are two, so only the user can decide.
    """
    if len(set(map(fold, words.cat.categories))) == len(words.cat.categories):
        return
    commonest: dict[str, str] = {}
    for word in words.value_counts().index:
        if (usual := commonest.setdefault(fold(word), word)) != word:
            advice = f"Spell them alike, or pass --text {words.name!r} if they do differ."
            raise refusal(words, words == word, f"looks like {usual!r}. {advice}")
