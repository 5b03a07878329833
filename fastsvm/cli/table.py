"""Reads the rows of delimited text with pandas, a chunk at a time."""

import csv
import warnings
from collections.abc import Callable, Collection, Iterator
from functools import partial
from typing import Any

import pandas as pd

from .cells import is_number
from .layout import Layout, records
from .source import Source

# Cells in a chunk: enough to hide the cost of a call, and a few dozen MiB at most.
CHUNK_CELLS = 2**19


def _ragged(number: int, cells: str, layout: Layout) -> ValueError:
    return ValueError(
        f"row {number} has {cells} of the table's {len(layout.names)} columns. "
        "Correct the row, and put quotes around any cell that holds the delimiter."
    )


def _parsed(source: Source, layout: Layout, as_text: Collection[str], whole: bool) -> Iterator[Any]:
    width = len(layout.names)
    # Not "category": pandas would turn "+1" into 1, and read twice if its threads' words differ.
    types = {layout.places[name]: str for name in as_text}
    read = partial(
        pd.read_csv,
        source.path.resolve(),
        compression=None,
        encoding=source.encoding,
        sep=r"\s+" if layout.delimiter == " " else layout.delimiter,
        decimal=layout.decimal,
        skiprows=layout.n_skipped,
        header=None,
        # pandas cuts a chunk's first row to size in silence. A spare column shows it.
        names=range(width + 1),
        index_col=False,
        dtype=types or None,  # with none, pandas joins its threads' parts in parallel
        keep_default_na=False,
        na_values=[""],
        skipinitialspace=True,
        skip_blank_lines=False,  # so that rows keep their numbers
    )
    if whole:  # which pandas can do on several threads
        yield _quietly(read)
        return
    with read(chunksize=max(CHUNK_CELLS // width, 100)) as reader:
        while (chunk := _quietly(partial(next, reader, None))) is not None:
            yield chunk


def _quietly(read: Callable[[], Any]) -> Any:
    """Long rows and columns of mixed types are reported later, with the cell at fault."""
    with warnings.catch_warnings():
        warnings.simplefilter("ignore", pd.errors.ParserWarning)
        warnings.simplefilter("ignore", pd.errors.DtypeWarning)
        return read()


def _first_fault(source: Source, layout: Layout) -> ValueError:
    """The row that pandas stumbled over: a long one, or else the last, whose quote is open."""
    number = 0
    with source.open() as stream:
        for number, row in enumerate(records(stream, layout.delimiter), 1):
            if number > layout.n_skipped and len(row) > len(layout.names) + 1:
                return _ragged(number, f"{len(row)} cells in place", layout)
    return ValueError(f"row {number} opens a quote that is never closed. Close or remove it.")


def _refuse_merged_rows(cells: Any, layout: Layout) -> None:
    """A cell may hold line breaks. But if its ends complete two rows, a stray quote is at work."""
    place, n_after = cells.name, len(layout.names) - 1 - cells.name
    if cells.dtype.kind != "O" or "\n" not in "".join(map(str, cells.tolist())):
        return
    for number, text in cells[cells.astype(str).str.contains("\n", regex=False)].items():
        first, *_, last = csv.reader(
            text.replace("\r", "").split("\n"), delimiter=layout.delimiter, quoting=csv.QUOTE_NONE
        )
        if len(first) > n_after and len(last) > place:
            others = zip(
                layout.names[:place] + layout.names[place + 1 :],
                last[:place] + first[len(first) - n_after :],
                strict=True,
            )
            if any(
                cell in (known := layout.column(name)) or (is_number(cell) and is_number(known[0]))
                for name, cell in others
                if cell
            ):
                raise ValueError(
                    f"row {number}, column {layout.names[place]!r}: a quote opens here and closes "
                    f"{text.count(chr(10)):,} lines on, which would merge those rows. Remove "
                    "it, or double it inside quotes."
                )


def without_empty_rows(chunk: Any) -> Any:
    empty = chunk.index
    for name in sorted(chunk, key=lambda name: chunk[name].dtype.kind not in "iuf"):
        cells = chunk[name] if len(empty) == len(chunk) else chunk[name][empty]
        empty = empty[cells.isna() if cells.dtype.kind in "iuf" else _is_blank(cells)]
        if empty.empty:
            return chunk
    return chunk.drop(empty)


def _is_blank(cells: Any) -> Any:
    return cells.isna() | cells.astype(str).str.isspace()


def read_chunks(
    source: Source, layout: Layout, as_text: Collection[str], whole: bool = False
) -> Iterator[Any]:
    """Data frames, indexed by the rows' numbers in the file, with NaN for an empty cell.

    A column is numeric if pandas found it so, and otherwise holds text, perhaps among numbers.
    """
    width, last = len(layout.names), layout.names.index(layout.used_names[-1])
    with source.open() as stream:
        # pandas pads a short row. Only a row that ends in a gap can be one, so only up to
        # such a row is the file read a second time.
        lengths = enumerate(map(len, records(stream, layout.delimiter)), 1)
        try:
            for chunk in _parsed(source, layout, as_text, whole):
                chunk.index += layout.n_skipped + 1
                chunk = without_empty_rows(chunk)
                if len(spare := chunk.pop(width).dropna()) and not _is_blank(spare).all():
                    raise _ragged(_is_blank(spare).idxmin(), "more cells than those", layout)
                for number in chunk.index[chunk[last].isna()]:
                    length = next(length for row, length in lengths if row == number)
                    if length <= last:
                        raise _ragged(number, f"only {length}", layout)
                for place in chunk if source.has_quotes else ():
                    _refuse_merged_rows(chunk[place], layout)
                if len(chunk):
                    yield chunk.set_axis(layout.names, axis=1)
        except pd.errors.ParserError:
            raise _first_fault(source, layout) from None
