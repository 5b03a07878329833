"""Reads one sheet of a workbook, with python-calamine."""

import datetime as dt
import re
import warnings
from typing import Any
from zipfile import BadZipFile, ZipFile, is_zipfile

import python_calamine as calamine

from ..._wording import listed
from .rows import Rows
from .source import Source

_LAST_CELL = re.compile(rb'<(?:\w+:)?dimension ref="\w+:([A-Z]+)(\d+)"')
_NOT_CALCULATED = re.compile(rb'<c r="(\w+)"(?: s="\d+")?><f>[^<]*</f>(?:<v ?/>|<v></v>)?</c>')


def _check_archive(source: Source) -> None:
    """Refuse sheets that are too large, and warn of formulas that calamine takes for gaps."""
    with ZipFile(source.path) as archive:
        source.refuse_growth(sum(member.file_size for member in archive.infolist()))
        for markup in (archive.read(name) for name in archive.namelist() if "worksheets/" in name):
            if last := _LAST_CELL.search(markup):
                width = sum((letter - 64) * 26**k for k, letter in enumerate(last[1][::-1]))
                source.refuse_growth(width * int(last[2]))
            if formula := _NOT_CALCULATED.search(markup):
                warnings.warn(
                    f"cell {formula[1].decode()} has a formula that was never calculated, and "
                    "counts as empty. Open the workbook in a spreadsheet program, and save it.",
                    stacklevel=1,
                )


def _choose_sheet(book: Any, wanted: str | None, has_merges: bool) -> Any:
    if wanted and wanted not in book.sheet_names:
        raise ValueError(
            f"it has no sheet {wanted!r}, only {listed([*map(repr, book.sheet_names)])}."
        )
    visible = calamine.SheetVisibleEnum.Visible, calamine.SheetTypeEnum.WorkSheet
    names = (
        [wanted]
        if wanted
        else [s.name for s in book.sheets_metadata if (s.visible, s.typ) == visible]
    )
    # The releases for Python 3.10 have no such option, and always load them.
    options = {"load_merged_cells": has_merges} if hasattr(calamine, "MergedCellsNotLoaded") else {}
    for place, name in enumerate(names, 1):
        if (sheet := book.get_sheet_by_name(name, **options)).height:
            if others := listed([*map(repr, names[place:])]):
                warnings.warn(f"sheet {name!r} is read. For {others}, pass --sheet.", stacklevel=1)
            return sheet
    raise ValueError("the file holds no data.")


def _text(value: Any, decimal: str) -> str | None:
    """Return a value as a CSV file would have it. A duration or a time of day becomes seconds."""
    if isinstance(value, dt.time):
        value = dt.datetime.combine(dt.date.min, value) - dt.datetime.min
    if isinstance(value, dt.timedelta):
        value = value.total_seconds()
    if isinstance(value, float):
        return repr(value).removesuffix(".0").replace(".", decimal)
    return str(value) or None


def read_workbook(source: Source, wanted: str | None, decimal: str) -> Rows:
    """Return a sheet's rows. A cell that is merged over several rows is repeated in each."""
    has_merges = source.suffix != ".ods"  # as far as calamine can tell
    try:
        if is_zipfile(source.path):
            _check_archive(source)
        with open(source.path, "rb") as stream:
            sheet = _choose_sheet(
                calamine.CalamineWorkbook.from_filelike(stream), wanted, has_merges
            )
    except (BadZipFile, calamine.CalamineError) as error:
        raise ValueError(
            f"this is not a workbook ({error}). If it is text, name it .csv."
        ) from None
    source.refuse_growth((sheet.end[0] + 1) * (sheet.end[1] + 1))
    rows = [
        [_text(value, decimal) for value in row] for row in sheet.to_python(skip_empty_area=False)
    ]
    for (top, left), (bottom, _) in (has_merges and sheet.merged_cell_ranges) or ():
        for row in rows[top + 1 : bottom + 1]:
            row[left : left + 1] = rows[top][left : left + 1]
    return Rows.of(rows, range(1, len(rows) + 1))
