"""Turns the columns that were read into numbers and indicators, on which a metric is defined."""

import math
from dataclasses import dataclass
from functools import cached_property
from typing import Annotated, Any

import numpy as np
import scipy.sparse as sp

from .._model import inputs
from .._state.fields import Sizes, integers, require, within
from .._state.values import Value
from .._types import Array, Data, Indices, Matrix
from .._validation import Features, as_matrix
from ..table.columns import KernelNeeds, Preparation, learn_preparation
from .reading import Reading

# A day, a week and a year, in seconds. Each gives a date two coordinates on a circle.
_PERIODS = np.repeat([86_400.0, 604_800.0, 31_556_952.0], 2)
# With no symmetry, two times of one period never get values that differ only by their rounding.
_PHASES = np.tile([1.0, 1.0 - math.pi / 2], 3)


def _gaps(table: Data, columns: Any = slice(None)) -> Any:
    """Return which cells of these columns are missing."""
    if hasattr(table, "columns"):
        return table.iloc[:, columns].isna().to_numpy()
    return np.isnan(table[:, columns])


@dataclass(frozen=True, eq=False, kw_only=True)
class Encoding(Value):
    """An encoded row has the cycles of its dates, its prepared columns, and indicators of gaps.

    So the first `n_numbers` columns are numbers, and the others are indicators and words.
    """

    features: Features
    preparation: Preparation
    dates: Annotated[Indices, integers("dates")]
    incomplete: Annotated[Indices, integers("incomplete columns")]

    @property
    def n_numbers(self) -> int:
        return len(self.dates) * len(_PERIODS) + len(self.preparation.columns)

    @cached_property
    def sources(self) -> Indices:
        """The column behind each encoded one."""
        return self.step().sources(np.arange(self.features.count or 0))

    def _median(self, column: int) -> Array:
        return np.asarray(self.preparation.median[self.preparation.columns == column])

    def _cycles(self, table: Data, column: int) -> Array:
        times = np.asarray(
            table.iloc[:, [column]] if hasattr(table, "iloc") else table[:, [column]]
        )
        times = np.where(np.isnan(times), self._median(column), times)
        return np.asarray(np.cos(2 * math.pi * (times % _PERIODS / _PERIODS) + _PHASES))

    def apply(self, table: Data) -> Matrix:
        prepared = self.preparation.apply(table, self.features, fills=True)
        cycles = [self._cycles(table, column) for column in self.dates]
        gaps = [_gaps(table, self.incomplete).astype(float)] if len(self.incomplete) else []
        return side_by_side([*cycles, prepared, *gaps])

    def step(self) -> inputs.InputStep:
        """Return the encoding as an input step."""
        waves = inputs.Waves(2 * math.pi / _PERIODS[None], _PHASES, 1.0)
        cycles = [
            inputs.Chain((inputs.Select(column), inputs.Impute(self._median(column[0])), waves))
            for column in self.dates[:, None]
        ]
        gaps = inputs.Chain((inputs.Select(self.incomplete), inputs.IsMissing()))
        return inputs.Branches((*cycles, self.preparation.step(self.features, fills=True), gaps))

    def check(self, sizes: Sizes) -> None:
        own: Sizes = {}  # its features are only those that are used
        super().check(own)
        self.preparation.check_names(self.features)
        require(np.isin(self.dates, self.preparation.columns).all(), "a date is not a number")
        require(within(self.incomplete, own["features"]), "a gap is in no column")
        sizes["encoded columns"] = len(self.sources)


def side_by_side(parts: list[Matrix]) -> Matrix:
    """Return the columns of all the parts, which are sparse if any part is."""
    parts = [part for part in parts if part.shape[1]] or parts[:1]
    if len(parts) == 1:
        return as_matrix(parts[0])
    is_sparse = any(map(sp.issparse, parts))
    return as_matrix(sp.hstack([*map(sp.csr_array, parts)]) if is_sparse else np.hstack(parts))


def learn_encoding(table: Data, reading: Reading) -> Encoding:
    """Return the encoding of the columns that were read."""
    sentences, kinds = list(reading.named("sentences")), reading.used_kinds
    features, preparation = learn_preparation(table, True, sentences, KernelNeeds([], False))
    has_gaps = np.zeros(0, bool) if sp.issparse(table) else _gaps(table).any(axis=0)
    return Encoding(
        features=features,
        preparation=preparation,
        dates=np.flatnonzero(kinds == "dates"),
        incomplete=np.flatnonzero(has_gaps),
    )
