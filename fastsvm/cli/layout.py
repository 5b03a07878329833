"""Finds, from a table's first rows, its titles, its header and its decimal mark."""

from collections import Counter
from collections.abc import Collection, Iterable
from dataclasses import dataclass
from functools import cached_property
from itertools import pairwise, zip_longest
from typing import TypeAlias

from ..table.cells import decimal_marks, is_missing, is_number, meaning, tidy

Row: TypeAlias = list[str]
Sample: TypeAlias = list[tuple[int, Row]]

# A sample has the first of these many rows. A wide table's ends sooner, but not before the second.
_SAMPLE_ROWS, _LEAST_ROWS, _SAMPLE_CELLS = 200, 20, 100_000
_ENOUGH_VOTES = 200  # for a decimal mark


@dataclass(frozen=True)
class Layout:
    decimal: str
    n_titles: int  # rows above the table that are not empty
    n_skipped: int  # rows above the data: titles, empty ones and the header
    has_header: bool
    sample: dict[str, list[str]]  # each column's first cells, by its name or else its number
    unnamed: frozenset[str]

    @cached_property
    def names(self) -> list[str]:
        return list(self.sample)

    @cached_property
    def used_names(self) -> list[str]:
        """The names, but for the empty columns that a spreadsheet leaves around a table."""
        return [name for name in self.names if name not in self.unnamed or any(self.sample[name])]


def take_sample(rows: Iterable[tuple[int, Iterable[str]]]) -> Sample:
    """Return the first rows that are not empty, each with the number of rows above it."""
    sample: Sample = []
    for above, cells in rows:
        if any(row := list(map(tidy, cells))):
            sample.append((above, row))
            if len(sample) >= min(_SAMPLE_ROWS, max(_LEAST_ROWS, _SAMPLE_CELLS // len(row))):
                break
    return sample


def _usual(lengths: list[int]) -> int:
    counts = Counter(lengths)
    return max(counts, key=lambda length: (counts[length], length))


def _recurs(rows: list[Row]) -> bool:
    """Return whether the first row's last word occurs again below it, as a category does."""
    place = _used_width(rows[0]) - 1
    return any(row[place : place + 1] == [rows[0][place]] for row in rows[1:])


def _count_titles(rows: list[Row]) -> int:
    """Return the number of titles: rows that start with a word, and are narrower than the table."""
    width = _usual([len(row) for row in rows])
    filled = _usual([sum(map(bool, row)) for row in rows])
    for count, (row, following) in enumerate(pairwise(rows)):
        cells = list(filter(None, row))
        above_words = not any(map(is_number, following))
        if is_number(cells[0]) or (len(row) == width == 2 and not row[0]):
            return count
        if len(row) >= width and not above_words and (len(cells) > 1 or _recurs(rows[count:])):
            return count
        is_note = len(row) != width or row[0].startswith("# ")
        if not (2 * len(cells) <= filled or (is_note and above_words)):
            return count
    return len(rows) - 1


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
    steps = {round(b - a, 6) for a, b in pairwise(values)}
    columns = (_values(below) for _, below in numbers)
    strangers = sum(not min(c) <= v <= max(c) for v, c in zip(values, columns, strict=True))
    return (len(values) > 2 and len(steps) == 1) or 2 * strangers > len(values)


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
    over_numbers, over_words = [], []
    for place, cell in enumerate(first):
        below = [row[place] for row in body if place < len(row) and not is_missing(row[place])]
        if below and 2 * sum(map(is_number, below)) >= len(below):
            over_numbers += [(cell, below)] * (not is_missing(cell))
        elif cell and (0 < 2 * len(set(below)) <= len(below) or cell in below or cell in words):
            over_words.append(cell in below or cell in words)
    numbers = [(cell, below) for cell, below in over_numbers if is_number(cell)]
    if 2 * len(numbers) < len(over_numbers):
        return True
    if any(over_words):
        return False
    is_new = bool(over_words) or len(numbers) < len(over_numbers)
    return is_new and (not numbers or _are_names(numbers, body))


def _continues_header(rows: list[Row]) -> bool:
    """Return whether the first row has no number, and has words over two columns of numbers.

    A row of units is such a row.
    """
    if len(rows) < 2 or any(map(is_number, rows[0])):
        return False
    pairs = zip(rows[0], rows[-1], strict=False)
    return sum(not is_missing(cell) and is_number(below) for cell, below in pairs) > 1


def _decimal_mark(rows: Sample, delimiter: str) -> str:
    votes: Counter[str] = Counter()
    unsure = None
    for above, row in rows:
        if votes.total() >= _ENOUGH_VOTES:
            break
        for cell in row:
            marks = decimal_marks(cell) if "." in cell or "," in cell else []
            if len(marks) == 1:
                votes[marks[0]] += 1
            elif marks and ("," in cell or delimiter == ";"):
                unsure = unsure or (above + 1, cell)
    if votes:
        return votes.most_common(1)[0][0]
    if unsure:
        raise ValueError(
            f"row {unsure[0]}: {unsure[1]!r} may have decimals or thousands. Say which is the "
            "decimal mark, with `--decimal ,` or `--decimal .`"
        )
    return "," if delimiter == ";" else "."


def _names(header: Row, width: int) -> tuple[list[str], frozenset[str]]:
    names, unnamed, seen = dict[str, None](), set(), Counter[str]()
    for place, cell in enumerate(_fitted(header, width), 1):
        is_blank = not cell or cell.startswith("Unnamed: ")
        name = stem = (f"column {place}" if header else str(place)) if is_blank else cell
        while name in names:
            seen[stem] += 1
            name = f"{stem} ({seen[stem] + 1})"
        names[name] = None
        if is_blank:
            unnamed.add(name)
    return list(names), frozenset(unnamed)


def _fitted(row: Row, width: int) -> Row:
    return [*row, *[""] * (width - len(row))][:width]


def _used_width(row: Row) -> int:
    return max(place for place, cell in enumerate(row, 1) if cell)


def find_layout(
    delimiter: str,
    rows: Sample,
    *,
    decimal: str | None = None,
    header: bool | None = None,
    has_titles: bool = True,
    names: Collection[str] = (),
    words: Collection[str] = (),
) -> Layout:
    """Return a table's layout, in which each option that is None is worked out from the rows.

    A model's column `names` and the `words` of its categories help to recognise a header.
    """
    if not rows:
        raise ValueError("the file holds no data.")
    n_titles = _count_titles([row for _, row in rows]) if has_titles else 0
    (above, first), *below = rows[n_titles:]
    if header is None:
        header = _is_header(first, [row for _, row in below], names, words)
    while header and _continues_header([row for _, row in below]):
        (above, more), *below = below
        if len(set(first)) < len(first) or not all(first):
            first = [
                f"{a} {b * (a != b)}".strip() for a, b in zip_longest(first, more, fillvalue="")
            ]
    data = below if header else rows[n_titles:]
    if not data:
        raise ValueError("the file has a header, and no rows of data.")
    width = _usual([len(row) for _, row in data])
    if header and len(first) == width - 1 and all(row[-1] for _, row in data):
        first = ["", *first]  # R gives no name to its row names
    if header:
        width = max(width, _used_width(first))
    columns, unnamed = _names(first if header else [], width)
    cells = map(list, zip(*(_fitted(row, width) for _, row in data), strict=True))
    decimal = decimal or _decimal_mark(data, delimiter)
    sample = dict(zip(columns, cells, strict=True))
    return Layout(decimal, n_titles, above + header, header, sample, unnamed)
