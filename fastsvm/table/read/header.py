"""Tells a table's titles, header and notes from its data, by comparing a row with the others."""

from collections import Counter
from collections.abc import Collection
from itertools import chain, pairwise
from statistics import multimode

from ..cells import is_measure, is_missing, is_number, meaning, split_unit
from .rows import Row, Sample

_ENOUGH_COLUMNS, _ENOUGH_CELLS = 100, 30  # at each end of a row, and of a column, to judge it by
_MOST_SETTINGS = 4  # above a table, that are as wide as it is


def used_width(row: Row) -> int:
    return next((place for place in range(len(row), 0, -1) if row[place - 1]), 0)


def _count(row: Row) -> int:
    return len(row) - row.count("")


def _values(cells: Row) -> list[float]:
    return [float(meaning(cell)) for cell in cells if is_number(cell)]


def _units(cells: Row) -> set[str]:
    return {split_unit(cell)[1] for cell in cells} - {""}


def _is_sorted(row: Row) -> bool:
    return {(a < b) - (b < a) for a, b in pairwise(_values(row))} in ({1}, {-1})


class _Comparison:
    """How the cells of one row compare with their columns in some other rows."""

    def __init__(self, row: Row, others: list[Row], words: Collection[str] = ()) -> None:
        self.numbers: list[tuple[str, Row]] = []  # in columns of numbers, each with its column
        self.n_names = 0  # words in columns of numbers
        self.n_known = self.n_new = 0  # words that recur, and that alone in their columns do not
        places = range(len(row))
        for at in sorted({*places[:_ENOUGH_COLUMNS], *places[-_ENOUGH_COLUMNS:]}):
            column = [each[at] for each in others if at < len(each) and not is_missing(each[at])]
            if is_missing(cell := row[at]):
                continue
            if not column or 2 * sum(map(is_measure, first := column[:_ENOUGH_CELLS])) < len(first):
                self.n_known += cell in column or cell in words
                self.n_new += cell not in column and 0 < 2 * len(set(column)) <= len(column)
            elif is_number(cell) or split_unit(cell)[1] in _units(column):
                self.numbers.append((cell, column))
            else:
                self.n_names += 1
        self.is_like_data = bool(self.numbers or self.n_known)


def is_remark(row: Row, width: int) -> bool:
    """Return whether a row could be a title or a note: a word, and little more at its start."""
    is_narrow = 2 * _count(row) <= width and used_width(row) <= min(width / 2 + 1, width - 1)
    return is_narrow and not is_number(next(filter(None, row), "0"))


def count_titles(sample: Sample) -> int:
    """Return how many rows stand above the table, which is the longest run of rows of one shape.

    It starts at a row of names that is set apart from the rows above, or is wider than they are.
    """
    numbers, rows = list(sample), list(sample.values())
    for at in range(min(len(rows) // 2, len(rows) - 2), 0, -1):
        above, row, below = rows[at - 1 : at + 2]
        is_apart = numbers[at] > numbers[at - 1] + 1 or above[0].startswith("# ")
        is_mostly_filled = len(above) == len(row) < 2 * _count(above)
        names_groups = is_mostly_filled and not _values(above[:_ENOUGH_COLUMNS])
        is_wider = max(map(_count, rows[:at])) < _count(row) and not names_groups
        if (is_apart or is_wider) and 2 * _count(row) > _count(below):
            found = _Comparison(row, rows[at + 1 :])
            if not found.is_like_data and (is_wider or found.n_names) and row not in rows[:at]:
                if sum(_count(each) >= _count(below) for each in rows[:at]) > _MOST_SETTINGS:
                    raise ValueError(
                        f"a second table seems to start at row {numbers[at]}. Keep one."
                    )
                return at
    width, cells = max(multimode(map(used_width, rows))), Counter(chain(*rows))
    are_titles = (is_remark(row, width) and cells[max(row)] == 1 for row in rows[:-1])
    return [*are_titles, False].index(False)


def _signs_of_names(numbers: list[tuple[str, Row]], body: list[Row]) -> int:
    """Return how many signs there are that these numbers in a first row name their columns.

    Wavelengths and years are sorted. So may a row of data be by chance, but then its steps are
    uneven, and its values are like those below.
    """
    if not _is_sorted([cell for cell, _ in numbers]) or all(map(_is_sorted, body[:5])):
        return 0
    columns = [_values([cell, *below]) for cell, below in numbers if is_number(cell)]
    steps = Counter(round(b[0] - a[0], 6) for a, b in pairwise(columns))
    n_outside = sum(not min(c[1:]) <= c[0] <= max(c[1:]) for c in columns if c[1:])
    return (max(steps.values()) > max(0.9 * steps.total(), 1)) + (2 * n_outside > len(columns))


def is_header(first: Row, body: list[Row], names: Collection[str], words: Collection[str]) -> bool:
    """Return whether a row names the columns. A model's column names and words help to tell."""
    named = [cell for cell in first if cell]
    known = [cell for cell in named if cell in names]
    if not all(map(is_number, known)) or len(known) > max(len(names) / 2, 2):
        return True
    if len(named) > 2 and named == [str(place) for place in range(len(named))]:
        # pandas' names, unless a short row of whole numbers may have come out so by chance.
        return len(named) > 5 or not all(cell.isdecimal() for row in body for cell in row)
    if not body:
        return not any(is_number(cell) or cell in words for cell in named)
    found = _Comparison(first, body, words)
    if found.n_names > len(found.numbers):
        return True
    has_new_word = found.n_new + found.n_names > 0
    signs = _signs_of_names(found.numbers, body) if found.numbers else 1
    return not found.n_known and has_new_word + signs > 1


def continues_header(row: Row, body: list[Row], words: Collection[str]) -> bool:
    """Return whether a row under a header has only words over numbers, or dashes, as units do."""
    found, filled = _Comparison(row, body, words), [cell for cell in row if not is_missing(cell)]
    are_units = found.n_names > 1 or found.n_names == len(filled) == 1 < len(row)
    return (are_units and not found.is_like_data) or not "".join(row).strip("-")
