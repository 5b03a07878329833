"""A block of a file's rows, which is what every format is read into."""

from collections.abc import Callable, Iterable, Sequence
from typing import Any, NamedTuple, TypeAlias

import numpy as np
import pyarrow as pa
import pyarrow.compute as pc

from ..._wording import counted
from ..cells import tidy

Row: TypeAlias = list[str]
Sample: TypeAlias = dict[int, Row]  # by the rows' numbers

# A sample has 200 rows. That of a wide table ends at 100,000 cells, but has at least 10 rows.
_SAMPLE_ROWS, LEAST_ROWS, _SAMPLE_CELLS = 200, 10, 100_000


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
        found = np.zeros(len(self.numbers), bool)
        for place in range(first_column, self.cells.num_columns):
            if not len(empty := np.flatnonzero(~found)):
                break
            cells = self.cells[place].take(empty) if found.any() else self.cells[place]
            texts = pc.utf8_trim_whitespace(cells.cast("string"))
            found[empty] = pc.binary_length(texts).fill_null(0)
        return found

    def length_error(self, place: int, width: int) -> ValueError:
        return ValueError(
            f"row {self.numbers[place]} has {counted(self.lengths[place], 'cell')}, and the table "
            f"has {width}. Correct it, and put quotes around any cell that holds the delimiter."
        )

    def texts(self, clean: Callable[[str], str] = tidy) -> Sample:
        """Return each row's cells as text, after this function."""
        text = pa.schema([(name, pa.string()) for name in self.cells.column_names])
        cells = self.cells if self.cells.schema == text else self.cells.cast(text)
        grid = np.asarray(joined(cells.columns).fill_null("")).reshape(len(text), -1).T
        rows = zip(self.numbers.tolist(), grid, self.lengths, strict=True)
        return {number: list(map(clean, row[:length])) for number, row, length in rows}


Blocks: TypeAlias = Callable[[], Iterable[Rows]]  # it reads them, each time from the start


def joined(columns: list[Any]) -> Any:
    """Return columns of one type as one array, since each call on an array has a cost."""
    return pa.concat_arrays([chunk for column in columns for chunk in column.chunks])


def sample_size(width: int) -> int:
    return min(_SAMPLE_ROWS, max(LEAST_ROWS, _SAMPLE_CELLS // max(width, 1)))


def take_sample(blocks: Iterable[Rows]) -> Sample:
    """Return the first rows that are not empty."""
    sample: Sample = {}
    for rows in blocks:
        size = sample_size(rows.cells.num_columns)
        if len(places := np.flatnonzero(rows.filled())[: max(size - len(sample), 0)]):
            sample |= rows.take(places).texts()
        if len(sample) >= size:
            break
    return sample
