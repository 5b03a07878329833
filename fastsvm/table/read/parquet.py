"""Reads a Parquet file, with the kinds of columns that it declares."""

import warnings
from typing import Any

import numpy as np
import pyarrow as pa
import pyarrow.compute as pc
from pyarrow import parquet, types

from .rows import Blocks, Rows
from .source import Source

_TICKS_A_SECOND = {"s": 1.0, "ms": 1e3, "us": 1e6, "ns": 1e9}


def _kind(own: Any, in_pandas: str) -> str | None:
    """Return the kind of a column of this type. Only pandas' notes tell categories of numbers."""
    if types.is_dictionary(own) or in_pandas.startswith("categorical"):
        return "categories"
    if types.is_timestamp(own) or types.is_date(own) or "period" in in_pandas:
        return "dates"
    return "numbers" if types.is_integer(own) or types.is_floating(own) else None


def _plain(cells: Any) -> Any:
    """Return a column as numbers or text, or None if it is neither. Durations become seconds."""
    if types.is_duration(cells.type):
        ticks = cells.cast("int64").cast("float64", safe=False)
        return pc.divide(ticks, _TICKS_A_SECOND[cells.type.unit])
    if types.is_boolean(cells.type):
        return pc.if_else(cells, "True", "False")
    try:
        return cells if _kind(cells.type, "") == "numbers" else cells.cast("string")
    except pa.ArrowException:
        return None


def read_parquet(source: Source) -> tuple[list[str], list[str | None], Blocks]:
    """Return the columns' names, their kinds where those are declared, and the rows."""
    sizes = parquet.read_metadata(source.path)
    unpacked = sum(sizes.row_group(k).total_byte_size for k in range(sizes.num_row_groups))
    source.refuse_growth(max(unpacked, sizes.num_rows * sizes.num_columns))
    table = parquet.ParquetFile(source.path).read()
    pandas = table.schema.pandas_metadata or {"columns": [], "index_columns": []}
    notes = {c["field_name"]: f"{c['pandas_type']} {c['numpy_type']}" for c in pandas["columns"]}
    columns, kinds, index = {}, [], pandas["index_columns"]
    for field in sorted(table.schema, key=lambda field: field.name not in index):
        if (cells := _plain(table[field.name])) is None:
            message = f"column {field.name!r} holds lists or bytes, and is left out."
            warnings.warn(f"{message} Give each of their values a column.", stacklevel=1)
        elif not (field.name in index and field.name.startswith("__")):  # pandas' or Dask's own
            columns[field.name] = cells
            kinds.append(
                "index" if field.name in index else _kind(field.type, notes.get(field.name, ""))
            )
    rows = Rows(pa.table(columns), np.arange(len(table)) + 2, np.full(len(table), len(columns)))
    return list(columns), kinds, [rows].copy
