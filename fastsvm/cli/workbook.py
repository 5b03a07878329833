"""Reads one sheet of an Excel workbook."""

import re
import warnings
from typing import Any
from zipfile import BadZipFile, ZipFile

import pandas as pd

from .output import listed
from .source import Source, refuse_growth

# openpyxl gives these only by loading every cell of the workbook, which takes far more memory.
_MERGED = re.compile(r'<(?:\w+:)?mergeCell ref="([A-Z]+\d+:[A-Z]+\d+)"')
_NOT_CALCULATED = re.compile(r'<c r="(\w+)"(?: s="\d+")?><f>[^<]*</f>(?:<v ?/>|<v></v>)?</c>')


def _choose_sheet(book: Any, wanted: str | None) -> Any:
    sheets = {sheet.title: sheet for sheet in book.worksheets}
    if wanted is None:
        shown = (name for name, sheet in sheets.items() if sheet.sheet_state == "visible")
        filled = [name for name in shown if next(sheets[name].rows, None) is not None]
        wanted = next(iter(filled or sheets), "")
        if others := listed([repr(name) for name in filled[1:]]):
            warnings.warn(f"sheet {wanted!r} is read. For {others}, pass --sheet.", stacklevel=1)
    if wanted not in sheets:
        raise ValueError(f"it has no sheet {wanted!r}, only {listed(list(map(repr, sheets)))}.")
    return sheets[wanted]


def read_workbook(source: Source) -> Any:
    """Return a sheet's cells. One that is merged over several rows is repeated in each."""
    from openpyxl.utils import range_boundaries

    size = source.path.stat().st_size
    try:
        with ZipFile(source.path) as archive:
            refuse_growth(size, sum(member.file_size for member in archive.infolist()))
        with pd.ExcelFile(source.path, "openpyxl") as book:
            sheet = _choose_sheet(book.book, source.sheet)
            refuse_growth(size, (sheet.max_row or 0) * (sheet.max_column or 0))
            options = {"header": None, "dtype": object, "keep_default_na": False, "na_values": [""]}
            frame = pd.read_excel(book, sheet.title, **options)
            with sheet._get_source() as stream:
                markup = stream.read().decode()
    except (BadZipFile, KeyError, SyntaxError) as error:
        raise ValueError(f"this is not a workbook that can be read ({error}).") from None
    if formula := _NOT_CALCULATED.search(markup):
        warnings.warn(
            f"cell {formula[1]} has a formula that was never calculated, and counts as empty. Open "
            "the workbook in a spreadsheet program, and save it.",
            stacklevel=1,
        )
    cells = frame.to_numpy(object, copy=True)
    for left, top, _, bottom in map(range_boundaries, _MERGED.findall(markup)):
        column = cells[top - 1 : bottom, left - 1 : left]
        column[1:] = column[:1]
    return pd.DataFrame(cells, dtype=object)
