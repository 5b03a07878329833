"""Delimited text: its delimiter, and its rows as pandas reads them, a chunk at a time."""

import csv
import re
import warnings
from collections.abc import Iterator
from contextlib import nullcontext
from typing import Any

import pandas as pd

from ..table.cells import is_blank, is_missing, is_number, without_empty_rows
from .layout import Layout, Row, Sample, take_sample
from .output import counted
from .source import Source

# In order of preference: commas also occur inside the numbers of a table split by the others.
DELIMITERS = {"\t": "tabs", ";": "semicolons", "|": "bars", ",": "commas", " ": "spaces"}
# Cells in a chunk: enough to hide the cost of a call, and a few dozen MiB at most.
CHUNK_CELLS = 2**19


def _records(source: Source, delimiter: str) -> Iterator[Row]:
    """Yield the rows at their own lengths, which pandas hides by padding the short ones."""
    with source.open() as stream:
        spaced = (line.replace("\t", " ").strip(" \n") + "\n" for line in stream)
        lines = spaced if delimiter == " " else stream
        yield from csv.reader(lines, delimiter=delimiter, skipinitialspace=True)


def _lengths(source: Source, delimiter: str) -> Iterator[int]:
    if source.has_quotes or delimiter == " ":
        yield from map(len, _records(source, delimiter))
    else:
        with source.open() as stream:
            yield from (line.count(delimiter) + 1 for line in stream)


def _is_several_numbers(cell: str) -> bool:
    parts = cell.split()
    return (
        len(parts) > 1 and not is_number(cell) and all(is_number(p) or is_missing(p) for p in parts)
    )


def _is_divided(row: Row, delimiter: str) -> bool:
    """Return whether the delimiter separates this row's cells, and does not just occur in them."""
    if delimiter == "\t" and any(map(_is_several_numbers, row)):
        return False
    if len(row) == 1 or delimiter == "," or any(map(is_number, row)):
        return len(row) > 1
    return delimiter != " " and sum(cell.count(",") for cell in row) < len(row) - 1


def split(source: Source, given: str | None) -> tuple[str, Sample]:
    """Return the first delimiter that divides most rows, and the sample for `find_layout`."""
    for delimiter in () if given else DELIMITERS:
        try:
            rows = take_sample(enumerate(_records(source, delimiter)))
        except csv.Error:  # a very wide row, taken as one cell
            continue
        if 2 * sum(_is_divided(row, delimiter) for _, row in rows) >= len(rows):
            return delimiter, rows
    try:
        return given or ",", take_sample(enumerate(_records(source, given or ",")))
    except csv.Error as error:
        raise ValueError(f"this is not a table ({error}). Is a quote left open?") from None


def _ragged(number: int, cells: str, layout: Layout) -> ValueError:
    return ValueError(
        f"row {number} has {cells} of the table's {len(layout.names)} columns. "
        "Correct the row, and put quotes around any cell that holds the delimiter."
    )


def _parsed(
    source: Source, delimiter: str, layout: Layout, as_text: set[str], whole: bool
) -> Iterator[Any]:
    width = len(layout.names)
    # Not "category": pandas would turn "+1" into 1, and read twice if its threads' words differ.
    types = {place: str for place, name in enumerate(layout.names) if name in as_text}
    read = pd.read_csv(
        source.path.resolve(),
        compression=None,
        encoding=source.encoding,
        sep=r"\s+" if delimiter == " " else delimiter,
        decimal=layout.decimal,
        skiprows=layout.n_skipped,
        header=None,
        names=range(width + 1),  # pandas cuts a chunk's first row to size. A spare column shows it
        index_col=False,
        dtype=types or None,
        keep_default_na=False,
        na_values=[""],
        skipinitialspace=source.has_quotes,  # it is slow, and only a quote needs it
        skip_blank_lines=False,  # so that rows keep their numbers
        chunksize=None if whole else max(CHUNK_CELLS // width, 100),  # whole, it uses threads
    )
    with nullcontext([read]) if whole else read as chunks:
        yield from chunks


def _check_line_breaks(cells: Any, delimiter: str, layout: Layout) -> None:
    """Warn or raise if a quoted cell's lines look like rows, as its quote may then be a mistake."""
    place, width = cells.name, len(layout.names)
    texts = cells.astype(str)
    texts, suspects = texts[texts.str.contains("\n", regex=False)], {}
    for number, text in texts.items():
        first, *middle, last = (line.count(delimiter) + 1 for line in re.split(r"[\r\n]+", text))
        if first >= width - place and last > place and min(middle, default=width) >= width:
            suspects[number] = len(middle) + 1
    if not suspects:
        return
    number = max(suspects, key=suspects.__getitem__)
    message = (
        f"row {number}, column {layout.names[place]!r}: a quote opens here, and its cell takes in "
        f"the next {counted(suspects[number], 'line')}. If those are rows, remove the quote, or "
        "double it inside quotes."
    )
    if width > 1 and suspects[number] > 1 and len(suspects) == len(texts):
        raise ValueError(f"{message} If not, save the table as .xlsx.")
    warnings.warn(message, stacklevel=1)


def read_chunks(
    source: Source, delimiter: str, layout: Layout, as_text: set[str], whole: bool
) -> Iterator[Any]:
    """Yield the rows of a delimited file as data frames, in the form that `Table` describes."""
    width, last = len(layout.names), layout.names.index(layout.used_names[-1])
    # Only a row that ends in a gap can be short, so these are read only up to such a row.
    lengths = enumerate(_lengths(source, delimiter), 1)
    # Long rows and mixed columns are reported with the cell at fault. `main` restores the filters.
    for category in pd.errors.ParserWarning, pd.errors.DtypeWarning:
        warnings.simplefilter("ignore", category)
    try:
        for chunk in _parsed(source, delimiter, layout, as_text, whole):
            chunk.index += layout.n_skipped + 1
            chunk = without_empty_rows(chunk)
            if not (blank := is_blank(chunk.pop(width))).all():
                raise _ragged(blank.idxmin(), "more cells than those", layout)
            for number in chunk.index[chunk[last].isna()]:
                if (length := next(n for row, n in lengths if row == number)) <= last:
                    raise _ragged(number, f"only {length}", layout)
            for place in chunk.select_dtypes(exclude="number") if source.has_quotes else ():
                _check_line_breaks(chunk[place], delimiter, layout)
            if len(chunk):
                yield chunk.set_axis(layout.names, axis=1)
    except (pd.errors.ParserError, csv.Error):
        raise _first_fault(source, delimiter, layout) from None


def _first_fault(source: Source, delimiter: str, layout: Layout) -> ValueError:
    """Return an error for the row that pandas failed on: a long one, or else an open quote."""
    number = 0
    try:
        for number, length in enumerate(_lengths(source, delimiter), 1):
            if number > layout.n_skipped and length > len(layout.names) + 1:
                return _ragged(number, f"{length} cells in place", layout)
    except csv.Error:  # the cell has grown past the module's limit
        number += 1
    return ValueError(f"row {number} opens a quote that is never closed. Close or remove it.")
