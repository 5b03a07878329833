"""Decides whether float32 can hold a model, for the exports that compute in it.

There are three questions. Do the constants fit? Does the model itself keep its answers when its
input is rounded? And does the export give the answers of the model on that rounded input? Only the
last one needs the export to be run.
"""

from collections.abc import Callable, Iterator
from contextlib import suppress
from typing import Any, NoReturn

import numpy as np
import scipy.sparse as sp

from .._model import inputs
from .._model.heads import Regression, Vote
from .._model.kernel import KernelModel
from .._model.resolve import Resolved, resolve
from .._types import Array, Matrix
from ..kernels.steps import PARAMETERS
from .agreement import DECISION_SLACK, METHODS, answers, are_labels, nudged_answers, paired_answers
from .codes import tables_of
from .edges import jumping_knots, snapped, values_at_knots
from .jumps import Rounding
from .probes import Probes

# A share of the answers' range. It is what the solver's default tolerance leaves open, and errors
# of this size change about one label in a thousand.
_TOLERANCE = 1e-3
# The share of answers that may differ by more. Rounding takes some rows across a border between
# cells, votes or bins, where answers jump.
_MOST_JUMPED = 0.02
# Class scores are whole votes, plus a confidence of this range in which errors show.
_CONFIDENCE_RANGE = 2 / 3
# A column whose rounding is below this share of its spread has no offset to blame.
_LARGEST_FINE_ERROR = 1e-6
_MOST_SUSPECTS = 64  # the columns that are tried one by one, to name the one at fault
_LIMITS = np.finfo(np.float32)
_LARGEST, _SMALLEST, _EPSILON = float(_LIMITS.max), float(_LIMITS.tiny), float(_LIMITS.eps)
# These multiply what varies, so that nothing is left of it if they underflow.
_FACTORS = ("gamma", "dual_coef", "coef", "factor", "scale")


def checked_dtype(dtype: Any) -> Any:
    """Return np.float32 or np.float64, whichever an export's argument stands for."""
    with suppress(TypeError, ValueError):
        if dtype is not None and np.dtype(dtype) in (np.float32, np.float64):
            return np.dtype(dtype).type
    raise ValueError(f'dtype must be "float32" or "float64". Got {dtype!r} instead.')


def _refuse(cause: str, remedy: str) -> NoReturn:
    raise ValueError(f"float32 cannot hold this model: {cause}. {remedy}, or export it in float64.")


def _single_steps(step: inputs.InputStep) -> Iterator[inputs.InputStep]:
    """Yield the steps within any nesting of chains and branches."""
    if isinstance(step, inputs.Chain | inputs.Branches):
        for each in step.steps if isinstance(step, inputs.Chain) else step.branches:
            yield from _single_steps(each)
    else:
        yield step


def _kinds_of_step(probes: Probes) -> set[type]:
    return set(map(type, _single_steps(probes.inputs.chain)))


def _constants(chain: inputs.Chain, svm: Resolved) -> Iterator[tuple[str, str, Any]]:
    """Yield the owner, the name and the value of each of a model's constants."""
    models = list(svm.expansions)
    for step in _single_steps(chain):
        models += [step.model] if isinstance(step, inputs.KernelMap) else []
        for name, value in vars(step).items():
            yield f"the input step {type(step).__name__}", name, value
    for model in models:
        is_kernel = isinstance(model, KernelModel)
        for name in ("support_vectors", "dual_coef") if is_kernel else ("coef",):
            yield "the SVM", name, getattr(model, name)
        yield "the SVM", "intercept", model.intercept
        for term in model.kernel.program if is_kernel and model.has_formula else ():
            if "gamma" in PARAMETERS.get(term.name, ()):
                yield "the kernel", "gamma", np.asarray(term.gamma)
    if isinstance(svm.head, Regression):
        yield "the target", "centre", svm.head.centre
        yield "the target", "scale", svm.head.scale


def require_constants(chain: inputs.Chain, svm: Resolved) -> None:
    """Raise if a constant of these folded steps or of this SVM is beyond the range of float32."""
    for owner, name, value in _constants(chain, svm):
        values = value.data if sp.issparse(value) else value
        if not isinstance(values, np.ndarray | float) or np.asarray(values).dtype.kind != "f":
            continue
        size = np.abs(values).max(initial=0.0, where=np.isfinite(values))
        if size > _LARGEST or (name in _FACTORS and 0 < size < _SMALLEST):
            _refuse(
                f"the {name} of {owner} reaches {size:.3g}, and float32 has the range "
                f"{_SMALLEST:.2g} to {_LARGEST:.2g}",
                "Rescale or standardise the data before the model",
            )


