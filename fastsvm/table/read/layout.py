"""Finds, from a table's first rows, where it begins, its header and its decimal mark."""

from collections import Counter
from collections.abc import Collection
from dataclasses import dataclass, field
from functools import cached_property
from itertools import islice, pairwise, zip_longest
from statistics import multimode
from typing import TypeAlias

import numpy as np

from ..cells import decimal_marks, is_missing, is_number, meaning, split_unit, tidy
from .rows import Rows

Row: TypeAlias = list[str]
Sample: TypeAlias = dict[int, Row]  # by the rows' numbers

# A sample has the first of these many rows. A wide table's ends sooner, but not before the second.
_SAMPLE_ROWS, _LEAST_ROWS, _SAMPLE_CELLS = 200, 10, 100_000
_ENOUGH_COLUMNS = 100  # at each end of a row, to judge it by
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


def sample_size(width: int) -> int:
    return min(_SAMPLE_ROWS, max(_LEAST_ROWS, _SAMPLE_CELLS // max(width, 1)))


def take_sample(rows: Rows) -> Sample:
    """Return the first rows that are not empty."""
    first = rows.take(np.flatnonzero(rows.filled())[: sample_size(rows.cells.num_columns)])
    return dict(zip(first.numbers.tolist(), first.texts(tidy), strict=True))


def _count(row: Row) -> int:
    return len(row) - row.count("")


def _used_width(row: Row) -> int:
    return next((place for place in range(len(row), 0, -1) if row[place - 1]), 0)


def is_remark(row: Row, n_columns: int) -> bool:
    """Return whether a row is a title or a note: it starts with a word, and ends half way or so."""
    is_narrow = 2 * _count(row) <= n_columns and 2 * _used_width(row) <= n_columns + 2
    return (
        is_narrow and _used_width(row) < n_columns and not is_number(next(filter(None, row), "0"))
    )


def _ends(row: Row) -> list[int]:
    places = range(len(row))
    return sorted({*places[:_ENOUGH_COLUMNS], *places[-_ENOUGH_COLUMNS:]})


def _columns(first: Row, body: list[Row]) -> list[tuple[str, Row, bool]]:
    """Return a row's cells, each with the filled cells below it and whether those are numbers."""
    found = []
    for at in _ends(first):
        below = [row[at] for row in body if at < len(row) and not is_missing(row[at])]
        n_numbers = sum(is_number(cell) or _is_measure(cell) for cell in below)
        found.append((first[at], below, 2 * n_numbers >= len(below) > 0))
    return found


def _is_measure(cell: str) -> bool:
    return cell[0].isdigit() and bool(split_unit(cell)[0])


def _is_all_words(row: Row) -> bool:
    return not any(is_number(row[at]) for at in _ends(row))


def _count_titles(sample: Sample) -> int:
    """Return how many rows stand above the table, which is the longest run of rows of one shape."""
    numbers, rows = list(sample), list(sample.values())
    for at in range(len(rows) // 2, 0, -1):
        above, row = rows[at - 1 : at + 1]
        if 2 * _count(row) <= _count(rows[at + 1]) if at + 1 < len(rows) else True:
            continue
        is_apart = numbers[at] > numbers[at - 1] + 1 or above[0].startswith("# ")
        names_groups = (
            len(above) == len(row) and _is_all_words(above) and 2 * _count(above) > _count(row)
        )
        is_wider = not names_groups and max(map(_count, rows[:at])) < _count(row)
        if (is_apart or is_wider) and _is_all_words(row):
            columns = _columns(row, rows[:at] + rows[at + 1 :])
            is_new = not any(cell in others for cell, others, _ in columns)
            if is_new and (is_wider or any(cell and numeric for cell, _, numeric in columns)):
                return at
    width, firsts = max(multimode(map(_used_width, rows))), Counter(row[0] for row in rows)
    are_titles = (is_remark(row, width) and firsts[row[0]] == 1 for row in rows[:-1])
    return [*are_titles, False].index(False)


def _values(cells: Row) -> list[float]:
    return [float(meaning(cell)) for cell in cells if is_number(cell)]


def _rises(values: list[float]) -> bool:
    return len(values) > 1 and all(a < b for a, b in pairwise(values))


def _are_names(numbers: list[tuple[str, Row]], body: list[Row]) -> bool:
    """Return whether these numbers in a first row name the columns of numbers beneath them.

    Wavelengths and years rise. So may a row of data by chance, but then its steps are uneven, and
    its values are like those below.
    """
    values = _values([cell for cell, _ in numbers])
    if not _rises(values) or all(_rises(_values(row)) for row in body[:5]):
        return False
    steps = Counter(round(b - a, 6) for a, b in pairwise(values))
    columns = (_values(below) or [value] for value, (_, below) in zip(values, numbers, strict=True))
    strangers = sum(not min(c) <= v <= max(c) for v, c in zip(values, columns, strict=True))
    is_even = len(values) > 2 and max(steps.values()) > 0.9 * steps.total()
    return is_even or 2 * strangers > len(values)


def _is_header(first: Row, body: list[Row], names: Collection[str], words: Collection[str]) -> bool:
    named = [cell for cell in first if cell]
    if any(cell in names and not is_number(cell) for cell in named):
        return True
    if len(named) > 2 and named == [str(place) for place in range(len(named))]:
        # pandas' names, unless a short row of whole numbers may have come out so by chance.
        return len(named) > 5 or not all(cell.isdecimal() for row in body for cell in row)
    if names and sum(cell in names for cell in named) > max(len(names) / 2, 2):
        return True
    if not body:
        return not any(is_number(cell) or cell in words for cell in named)
    over_numbers, are_known = [], []
    for cell, below, is_numeric in _columns(first, body):
        if is_numeric and not is_missing(cell):
            over_numbers.append((cell, below))
        elif (
            not is_numeric
            and cell
            and (0 < 2 * len(set(below)) <= len(below) or cell in [*below, *words])
        ):
            are_known.append(cell in below or cell in words)
    numbers = [
        (cell, below) for cell, below in over_numbers if is_number(cell) or _is_measure(cell)
    ]
    if 2 * len(numbers) < len(over_numbers):
        return True
    is_new = not any(are_known) and (bool(are_known) or len(numbers) < len(over_numbers))
    return is_new and (
        not numbers or (all(is_number(c) for c, _ in numbers) and _are_names(numbers, body))
    )


def _continues_header(row: Row, body: list[Row]) -> bool:
    """Return whether a row under a header has words over numbers, as a row of units has."""
    if not body or not _is_all_words(row):
        return False
    columns = [column for column in _columns(row, body) if not is_missing(column[0])]
    is_new = not any(cell in below or _is_measure(cell) for cell, below, _ in columns)
    n_numeric = sum(is_numeric for _, _, is_numeric in columns)
    return is_new and (n_numeric > 1 or n_numeric == len(columns) == 1 < len(row))


def _decimal_mark(rows: Sample, delimiter: str) -> str:
    cells = ((n, cell) for n, row in rows.items() for cell in row if "." in cell or "," in cell)
    marked = ((n, cell, decimal_marks(split_unit(cell)[0])) for n, cell in cells)
    votes: Counter[str] = Counter()
    unsure = None
    for number, cell, marks in marked:
        if len(marks) == 1:
            votes[marks[0]] += 1
        elif marks and ("," in cell or delimiter == ";"):
            unsure = unsure or f"row {number}: {cell!r} may have decimals or thousands."
        if votes.total() >= _ENOUGH_VOTES:
            break
    if unsure and not votes:
        raise ValueError(f"{unsure} Name the decimal mark, with `--decimal ,` or `--decimal .`")
    return votes.most_common(1)[0][0] if votes else "," if delimiter == ";" else "."


def by_name(
    header: Row, rows: Collection[Row], width: int
) -> tuple[dict[str, Row], frozenset[str]]:
    """Return the rows' cells by their columns' distinct names, and the names that were made up."""
    columns, unnamed, seen = dict[str, Row](), set(), Counter[str]()
    for place, (cell, *cells) in enumerate(
        islice(zip_longest(header, *rows, fillvalue=""), width), 1
    ):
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
    """Return a table's layout, in which `decimal` and `header` are worked out if they are None.

    A model's column `names` and the `words` of its categories help to recognise a header.
    """
    if not sample:
        raise ValueError("the file holds no data.")
    n_titles = _count_titles(sample)
    numbers, (first, *rows) = list(sample)[n_titles:], list(sample.values())[n_titles:]
    if header is None:
        header = _is_header(first, rows, names, words)
    while header and rows and _continues_header(rows[0], rows[1:]):
        more = rows.pop(0)
        if len(set(first)) < len(first) or not all(first):
            pairs = zip_longest(first, more, fillvalue="")
            first = [a if a == b else f"{a} {b}".strip() for a, b in pairs]
    if not (rows := rows if header else [first, *rows]):
        raise ValueError("the file has a header, and no rows of data.")
    width = max(multimode(map(len, rows)))
    if header and len(first) == width - 1 and any(row[-1] for row in rows if len(row) == width):
        first = ["", *first]  # R gives no name to its row names
    columns, unnamed = (
        by_name(first, rows, max(width, _used_width(first))) if header else by_name([], rows, width)
    )
    numbers = numbers[-len(rows) :]
    decimal = decimal or _decimal_mark(dict(zip(numbers, rows, strict=True)), delimiter)
    return Layout(columns, decimal, header, n_titles, numbers[0] - 1, unnamed)
