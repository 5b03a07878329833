"""Input steps: what happens to a row before an SVM sees it, as plain values.

Each step turns some columns into others. Its fields say exactly how, so that an export can be
written from them with one handler for each class here, and `sources` says which columns it reads.
translation.py makes these values from scikit-learn's transformers.
"""

from dataclasses import dataclass, field
from typing import Any

import numpy as np

from .._types import Array, Indices
from .kernel import KernelModel


class MixedColumnsError(ValueError):
    """A step computes a column from several of the model's features, or in an unknown way."""


class InputStep:
    """A step treats each column by itself, unless it overrides `sources`."""

    def sources(self, given: Indices) -> Indices:
        """Return the feature behind each column of the output, from that behind each of the input.

        It raises MixedColumnsError if a column has more than one.
        """
        return given

    def width(self, n_inputs: int | None) -> int | None:
        """Return the number of columns that the step makes of this many, or None if unknown."""
        try:
            return None if n_inputs is None else len(self.sources(np.zeros(n_inputs, np.intp)))
        except MixedColumnsError:
            return None


def _common_source(given: Indices, width: int, name: str) -> Indices:
    """Return the sources of `width` columns that each read all the given ones."""
    if len(np.unique(given)) > 1:
        raise MixedColumnsError(f"{name} mixes several columns")
    return np.repeat(given[:1], width)


@dataclass(frozen=True, eq=False)
class Chain(InputStep):
    """These steps, one after another. With none, the columns stay as they are."""

    steps: tuple[InputStep, ...] = ()

    def sources(self, given: Indices) -> Indices:
        for step in self.steps:
            given = step.sources(given)
        return given


@dataclass(frozen=True, eq=False)
class Branches(InputStep):
    """Each branch is given all the columns, and their outputs stand side by side."""

    branches: tuple[InputStep, ...]

    def sources(self, given: Indices) -> Indices:
        return np.concatenate([branch.sources(given) for branch in self.branches])


@dataclass(frozen=True, eq=False)
class Select(InputStep):
    """The columns at these positions, in this order."""

    columns: Indices

    def sources(self, given: Indices) -> Indices:
        return np.asarray(given[self.columns])


@dataclass(frozen=True, eq=False)
class Affine(InputStep):
    """(x − centre)·factor / divisor. Each is a number, or has an entry for each column.

    The operations are rounded one by one, so a scaler can be described bit for bit.
    """

    centre: Any = 0.0
    factor: Any = 1.0
    divisor: Any = 1.0


@dataclass(frozen=True, eq=False)
class Clip(InputStep):
    """Each value is moved into the range from `low` to `high`."""

    low: float
    high: float


@dataclass(frozen=True, eq=False)
class Impute(InputStep):
    """Each cell that is `missing` takes its column's entry of `values`.

    `missing` is one value, or has an entry for each column.
    """

    values: Any
    missing: Any = np.nan


@dataclass(frozen=True, eq=False)
class IsMissing(InputStep):
    """1 for each cell that is `missing`, and 0 for any other."""

    missing: Any = np.nan


@dataclass(frozen=True, eq=False)
class PiecewiseLinear(InputStep):
    """Column j is interpolated between the points (knots[i, j], heights[i, j]).

    From the outermost knots on it has the outermost heights, and the first if those knots are
    equal. Any other knot that is repeated gives the mean of its lowest and its highest height.
    With a `reach`, the outermost heights begin instead where x − reach is below the first knot,
    and where x + reach is above the last.
    """

    knots: Array
    heights: Array
    reach: float = 0.0


@dataclass(frozen=True, eq=False)
class NormalScores(InputStep):
    """Each share becomes that quantile of the normal distribution.

    It is first moved to at least `margin` from 0 and from 1.
    """

    margin: float


@dataclass(frozen=True, eq=False)
class Bins(InputStep):
    """A value of column j becomes the number of edges[:, j] that it reaches. Those rise.

    `extremes` are the columns' least and greatest training values, where those are known.
    """

    edges: Array
    extremes: Array = field(default_factory=lambda: np.zeros(0))
    are_training_values: bool = False  # as quantiles are


