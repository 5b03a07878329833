"""A linear model: one hyperplane, or one for each of several classes, labels or targets."""

import math
from dataclasses import dataclass, replace
from functools import cached_property
from typing import Annotated, Any

import numpy as np
import scipy.sparse as sp

from .. import _core
from .._parameters import FINITE, NON_NEGATIVE, POSITIVE, Rule
from .._runtime import Job
from .._state.fields import Sizes, any_array, check_field, floats, integers, require, within
from .._state.values import Value
from .._types import Array, Indices, Matrix
from .._validation import as_dense
from ..kernels.algebra import LINEAR
from ..kernels.expansion import ROUNDING, Expansion
from .base import Model, linear_predictor
from .heads import Labels

# A w that moves no prediction by this share of the targets has no effect.
_NO_EFFECT = 1e-9


@dataclass(frozen=True, eq=False, kw_only=True)
class TrainingMean(Value):
    """The weighted mean of the training rows in these columns, and 0 in all the others."""

    columns: Annotated[Indices, integers("means")]
    values: Annotated[Array, floats("means")]

    def as_array(self, n_features: int) -> Array:
        row = np.zeros(n_features)
        row[self.columns] = self.values
        return row

    def check(self, sizes: Sizes) -> None:
        super().check(sizes)
        require(within(self.columns, sizes["features"]), "the mean has a column that X lacks")


def training_mean(means: Array, coef: Array) -> TrainingMean:
    """Return what a model with these dense weights keeps of its columns' means.

    A column without weight explains nothing, and its mean could show a word of a single row.
    """
    (columns,) = (np.atleast_2d(coef).any(axis=0) & (means != 0)).nonzero()
    return TrainingMean(columns=columns.astype(np.int32), values=means[columns])


@dataclass(frozen=True, eq=False, kw_only=True)
class LinearModel(Model):
    """Hyperplanes, whose arrays mean what scikit-learn's attributes of the same names do."""

    coef: Annotated[Matrix, any_array("f", 1) | any_array("f", 2) | Rule("sparse", sp.issparse)]
    intercept: Annotated[Any, any_array("f", 1) | FINITE]
    # The sum of the rows' costs, and the size of the targets as a power of two. They show whether
    # a small w is only rounding error.
    total_cost: Annotated[float, NON_NEGATIVE] = 0.0
    target_size: Annotated[float, POSITIVE] = 1.0
    # Explanations start from it. An imported model has none, nor has one from an older file.
    mean: TrainingMean | None = None

    orientation = 1.0

    def edited(self, name: str, item: Any) -> "LinearModel":
        if name == "coef" and np.shape(item)[-1:] != self.coef.shape[-1:]:
            return replace(self, coef=item, mean=None)
        return super().edited(name, item)

    @property
    def weights(self) -> Matrix:
        """A row for each hyperplane."""
        return self.coef if sp.issparse(self.coef) else np.atleast_2d(self.coef)

    @property
    def n_outputs(self) -> int:
        return int(self.weights.shape[0])

    def hyperplanes(self) -> Array:
        """Return the weights, with the intercepts in a last column."""
        weights = as_dense(self.weights)
        intercepts = np.broadcast_to(self.intercept, len(weights))
        return np.ascontiguousarray(np.column_stack([weights, intercepts]))

    @cached_property
    def _predictor(self) -> Any:
        return linear_predictor(self.weights, self.intercept)

    def predict(self, X: Matrix, job: Job, answer: str = "decisions") -> Any:
        """Return a column for each hyperplane, or the head's answer. X must be valid."""
        values = _core.predict(self._predictor, X, None, job.execution())
        return values if answer == "decisions" else self.head.answer(values, answer)

    def expansion(self, plane: int) -> Expansion:
        """Return a hyperplane as an expansion of the linear kernel around one vector, w."""
        w = as_dense(self.weights[[plane]])
        return Expansion(LINEAR, w, np.ones(1), w[0])

    def squared_norm(self, plane: int, X: Matrix, job: Job) -> float:
        """Return ‖w‖², or 0 if it is only rounding error on rows of the size of X's."""
        value = self.expansion(plane).squared_norm(job)
        norm, size = math.sqrt(value), max(X.max(), -X.min())
        may_be_rounding = norm <= ROUNDING * self.total_cost * size
        return 0.0 if may_be_rounding and norm * size <= _NO_EFFECT * self.target_size else value

    def check(self, sizes: Sizes) -> None:
        super().check(sizes)
        k = sizes.get("classes", self.n_outputs)
        is_binary = sizes.get("classes") == 2 and not isinstance(self.head, Labels)
        planes = sizes.setdefault("planes", 1 if is_binary else k)
        check_field("coef", self.weights, floats("planes", "features", sparse=True), sizes)
        require(np.shape(self.intercept) in ((), (planes,)), "intercept does not fit coef")
        require(np.isfinite(self.intercept).all(), "intercept holds NaN or infinity")
