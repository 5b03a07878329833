"""Finds a fitted model's columns in a new table: by name, or else by place."""

import re
from dataclasses import replace
from itertools import product
from typing import Any

import pandas as pd

from .._model.resolve import resolve
from .._wording import counted, listed
from ..table.cells import fold, is_missing, meaning
from ..table.kinds import is_called_identifier, kind_of
from ..table.read.layout import Layout
from .models import (
    categories_of,
    dates_of,
    digits_of,
    free_text_of,
    origin_of,
    outputs_of,
    spelt_classes,
    unused_of,
)
from .roles import are_row_names

_TARGETS = "label", "target", "class", "outcome", "response"
_NUMBERED = re.compile(r"(\D*)(\d+)")


def _feature_names(model: Any, layout: Layout) -> list[str]:
    if names := resolve(model).feature_names:
        unused = set(unused_of(model))
        return [name for name in names if name not in unused]
    if model.n_features_in_ > len(layout.names):
        raise _wrong_width(layout, model.n_features_in_)
    return [str(place + 1) for place in range(model.n_features_in_)]


def _wrong_width(layout: Layout, n_features: int) -> ValueError:
    return ValueError(
        f"the table has {counted(len(layout.used_names), 'column')}, and the model has "
        f"{counted(n_features, 'feature')}. Lay it out like the training file, with or "
        "without the target."
    )


def _match_names(layout: Layout, features: list[str], others: list[str]) -> dict[str, str]:
    """Return the file's name for each feature, and for each of the `others` that is there."""
    folded = [fold(name) for name in layout.names]
    places = {name: at for at, name in enumerate(folded)}
    present, repeated = set(layout.names), pd.Index(folded).duplicated(keep=False)
    found = {}
    for name in [*features, *others]:
        if name in present:
            found[name] = name
        elif (at := places.get(fold(name))) is not None and not repeated[at]:
            found[name] = layout.names[at]
    if absent := [repr(name) for name in features if name not in found]:
        raise ValueError(f"the model needs columns that the header lacks: {listed(absent)}.")
    return found


def _starts_with_row_names(model: Any, layout: Layout, first: str) -> bool:
    """Return whether the file starts with a column of row names.

    `first` is the model's name for the training file's first column.
    """
    name = layout.used_names[0]
    cells = pd.Series(layout.sample[name], name=name, dtype=object)
    if layout.has_header and name in layout.unnamed:
        return True
    if first in [*origin_of(model)["like_row_names"], *free_text_of(model), *dates_of(model)]:
        return False
    if kind_of(layout.sample[name]) == "numbers":
        if resolve(model).schema.origin is None:  # a feature may have counted up in training too
            return False
        cells = pd.to_numeric(cells, errors="coerce").astype(float)
    elif cells.isin([*categories_of(model).get(first, ()), *spelt_classes(model)]).any():
        return False
    return are_row_names(cells, layout)


def _could_hold(model: Any, layout: Layout, its: str, ours: str, targets: list[str]) -> bool:
    """Return whether the file's column `its` has the kind of cells that the model's `ours` had."""
    cells = [cell for cell in layout.sample[its] if not is_missing(cell)]
    if [ours] == targets and (labels := spelt_classes(model)):
        return set(map(meaning, cells)) <= set(map(meaning, labels))
    is_text = kind_of(cells) not in ("empty", "numbers")
    if (words := categories_of(model).get(ours)) is not None:
        return is_text or not set(cells).isdisjoint(words)
    are_digits = set(map(fold, cells)) <= digits_of(model).keys()
    return ours in [*free_text_of(model), *dates_of(model)] or are_digits or not is_text


def _readings(
    model: Any, layout: Layout, features: list[str], targets: list[str], has_target: bool
) -> list[dict[str, str]]:
    """Return each way in which the model's columns could lie in the file, by position.

    The file may lack the target or the columns that were left out, and may have gained row names.
    """
    given = resolve(model).feature_names or features
    columns, needed = origin_of(model)["columns"] or [*given, *targets], {*features, *targets}
    unlabelled = [name for name in columns if name not in targets]
    plain = [columns, unlabelled, [name for name in columns if name in needed], features]
    plain = plain if has_target else [unlabelled, features]
    named = []
    if _starts_with_row_names(model, layout, columns[0]):
        named = [["", *form] if form[0] in needed else form for form in plain]
    for names, forms in product((layout.used_names, layout.names), (named, plain)):
        readings = dict.fromkeys(
            tuple(pair for pair in zip(form, names, strict=True) if pair[0] in needed)
            for form in forms
            if len(form) == len(names)
        )
        if readings:
            return list(map(dict, readings))
    raise _wrong_width(layout, len(features))


