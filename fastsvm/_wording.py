"""Phrases that messages and summaries share."""

from collections.abc import Sequence
from typing import Any

_MOST_LISTED = 8


def listed(items: Sequence[Any], separator: str = ", ") -> str:
    """Return the first few items as text, and say how many more there are."""
    shown, more = separator.join(map(str, items[:_MOST_LISTED])), len(items) - _MOST_LISTED
    return f"{shown} and {more:,} more" if more > 0 else shown


def counted(count: int, noun: str) -> str:
    return f"{count:,} {noun}{'' if count == 1 else 's'}"


def option_for(flag: str, *names: str) -> str:
    """Return an option for each of these columns, which a shell passes on as it is written."""
    quoted = ("'" + name.replace("'", r"'\''") + "'" for name in names)
    return listed([flag + ("=" if text.startswith("'-") else " ") + text for text in quoted], " ")