@np.errstate(over="ignore")
def require_jumps(chain: inputs.Chain, rounding: Rounding) -> None:
    """Raise if float32 would confuse categories, or move rows across the edges of bins."""
    if rounding.has_computed_jumps:
        _refuse(
            "it has bins, repeated quantiles or categories after a scaler. Rows lie on their "
            "edges, which float32 moves",
            "Put that step before the scaler, or leave the scaler out",
        )
    for step in _single_steps(chain):
        for table in tables_of(step):
            keys = np.sort(np.array([*table], float))
            if len(merged := np.flatnonzero(np.diff(keys.astype(np.float32)) == 0)):
                first, second = keys[merged[0] :][:2]
                _refuse(
                    f"the categories {first:.17g} and {second:.17g} are one number in float32",
                    "Give them as text or as small numbers",
                )


def _landmarks(chain: inputs.Chain) -> Array:
    """Return the numbers that an export recognises in a row, because it rounds them alike."""
    found: list[Any] = [[]]
    for step in _single_steps(chain):
        found += [[*table] for table in tables_of(step)]
        if isinstance(step, inputs.Impute | inputs.IsMissing):
            found.append(np.ravel(step.missing))
        elif isinstance(step, inputs.PiecewiseLinear) and (jumps := jumping_knots(step)).any():
            found.append(values_at_knots(step)[jumps])
    return np.concatenate([np.asarray(each, float) for each in found])


def _numbers_in(raw_rows: Any) -> tuple[Array, Any, Callable[[Array], Any]]:
    """Return the numbers in the rows, their columns, and a maker of rows with other numbers."""
    places: Any
    if sp.issparse(raw_rows):
        values, places, columns = raw_rows.data, slice(None), raw_rows.indices
    else:
        is_number = np.ones(raw_rows.shape, bool)
        if raw_rows.dtype == object:
            is_number = np.array([[isinstance(x, float | int) for x in row] for row in raw_rows])
        values, places = raw_rows, is_number.nonzero()
        columns = places[1]

    def rows_with(numbers: Array) -> Any:
        rows = raw_rows.copy()
        (rows.data if sp.issparse(rows) else rows)[places] = numbers
        return rows

    return values[places].astype(float), columns, rows_with


def typical_probes(probes: Probes, sample: Any = None) -> tuple[Matrix, Any]:
    """Return coded and raw rows that are spread like real data, and lie on knots as that does.

    They avoid the edges of bins, of which `edges_in_float32` moves some on purpose.
    """
    kinds = _kinds_of_step(probes)
    aims_at_knots = inputs.PiecewiseLinear in kinds and inputs.Bins not in kinds
    return probes.find(sample, is_typical=True, aims_at_edges=aims_at_knots)


