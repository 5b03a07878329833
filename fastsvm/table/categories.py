"""How the cells of a categorical column are matched with the categories that were learnt.

Categories are stored as text. But the type of a column is an accident of its other rows: one gap
turns the code 1 into 1.0, and True into 1.0 as well. So a category that reads as a number is also
found under the texts that Python writes for that number in any other type.
"""

import reprlib
import warnings
from collections import defaultdict
from decimal import Decimal, InvalidOperation
from typing import Any

import numpy as np

from .._types import Indices

# The codes of cells that are in no category.
GAP, UNSEEN = -1, -2

_BOOLEANS = {"false": Decimal(0), "true": Decimal(1)}
# Codes are no longer than this, and float32 holds every power of ten up to it.
_MOST_DIGITS = 37


def _holds_only_text(column: Any) -> bool:
    """Return whether a column has one of pandas' string types, which need no conversion."""
    return column.dtype.name in ("string", "str")


def as_text(column: Any) -> Any:
    """Return a pandas column as text, with its gaps kept."""
    # By way of objects, or gaps would turn a categorical column's 1 into "1.0".
    return column.astype(object).astype("string")


def _number(text: str) -> Decimal | None:
    """Return the exact number that a category reads as, or None if it is a word."""
    try:
        number = _BOOLEANS[text.lower()] if text.lower() in _BOOLEANS else Decimal(text)
    except InvalidOperation:
        return None
    return number if number.is_finite() and abs(number.adjusted()) <= _MOST_DIGITS else None


def _spellings(number: Decimal) -> list[str]:
    """Return the texts of a number as an int, a float and a bool, as far as each can hold it."""
    value = float(number)
    if number == (whole := int(number)):
        others = [str(value)] if value == whole else []
        return [str(whole), *others, *([str(bool(whole))] if whole in (0, 1) else [])]
    single = np.float32(value)
    of_single = [str(single), str(float(single))]
    return of_single if str(value) in of_single else [str(value)]


def other_spellings(categories: list[str]) -> dict[str, str]:
    """Return the category that each further text stands for. None of these texts is a category."""
    claims = defaultdict(list)
    for category in categories:
        if (number := _number(category)) is not None:
            spellings = _spellings(number)
            for text in dict.fromkeys(spellings):
                claims[text].append((category, category in spellings))
    known, found = set(categories), {}
    for text, claimants in claims.items():
        # 1.0 is "1" rather than "01", but nothing chooses between "01" and "001".
        plain = [category for category, is_plain in claimants if is_plain]
        if text not in known and (plain or len(claimants) == 1):
            found[text] = plain[0] if plain else claimants[0][0]
    return found


def count_categories(column: Any) -> Any:
    """Return the number of rows in each category of a training column, sorted by category."""
    cells = column.dropna().astype(object)
    counts = as_text(cells).astype(object).value_counts().sort_index()
    if all(isinstance(cell, str) for cell in cells.unique()):
        return counts
    # A column of mixed types may hold one category as 1, as 1.0 and as "1".
    first: dict[str, str] = {}
    for text in counts.index:
        if (number := _number(text)) is not None and text in (spellings := _spellings(number)):
            first |= {spelling: text for spelling in spellings if spelling not in first}
    return counts.groupby(lambda text: first.get(text, text)).sum()


def category_codes(column: Any, places: dict[str, int]) -> Indices:
    """Return each cell's place among the categories, GAP or UNSEEN, and warn of the unseen ones."""
    codes, texts = (column if _holds_only_text(column) else as_text(column)).array.factorize()
    found = {text: places.get(text, UNSEEN) for text in texts.tolist()}
    if unseen := [text for text, place in found.items() if place == UNSEEN]:
        warnings.warn(
            f"Unseen categories in the column {column.name!r}: {reprlib.repr(unseen)}. They were "
            "not in the training data, and count as none of the known ones.",
            stacklevel=2,
        )
    return np.asarray(np.array([*found.values(), GAP])[codes])  # pandas gives a gap the code -1
