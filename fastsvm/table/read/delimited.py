"""Splits delimited text into rows of cells with Arrow's CSV parser, a block at a time."""

import re
import warnings
from collections import Counter
from collections.abc import Collection, Iterator
from itertools import islice
from operator import itemgetter
from typing import Any

import numpy as np
import pyarrow as pa
from pyarrow import csv

from ..._wording import counted
from ..cells import is_measure
from .rows import LEAST_ROWS, Row, Rows, Sample, take_sample
from .source import Source

DELIMITERS = {"\t": "tabs", ";": "semicolons", "|": "bars", ",": "commas", " ": "spaces"}
# A block has this many characters, or more for each column, to hide what a call costs.
BLOCK_CHARACTERS, COLUMN_CHARACTERS = 2**22, 4000
_SAMPLE_CHARACTERS, _ENOUGH_CELLS = 2**15, 100
_MOST_PADDING = 50  # cells for each character
# The last block has at least this many characters, so that it holds the notes below a table.
_NOTE_CHARACTERS = 2000
_SPACES_LEAD = 0.33  # in the share of numbers, which spaces need because they also occur in cells
_END = '\0"'  # as a last line, it is a row of its own, unless it closes an open quote


def _parse(text: bytes, delimiter: str, width: int, done: int = 0) -> Rows:
    """Return the rows of a text. Those of another length than `width` are padded to the longest."""
    names, odd = list(map(str, range(width))), list[Any]()

    def set_aside(row: Any) -> str:
        odd.append(row)
        return "skip"

    cells = csv.read_csv(
        pa.BufferReader(text),
        csv.ReadOptions(use_threads=False, block_size=len(text) + 1, column_names=names),
        csv.ParseOptions(
            delimiter=delimiter,
            newlines_in_values=True,
            ignore_empty_lines=False,  # so that rows keep their numbers
            invalid_row_handler=set_aside,
        ),
        csv.ConvertOptions(
            column_types=dict.fromkeys(names, pa.string()),
            check_utf8=False,
            null_values=[""],
            strings_can_be_null=True,
        ),
    )
    count = cells.num_rows + len(odd)
    rows = Rows(cells, done + np.arange(1, count + 1), np.full(count, width))
    if not odd:
        return rows
    places = [row.number - 1 for row in odd]
    rows.lengths[places] = [row.actual_columns for row in odd]
    longest = rows.lengths.max()
    if width > 1 and longest * count > _MOST_PADDING * len(text) + width * count:
        raise rows.length_error(int(rows.lengths.argmax()), width)
    padded = "".join(f"{row.text}{delimiter * (longest - row.actual_columns)}\n" for row in odd)
    others = _parse(padded.encode(), delimiter, longest).cells
    order = np.argsort(np.concatenate([np.delete(np.arange(count), places), places]))
    cells = pa.concat_tables([cells, others], promote_options="default")
    return rows._replace(cells=cells.take(order))


def _split(text: str, delimiter: str, width: int, done: int) -> tuple[Rows, int]:
    """Return the rows of whole lines, and how many more lines lie in a quote that is still open."""
    data = f"{text}{_END}{delimiter * (width - 1)}\n".encode()
    codes = np.frombuffer(data, np.uint8)
    if delimiter == " ":
        data = b"\n".join(b" ".join(line.split()) for line in data.split(b"\n"))
    elif (codes[np.flatnonzero(codes == ord('"')) - 1] == ord(" ")).any():
        # Arrow knows a quote only at the very start of a cell.
        quoted = rf'(?<![^\n{re.escape(delimiter)}]) *("[^"]*(""[^"]*)*")'
        data = re.sub(quoted.encode(), rb"\1", data)
    rows = _parse(data, delimiter, width, done)
    last = len(rows.numbers) - 1
    is_open = rows.cells[0][-1].as_py() != _END
    n_open = "".join(*rows.take([last]).texts(str).values()).count("\n") if is_open else 0
    return rows.take(np.arange(last)), n_open


def read_blocks(source: Source, delimiter: str, width: int, size: int) -> Iterator[Rows]:
    """Yield a file's rows. They may have any length, but are quickest to read at this one."""
    size, done, rest, ahead = max(size, COLUMN_CHARACTERS * width), 0, "", ""
    with source.open() as stream:
        while lines := ahead + stream.read(size + len(rest)) + "".join(islice(stream, LEAST_ROWS)):
            if len(ahead := stream.read(_NOTE_CHARACTERS)) < _NOTE_CHARACTERS:
                lines, ahead = lines + ahead, ""
            text = rest + lines + ("" if lines.endswith("\n") else "\n")
            rows, n_open = _split(text, delimiter, width, done)
            rest = "\n".join(text.rsplit("\n", n_open + 1)[-n_open - 1 :]) if n_open else ""
            yield rows
            done += len(rows.numbers)
    if rest:
        raise ValueError(f"row {done + 1} opens a quote that is never closed. Close or remove it.")


def _merit(delimiter: str, rows: list[Row]) -> tuple[float, ...]:
    """Return how evenly a delimiter splits the rows, and how much of them it leaves as numbers."""
    width, count = max(Counter(map(len, rows)).items(), key=itemgetter(1, 0), default=(1, 0))
    cells = [cell for row in rows[-LEAST_ROWS:] for cell in row[:_ENOUGH_CELLS]]
    numeric = sum(map(len, filter(is_measure, cells))) / (sum(map(len, cells)) or 1)
    if width == 1 or 2 * count < len(rows) or (delimiter == " " and not numeric):
        return False, delimiter == ","
    return True, count - len(rows), numeric - (_SPACES_LEAD if delimiter == " " else 0), width


def find_delimiter(source: Source, given: str | None, names: Collection[str]) -> tuple[str, Sample]:
    """Return the delimiter that splits the first rows best, and those rows.

    A first row that is a model's only column name shows that there is nothing to split.
    """
    samples = {}
    for delimiter in given or DELIMITERS:
        blocks = read_blocks(source, delimiter, 1, _SAMPLE_CHARACTERS)
        samples[delimiter] = take_sample(islice((b for b in blocks if b.filled().any()), 2))
        if list(names) in list(samples[delimiter].values())[:1] and len(names) == 1:
            return delimiter, samples[delimiter]
    return max(samples.items(), key=lambda pair: _merit(pair[0], list(pair[1].values())))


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
