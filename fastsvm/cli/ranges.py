"""The files that say how a LIBSVM model's data was scaled: svm-scale's ranges, and e1071's."""

import copy
import warnings
from argparse import Namespace
from dataclasses import dataclass
from pathlib import Path
from typing import Any

import numpy as np
import scipy.sparse as sp

from .._model.kernel import translated
from .._types import Array, Matrix
from .._validation import sparse_output
from .._wording import option_for
from .models import is_from_libsvm, task_of

# Standard deviations that a range for standardised data spans, to each side. It then holds nearly
# all values.
_SPAN = 8.0
# New data may lie this share of a range's length outside it.
_MARGIN = 0.25
# Data is clearly not in one form if so many values lie outside its ranges, and this many times as
# many as outside those of the other form.
_LEAST_OUTSIDE, _CLEAR_LEAD = 3, 10


def range_text(columns: Any, centre: Array, scale: Array, first_index: int = 1) -> str:
    ranges = zip(columns + first_index, *_spans(centre, scale), strict=True)
    lines = (f"{j} {low:.17g} {high:.17g}\n" for j, low, high in ranges)
    return f"x\n{-_SPAN:g} {_SPAN:g}\n" + "".join(lines)


def _spans(centre: Array, scale: Array) -> tuple[Array, Array]:
    return centre - _SPAN * scale, centre + _SPAN * scale


def range_path(model: str) -> Path:
    """Return the path of a model's range file: data.range for data.model, allrange for allmodel."""
    path = Path(model)
    before, found, after = path.name.rpartition("model")
    return path.with_name(f"{before}range{after}" if found else f"{path.name}.range")


def _is_from_e1071(path: Path) -> bool:
    """Return whether a file starts with a centre and a scale. Scaled data has that ending too."""
    with open(path, "rb") as stream:
        words = stream.readline(200).split()
    return len(words) == 2 and b":" not in words[1]


def _find_beside(model: str) -> Path | None:
    ranges, scales = range_path(model), Path(model).with_suffix(".scale")
    for path in ranges, ranges.with_name(ranges.name.replace(".scale", "")):
        if path.is_file():
            return path
    return scales if scales.is_file() and _is_from_e1071(scales) else None


def _e1071_text(path: Path, model: Any) -> str:
    """Return what e1071's files of centres and scales say, as a range file would."""
    centre, scale = np.loadtxt(path, ndmin=2).T
    if len(centre) != model.n_features_in_:
        raise ValueError(f"it scales {len(centre)} of the model's {model.n_features_in_} features")
    text = range_text(np.arange(len(centre)), centre, scale, model._imported.first_index != 0)
    if task_of(model) == "regress":
        if not (target := path.with_suffix(".yscale")).is_file():
            raise ValueError(f"the target's scale, {target}, is not beside it")
        low, high = _spans(*np.loadtxt(target, ndmin=1))
        text = f"y {-_SPAN} {_SPAN} {low:.17g} {high:.17g} {text}"
    return text


@dataclass
class Ranges:
    path: Path
    limits: Array  # the lower and upper end of every scaled feature
    features: Array  # a row for each: its index, least and most
    target: Array | None  # the same two ends, least and most
    applies: bool | None  # None until the data has been seen

    @classmethod
    def beside(cls, model: Any, options: Namespace) -> "Ranges | None":
        if options.range and not is_from_libsvm(model):
            raise ValueError("--range is for a LIBSVM model. This one does its own scaling.")
        if options.range is False or not is_from_libsvm(model):
            return None
        if not (path := Path(options.range) if options.range else _find_beside(options.model)):
            return None
        try:
            text = _e1071_text(path, model) if _is_from_e1071(path) else path.read_text("utf-8-sig")
            before, _, after = text.partition("x")
            numbers = np.array(after.split(), float)
            target = np.array(before.split()[1:], float).reshape(4) if before.strip() else None
            limits, features = numbers[:2].reshape(2), numbers[2:].reshape(-1, 3)
        except ValueError as error:
            raise ValueError(
                f"{path} is no scaling of svm-scale or e1071 for this model ({error}). Scale the "
                "data as for training, and pass --no-range."
            ) from None
        features = features[features[:, 2] > features[:, 1]]
        return cls(path, limits, features, target, True if options.range else None)

    def _decide(self, X: Matrix, low: Array, high: Array) -> bool:
        """Return whether the rows are raw, and raise unless their values leave no doubt."""

        def count_outside(least: Array, most: Array) -> int:
            is_far = np.abs(X.data - (least + most) / 2) > (0.5 + _MARGIN) * (most - least)
            return int(np.sum(is_far & (high > low)[X.indices]))

        not_raw = count_outside(low[X.indices], high[X.indices])
        not_scaled = count_outside(*self.limits)
        fewer, more = sorted([not_raw, not_scaled])
        if more < max(_LEAST_OUTSIDE, X.shape[0] / 2, _CLEAR_LEAD * fewer):
            raise ValueError(
                f"the values do not show whether {self.path} has been applied to them. Pass "
                f"{option_for('--range', str(self.path))} if they are raw, or --no-range if scaled."
            )
        message = f"the data is scaled already, so {self.path} is not used. --range overrules."
        if is_raw := not_scaled > not_raw:
            message = f"the data is raw, so it is scaled by {self.path}. --no-range overrules."
        warnings.warn(message, stacklevel=1)
        return is_raw

    def apply(self, model: Any, X: Matrix) -> tuple[Any, Matrix]:
        """Return the model in the target's units, and the scaled rows.

        As in svm-scale, a feature that has no range becomes 0.
        """
        columns = self.features[:, 0].astype(np.intp) - (model._imported.first_index != 0)
        known = (columns >= 0) & (columns < X.shape[1])
        low, high = ends = np.zeros((2, X.shape[1]))
        ends[:, columns[known]] = self.features[known, 1:].T
        (lower, upper), rows = self.limits, sp.csr_array(X)
        if self.applies is None:
            self.applies = self._decide(rows, low, high)
        if self.applies:
            factors = np.divide(upper - lower, high - low, out=np.zeros_like(low), where=high > low)
            rows = translated(rows, -low)
            rows.data *= factors[rows.indices]
            X = sparse_output(translated(rows, lower * (high > low)))
        if self.target is not None and task_of(model) != "classify" and self.applies:
            (lower, upper, low, high), model = self.target, copy.copy(model)
            factor = (high - low) / (upper - lower)
            model.dual_coef_ = factor * model.dual_coef_
            model.intercept_ = low + factor * (model.intercept_ - lower)
        return model, X
