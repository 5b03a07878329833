"""What a cell's text stands for: a number as people write one, a word, or nothing."""

import re
import unicodedata
from collections.abc import Sequence
from typing import Any

import numpy as np
import pandas as pd

from .._wording import option_for

# As words, "-" and "none" are answers, and "Na" is sodium. Among numbers they are gaps too.
MISSING_WORDS = ("", "?", "NA", "N/A", "n/a", "#N/A", "<NA>", "NaN", "nan", "NULL", "null")
MISSING_NUMBERS = frozenset([*MISSING_WORDS, "-", "--", ".", "None", r"\N"])
_MISSING = frozenset(map(str.lower, MISSING_NUMBERS))
_OTHER_MARK = {".": ",", ",": "."}
_TO_ASCII = {ord("−"): ord("-"), **{wide: wide - 0xFEE0 for wide in range(0xFF01, 0xFF5F)}}
_WITH_UNIT = re.compile(
    r"(?P<sign>[-+]?)(?P<before>[^-+.,\d]\D{0,4}?)??"
    r"(?P<number>[-+]?[.,]?\d([\d.,'’\s]*\d)?[.,]?([eE][-+]?\d+)?)"
    r"\s?(?P<after>[^-+.,:\d\s]\D{0,11}((?<=[a-z])[23])?)?"
)
_INDIAN = r",\d\d(?=,)"  # the groups of 12,34,567
_NUMBER = {
    mark: re.compile(
        rf"([-+]?)([1-9]\d{{0,2}}(?:{_INDIAN})*(?:[{other}'’\s]\d{{3}})+|\d*)(?:[{mark}](\d*))?([eE][-+]?\d+)?"
    )
    for mark, other in _OTHER_MARK.items()
}
# Among numbers that are all this many times smaller, 1,234 may as well have decimals.
_FAR_LARGER = 10


def tidy(text: str) -> str:
    """Return the text without stray spaces, and with each accented letter in one form."""
    return unicodedata.normalize("NFC", " ".join(text.split()).strip("\u200b\ufeff"))


def fold(text: str) -> str:
    """Return a name or word without its case, spaces, underscores and final full stop."""
    plain = unicodedata.normalize("NFKC", text).casefold().replace("_", " ")
    return "".join(plain.split()).removesuffix(".")


def is_missing(text: str) -> bool:
    return text.strip().lower() in _MISSING


def is_symbol(unit: str) -> bool:
    """Return whether a unit is none, per cent or a currency sign, which people often leave out."""
    return all(each == "%" or unicodedata.category(each) == "Sc" for each in unit)


def split_unit(text: str) -> tuple[str, str]:
    """Return the number in a text and the unit around it, or two empty texts if it has none."""
    text = text.strip().translate(_TO_ASCII)
    if text.startswith("(") and text.endswith(")"):  # an accountant's minus
        text = f"-{text[1:-1]}"
    elif text.endswith("-"):  # and a ledger's
        text = f"-{text[:-1]}"
    match = _WITH_UNIT.fullmatch(text)
    before = (match and match["before"]) or ""
    if not match or not (is_symbol(before[-1:]) or before[-1].isspace()):  # A12 is a code
        return "", ""
    return match["sign"] + match["number"], before.strip() + (match["after"] or "")


def parse_number(text: str, decimal: str, unit: str = "") -> float | None:
    """Return the number that `text` stands for, or None. It may be written with this unit."""
    number, own = split_unit(text)
    match = number and _NUMBER[decimal].fullmatch(number)
    if not match or not (
        own in ("", unit, unit.removesuffix("s")) or (not unit and is_symbol(own))
    ):
        return None
    sign, whole, fraction, exponent = match.groups("")
    digits = "".join(filter(str.isdigit, whole))
    return float(f"{sign}0{digits}.{fraction}{exponent}") / (100 if own == "%" else 1)


def decimal_marks(text: str) -> list[str]:
    """Return the decimal marks under which `text` reads as a number, with no unit but a symbol."""
    return [mark for mark in ".," if parse_number(text, mark) is not None]


def is_number(text: str) -> bool:
    is_plain = text.removeprefix("-").replace(",", ".").replace(".", "", 1).isdecimal()  # quick
    return is_plain or (not text[:1].isalpha() and bool(decimal_marks(text)))


def is_measure(text: str) -> bool:
    """Return whether `text` is a number, perhaps with a unit. "Column 2" is not."""
    if is_number(text):
        return True
    number, unit = split_unit(text)
    return bool(unit) and is_number(number) and not (text[0].isalpha() and number.isdecimal())


def meaning(text: str) -> str | float:
    """Return the key by which words match, so that "YORK" finds "York" and "0,50" finds "0.5"."""
    marks = decimal_marks(text)
    return parse_number(text, marks[0]) or 0.0 if marks else fold(text)


