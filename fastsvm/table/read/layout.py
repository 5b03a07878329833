"""Works out a table's columns, first row of data and decimal mark, from its first rows."""

import warnings
from collections import Counter
from collections.abc import Collection
from dataclasses import dataclass, field
from functools import cached_property
from itertools import islice, zip_longest
from statistics import multimode

from ..cells import decimal_marks, split_unit
from .header import continues_header, count_titles, is_header, used_width
from .rows import Row, Sample

_ENOUGH_VOTES = 200  # for a decimal mark


@dataclass(frozen=True)
class Layout:
    sample: dict[str, Row]  # each column's first cells, by its name or else its number
    decimal: str = "."
    has_header: bool = True
    n_titles: int = 0  # rows above the table that are not empty
    n_skipped: int = 0  # rows above the data: titles, empty ones and the header
    unnamed: frozenset[str] = frozenset()
    declared: dict[str, str] = field(default_factory=dict)  # the kinds that the format states

    @cached_property
    def names(self) -> list[str]:
        return list(self.sample)

    @cached_property
    def used_names(self) -> list[str]:
        """The names, but for the empty columns that a spreadsheet leaves around a table."""
        return [name for name in self.names if name not in self.unnamed or any(self.sample[name])]


def _decimal_mark(rows: Sample, delimiter: str) -> str:
    votes, unsure = Counter[str](), None
    cells = ((n, cell) for n, row in rows.items() for cell in row if "." in cell or "," in cell)
    for number, cell in cells:
        if len(marks := decimal_marks(split_unit(cell)[0])) == 1:
            votes[marks[0]] += 1
        elif marks and ("," in cell or delimiter == ";"):
            unsure = unsure or f"row {number}: {cell!r} may have decimals or thousands."
        if votes.total() >= _ENOUGH_VOTES:
            break
    if unsure and not votes:
        raise ValueError(f"{unsure} Name the decimal mark, with `--decimal ,` or `--decimal .`")
    return max(votes, key=votes.__getitem__, default="," if delimiter == ";" else ".")


def by_name(header: Row, rows: list[Row], width: int) -> tuple[dict[str, Row], frozenset[str]]:
    """Return the rows' cells by their columns' distinct names, and the names that were made up."""
    if not rows:
        raise ValueError("the file has a header, and no rows of data.")
    columns, unnamed, seen = dict[str, Row](), set(), Counter[str]()
    padded = islice(zip_longest(header, *rows, fillvalue=""), width)
    for place, (cell, *cells) in enumerate(padded, 1):
        is_blank = not cell or cell.startswith("Unnamed: ")
        name = stem = (f"column {place}" if header else str(place)) if is_blank else cell
        while name in columns:
            seen[stem] += 1
            name = f"{stem} ({seen[stem] + 1})"
        columns[name] = cells
        if is_blank:
            unnamed.add(name)
    return columns, frozenset(unnamed)


def find_layout(
    sample: Sample,
    delimiter: str,
    decimal: str | None,
    header: bool | None,
    names: Collection[str],
    words: Collection[str],
) -> Layout:
    """Return a table's layout, in which `decimal` and `header` are worked out if they are None."""
    if not sample:
        raise ValueError("the file holds no data.")
    n_titles = count_titles(sample)
    first, *rows = list(sample.values())[n_titles:]
    if header is None:
        header = is_header(first, rows, names, words)
    if not header:
        first, rows = [], [first, *rows]
    while header and rows and continues_header(rows[0], rows[1:], words):
        number = list(sample)[-len(rows)]
        warnings.warn(f"row {number} is taken for units or names, and not for data.", stacklevel=1)
        pairs = zip_longest(first, rows.pop(0), fillvalue="")
        if len(set(first)) < len(first) or not all(first):
            first = [a if a == b else f"{a} {b}".strip() for a, b in pairs]
    width = max(multimode(map(len, rows)), default=0)
    if header and len(first) == width - 1 and any(used_width(row) == width for row in rows):
        first = ["", *first]  # R gives no name to its row names
    elif first[:1] == ["#"] and len(first) == width + 1:
        first = first[1:]  # NumPy writes a header as a comment
    columns, unnamed = by_name(first, rows, max(width, used_width(first)))
    data = dict(list(sample.items())[-len(rows) :])
    decimal = decimal or _decimal_mark(data, delimiter)
    return Layout(columns, decimal, header, n_titles, min(data) - 1, unnamed)
