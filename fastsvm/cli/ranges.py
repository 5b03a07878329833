"""svm-scale's range files, which say how the data of a LIBSVM model was scaled."""

import copy
import warnings
from argparse import Namespace
from dataclasses import dataclass
from pathlib import Path
from typing import Any

import numpy as np
import scipy.sparse as sp

from .._types import Array, Matrix
from .._validation import as_dense, sparse_output
from .models import is_from_libsvm, task_of

# Data is taken as scaled already if this much more of it lies in the new range than in the old.
_CLEAR_LEAD = 0.1
# Standard deviations that a written range spans, to each side. It then holds nearly all values.
_WRITTEN_SPAN = 8.0


def range_text(columns: Any, centre: Array, scale: Array, first_index: int = 1) -> str:
    span = _WRITTEN_SPAN * scale
    ranges = zip(columns + first_index, centre - span, centre + span, strict=True)
    lines = (f"{j} {low:.17g} {high:.17g}\n" for j, low, high in ranges)
    return f"x\n{-_WRITTEN_SPAN:g} {_WRITTEN_SPAN:g}\n" + "".join(lines)


def range_path(model: str) -> Path:
    """Return the path of a model's range file: data.range for data.model, allrange for allmodel."""
    path = Path(model)
    before, found, after = path.name.rpartition("model")
    return path.with_name(f"{before}range{after}" if found else f"{path.name}.range")


@dataclass
class Ranges:
    path: Path
    limits: Array  # the lower and upper end of every scaled feature
    features: Array  # a row for each: its index, least and most
    target: Array | None  # the same two ends, least and most
    applies: bool | None  # None until the data has been seen

    @classmethod
    def beside(cls, model: Any, options: Namespace) -> "Ranges | None":
        path = Path(options.range or range_path(options.model))
        is_libsvm = is_from_libsvm(model)
        if options.range and not is_libsvm:
            raise ValueError("--range is for a LIBSVM model. This one does its own scaling.")
        if not options.range and (options.range is False or not is_libsvm or not path.is_file()):
            return None
        try:
            before, _, after = path.read_text("utf-8-sig").partition("x")
            numbers = np.array(after.split(), float)
            target = np.array(before.split()[1:], float).reshape(4) if before.strip() else None
            limits, features = numbers[:2].reshape(2), numbers[2:].reshape(-1, 3)
        except ValueError:
            raise ValueError(f"{path} is not a range file of svm-scale. Pass --no-range.") from None
        features = features[features[:, 2] > features[:, 1]]
        return cls(path, limits, features, target, True if options.range else None)

    def _decide(self, values: Array, low: Array, high: Array) -> bool:
        old, new = (np.mean((a <= values) & (values <= b)) for a, b in ((low, high), self.limits))
        message = f"the data looks scaled already, so {self.path} is not used. --range overrules."
        if applies := bool(new <= old + _CLEAR_LEAD):
            message = f"the data is scaled by {self.path}. If it is so already, pass --no-range."
        warnings.warn(message, stacklevel=1)
        return applies

    def apply(self, model: Any, X: Matrix) -> tuple[Any, Matrix]:
        """Return the model in the target's units, and the scaled rows.

        As in svm-scale, a feature that has no range becomes 0.
        """
        columns = self.features[:, 0].astype(np.intp) - (model._imported.first_index != 0)
        known = (columns >= 0) & (columns < X.shape[1])
        columns, (low, high) = columns[known], self.features[known, 1:].T
        values, (lower, upper) = as_dense(X[:, columns]), self.limits
        if self.applies is None:
            self.applies = self._decide(values, low, high)
        if not self.applies:
            return model, X
        scaled = sp.csr_array(lower + (upper - lower) * (values - low) / (high - low))
        indices = columns[scaled.indices].astype(np.int32)
        X = sparse_output((scaled.data, indices, scaled.indptr), X.shape)
        if self.target is not None and task_of(model) != "classify":
            (lower, upper, low, high), model = self.target, copy.copy(model)
            factor = (high - low) / (upper - lower)
            model.dual_coef_ = factor * model.dual_coef_
            model.intercept_ = low + factor * (model.intercept_ - lower)
        return model, X
