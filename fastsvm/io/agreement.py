"""The check that ends every conversion: both sides must give the same answers."""

import copy
import warnings
from collections.abc import Iterator
from typing import Any

import numpy as np

from .._types import Array, Data
from .._validation import as_dense
from ..estimators.base import BaseSVM
from ..estimators.pegasos import PegasosSVC
from .nesting import is_fitted, rebuilt
from .probes import probe_rows

METHODS = ("decision_function", "predict_proba", "transform", "predict")
# A share of the answers' range. It is a tenth of what the solver's default tolerance leaves open.
_TOLERANCE = 1e-4
# Beside a margin of 1, this is rounding, even where a constant model's decisions are no larger.
_NO_DECISION = 1e-9
# LIBSVM couples the pairs' probabilities by iteration, and stops early.
LIBSVM_COUPLING = 0.02
_NUDGES = 8


def answers(model: Any, rows: Data, methods: Any = METHODS) -> dict[str, Any]:
    """What each of these methods that the model has returns, with a line for each row."""
    with warnings.catch_warnings():
        warnings.simplefilter("ignore")  # probes have no feature names, for instance
        found = {name: getattr(model, name)(rows) for name in methods if hasattr(model, name)}
    arrays = {k: as_dense(v) if hasattr(v, "nnz") else np.asarray(v) for k, v in found.items()}
    return {name: array.reshape(len(array), -1) for name, array in arrays.items()}


def _nudged(model: Any, seed: int) -> Any:
    """The model with its intercepts moved by far less than the tolerance, up or down."""

    def nudge(part: Any) -> Any:
        if not (isinstance(part, BaseSVM | PegasosSVC) and is_fitted(part)):
            return None
        method = "decision_function" if hasattr(part, "decision_function") else "predict"
        values = answers(part, probe_rows(part), [method])[method]
        step = _TOLERANCE / 10 * np.ptp(values) + 1e-12 * np.abs(values).max()
        twin: Any = copy.copy(part)
        signs = np.random.default_rng(seed // 2).choice([-1, 1], np.shape(twin.intercept_))
        twin.intercept_ = twin.intercept_ + (-1) ** seed * signs * step
        return twin

    return rebuilt(model, nudge)


def _distances(first: Any, second: Any, are_labels: bool) -> Array:
    gaps = first != second if are_labels else abs(first - second)
    return np.asarray(gaps.max(axis=1), dtype=float)


def _neighbours(model: Any, rows: Data, unrounded: Data) -> Iterator[tuple[Any, Data]]:
    """Models and rows that only rounding tells from these."""
    if unrounded is not None:
        yield model, unrounded
    for seed in range(_NUDGES):
        yield _nudged(model, seed), rows


def require_agreement(
    target: str,
    model: Any,
    rows: Data,
    theirs: dict[str, Any],
    *,
    coupling: float = 0.0,
    unrounded: Data = None,
) -> None:
    """Raise unless `theirs` are the model's answers, with `coupling` allowed in probabilities.

    Rounding decides a label or a vote on a boundary, where rows of whole numbers often lie.
    So a row may also be off by as much as its neighbours' answers are.
    """
    allowances = {"predict_proba": coupling, "decision_function": _NO_DECISION}
    for method, ours in answers(model, rows, theirs).items():
        found = theirs[method]
        problem = f"{target} cannot express this {type(model).__name__}: its {method}"
        if found.shape != ours.shape:
            raise ValueError(f"{problem} has the shape {found.shape} there, and not {ours.shape}.")
        are_labels = method == "predict" and (ours.dtype.kind != "f" or hasattr(model, "classes_"))
        excess = _distances(found, ours, are_labels) - allowances.get(method, 0.0)
        if not are_labels:
            excess -= _TOLERANCE * np.ptp(ours) + 16 * np.finfo(found.dtype).eps * abs(ours).max()
        wrong, neighbours = ~(excess <= 0), _neighbours(model, rows, unrounded)
        while wrong.any() and (neighbour := next(neighbours, None)):
            moved = answers(*neighbour, [method])[method]
            wrong &= ~(excess <= 2 * _distances(moved, ours, are_labels))
        if wrong.any():
            row = int(np.where(wrong, excess, 0).argmax())
            column = 0 if are_labels else abs(found[row] - ours[row]).argmax()
            raise ValueError(
                f"{problem} differs there on {wrong.sum()} of {len(wrong)} probe rows, as with "
                f"{found[row, column]} for {ours[row, column]}. Rounding does that to unscaled "
                "data, so standardise it. Otherwise, a step or a subclass predicts in its own way: "
                "convert the parts one at a time to find it."
            )
