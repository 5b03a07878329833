"""Finds the columns that options name, and those that a file's layout shows to be no features."""

import re
from difflib import get_close_matches
from typing import Any

from ..table.cells import fold, refusal
from ..table.kinds import identifies_rows
from .layout import Layout

_TOTAL = re.compile("((grand)?totals?|sum|summe|gesamt|mean|average):?")


def find_column(layout: Layout, wanted: str, option: str) -> str:
    """Return the column with this name or, failing that, at this position from 1."""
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


def are_row_names(cells: Any, layout: Layout) -> bool:
    """Return whether a column of floats or text only identifies the rows, or their owners."""
    is_unnamed = cells.name in layout.unnamed
    is_nameless = layout.has_header and is_unnamed
    is_first = cells.name == layout.used_names[0]
    return (is_nameless and is_first) or identifies_rows(cells, is_nameless, is_unnamed)


def refuse_totals(cells: Any) -> None:
    """Raise if the last row sums up the others, as it would train as a wild outlier."""
    last = cells.iloc[-1]
    if isinstance(last, str) and _TOTAL.fullmatch(fold(last)) and (cells == last).sum() == 1:
        raise refusal(cells.iloc[-1:], [True], "sums up the other rows. Remove the row.")
