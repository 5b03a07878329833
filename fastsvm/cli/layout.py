"""Finds, from a table's first rows, its delimiter, title, header and decimal mark."""

import csv
import re
from collections import Counter
from collections.abc import Collection, Iterator
from dataclasses import dataclass
from functools import cached_property
from itertools import islice, pairwise, zip_longest
from typing import TextIO, TypeAlias

from .cells import is_missing, is_number, parse_number, tidy
from .source import Source

Row: TypeAlias = list[str]

# In order of preference: commas also occur inside the numbers of a table split by the others.
DELIMITERS = {"\t": "tabs", ";": "semicolons", "|": "bars", ",": "commas", " ": "spaces"}
SAMPLE_ROWS = 200
_ENOUGH_VOTES = 200  # for a decimal mark


@dataclass(frozen=True)
class Layout:
    delimiter: str
    decimal: str
    n_titles: int  # rows above the table that are not empty
    n_skipped: int  # rows above the data: titles, empty ones and the header
    has_header: bool
    names: list[str]  # "1", "2" and so on where the file has none
    unnamed: frozenset[str]
    sample: list[Row]  # the first rows of data, each as long as `names`

    @cached_property
    def places(self) -> dict[str, int]:
        return {name: place for place, name in enumerate(self.names)}

    @cached_property
    def used_names(self) -> list[str]:
        """Without the nameless, empty columns that a spreadsheet leaves around a table."""
        return [
            name
            for place, name in enumerate(self.names)
            if name not in self.unnamed or any(row[place] for row in self.sample)
        ]

    def column(self, name: str) -> list[str]:
        place = self.places[name]
        return [row[place] for row in self.sample]


def records(stream: TextIO, delimiter: str) -> Iterator[Row]:
    """The file's rows. It reads no further than the last that is asked for."""
    lines: Iterator[str] = iter(stream.readline, "")
    if delimiter == " ":
        lines = (line.replace("\t", " ").strip(" \n") + "\n" for line in lines)
    try:
        yield from csv.reader(lines, delimiter=delimiter, skipinitialspace=True)
    except csv.Error as error:
        raise ValueError(f"this is not a table ({error}). Is a quote left open?") from None


def _first_rows(source: Source, delimiter: str) -> list[tuple[int, Row]]:
    """Those that are not empty, each with the number of rows above it."""
    with source.open() as stream:
        rows = enumerate([tidy(cell) for cell in row] for row in records(stream, delimiter))
        return list(islice(((above, row) for above, row in rows if any(row)), SAMPLE_ROWS))


def _usual(lengths: list[int]) -> int:
    counts = Counter(lengths)
    return max(counts, key=lambda length: (counts[length], length))


def _split(source: Source) -> tuple[str, list[tuple[int, Row]]]:
    """The first delimiter that divides most rows, and the rows as it divides them."""
    for delimiter in DELIMITERS:
        try:
            rows = _first_rows(source, delimiter)
        except UnicodeError:
            raise
        except ValueError:  # a very wide row, taken as one cell
            continue
        if not rows:
            raise ValueError("the file holds no data.")
        if 2 * sum(_is_divided(row, delimiter) for _, row in rows) > len(rows) - 1:
            return delimiter, rows
    return ",", _first_rows(source, ",")


def _is_several_numbers(cell: str) -> bool:
    parts = cell.split()
    return (
        len(parts) > 1 and not is_number(cell) and all(is_number(p) or is_missing(p) for p in parts)
    )


def _is_divided(row: Row, delimiter: str) -> bool:
    """A delimiter may also sit inside a cell, and then it sets no number apart."""
    if delimiter == "\t" and any(map(_is_several_numbers, row)):
        return False
    if len(row) == 1 or delimiter == "," or any(map(is_number, row)):
        return len(row) > 1
    return delimiter != " " and sum(cell.count(",") for cell in row) < len(row) - 1


def _recurs(rows: list[Row]) -> bool:
    """Whether the first row's last word stands again below it, as a category does."""
    place = _used_width(rows[0]) - 1
    return any(row[place : place + 1] == [rows[0][place]] for row in rows[1:])