def refusal(cells: Any, bad: Any, problem: str) -> ValueError:
    """Return an error that names the first bad cell. The index of `cells` numbers the rows."""
    place = np.flatnonzero(bad)[0]
    text = repr(str(cells.iloc[place]).strip()[:40])
    return ValueError(f"row {cells.index[place]}, column {cells.name!r}: {text} {problem}")


def _distinct(cells: Any) -> tuple[Any, list[str]]:
    """Return each cell's place among the distinct texts, and those texts, with "" at the end."""
    codes, texts = pd.factorize(cells)
    return codes, [*map(str, texts.tolist()), ""]


def parse_numbers(cells: Any, decimal: str, unit: str = "") -> Any:
    """Return a column's numbers, with NaN for a missing value and infinity for any other word."""
    if cells.dtype.kind in "iuf":
        return cells.to_numpy(dtype=float)
    codes, texts = _distinct(cells)
    plain = texts if decimal == "." else [t.replace(".", "!").replace(",", ".") for t in texts]
    values = np.array(pd.to_numeric(np.array(plain, dtype=object), errors="coerce"), dtype=float)
    for place in np.flatnonzero(np.isnan(values)):
        if not is_missing(texts[place]):
            value = parse_number(texts[place], decimal, unit)
            values[place] = np.inf if value is None else value
    return values[codes]


def _refuse_two_readings(cells: Any, values: Any, decimal: str, unit: str) -> None:
    """Raise for a number written unlike the others, as 950 among 12k, or 1,234 among 0.5."""

    def have(part: str) -> Any:
        return cells.str.contains(part, regex=False, na=False).to_numpy(bool)

    sizes = np.nan_to_num(np.abs(values))
    if unit == "%" or not is_symbol(unit):
        has_unit = have(unit.removesuffix("s")[-1:] or unit)
        if has_unit.any() and (bare := ~has_unit & (sizes > (unit == "%"))).any():
            raise refusal(cells, bare, f"lacks the unit {unit!r} that the others have. Add it.")
    marked, grouped = have(decimal), have(_OTHER_MARK[decimal])
    is_unsure = marked.any() and grouped.any() and not (marked & grouped).any()
    if is_unsure and sizes[grouped].min() > _FAR_LARGER * sizes[~grouped].max():
        raise refusal(cells, grouped, "may have decimals or thousands. Rewrite it.")


def to_numbers(cells: Any, decimal: str, unit: str = "", advice: str = "Correct it.") -> Any:
    """Return a column as floats, with NaN where a value is missing. Any other text is an error."""
    values = parse_numbers(cells, decimal, unit)
    if (bad := np.isinf(values)).any():
        other = _OTHER_MARK[decimal]
        if parse_number(str(cells.iloc[bad.argmax()]), other, unit) not in (None, np.inf, -np.inf):
            would_do = not np.isinf(parse_numbers(cells, other, unit)).any()
            remedy = f"Pass --decimal {other}" if would_do else "Correct it."
            advice = f"Its decimal mark is not {decimal!r}. {remedy}"
        numbers = f"numbers in {unit!r}" if unit else "numbers"
        raise refusal(cells, bad, f"is not a number, in a column of {numbers}. {advice}")
    if cells.dtype.kind not in "iuf":
        _refuse_two_readings(cells, values, decimal, unit)
    return pd.Series(values, index=cells.index, name=cells.name, copy=False)


def to_words(cells: Any, literal: bool = False, known: Sequence[str] = ()) -> Any:
    """Return a column as categories, spelt as the `known` ones where only the typing differs.

    If `literal`, every difference counts, and "NA" and its like are words too.
    """
    codes, texts = _distinct(cells)
    missing = {""} if literal else set(MISSING_WORDS).difference(known)
    words = [None if (word := tidy(text)) in missing else word for text in texts]
    if known and not literal and (strangers := set(filter(None, words)).difference(known)):
        alike = pd.Series(known, map(meaning, known), object)
        spellings = alike[~alike.index.duplicated(keep=False)].to_dict()  # two are no match
        words = [spellings.get(meaning(w), w) if w and w in strangers else w for w in words]
    places, distinct = pd.factorize(np.array(words, dtype=object))
    categories = pd.Categorical.from_codes(places[codes], pd.Index(distinct, dtype=object))
    return pd.Series(categories, index=cells.index, name=cells.name)


def to_distinct_words(cells: Any) -> Any:
    """Return a column as categories, and raise if two of them differ only in their typing.

    York and YORK are one word, but the genotypes AA and Aa are two, so only the user can decide.
    """
    words = to_words(cells)
    commonest: dict[str, str] = {}
    for word in words.value_counts().index:
        if (usual := commonest.setdefault(fold(word), word)) != word:
            advice = f"Spell them alike, or pass {option_for('--text', cells.name)} if they differ."
            raise refusal(words, words == word, f"looks like {usual!r}. {advice}")
    return words
