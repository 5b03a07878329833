"""Reads the columns of a data frame, by the rules of column kinds that the command line has."""

import re
import warnings
from typing import Any

import numpy as np
import pandas as pd

from .._types import Array
from ..table.categories import as_text
from ..table.cells import is_missing, refusal, to_numbers
from ..table.columns import with_columns
from ..table.kinds import MOST_NUMBERED_CLASSES, identifies_rows, kind_of, spread_sample, unit_of

try:
    from pandas.tseries.api import guess_datetime_format
except ImportError:  # it is public from pandas 2.2 on
    from pandas._libs.tslibs.parsing import guess_datetime_format

# What pandas and polars call a column whose header is blank, as that of a saved index is.
_NAMELESS = re.compile(r"(Unnamed: \d+)?")
_ISO_DATES = "ISO8601"
_UNIX_EPOCH = pd.Timestamp(0, tz="UTC")


def _filled_texts(cells: Any) -> Any:
    """Return a column as text, in which each mark for a missing value has become a gap."""
    texts = as_text(cells).str.strip()
    return texts.mask(texts.isin([each for each in texts.dropna().unique() if is_missing(each)]))


def _typed(cells: Any) -> Any:
    """Return booleans or durations in a type of their own. One gap may have made them objects."""
    held = pd.api.types.infer_dtype(cells) if cells.dtype == object else None
    if held == "timedelta":
        return pd.to_timedelta(cells)
    return cells.astype("boolean") if held == "boolean" else cells


def numbers(cells: Any, form: str = ".") -> Array:
    """Return a column as floats, with NaN for its gaps. Durations become seconds.

    The form of text is its decimal mark, followed by its unit if it has one.
    """
    if (cells := _typed(cells)).dtype.kind == "m":
        # Before pandas 2.1, the durations of pyarrow cannot give their seconds.
        spans = (
            cells if isinstance(cells.dtype, np.dtype) else cells.to_numpy(object, na_value=None)
        )
        cells = pd.TimedeltaIndex(spans).total_seconds()
    if cells.dtype.kind in "biuf":
        return np.asarray(cells.to_numpy(dtype=float, na_value=np.nan))
    texts = as_text(cells).replace({"True": "1", "False": "0"}).astype(object)
    advice = "Correct it, or give the column the type 'category'."
    return np.asarray(to_numbers(texts, form[0], form[1:], advice))


def seconds(cells: Any, form: str = _ISO_DATES) -> Array:
    """Return dates as seconds since 1970, which numbers are taken to be already.

    Text may be written in this form, or as ISO 8601 says. A time without a zone counts as UTC.
    """
    if cells.dtype.kind in "iuf":
        return numbers(cells)
    if cells.dtype.kind == "M":
        return numbers(pd.to_datetime(cells, utc=True) - _UNIX_EPOCH)
    texts = _filled_texts(cells)
    given, standard = (
        numbers(pd.to_datetime(texts, format=each, errors="coerce", utc=True) - _UNIX_EPOCH)
        for each in (form, _ISO_DATES)
    )
    values = np.where(np.isnan(given), standard, given)
    if (is_unread := np.isnan(values) & texts.notna().to_numpy()).any():
        raise refusal(cells, is_unread, f"is not a date of the form {form}. Correct it.")
    return values


def _reads(read: Any, cells: Any, form: str) -> bool:
    try:
        read(cells, form)
    except ValueError:
        return False
    return True


def _date_form(cells: Any) -> str | None:
    """Return a form in which all the dates are written, or None."""
    first = _filled_texts(cells).dropna().iloc[0]
    with warnings.catch_warnings():
        warnings.simplefilter("ignore")  # that the day does not stand where it was expected
        guesses = [guess_datetime_format(first, dayfirst) for dayfirst in (False, True)]
    forms = filter(None, [_ISO_DATES, *guesses])
    return next((form for form in forms if _reads(seconds, cells, form)), None)


def _kind_of_text(cells: Any) -> tuple[str, str | None]:
    kind = kind_of(sample := spread_sample(cells))
    if kind == "empty" and _filled_texts(cells).isna().all():
        return "empty", None
    if kind == "dates":
        form = _date_form(cells)
        return ("dates" if form else "unread dates"), form
    if kind == "numbers" and cells.dtype != "category":
        forms = [mark + (unit_of(sample) or "") for mark in ".,"]
        form = next((form for form in forms if _reads(numbers, cells, form)), None)
        # A few answers, such as 0, 1, 2 and 3+, are categories. Among many, a word is an error.
        if form or cells.nunique() > MOST_NUMBERED_CLASSES:
            return "numbers", form or forms[0]
    return ("sentences" if kind == "sentences" else "categories"), None


def kind_and_form(cells: Any) -> tuple[str, str | None]:
    """Return a column's kind, and for text the form of its numbers or dates, if it has one."""
    if cells.dtype.kind == "c":
        raise ValueError(f"Complex data not supported, as in the column {cells.name!r}.")
    if cells.isna().all():
        return "empty", None
    if (cells := _typed(cells)).dtype.kind == "M":
        return "dates", None
    kind, form = ("numbers", None) if cells.dtype.kind in "biufm" else _kind_of_text(cells)
    if kind == "numbers":
        cells = pd.Series(numbers(cells, form or "."), name=cells.name)
    elif cells.dtype == "category":
        cells = cells.cat.remove_unused_categories()
    is_nameless = _NAMELESS.fullmatch(cells.name) is not None
    if kind in ("numbers", "categories") and identifies_rows(cells, is_nameless, is_nameless):
        return "ids", None
    return kind, form


def _is_ready(dtype: Any, kind: str) -> bool:
    """Return whether a column of this type can be encoded as it is."""
    if kind == "numbers":
        return isinstance(dtype, np.dtype) and dtype.kind in "biuf"
    return kind != "dates" and dtype.kind == "O"


def _converted(cells: Any, kind: str, form: str | None) -> Any:
    if kind == "numbers":
        return numbers(cells, form or ".")
    if kind == "dates":
        return seconds(cells, form or _ISO_DATES)
    return cells.astype(object).reset_index(drop=True)


def read(X: Any, kinds: dict[str, str], forms: dict[str, str]) -> Any:
    """Return these columns of a frame, of which only numbers and dates have numeric types.

    Columns that are ready stay together, as pandas takes long over each one that it is asked for.
    """
    if absent := [name for name in kinds if name not in X.columns]:
        raise ValueError(f"X lacks the columns {absent}, which the model needs.")
    table = X[list(kinds)].reset_index(drop=True)
    converted = {
        name: _converted(X[name], kind, forms.get(name))
        for (name, kind), dtype in zip(kinds.items(), table.dtypes, strict=True)
        if not _is_ready(dtype, kind)
    }
    return with_columns(table, converted)


def as_codes(frame: Any) -> Array:
    """Return a matrix whose rows compare and sort as those of a frame from `read` do."""
    columns = (
        cells if cells.dtype.kind in "biuf" else pd.factorize(as_text(cells), sort=True)[0]
        for _, cells in frame.items()
    )
    return np.column_stack([*columns]).astype(float)
