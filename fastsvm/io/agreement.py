"""The check that ends every conversion: both sides must give the same answers."""

import warnings
from collections.abc import Iterator
from dataclasses import replace
from typing import Any

import numpy as np
import scipy.sparse as sp
from sklearn.base import is_classifier

from .._estimator import Estimator
from .._model.heads import Regression
from .._model.kernel import KernelModel
from .._model.linear import LinearModel
from .._model.local import LocalModel
from .._model.resolve import Resolved, resolve
from .._runtime import Job
from .._types import Array, Data
from .._validation import as_dense
from .exchange import with_model
from .nesting import is_fitted, rebuilt
from .probes import ASSUMED_SPREAD, expansion_probes

METHODS = ("decision_function", "predict_proba", "transform", "predict")
# A share of the answers' range. It is a tenth of what the solver's default tolerance leaves open.
_TOLERANCE = 1e-4
# Decision values may always differ by this much. It is only rounding beside a margin of 1, and a
# constant model's values have no range to measure errors by.
DECISION_SLACK = 1e-9
# LIBSVM couples the pairs' probabilities by iteration, and stops early.
LIBSVM_COUPLING = 0.02
_NUDGES = 8
# The share of a value by which sums in another order may differ.
_ROUNDING = 1e-12
# The range of a linear classifier's decision values on real rows. Its probes lie much further out.
_LINEAR_RANGE = 10.0


class DisagreementError(ValueError):
    """A converted model does not give the answers of its original."""


def answers(model: Any, rows: Data, methods: Any = METHODS) -> dict[str, Any]:
    """Return the result of each of these methods that the model has, as a matrix."""
    with warnings.catch_warnings():
        warnings.simplefilter("ignore")  # probes have no feature names, for instance
        found = {name: getattr(model, name)(rows) for name in methods if hasattr(model, name)}
    arrays = {k: as_dense(v) if sp.issparse(v) else np.asarray(v) for k, v in found.items()}
    return {name: array.reshape(len(array), -1) for name, array in arrays.items()}