def _match_places(
    model: Any, layout: Layout, features: list[str], targets: list[str], has_target: bool
) -> dict[str, str]:
    readings = _readings(model, layout, features, targets, has_target)
    if len(readings) == 1:
        return readings[0]
    likely = [
        reading
        for reading in readings
        if all(_could_hold(model, layout, its, ours, targets) for ours, its in reading.items())
    ]
    if len(likely) > 1:
        raise ValueError(
            f"with {counted(len(layout.used_names), 'column')}, the table may lack either the "
            "target or a column that training left out. Give it all the columns of the "
            "training file, or only the features."
        )
    return (likely or readings)[0]


def _is_target_clear(model: Any, layout: Layout, found: dict[str, str], target: str) -> bool:
    """Return whether the header or the labels show that the target is last, or is not there."""
    names = list(found.values())
    # After the first place, y may be a coordinate.
    if any(fold(name) in _TARGETS for name in names[:-1]) or fold(names[0]) == "y":
        return False
    if target not in found:
        return fold(names[-1]) not in _TARGETS
    holders = [name for name in names if _could_hold(model, layout, name, target, [target])]
    has_labels = bool(spelt_classes(model)) and holders == names[-1:]
    return has_labels or fold(names[-1]) in (*_TARGETS, "y")


def _doubt_of_order(features: list[str]) -> str | None:
    """Return what these names show to be wrong with taking them as the features, in order."""
    if identifiers := [repr(name) for name in features if is_called_identifier(name)]:
        return f"would take {listed(identifiers)} for a feature. Name it with --id, or remove it."
    numbered = [match for name in features if (match := _NUMBERED.fullmatch(name))]
    numbers = [int(match[2]) for match in numbered]
    are_alike = len(numbered) == len(features) and len({match[1] for match in numbered}) == 1
    if are_alike and numbers != sorted(numbers):
        return f"the columns {listed(features)} are out of order. Sort them."
    return None


def match_columns(
    model: Any, layout: Layout, target: str | None, extra: str | None
) -> tuple[dict[str, str], list[str]]:
    """Return the file's name for each feature, and those of its targets if it has them all.

    The user may have named the file's column of answers, and an `extra` one of ids or weights.
    """
    features, origin = _feature_names(model, layout), origin_of(model)
    targets = outputs_of(model) or [origin["target"] or "\0target"]
    if target and len(targets) > 1:
        raise ValueError("--target is for a model of one target. Name its columns as in training.")
    is_spare = not (origin["header"] or origin["columns"]) and len(layout.names) > len(features)
    others = target, extra if is_spare else None
    layout = replace(layout, sample={n: c for n, c in layout.sample.items() if n not in others})
    if layout.has_header and origin["header"]:
        found = _match_names(layout, features, [*targets, *(unused := unused_of(model))])
        spare = set(layout.used_names) - set(found.values())
        if unused:  # pandas makes up a name of its own for a column that has none
            spare -= set(layout.unnamed)
        if not origin["columns"] and spare == {layout.used_names[-1]}:
            found[targets[0]] = layout.used_names[-1]
    else:
        found = _match_places(model, layout, features, targets, has_target=not target)
        if layout.has_header and not origin["columns"]:
            doubt = _doubt_of_order([found[name] for name in features])
            if not (doubt or target or _is_target_clear(model, layout, found, targets[0])):
                doubt = "the header does not show which is the target. Name it with --target."
            if doubt:
                raise ValueError(f"the model knows its columns only by position, and {doubt}")
    found |= {targets[0]: target} if target else {}
    present = [found[name] for name in targets] if found.keys() >= set(targets) else []
    return {name: found[name] for name in features}, present