@dataclass(frozen=True, eq=False)
class AsText(InputStep):
    """Each cell that is not missing becomes its text, as Python's `str` writes it."""


@dataclass(frozen=True, eq=False)
class OneHot(InputStep):
    """Column j becomes widths[j] indicators, of which a value sets the one at places[j][value].

    Any other value sets the one at unknown[j]. The place −1 sets none.
    """

    places: tuple[dict[Any, int], ...]
    widths: tuple[int, ...]
    unknown: tuple[int, ...]

    def sources(self, given: Indices) -> Indices:
        return np.repeat(given, self.widths)


@dataclass(frozen=True, eq=False)
class Ordinal(InputStep):
    """A value of column j becomes codes[j][value], and any other becomes unknown[j]."""

    codes: tuple[dict[Any, float], ...]
    unknown: tuple[float, ...]


@dataclass(frozen=True, eq=False)
class CountWords(InputStep):
    """One column of documents becomes the count of each of these words.

    `options` are those of scikit-learn's CountVectorizer, which say how a document is split.
    """

    words: Any
    options: dict[str, Any]

    def sources(self, given: Indices) -> Indices:
        return _common_source(given, len(self.words), "counting words")


@dataclass(frozen=True, eq=False)
class TfIdf(InputStep):
    """Each count, or if `sublinear` 1 + its logarithm, is multiplied by its column's `idf`.

    Each row is then divided by its `norm`, which is "l1", "l2" or None.
    """

    idf: Any
    sublinear: bool
    norm: str | None

    def sources(self, given: Indices) -> Indices:
        return _common_source(given, len(given), "tf-idf") if self.norm else given


@dataclass(frozen=True, eq=False)
class Normalize(InputStep):
    """Each row is divided by its `norm`, which is "l1", "l2" or "max". A row of zeros stays."""

    norm: str

    def sources(self, given: Indices) -> Indices:
        return _common_source(given, len(given), "normalising rows")


@dataclass(frozen=True, eq=False)
class CentreRows(InputStep):
    """`centre` is subtracted from each row, and then the row's own mean."""

    centre: Array

    def sources(self, given: Indices) -> Indices:
        return _common_source(given, len(given), "centring a kernel")


@dataclass(frozen=True, eq=False)
class Monomials(InputStep):
    """Column i is the product of the columns factors[i], where −1 stands for the factor 1."""

    factors: Indices

    def sources(self, given: Indices) -> Indices:
        return _common_source(given, len(self.factors), "a polynomial")


@dataclass(frozen=True, eq=False)
class Waves(InputStep):
    """amplitude·cos(x @ frequencies + phases), which are random Fourier features."""

    frequencies: Array
    phases: Array
    amplitude: float

    def sources(self, given: Indices) -> Indices:
        return _common_source(given, len(self.phases), "a Fourier map")


@dataclass(frozen=True, eq=False)
class KernelMap(InputStep):
    """Each column is one output of a kernel model, as Nyström's features are."""

    model: KernelModel

    def sources(self, given: Indices) -> Indices:
        return _common_source(given, self.model.n_outputs, "a kernel map")


@dataclass(frozen=True, eq=False)
class LinearMap(InputStep):
    """(x − centre) @ matrix, where the matrix may be sparse."""

    centre: Any
    matrix: Any

    def sources(self, given: Indices) -> Indices:
        return _common_source(given, self.matrix.shape[1], "a projection")


@dataclass(frozen=True, eq=False)
class Opaque(InputStep):
    """A transformer that no other step describes. It may be known to treat columns separately."""

    transformer: Any
    is_elementwise: bool = False

    def sources(self, given: Indices) -> Indices:
        if not self.is_elementwise:
            raise MixedColumnsError(f"{type(self.transformer).__name__} may mix several columns")
        return given
