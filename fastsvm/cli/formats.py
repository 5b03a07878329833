"""A table in any format, as its layout and a way to read its rows."""

from collections.abc import Callable, Collection, Iterator
from dataclasses import dataclass
from functools import partial
from typing import Any
from zipfile import BadZipFile, ZipFile

import numpy as np
import pandas as pd

from .cells import tidy
from .layout import DELIMITERS, SAMPLE_ROWS, Layout, find_layout, split_text
from .source import Source, refuse_growth
from .table import read_chunks, without_empty_rows


def _read_workbook(source: Source) -> Any:
    """The cells of its first sheet."""
    size = source.path.stat().st_size
    try:
        with ZipFile(source.path) as archive:
            refuse_growth(size, sum(member.file_size for member in archive.infolist()))
        import openpyxl  # noqa: F401  pandas would not say which extra has it

        with pd.ExcelFile(source.path, "openpyxl") as book:
            sheet = book.book.worksheets[0]
            refuse_growth(size, (sheet.max_row or 0) * (sheet.max_column or 0))
            return pd.read_excel(
                book, header=None, dtype=object, keep_default_na=False, na_values=[""]
            )
    except (BadZipFile, KeyError, SyntaxError) as error:
        raise ValueError(f"this is not a workbook that can be read ({error}).") from None


def _read_parquet(source: Source) -> Any:
    from pyarrow import parquet

    sizes = parquet.read_metadata(source.path)
    unpacked = sum(sizes.row_group(k).total_byte_size for k in range(sizes.num_row_groups))
    refuse_growth(source.path.stat().st_size, max(unpacked, sizes.num_rows * sizes.num_columns))
    frame = pd.read_parquet(source.path)
    return frame.reset_index(drop=not any(frame.index.names))


def _read_arff(source: Source) -> Any:
    from scipy.io import arff

    try:
        with source.open() as stream:
            frame = pd.DataFrame(arff.loadarff(stream)[0])
    except (
        NotImplementedError,
        arff.ArffError,
        UnicodeEncodeError,
        IndexError,
        StopIteration,
    ) as error:
        raise ValueError(
            f"this ARFF file cannot be read ({error}). It must be dense, with numbers, dates and "
            "categories in ASCII. Save it as CSV."
        ) from None
    for name in frame.select_dtypes(object):
        frame[name] = frame[name].str.decode("ascii").str.strip("'\"")
    return frame.rename(columns=lambda name: name.strip("'\""))


_READERS = {
    ".xlsx": _read_workbook,
    ".xlsm": _read_workbook,
    ".parquet": _read_parquet,
    ".pq": _read_parquet,
    ".arff": _read_arff,
}


def is_libsvm(source: Source, delimiter: str | None) -> bool:
    return delimiter is None and source.suffix not in _READERS and source.is_libsvm()


@dataclass(frozen=True)
class Table:
    layout: Layout
    form: str  # how it was read, in words
    # Given the columns that are wanted as text, and whether in one piece: as `read_chunks`.
    read: Callable[[Collection[str], bool], Iterator[Any]]


def _text(value: Any) -> Any:
    """As a CSV file would have it. A column of whole numbers with a gap is one of floats."""
    if value is None or value is pd.NA or value != value:
        return np.nan
    return str(int(value) if isinstance(value, float) and value.is_integer() else value)


def _rows_of(body: Any, layout: Layout, as_text: Collection[str], whole: bool) -> Iterator[Any]:
    body = without_empty_rows(body.reindex(columns=range(len(layout.names))).infer_objects())
    body = body.set_axis(layout.names, axis=1)
    for name, kind in body.dtypes.items():
        if name in as_text or kind.kind not in "iuf":
            codes, values = pd.factorize(body[name])
            body[name] = np.array([*map(_text, values), np.nan], object)[codes]
        else:
            body[name] = body[name].to_numpy(float, na_value=np.nan)
    yield body


def _of_frame(source: Source, **options: Any) -> Table:
    frame, is_sheet = _READERS[source.suffix](source), source.suffix.startswith(".xls")
    head = frame.dropna(how="all").head(SAMPLE_ROWS).astype(object)
    rows = [
        (
            above + (not is_sheet),
            [tidy(cell) if isinstance(cell := _text(value), str) else "" for value in row],
        )
        for above, row in zip(head.index, head.to_numpy(), strict=True)
    ]
    rows = [(above, row) for above, row in rows if any(row)]
    if not is_sheet:
        rows, options["header"] = [(0, [tidy(str(name)) for name in frame]), *rows], True
    options["decimal"] = options["decimal"] or "."
    layout = find_layout(",", rows, has_titles=is_sheet, **options)
    body = frame.set_axis(range(frame.shape[1]), axis=1).set_axis(frame.index + 2 - is_sheet)
    form = [source.suffix[1:], *(_header_words(layout) if is_sheet else [])]
    return Table(
        layout, ", ".join(form), partial(_rows_of, body.loc[layout.n_skipped + 1 :], layout)
    )


def _header_words(layout: Layout) -> list[str]:
    titles = f"{layout.n_titles} title row{'s' * (layout.n_titles > 1)}"
    return [
        "with a header" if layout.has_header else "with no header",
        *[titles] * bool(layout.n_titles),
    ]


def open_table(source: Source, delimiter: str | None, **options: Any) -> Table:
    """The options are those of `find_layout`."""
    if source.suffix in _READERS:
        return _of_frame(source, **options)
    layout = find_layout(*split_text(source, delimiter), **options)
    form = [
        f"split at {DELIMITERS.get(layout.delimiter, repr(layout.delimiter))}",
        *_header_words(layout),
    ]
    form += ["decimal commas"] * (layout.decimal == ",") + source.describe_encoding()
    return Table(layout, ", ".join(form), partial(read_chunks, source, layout))