def _count_titles(rows: list[Row]) -> int:
    """A title starts with a word, and is narrower than the table beneath it."""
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


def _value(cell: str) -> float:
    return parse_number(cell, ".") or parse_number(cell, ",") or 0.0


def _rises(values: list[float]) -> bool:
    return len(values) > 1 and all(a < b for a, b in pairwise(values))


def _are_names(numbers: list[tuple[str, Row]], body: list[Row]) -> bool:
    """Whether these cells of a first row name the columns of numbers beneath them.

    Wavelengths and years rise. So may a row of data by chance, but then its steps are uneven,
    and its values are like those below.
    """
    values = [_value(cell) for cell, _ in numbers]
    rows = ([_value(cell) for cell in row if is_number(cell)] for row in body[:5])
    if not _rises(values) or all(map(_rises, rows)):
        return False
    steps = {round(b - a, 6) for a, b in pairwise(values)}
    columns = (list(map(_value, filter(is_number, below))) for _, below in numbers)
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
    """Whether the first has words, such as units, over two columns of numbers, and no number."""
    if len(rows) < 2 or any(map(is_number, rows[0])):
        return False
    pairs = zip(rows[0], rows[-1], strict=False)
    return sum(not is_missing(cell) and is_number(below) for cell, below in pairs) > 1


def _decimal_mark(rows: list[tuple[int, Row]], delimiter: str) -> str:
    votes: Counter[str] = Counter()
    unsure = None
    for above, row in rows:
        if votes.total() >= _ENOUGH_VOTES:
            break
        for cell in filter(re.compile("[.,]").search, row):
            marks = [mark for mark in ".," if parse_number(cell, mark) is not None]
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
    names, unnamed, seen = [], set(), Counter[str]()
    for place, cell in enumerate([*header, *[""] * (width - len(header))]):
        is_blank = not cell or cell.startswith("Unnamed: ")
        name = (f"column {place + 1}" if header else str(place + 1)) if is_blank else cell
        seen[name] += 1
        names.append(name if seen[name] == 1 else f"{name} ({seen[name]})")
        unnamed |= {names[-1]} if is_blank else set()
    return names, frozenset(unnamed)


def _used_width(row: Row) -> int:
    return max(place for place, cell in enumerate(row, 1) if cell)


def split_text(source: Source, delimiter: str | None) -> tuple[str, list[tuple[int, Row]]]:
    """The delimiter, and the first rows that are not empty, each with the number of those above."""
    return (delimiter, _first_rows(source, delimiter)) if delimiter else _split(source)


def find_layout(
    delimiter: str,
    rows: list[tuple[int, Row]],
    *,
    decimal: str | None = None,
    header: bool | None = None,
    has_titles: bool = True,
    names: Collection[str] = (),
    words: Collection[str] = (),
) -> Layout:
    """Whatever is None is worked out. A model's column `names` and text `words` help."""
    if not rows:
        raise ValueError("the file holds no data.")
    n_titles = _count_titles([row for _, row in rows]) if has_titles else 0
    (above, first), *below = rows[n_titles:]
    if header is None:
        header = _is_header(first, [row for _, row in below], names, words)
    while header and _continues_header([row for _, row in below]):
        (above, more), *below = below
        if len(set(first)) < len(first) or not all(first):
            first = [f"{a} {b}".strip() for a, b in zip_longest(first, more, fillvalue="")]
    data = below if header else rows[n_titles:]
    if not data:
        raise ValueError("the file has a header, and no rows of data.")
    width = _usual([len(row) for _, row in data])
    if header and len(first) == width - 1 and all(row[-1] for _, row in data):
        first = ["", *first]  # R gives no name to its row names
    if header:
        width = max(width, _used_width(first))
    columns, unnamed = _names(first[:width] if header else [], width)
    return Layout(
        delimiter,
        decimal or _decimal_mark(data, delimiter),
        n_titles,
        above + header,
        header,
        columns,
        unnamed,
        [[*row, *[""] * width][:width] for _, row in data],
    )
