"""Decides which of a training table's columns are features, and how each is read.

The kinds are those of `kind_of`, "literal" for words that count as they stand, and "row names".
"""

import warnings
from collections.abc import Callable
from functools import partial
from typing import Any

import numpy as np

from .._wording import listed, option_for
from ..table.cells import to_distinct_words, to_numbers, to_words
from ..table.kinds import counts_upwards, is_called_identifier, kind_of, spread_sample, unit_of
from ..table.read.layout import Layout
from .roles import are_row_names, is_margin

_DECLARED = {"categories": "literal", "numbers": "numbers", "dates": "dates"}


def _given_kind(name: str, kind: str, layout: Layout, named: dict[str, list[str]]) -> str:
    """Return the kind that the options or the file's format give a column, or else this one."""
    kind = _DECLARED.get(layout.declared.get(name, ""), kind)
    if name in named["free_text"]:
        return "sentences"
    if name in named["keep"] and kind in ("dates", "sentences", "digits"):
        kind = "words"
    return "literal" if name in named["text"] and kind != "dates" else kind


def first_kinds(layout: Layout, named: dict[str, list[str]]) -> dict[str, str]:
    """Return the kind of each column that has no other use, as its first cells show it."""
    others = {*named["ignore"], *named["target"], *named["group"], *named["weight"]}
    names = (name for name in layout.names if name not in others)
    names = (name for name in names if name in named["keep"] or not is_margin(name, layout))
    return {name: _given_kind(name, kind_of(layout.sample[name]), layout, named) for name in names}


def _may_name_rows(numbers: Any, layout: Layout) -> list[str]:
    """Return the few columns of numbers that have to be looked at one by one."""
    rises = (np.diff(numbers.iloc[:2].to_numpy(), axis=0) == 1).any(axis=0)
    is_first = numbers.columns == layout.used_names[0]
    nameless = layout.unnamed if layout.has_header else ()
    return [
        name
        for name, is_suspect in zip(numbers.columns, rises | is_first, strict=True)
        if is_suspect
        or name in nameless
        or layout.declared.get(name) == "index"
        or is_called_identifier(name)
    ]


def final_kinds(
    cells: Any, layout: Layout, kinds: dict[str, str], named: dict[str, list[str]]
) -> dict[str, str]:
    """Return the kinds as all the rows show them, with those that only name the rows found."""
    features, kinds = cells[list(kinds)], kinds.copy()
    numbers, texts = features.select_dtypes(float), features.select_dtypes(exclude=float)
    is_empty = numbers.isna().to_numpy(bool).all(axis=0)
    kinds |= dict(
        zip(numbers.columns, np.where(is_empty, "empty", "numbers").tolist(), strict=True)
    )
    candidates = {name: numbers[name] for name in _may_name_rows(numbers, layout)}
    for name, column in texts.items():
        kind = kind_of(spread_sample(column))
        if kind == "empty" and to_words(column).notna().any():
            kind = "words"
        kinds[name] = _given_kind(name, kind, layout, named) if column.notna().any() else "empty"
        if kinds[name] in ("words", "codes", "literal", "digits"):
            candidates[name] = column
    is_alone = sum(kind not in ("empty", "dates") for kind in kinds.values()) == 1
    for name, column in candidates.items():
        # A lone 1, 2, 3 … is the axis of a curve.
        is_axis = is_alone and kinds[name] == "numbers"
        may_be_bits = kinds[name] == "digits" and not is_called_identifier(name)
        if name in named["keep"] or kinds[name] == "empty" or is_axis or may_be_bits:
            continue
        if are_row_names(column, layout):
            kinds[name] = "row names"
        elif counts_upwards(column):
            message = "counts up with the rows, and is used. If it only numbers them, leave it out"
            warnings.warn(f"column {name!r} {message} with --ignore.", stacklevel=1)
    return kinds


def _numbers(cells: Any, decimal: str) -> Any:
    advice = f"Correct it, or pass {option_for('--text', cells.name)} if it holds categories."
    return to_numbers(cells, decimal, unit_of(spread_sample(cells)) or "", advice)


def _refuse_digits(cells: Any) -> None:
    raise ValueError(
        f"column {cells.name!r} holds strings of digits, such as bits, and not numbers. Give each "
        f"digit a column, or pass {option_for('--ignore', cells.name)}."
    )


def conversions_for(kinds: dict[str, str], decimal: str) -> dict[str, Callable[[Any], Any]]:
    """Return the function that turns text into a feature, for each column that is to be one."""
    conversions: dict[str, Callable[[Any], Any]] = {
        "numbers": partial(_numbers, decimal=decimal),
        "words": to_distinct_words,
        "codes": to_distinct_words,
        "literal": partial(to_words, literal=True),
        "sentences": lambda cells: cells.fillna("").astype(object),
        "digits": _refuse_digits,
    }
    return {name: conversions[kind] for name, kind in kinds.items() if kind in conversions}


def nothing_left(layout: Layout, kinds: dict[str, str]) -> ValueError:
    advice = ", as each is empty, ignored or has another use."
    if len(layout.names) == 1:
        advice = ". If they were not told apart, pass --delimiter."
    if names := [name for name, kind in kinds.items() if kind in ("row names", "dates")]:
        reasons = listed([f"{name!r} looks like {kinds[name]}" for name in names])
        advice = (
            f", as {reasons}. Pass {option_for('--keep', names[0])} to use its cells as "
            f"categories, or {option_for('--free-text', names[0])} to use their words."
        )
    return ValueError(f"no column is left to learn from{advice}")