def _shifted(values: Any, step: Any, seed: int) -> Any:
    """Return the values, each moved up or down. An odd seed moves them against the one before."""
    random, shape = np.random.default_rng(seed // 2), np.shape(values)
    # The sizes differ, so that scores which tie are parted even when they move the same way.
    shares = random.choice([-1, 1], shape) * random.uniform(0.5, 1.0, shape)
    return values + (-1) ** seed * shares * step


def _nudged_expansion(model: KernelModel | LinearModel, svm: Resolved, seed: int) -> Any:
    values = model.predict(expansion_probes(model, np.random.default_rng(0)), Job(1))
    step = _ROUNDING * np.abs(values).max()
    if not isinstance(svm.head, Regression):
        widest = _LINEAR_RANGE if isinstance(model, LinearModel) else np.inf
        step += _TOLERANCE / 10 * min(np.ptp(values), widest)
    return replace(model, intercept=_shifted(model.intercept, step, seed))


def _nudged_cells(local: LocalModel, seed: int) -> LocalModel:
    """Return a local model whose borders, between cells and within them, have moved by rounding.

    A larger step would not do, since class scores divide it by the spread of a cell's margins.
    """

    def moved(intercepts: Array) -> Any:
        return _shifted(intercepts, _ROUNDING * (1 + np.abs(intercepts)), seed)

    cells = [
        replace(cell, model=replace(cell.model, intercept=moved(cell.model.intercept)))
        for cell in local.cells
    ]
    scores = replace(local.partition.scores, intercepts=moved(local.partition.scores.intercepts))
    return replace(local, cells=cells, partition=replace(local.partition, scores=scores))


def _nudged(model: Any, seed: int) -> Any:
    """Return the model with its boundaries moved by far less than the tolerance, up or down."""

    def nudge(part: Any) -> Any:
        if not (isinstance(part, Estimator) and is_fitted(part)):
            return None
        svm = resolve(part)
        if svm.local is not None:
            return svm.rewrap(with_model(svm, _nudged_cells(svm.local, seed)))
        if svm.model is None:
            return None
        return svm.rewrap(with_model(svm, _nudged_expansion(svm.model, svm, seed)))

    return rebuilt(model, nudge)


def nudged_answers(model: Any, rows: Data, method: str) -> Iterator[Any]:
    """Yield a method's answers for each of a few slight moves of the model's boundaries."""
    for seed in range(_NUDGES):
        yield answers(_nudged(model, seed), rows, [method])[method]


def are_labels(model: Any, method: str, found: Any) -> bool:
    """Return whether a method's answers are labels, which can only be equal or not."""
    return method == "predict" and (found.dtype.kind != "f" or is_classifier(model))


def _distances(first: Any, second: Any, of_labels: bool) -> Array:
    return np.asarray(first != second if of_labels else abs(first - second), dtype=float)


def _tolerance(method: str, ours: Array, dtype: Any, n_typical: int | None) -> Any:
    """Return the error allowed in each of these answers, which is a share of their spread.

    Without typical rows, the spread is that of all the answers, and rounding to `dtype` is allowed
    on top. With them, it is the spread of the first `n_typical` answers. Decision values and
    probabilities may then still be rounded. Predictions and transforms may be rounded to float32
    only within the same share, or within that of an assumed spread if they do not vary.
    """
    rounding = 16 * np.finfo(dtype).eps * abs(ours).max(axis=1, keepdims=True)
    if n_typical is None:
        return _TOLERANCE * np.ptp(ours) + rounding.max()
    spread = np.ptp(ours[:n_typical], axis=0)
    if method != "predict":  # only the targets of a regressor have units of their own
        spread = spread.max()
    if method in ("decision_function", "predict_proba"):  # rounding these changes no decision
        return _TOLERANCE * spread + rounding
    # float64 is the model's own type, and its rounding is no loss.
    spread_for_rounding = np.inf if dtype == np.float64 else np.where(spread > 0, 0, ASSUMED_SPREAD)
    return _TOLERANCE * spread + np.minimum(rounding, _TOLERANCE * spread_for_rounding)


def survives_float32(rows: Array) -> bool:
    """Return whether float32 keeps each column of the rows to a small share of its spread."""
    spread = np.fmax.reduce(rows) - np.fmin.reduce(rows)
    gaps = np.finfo(np.float32).eps / 2 * np.fmax.reduce(np.abs(rows))
    return not (gaps > _TOLERANCE * np.where(spread > 0, spread, ASSUMED_SPREAD)).any()


def _cannot_express(target: str, model: Any, method: str) -> str:
    return f"{target} cannot express this {type(model).__name__}: its {method}"


def paired_answers(
    target: str, model: Any, rows: Data, theirs: dict[str, Any]
) -> Iterator[tuple[str, Any, Any]]:
    """Yield each method's name, the model's answers and `theirs`, which must have one shape."""
    for method, ours in answers(model, rows, list(theirs)).items():
        if (found := theirs[method]).shape != ours.shape:
            problem = _cannot_express(target, model, method)
            raise ValueError(f"{problem} has the shape {found.shape} there, and not {ours.shape}.")
        yield method, ours, found


def require_agreement(
    target: str,
    model: Any,
    rows: Data,
    theirs: dict[str, Any],
    *,
    coupling: float = 0.0,
    n_typical: int | None = None,
) -> None:
    """Raise unless `theirs` are the model's answers, with `coupling` allowed in probabilities.

    If the first `n_typical` rows are spread like real data, errors are judged by the spread of
    their answers, and the rounding of a prediction to its type counts as an error too.

    Rounding decides a label or a vote on a boundary, where rows of whole numbers often lie.
    So an answer may also be off by as much as it changes when the boundaries move slightly.
    """
    allowances = {"predict_proba": coupling, "decision_function": DECISION_SLACK}
    for method, ours, found in paired_answers(target, model, rows, theirs):
        of_labels = are_labels(model, method, ours)
        excess = _distances(found, ours, of_labels) - allowances.get(method, 0.0)
        if not of_labels:
            excess -= _tolerance(method, ours, found.dtype, n_typical)
        wrong, nudged = ~(excess <= 0).all(axis=1), nudged_answers(model, rows, method)
        while wrong.any() and (moved := next(nudged, None)) is not None:
            change = _distances(moved, ours, of_labels).max(axis=1)
            wrong &= ~(excess.max(axis=1) <= 2 * change)
        if wrong.any():
            problem = _cannot_express(target, model, method)
            row = int(np.where(wrong, excess.max(axis=1), 0).argmax())
            column = excess[row].argmax()
            raise DisagreementError(
                f"{problem} differs there on {wrong.sum()} of {len(ours)} probe rows, as with "
                f"{found[row, column]} for {ours[row, column]}. A step or a subclass may predict "
                "in its own way: convert the parts one at a time to find it. If the SVM itself "
                "sees unscaled columns, rounding may be the cause, so standardise them."
            )
