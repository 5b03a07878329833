"""Finds the columns that options name, and those that a file's layout shows to be no features."""

from argparse import Namespace
from difflib import get_close_matches
from itertools import islice
from typing import Any

from .._wording import option_for
from ..table.cells import fold
from ..table.kinds import identifies_rows, kind_of
from ..table.read.layout import Layout

COLUMN_OPTIONS = "target", "ignore", "text", "free_text", "keep", "group", "weight"


def flag_of(option: str) -> str:
    return f"--{option}".replace("_", "-")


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


def is_margin(name: str, layout: Layout) -> bool:
    """Return whether a column has no name in the header, and little in it, as side notes have."""
    cells = layout.sample[name]
    return layout.has_header and name in layout.unnamed and 2 * cells.count("") > len(cells)


def named_columns(layout: Layout, options: Namespace) -> dict[str, list[str]]:
    """Return the columns that each option names. The default target is the last unused column."""
    named = {}
    for option in COLUMN_OPTIONS:
        wanted = getattr(options, option) or []
        wanted = [wanted] if isinstance(wanted, str) else wanted
        named[option] = list(dict.fromkeys(find_column(layout, w, flag_of(option)) for w in wanted))
    if not named["target"] and options.task != "outliers":
        taken = {*named["ignore"], *named["free_text"], *named["group"], *named["weight"]}
        free = (
            n for n in reversed(layout.used_names) if n not in taken and not is_margin(n, layout)
        )
        named["target"] = list(islice(free, 1))
    for name in set(named["target"]) - set(named["text"]):
        if (kind := layout.declared.get(name) or kind_of(layout.sample[name])) == "dates":
            raise ValueError(
                f"the target {name!r} holds dates. Name another column with --target, or "
                f"pass {option_for('--text', name)} to take them as classes."
            )
        if kind == "sentences" and not options.target:
            raise ValueError(
                f"the last column, {name!r}, holds free text. Name the target with --target."
            )
    return named


def are_row_names(cells: Any, layout: Layout) -> bool:
    """Return whether a column of floats or text only identifies the rows, or their owners."""
    is_unnamed = cells.name in layout.unnamed
    is_nameless = layout.has_header and is_unnamed
    is_first = cells.name == layout.used_names[0]
    is_index = (is_nameless and is_first) or layout.declared.get(cells.name) == "index"
    return is_index or identifies_rows(cells, is_nameless, is_unnamed)
