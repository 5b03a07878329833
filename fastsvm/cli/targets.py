"""Reads the targets and their weights, and decides which task they pose."""

from collections.abc import Mapping
from typing import Any, NamedTuple

import numpy as np

from .._wording import option_for
from ..table.cells import is_symbol, refusal, to_distinct_words, to_numbers, to_words
from ..table.kinds import MOST_NUMBERED_CLASSES, spread_sample, unit_of

# Each pair of classes is a model, so more than this is a mistake that would take hours.
MOST_CLASSES = 1000


class Targets(NamedTuple):
    y: Any
    task: str
    spellings: Mapping[int, str] = {}  # the file's, of labels that are whole numbers


def read_target(cells: Any, decimal: str, task: str | None, literal: bool) -> Any:
    """Return a target as floats or as categories.

    Among numbers, a word is a typing error, unless the column is `literal`. Classes such as
    "36 months" stay words.
    """
    unit = "" if cells.dtype.kind == "f" else unit_of(spread_sample(cells))
    if unit is not None and (task == "regress" or not literal):
        advice = f"Correct it, or pass {option_for('--text', cells.name)} if the labels are words."
        numbers = to_numbers(cells, decimal, unit, advice)
        if is_symbol(unit) or task == "regress" or not (task or _are_classes(numbers.dropna())):
            return numbers
    if task == "regress":
        raise ValueError(f"the target {cells.name!r} holds text, so it cannot be regressed on.")
    return to_words(cells, literal) if literal else to_distinct_words(cells)


def read_weights(cells: Any, decimal: str) -> Any:
    weights = to_numbers(cells, decimal)
    if (weights < 0).any():
        raise refusal(cells, weights < 0, "is negative, and cannot be a weight. Correct it.")
    return weights


def _are_classes(target: Any) -> bool:
    if target.dtype.kind != "f":
        return True
    if target.iloc[:1000].nunique() > MOST_NUMBERED_CLASSES:  # counting them all is slow
        return False
    distinct = target.nunique()
    few = distinct <= min(MOST_NUMBERED_CLASSES, len(target) / 2)
    return bool(distinct <= 2 or (few and (target % 1 == 0).all()))


def _classes(target: Any, cells: Any, asked: bool) -> Targets:
    count = target.nunique()
    if count == 1:
        raise ValueError(
            f"every row has the same label in column {target.name!r}. Name another column "
            "with --target, or pass --task outliers."
        )
    is_scattered = not asked and count > max(MOST_NUMBERED_CLASSES, len(target) / 2)
    if count > MOST_CLASSES or is_scattered or 2 < count == len(target):
        raise ValueError(
            f"column {target.name!r} has {count:,} different labels in {len(target):,} rows, "
            "too many for classes. Name another column with --target, or pass --task regress."
        )
    if target.dtype.kind != "f":
        return Targets(target.to_numpy(dtype=object), "classify")
    firsts = target.drop_duplicates()
    texts = {value: str(cells[row]).strip() for row, value in firsts.items()}
    if (firsts % 1 == 0).all() and firsts.abs().max() < 2**53:
        return Targets(target.to_numpy(np.int64), "classify", {int(v): texts[v] for v in texts})
    return Targets(target.map(texts).to_numpy(dtype=object), "classify")


def pose(targets: list[Any], cells: Any, task: str | None) -> Targets:
    """Return y and the task, for columns from `read_target` that have no gaps.

    `cells` are the texts of the target, if there is only one.
    """
    if task == "outliers":
        return Targets(None, task)
    if len(targets) == 1:
        if task == "classify" or (task is None and _are_classes(targets[0])):
            return _classes(targets[0], cells, asked=task is not None)
        return Targets(targets[0].to_numpy(), "regress")
    if words := [each.name for each in targets if each.dtype.kind != "f"]:
        raise ValueError(
            f"several targets must be numbers, or labels of 0 and 1, and {words[0]!r} holds text. "
            "Train a model for it alone."
        )
    y = np.column_stack(targets)
    if task != "regress" and np.isin(y, (0, 1)).all():
        return Targets(y.astype(np.int64), "classify")
    return Targets(y, task or "regress")
