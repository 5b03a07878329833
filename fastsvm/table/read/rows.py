"""A block of a file's rows, which is what every format is read into."""

from collections.abc import Callable, Iterator, Sequence
from typing import Any, NamedTuple

import numpy as np
import pyarrow as pa
import pyarrow.compute as pc


class Rows(NamedTuple):
    cells: Any  # an Arrow table, with null for an empty cell. Only Parquet has more than text
    numbers: Any  # of the rows in the file, from 1
    lengths: Any  # how many cells each had, before it was padded

    @classmethod
    def of(cls, rows: Sequence[Sequence[str | None]], numbers: Sequence[int]) -> "Rows":
        columns = [pa.array(column, pa.string()) for column in zip(*rows, strict=True)]
        cells = pa.table(columns, names=list(map(str, range(len(columns)))))
        return cls(cells, np.array(numbers), np.full(len(rows), len(columns)))

    def take(self, places: Any) -> "Rows":
        is_run = len(places) and places[-1] - places[0] == len(places) - 1  # it needs no copy
        cells = self.cells[places[0] : places[-1] + 1] if is_run else self.cells.take(places)
        return Rows(cells, self.numbers[places], self.lengths[places])

    def filled(self, first_column: int = 0) -> Any:
        """Return which rows have more than spaces in them, from this column on."""
        empty = np.arange(len(self.numbers))
        for place in range(first_column, self.cells.num_columns):
            if len(empty):
                cells = pc.utf8_trim_whitespace(self.cells[place].take(empty).fill_null(""))
                empty = empty[pc.equal(cells, "").to_numpy()]
        return ~np.isin(np.arange(len(self.numbers)), empty)

    def texts(self, clean: Callable[[str], str]) -> Iterator[list[str]]:
        """Yield each row's cells as text, after this function."""
        chunks = [as_text(chunk) for column in self.cells.columns for chunk in column.chunks]
        cells = pa.chunked_array(chunks, pa.string()).combine_chunks().fill_null("")
        rows = np.asarray(cells).reshape(self.cells.num_columns, -1).T
        return (list(map(clean, row[:n])) for row, n in zip(rows, self.lengths, strict=True))


def as_text(cells: Any) -> Any:
    return cells if cells.type == pa.string() else cells.cast(pa.string())
