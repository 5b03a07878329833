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


def _plain(cells: Any) -> Any:
    """Return a column as numbers or text. Durations become seconds."""
    if types.is_duration(cells.type):
        return pc.divide(
            cells.cast("int64").cast("float64", safe=False), _TICKS_A_SECOND[cells.type.unit]
        )
    if types.is_boolean(cells.type):
        return pc.if_else(cells, "True", "False")
    is_number = types.is_integer(cells.type) or types.is_floating(cells.type)
    return cells if is_number else cells.cast(pa.string())


def read_parquet(source: Source) -> tuple[list[str], list[str | None], Blocks]:
    """Return the columns' names, their kinds where those are declared, and the rows."""
    sizes = parquet.read_metadata(source.path)
    unpacked = sum(sizes.row_group(k).total_byte_size for k in range(sizes.num_row_groups))
    source.refuse_growth(max(unpacked, sizes.num_rows * sizes.num_columns))
    table = parquet.ParquetFile(source.path).read()
    pandas = table.schema.pandas_metadata or {"columns": [], "index_columns": []}
    kinds = {
        f.name: "dates" for f in table.schema if types.is_timestamp(f.type) or types.is_date(f.type)
    }
    kinds |= {f.name: "categories" for f in table.schema if types.is_dictionary(f.type)}
    kinds |= {
        c["field_name"]: "categories"
        for c in pandas["columns"]
        if c["pandas_type"] == "categorical"
    }
    index = [name for name in table.column_names if name in pandas["index_columns"]]
    if lists := [field.name for field in table.schema if field.type.num_fields]:
        advice = "Give each value of a list or record a column."
        warnings.warn(f"column {lists[0]!r} holds lists, and is left out. {advice}", stacklevel=1)
    names = [name for name in index if not name.startswith("__")]  # pandas' and Dask's own go
    names += [name for name in table.column_names if name not in index and name not in lists]
    cells = pa.table([_plain(table[name]) for name in names], names=names)
    rows = Rows(cells, np.arange(2, len(cells) + 2), np.full(len(cells), len(names)))
    return names, ["index" if name in index else kinds.get(name) for name in names], [rows].copy
