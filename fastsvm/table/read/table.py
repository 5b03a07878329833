"""A table in any format: its layout, and its rows as data frames."""

import re
import warnings
from collections.abc import Collection, Iterator
from concurrent.futures import ThreadPoolExecutor
from contextlib import suppress
from dataclasses import dataclass
from functools import partial
from itertools import chain, compress, pairwise, takewhile
from typing import Any

import numpy as np
import pandas as pd
import pyarrow as pa
import pyarrow.compute as pc

from ..._wording import counted
from ..cells import MISSING_NUMBERS, tidy
from . import delimited
from .arff import read_arff
from .header import is_remark
from .layout import Layout, by_name, find_layout
from .parquet import read_parquet
from .rows import Blocks, Rows, Sample, joined, sample_size, take_sample
from .source import Source
from .workbook import read_workbook

_WORKBOOKS = ".xlsx", ".xlsm", ".xlsb", ".xls", ".ods"
NAMED_FORMATS = *_WORKBOOKS, ".parquet", ".pq", ".arff"
WEIGHT = "{weight}"  # the column that a frame of ARFF has beyond those of its layout
_FEW_CELLS = 1000
_NOTE = re.compile(r"^[(*]|: |( \S+){3}")


def _without_gaps(cells: Any) -> Any:
    return pc.if_else(pc.is_in(cells, pa.array(MISSING_NUMBERS)), None, cells)