class Float32Check:
    """Judges a model and its export on raw rows that are spread like real data.

    A user's `sample` is judged with them. It may be made up, so it does not count for the range of
    the answers.
    """

    def __init__(self, probes: Probes, raw_rows: Any, sample: Any = None) -> None:
        self._n_typical = raw_rows.shape[0]
        raw_rows = raw_rows if sample is None else np.vstack([raw_rows, sample])
        self._probes, self._model, self._svm = probes, probes.model, resolve(probes.model)
        self._numbers, self._columns, self._rows_with = _numbers_in(raw_rows)
        self._require_range()
        landmarks = _landmarks(probes.inputs.chain)
        self._numbers = snapped(self._numbers, landmarks)  # where real rows lie
        is_landmark = np.isin(self._numbers, landmarks)
        self._rounded = np.where(is_landmark, self._numbers, self._numbers.astype(np.float32))
        # The rows as the export sees them, in the form that the model takes.
        self.rows = self._input(self._rounded)

    def _input(self, numbers: Array) -> Any:
        return self._probes.as_input(self._rows_with(numbers))

    def _name(self, column: int) -> str:
        names = self._svm.feature_names
        return f"column {column}" if names is None else f"the column {names[column]!r}"

    def _require_range(self) -> None:
        sizes = np.where(np.isfinite(self._numbers), np.abs(self._numbers), 0.0)
        if sizes.max(initial=0) > _LARGEST:
            _refuse(
                f"{self._name(self._columns[sizes.argmax()])} has values of about "
                f"{sizes.max():.3g}, and the range of float32 ends at {_LARGEST:.2g}",
                "Rescale that column before the model",
            )

    def _excess(self, method: str, ours: Array, theirs: Array) -> Array:
        """Return each error as a multiple of the error that is allowed."""
        spread = np.ptp(ours[: self._n_typical], axis=0 if method == "predict" else None)
        is_vote = isinstance(self._svm.head, Vote) and not self._svm.is_local
        shape = getattr(self._svm.estimator, "decision_function_shape", None)
        if method == "decision_function" and is_vote and shape == "ovr" and ours.shape[1] > 1:
            spread = _CONFIDENCE_RANGE
        slack = DECISION_SLACK if method == "decision_function" else np.finfo(float).tiny
        rounding = 16 * _EPSILON * np.abs(ours).max(axis=1, keepdims=True)
        with np.errstate(over="ignore"):
            return np.asarray(np.abs(theirs - ours) / (_TOLERANCE * spread + rounding + slack))

    def _share_changed(self, exact: dict[str, Array], numbers: Array) -> float:
        """Return the share of a method's answers that these numbers change, at the worst."""
        found = answers(self._model, self._input(numbers), list(exact))
        shares = [(self._excess(each, exact[each], found[each]) > 1).mean() for each in exact]
        return float(max(shares, default=0.0))

    def require_resolution(self) -> None:
        """Raise if rounding the model's input or its prediction to float32 changes its answers."""
        found = answers(self._model, self._input(self._numbers), METHODS)
        exact = {each: x for each, x in found.items() if not are_labels(self._model, each, x)}
        if self._share_changed(exact, self._rounded) > _MOST_JUMPED:
            self._refuse_column(exact)
        if "predict" in exact:
            self._require_fine_target(exact["predict"][: self._n_typical])

    def _require_fine_target(self, predicted: Array) -> None:
        sizes, spreads = np.abs(predicted).max(axis=0), np.ptp(predicted, axis=0)
        # A model that is all but constant is judged by the unit of its target.
        units = np.maximum(spreads, self._svm.target_scale)
        for size, spread, unit in zip(sizes, spreads, units, strict=True):
            if size > _LARGEST or (spread > 0 and size * _EPSILON / 2 > _TOLERANCE * unit):
                _refuse(
                    f"its predictions lie near {size:.3g} and vary by about {spread:.3g}, which "
                    "float32 cannot resolve",
                    "Subtract the offset from the target before the fit",
                )

    def _refuse_column(self, exact: dict[str, Array]) -> NoReturn:
        """Raise an error that names the column whose rounding changes the most answers."""
        errors = np.nan_to_num(np.abs(self._rounded - self._numbers))

        def values_of(column: int) -> Array:
            return np.extract((self._columns == column) & np.isfinite(self._numbers), self._numbers)

        def coarseness(column: int) -> float:
            error = errors[self._columns == column].max()
            low, high = np.quantile(values_of(column), [0.05, 0.95])  # without a made-up sample
            return float(error / (high - low + error))

        def effect(column: int) -> float:
            numbers = np.where(self._columns == column, self._rounded, self._numbers)
            return self._share_changed(exact, numbers)

        suspects = sorted(np.unique(self._columns[errors > 0]), key=coarseness, reverse=True)
        column = max(suspects[:_MOST_SUSPECTS], key=effect)
        values = values_of(column)
        size = np.abs(values).max()
        has_cycles = inputs.Waves in _kinds_of_step(self._probes)  # which magnify any error
        if coarseness(column) < _LARGEST_FINE_ERROR and not has_cycles:
            _refuse(
                f"it tells apart values of {self._name(column)} that differ only in digits which "
                "float32 lacks",
                "Round that column before the fit",
            )
        _refuse(
            f"{self._name(column)} has values near {size:.3g}, which float32 gives only in steps "
            f"of {np.spacing(np.float32(size)):.3g}, and that changes the model's answers",
            "Subtract that column's offset or rescale it before the model, and fit again",
        )

    def require_agreement(self, theirs: dict[str, Any]) -> None:
        """Raise unless `theirs`, which an export gave for `rows`, are the model's answers."""
        for method, ours, found in paired_answers("An export", self._model, self.rows, theirs):
            if are_labels(self._model, method, ours):
                excess = np.where(self._wrong_labels(ours, found), np.inf, 0.0)
            else:
                excess = self._excess(method, ours, found)
            is_lost = found.dtype.kind == "f" and not np.isfinite(found).all()
            if is_lost or (excess > 1).mean() > _MOST_JUMPED:
                worst = np.unravel_index(excess.argmax(), excess.shape)
                self._refuse_arithmetic(
                    f"{(~(excess <= 1)).mean():.0%} of the answers of its {method} on probe rows "
                    f"differ, as with {found[worst]} for {ours[worst]}"
                )

    def _wrong_labels(self, ours: Any, theirs: Any) -> Any:
        """Return which labels differ, among those that do not lie on a boundary."""
        wrong, nudged = ours != theirs, nudged_answers(self._model, self.rows, "predict")
        while wrong.mean() > _MOST_JUMPED and (moved := next(nudged, None)) is not None:
            wrong &= moved == ours
        return wrong

    def _refuse_arithmetic(self, symptom: str) -> NoReturn:
        models = [each for each in self._svm.expansions if isinstance(each, KernelModel)]
        sizes = [abs(each.dual_coef).max() for each in models if len(each.support)]
        terms = f"terms, with coefficients of up to {max(sizes):.3g}," if sizes else "terms"
        has_knots = inputs.PiecewiseLinear in _kinds_of_step(self._probes)
        knots = " rows may lie on knots that differ only in their last bits," if has_knots else ""
        _refuse(
            f"{symptom}. Its {terms} may cancel or overflow,{knots} or a step or a subclass may "
            "predict in its own way",
            "Standardise the columns, or fit with a smaller C",
        )
