"""Refusals of a table's cells, which name every column at fault."""

from collections.abc import Callable, Mapping
from typing import Any

import numpy as np

from .._wording import listed, option_for
from ..table.columns import with_columns
from ..table.read.totals import find_totals

# A larger table shows its totals in some of its columns, of which this many are taken at least.
_ENOUGH_CELLS, _ENOUGH_COLUMNS = 2**19, 3


def converted(
    frame: Any, conversions: Mapping[str, Callable[[Any], Any]]
) -> tuple[Any, ValueError | None]:
    """Return the frame with these columns converted, and one error for all that could not be."""
    columns, faults = {}, []
    for name, convert in conversions.items():
        try:
            columns[name] = convert(frame[name])
        except ValueError as fault:
            faults.append(fault)
    error = ValueError(listed(faults, "\n")) if faults else None
    return with_columns(frame, columns), error


def totals_in(frame: Any) -> str | None:
    """Return a sentence that names the frame's row of totals, if it has one."""
    numbers = frame.select_dtypes(float)
    step = max(numbers.shape[1] // max(_ENOUGH_CELLS // len(frame), _ENOUGH_COLUMNS), 1)
    place = None if numbers.empty else find_totals(numbers.iloc[:, ::step].to_numpy(float))
    if place is None:
        return None
    advice = "Remove it, or pass --no-totals if it is data."
    return f"row {frame.index[place]} sums up other rows, as a total or a mean. {advice}"


def refuse_gaps(frame: Any, advice: str) -> None:
    """Raise an error that names the first missing value, and every other column that has one."""
    gaps = frame.isna().to_numpy(bool)
    if not gaps.any():
        return
    row, place = np.unravel_index(gaps.argmax(), gaps.shape)
    first, kinds = frame.columns[place], frame.dtypes[gaps.any(axis=0)]
    message = f"row {frame.index[row]}, column {first!r}: the value is missing"
    if others := [repr(name) for name in kinds.index if name != first]:
        message += f", and so are some in {listed(others)}"
    if words := [name for name, kind in kinds.items() if kind.kind != "f"]:
        advice += f' If "NA" or "?" is a word here, train with {option_for("--text", *words)}.'
    raise ValueError(f"{message}. {advice}")
