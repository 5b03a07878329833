"""A metric, as the coordinates in which a plain kernel measures the distance between rows."""

from dataclasses import dataclass
from typing import Annotated

import numpy as np
import scipy.sparse as sp

from .. import _core
from .._model import inputs
from .._runtime import Job
from .._state.fields import Sizes, floats, integers, require, within
from .._state.values import Value
from .._types import Array, Indices, Matrix
from .._validation import as_dense, take_columns
from .encoding import side_by_side


@dataclass(frozen=True, eq=False, kw_only=True)
class Warps(Value):
    """For each of some columns, a function that is linear between knots and level beyond them."""

    columns: Annotated[Indices, integers("warps")]
    knots: Annotated[Array, floats("knots", "warps")]
    heights: Annotated[Array, floats("knots", "warps")]

    def apply(self, X: Matrix) -> Array:
        columns = self.columns
        if sp.issparse(X):
            X, columns = as_dense(take_columns(X, columns)), np.arange(len(columns))
        values = np.empty((len(X), len(columns)))
        _core.interpolate(X, columns, self.knots, self.heights, values, Job(1).execution())
        return values

    def step(self) -> inputs.InputStep:
        interpolation = inputs.PiecewiseLinear(self.knots, self.heights)
        return inputs.Chain((inputs.Select(self.columns), interpolation))

    def check(self, sizes: Sizes) -> None:
        super().check(sizes)
        require(within(self.columns, sizes["encoded columns"]), "a warp has no column")
        require(len(self.knots) > 1 and (np.diff(self.knots, axis=0) > 0).all(), "knots must rise")


def padded_knots(by_column: list[Array], count: int) -> Array:
    """Return a matrix of each column's knots, followed by others up to this count."""
    knots = np.empty((count, len(by_column)))
    for column, own in zip(knots.T, by_column, strict=True):
        further = own[-1] + (1 + np.abs(own).max()) * np.arange(1, count + 1 - len(own))
        column[:] = np.append(own, further)
    return knots


@dataclass(frozen=True, eq=False, kw_only=True)
class Metric(Value):
    """The coordinates of a row are its warped columns, and then other columns times weights."""

    warps: Warps | None = None
    columns: Annotated[Indices, integers("weights")]
    weights: Annotated[Array, floats("weights")]

    def apply(self, encoded: Matrix) -> Matrix:
        weighted = take_columns(encoded, self.columns)
        if sp.issparse(weighted):
            weighted = weighted.copy()
            weighted.data *= self.weights[weighted.indices]
        else:
            weighted *= self.weights
        return side_by_side([self.warps.apply(encoded), weighted] if self.warps else [weighted])

    def step(self) -> inputs.InputStep:
        """Return the metric as an input step."""
        weighted = inputs.Chain((inputs.Select(self.columns), inputs.Affine(factor=self.weights)))
        return inputs.Branches((self.warps.step(), weighted)) if self.warps else weighted

    @property
    def sources(self) -> Indices:
        """The encoded column behind each coordinate."""
        return np.append(self.warps.columns, self.columns) if self.warps else self.columns

    def check(self, sizes: Sizes) -> None:
        super().check(sizes)
        require(within(self.columns, sizes["encoded columns"]), "a weight has no column")
        sizes["coordinates"] = len(self.sources)


def plain_metric(encoded: Matrix, n_numbers: int) -> Metric:
    """Return the metric in which each of the first columns, which are numbers, has a range of 1.

    Ranges keep the relative sizes of pixels or embeddings, which standard deviations would not.
    """
    weights = np.ones(encoded.shape[1])
    ranges = np.ptp(as_dense(encoded[:, :n_numbers]), axis=0)
    weights[:n_numbers] = np.divide(1, ranges, out=np.zeros(n_numbers), where=ranges > 0)
    return Metric(columns=np.arange(len(weights)), weights=weights)