def _cast(columns: list[Any], decimal: str) -> Any:
    """Return each column as a row of floats, with infinity if it has more than numbers and gaps."""
    if len({column.type for column in columns}) == 1:
        cells = joined(columns)
        if cells.type == pa.string() and decimal == ",":
            cells = pc.replace_substring(pc.replace_substring(cells, ".", "!"), ",", ".")
        for clean in pa.array, _without_gaps, pc.ascii_trim_whitespace, _without_gaps:
            with suppress(pa.ArrowInvalid):
                cells = clean(cells)
                cells[:_FEW_CELLS].cast("float64", safe=False)  # a cast does not stop at a fault
                return np.asarray(cells.cast("float64", safe=False)).reshape(len(columns), -1)
    if (half := len(columns) // 2) == 0:
        return np.full((1, len(columns[0])), np.inf)
    return np.vstack([_cast(columns[:half], decimal), _cast(columns[half:], decimal)])


@dataclass(frozen=True)
class Table:
    """An opened table, whose data frames are indexed by the rows' numbers in the file.

    A column of plain numbers has floats, unless it is among the `texts`. Any other has its text.
    """

    layout: Layout
    form: str  # how it was read, in words
    blocks: Blocks
    delimiter: str | None = None
    has_weights: bool = False

    def frame(self, texts: Collection[str], blocks: list[Rows] | None = None) -> Any:
        """Return these blocks of rows as one frame, and by default all of them."""
        names = self.layout.names + ([WEIGHT] if self.has_weights else [])
        numeric = [at for at, name in enumerate(names) if name not in texts]
        others = [at for at, name in enumerate(names) if name in texts]
        numbers, words, casts = [], [], []
        with ThreadPoolExecutor(2) as caster:  # they work while the next block is split
            for rows in blocks or self.blocks():
                numbers.append(rows.numbers)
                words.append(rows.cells.select(others))
                if columns := rows.cells.select(numeric).columns:
                    casts.append(caster.submit(_cast, columns, self.layout.decimal))
                if len(casts) == 3 and np.isinf(casts[0].result()).any():  # it shows early, mostly
                    break
        index, cells = np.concatenate(numbers), pa.concat_tables(words).columns
        values = np.hstack([cast.result() for cast in casts] or [np.empty((0, len(index)))])
        # The text of numbers is not kept, so a column that turns out to need it is read again.
        if failed := [names[at] for at in compress(numeric, np.isinf(values).any(axis=1))]:
            return self.frame({*texts, *failed}, blocks)
        arrays = (pd.arrays.ArrowExtensionArray(column.cast("string")) for column in cells)
        parts = (
            pd.DataFrame(values.T, index, numeric, copy=False),
            pd.DataFrame(dict(zip(others, arrays, strict=True)), index),
        )
        frame = pd.concat(parts, axis=1).sort_index(axis=1)
        frame.columns = names
        if self.delimiter:
            for at in others:
                delimited.check_line_breaks(frame.iloc[:, at], self.delimiter, at, len(names))
        return frame


def _first_note(last: Sample, width: int) -> int | None:
    """Return the row from which all are remarks, if it follows an empty row or reads as a note."""
    remarks = takewhile(lambda number: is_remark(last[number], width), reversed(list(last)[1:]))
    lone = {
        n for n, row in last.items() if _NOTE.search(max(row)) and row.count("") == len(row) - 1
    }
    return min((n for n in remarks if n - 1 not in last or n in lone), default=None)


def _body(blocks: Blocks, layout: Layout) -> Iterator[Rows]:
    """Yield the rows of data, without those that are empty or stand around the table."""
    width, least = len(layout.names), layout.names.index(layout.used_names[-1]) + 1
    for rows, following in pairwise(chain[Any](blocks(), [None])):
        kept = np.flatnonzero(rows.filled() & (rows.numbers > layout.n_skipped))
        ends_short = following is None and not rows.cells[least - 1].take(kept[-1:]).drop_null()
        if ends_short and (
            first := _first_note(rows.take(kept[-sample_size(least) :]).texts(), least)
        ):
            kept = kept[rows.numbers[kept] < first]
            warnings.warn(f"the table ends above row {first}, which is a note.", stacklevel=1)
        if not len(kept):
            continue
        rows = rows.take(kept)
        for at in np.flatnonzero((rows.lengths < least) | rows.filled(width))[:1]:
            raise rows.length_error(at, least)
        yield rows._replace(cells=rows.cells.select(range(width)))


def _declared_table(source: Source, decimal: str) -> Table:
    is_arff = source.suffix == ".arff"
    names, kinds, blocks = (read_arff if is_arff else read_parquet)(source)
    columns, unnamed = by_name([*map(tidy, names)], [*take_sample(blocks()).values()], len(names))
    declared = {name: kind for name, kind in zip(columns, kinds, strict=True) if kind}
    layout = Layout(columns, decimal, unnamed=unnamed, declared=declared)
    return Table(layout, source.suffix[1:], blocks, has_weights=is_arff)


def open_table(
    source: Source,
    *,
    sheet: str | None = None,
    delimiter: str | None = None,
    decimal: str | None = None,
    header: bool | None = None,
    names: Collection[str] = (),
    words: Collection[str] = (),
) -> Table:
    """Return the table in a file of any format. The last options are those of `find_layout`."""
    blocks: Blocks
    if source.suffix in _WORKBOOKS:
        blocks, delimiter = [read_workbook(source, sheet, decimal or ".")].copy, None
        layout = find_layout(take_sample(blocks()), ",", decimal or ".", header, names, words)
        form = [source.suffix[1:]]
    elif sheet:
        raise ValueError("--sheet is for a workbook, and this is none.")
    elif source.suffix in NAMED_FORMATS:
        return _declared_table(source, decimal or ".")
    else:
        delimiter, sample = delimited.find_delimiter(source, delimiter, names)
        layout = find_layout(sample, delimiter, decimal, header, names, words)
        blocks = partial(
            delimited.read_blocks, source, delimiter, len(layout.names), delimited.BLOCK_CHARACTERS
        )
        form = [f"split at {delimited.DELIMITERS.get(delimiter, repr(delimiter))}"]
        form += ["decimal commas"] if layout.decimal == "," else []
    form.append("with a header" if layout.has_header else "with no header")
    form += [counted(layout.n_titles, "title row")] if layout.n_titles else []
    return Table(layout, ", ".join(form), partial(_body, blocks, layout), delimiter)
