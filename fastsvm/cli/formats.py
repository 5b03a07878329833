"""A table in any format, as its layout and a way to read its rows."""

import io
import re
import warnings
from collections.abc import Callable, Iterator
from dataclasses import dataclass
from functools import partial
from itertools import chain
from typing import Any

import numpy as np
import pandas as pd

from ..table.cells import without_empty_rows
from .delimited import DELIMITERS, read_chunks, split
from .layout import Layout, find_layout, take_sample
from .output import counted
from .source import Source, refuse_growth
from .workbook import read_workbook


def _read_parquet(source: Source) -> Any:
    from pyarrow import parquet

    sizes = parquet.read_metadata(source.path)
    unpacked = sum(sizes.row_group(k).total_byte_size for k in range(sizes.num_row_groups))
    refuse_growth(source.path.stat().st_size, max(unpacked, sizes.num_rows * sizes.num_columns))
    frame = pd.read_parquet(source.path)
    for name in (field.name for field in sizes.schema.to_arrow_schema() if field.type.num_fields):
        advice = "Give each value of a list or record a column."
        warnings.warn(f"column {name!r} holds lists, and is left out. {advice}", stacklevel=1)
        del frame[name]
    return frame.reset_index(drop=not any(frame.index.names))


def _read_arff(source: Source) -> Any:
    from scipy.io import arff

    faults = NotImplementedError, arff.ArffError, UnicodeEncodeError, IndexError, StopIteration
    with source.open() as stream:
        head, *rest = re.split(r"(?im)^(?=@data)", stream.read(), maxsplit=1)
    # SciPy knows single quotes only if the first row has one, and Weka writes them where needed.
    rows = re.sub(r"""'([^'"\n]*)'(?=\s*(?:,|$))""", r'"\1"', "".join(rest), flags=re.MULTILINE)
    try:
        frame = pd.DataFrame(arff.loadarff(io.StringIO(head + rows))[0])
    except faults as error:
        raise ValueError(
            f"this ARFF file cannot be read ({str(error) or 'it ends early'}). It must be dense, "
            "with numbers, dates and categories in ASCII. Save it as CSV."
        ) from None
    for name in frame.select_dtypes(object):
        frame[name] = frame[name].str.decode("ascii").str.strip("'\"")
    return frame.rename(columns=lambda name: name.strip("'\""))


_READERS = {".xlsx": read_workbook, ".parquet": _read_parquet, ".arff": _read_arff}
_READERS |= {".xlsm": read_workbook, ".pq": _read_parquet}


def is_libsvm(source: Source, delimiter: str | None) -> bool:
    return delimiter is None and source.suffix not in _READERS and source.is_libsvm()


@dataclass(frozen=True)
class Table:
    """An opened table. `read` takes the columns to keep as text, and whether to read all at once.

    It yields data frames, indexed by the rows' numbers in the file, with NaN for an empty cell. A
    column is numeric if pandas found it so, and otherwise holds text, perhaps among numbers.
    """

    layout: Layout
    form: str  # how it was read, in words
    read: Callable[[set[str], bool], Iterator[Any]]


def _text(value: Any) -> str:
    """Return a value as a CSV file would have it. A whole float loses its decimals."""
    if isinstance(value, bytes):
        return value.decode(errors="backslashreplace")
    is_whole = isinstance(value, float | np.floating) and value.is_integer()
    return "" if pd.isna(value) else str(int(value) if is_whole else value)


def _rows_of(body: Any, layout: Layout, as_text: set[str], whole: bool) -> Iterator[Any]:
    body = body.loc[layout.n_skipped + 1 :].reindex(columns=range(len(layout.names)))
    body = without_empty_rows(body.infer_objects()).set_axis(layout.names, axis=1)
    for name, kind in body.dtypes.items():
        if name in as_text or kind.kind not in "iuf":
            codes, values = pd.factorize(body[name])
            body[name] = np.array([*map(_text, values.array), np.nan], object)[codes]
        else:
            body[name] = body[name].to_numpy(float, na_value=np.nan)
    yield body


def open_table(source: Source, delimiter: str | None, **options: Any) -> Table:
    """Return the table in a file of any format. The options are those of `find_layout`."""
    if source.sheet and not source.suffix.startswith(".xls"):
        raise ValueError("--sheet is for a workbook, and this is none.")
    is_typed = source.suffix in _READERS and not source.suffix.startswith(".xls")
    if source.suffix in _READERS:
        frame = _READERS[source.suffix](source)
        cells = chain([frame.columns] * is_typed, frame.itertuples(index=False, name=None))
        rows = take_sample(enumerate(map(_text, row) for row in cells))
        options |= {"decimal": options["decimal"] or "."}
        options |= {"header": True, "has_titles": False} if is_typed else {}
        layout, form = find_layout(",", rows, **options), [source.suffix[1:]]
        body = frame.set_axis(range(frame.shape[1]), axis=1).set_axis(frame.index + is_typed + 1)
        read, notes = partial(_rows_of, body, layout), []
    else:
        delimiter, rows = split(source, delimiter)
        layout = find_layout(delimiter, rows, **options)
        form = [f"split at {DELIMITERS.get(delimiter, repr(delimiter))}"]
        read = partial(read_chunks, source, delimiter, layout)
        notes = ["decimal commas"] * (layout.decimal == ",") + source.describe_encoding()
    if not is_typed:
        form.append("with a header" if layout.has_header else "with no header")
    if layout.n_titles:
        form.append(counted(layout.n_titles, "title row"))
    return Table(layout, ", ".join(form + notes), read)
