"""Splits delimited text into rows of cells with Arrow's CSV parser, a block at a time."""

import re
import warnings
from collections.abc import Iterator
from typing import Any

import numpy as np
import pyarrow as pa
from pyarrow import csv

from ..._wording import counted
from ..cells import is_missing, is_number
from .layout import Row, Sample, take_sample
from .rows import Rows
from .source import Source

# In order of preference: commas also occur inside the numbers of a table split by the others.
DELIMITERS = {"\t": "tabs", ";": "semicolons", "|": "bars", ",": "commas", " ": "spaces"}
# A block has this many characters, or more for each column, to hide what a call costs.
BLOCK_CHARACTERS, COLUMN_CHARACTERS = 2**22, 4000
# The first lines are this many, or as few as the second number once they have so many characters.
_MOST_LINES, _LEAST_LINES, _ENOUGH_CHARACTERS = 1000, 15, 2**19
_END = '\0"'  # as a last line, it is a row of its own, unless it closes an open quote


def _parse(text: bytes, delimiter: str, width: int) -> Rows:
    """Return the rows of a text. Those of another length than `width` are padded to the longest."""
    names, odd = list(map(str, range(width))), list[Any]()
    cells = csv.read_csv(
        pa.BufferReader(text),
        csv.ReadOptions(use_threads=False, block_size=len(text) + 1, column_names=names),
        csv.ParseOptions(
            delimiter=delimiter,
            newlines_in_values=True,
            ignore_empty_lines=False,  # so that rows keep their numbers
            invalid_row_handler=lambda row: odd.append(row) or "skip",  # type: ignore[func-returns-value]
        ),
        csv.ConvertOptions(
            column_types=dict.fromkeys(names, pa.string()),
            check_utf8=False,
            null_values=[""],
            strings_can_be_null=True,
        ),
    )
    count = cells.num_rows + len(odd)
    rows = Rows(cells, np.arange(1, count + 1), np.full(count, width))
    if not odd:
        return rows
    places = [row.number - 1 for row in odd]
    rows.lengths[places] = [row.actual_columns for row in odd]
    longest = rows.lengths.max()
    padded = "".join(f"{row.text}{delimiter * (longest - row.actual_columns)}\n" for row in odd)
    others = _parse(padded.encode(), delimiter, longest).cells
    order = np.argsort(np.concatenate([np.delete(np.arange(count), places), places]))
    return rows._replace(
        cells=pa.concat_tables([cells, others], promote_options="default").take(order)
    )


def _split(text: str, delimiter: str, width: int) -> tuple[Rows, int]:
    """Return the rows of whole lines, and how many more lines lie in a quote that is still open."""
    data = f"{text}{_END}{delimiter * (width - 1)}\n".encode()
    codes = np.frombuffer(data, np.uint8)
    if delimiter == " ":
        data = b"\n".join(b" ".join(line.split()) for line in data.split(b"\n"))
    elif (codes[np.flatnonzero(codes == ord('"')) - 1] == ord(" ")).any():
        # Arrow knows a quote only at the very start of a cell.
        quoted = rf'(?<![^\n{re.escape(delimiter)}]) *("[^"]*(""[^"]*)*")'
        data = re.sub(quoted.encode(), rb"\1", data)
    rows = _parse(data, delimiter, width)
    last = len(rows.numbers) - 1
    is_open = rows.cells[0][-1].as_py() != _END
    n_open = "".join(next(rows.take([last]).texts(str))).count("\n") if is_open else 0
    return rows.take(np.arange(last)), n_open


def read_blocks(source: Source, delimiter: str, width: int) -> Iterator[Rows]:
    size, done, rest = max(BLOCK_CHARACTERS, COLUMN_CHARACTERS * width), 0, ""
    with source.open() as stream:
        while lines := stream.read(max(size, len(rest))) + stream.readline():
            text = rest + lines + ("" if lines.endswith("\n") else "\n")
            rows, n_open = _split(text, delimiter, width)
            rest = "\n".join(text.rsplit("\n", n_open + 1)[-n_open - 1 :]) if n_open else ""
            yield rows._replace(numbers=rows.numbers + done)
            done += len(rows.numbers)
    if rest:
        raise ValueError(f"row {done + 1} opens a quote that is never closed. Close or remove it.")


def _first_lines(source: Source) -> str:
    lines, count, size = [], 0, 0
    with source.open() as stream:
        for line in stream:
            lines.append(line.removesuffix("\n") + "\n")
            count, size = count + (not line.isspace()), size + len(line)
            if count >= (_MOST_LINES if size < _ENOUGH_CHARACTERS else _LEAST_LINES):
                break
    return "".join(lines)


def _is_divided(row: Row, delimiter: str) -> bool:
    """Return whether the delimiter separates this row's cells, and does not just occur in them."""
    parts = (
        cell.split() for cell in row if delimiter == "\t" and " " in cell and not is_number(cell)
    )
    if any(all(is_number(part) or is_missing(part) for part in each) for each in parts):
        return False
    if len(row) == 1 or delimiter == "," or any(map(is_number, row)):
        return len(row) > 1
    return delimiter != " " and sum(cell.count(",") for cell in row) < len(row) - 1


def find_delimiter(source: Source, given: str | None) -> tuple[str, Sample]:
    """Return the first delimiter that divides most rows, or else a comma, and the first rows."""
    text = _first_lines(source)

    def sample(delimiter: str) -> Sample:
        rows, n_open = _split(text, delimiter, 1)
        return take_sample(_split(text + '"\n', delimiter, 1)[0] if n_open else rows)

    for delimiter in filter(text.__contains__, () if given else DELIMITERS):
        rows = sample(delimiter)
        if 2 * sum(_is_divided(row, delimiter) for row in rows.values()) >= len(rows):
            return delimiter, rows
    return given or ",", sample(given or ",")


def check_line_breaks(cells: Any, delimiter: str, place: int, width: int) -> None:
    """Warn or raise if a quoted cell's lines look like rows, as its quote may then be a mistake."""
    texts, suspects = cells[cells.str.contains("\n", regex=False, na=False)], {}
    for number, text in texts.items():
        first, *middle, last = (line.count(delimiter) + 1 for line in re.split(r"\n+", text))
        if first >= width - place and last > place and min(middle, default=width) >= width:
            suspects[number] = len(middle) + 1
    if suspects:
        number = max(suspects, key=suspects.__getitem__)
        message = (
            f"row {number}, column {cells.name!r}: a quote opens here, and its cell takes in the "
            f"next {counted(suspects[number], 'line')}. If those are rows, remove the quote, or "
            "double it inside quotes."
        )
        if width > 1 and suspects[number] > 1 and len(suspects) == len(texts):
            raise ValueError(f"{message} If not, save the table as .xlsx.")
        warnings.warn(message, stacklevel=1)
