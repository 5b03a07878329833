"""All that AutoSVC and AutoSVR hold after a fit."""

from dataclasses import dataclass, field
from functools import cached_property
from typing import Annotated, Any

import numpy as np

from .._estimator import FITTED_SVM, Fitted
from .._model import inputs
from .._model.kernel import KernelModel
from .._model.resolve import resolve
from .._parameters import BOOLEAN, FINITE, NONE, POSITIVE, instance_of, integer
from .._state.fields import TEXT, Sizes, dict_of, floats, require
from .._state.values import freeze
from .._types import Array, Data, Matrix
from ..table.fitted import ORIGIN
from .encoding import Encoding
from .metric import Metric
from .noise import Noise
from .reading import Reading

_SCORE = instance_of(float)


@dataclass(frozen=True, eq=False, kw_only=True)
class FittedAuto(Fitted):
    """A row is read, encoded and given coordinates, on which `estimator` was fitted."""

    reading: Reading
    encoding: Encoding
    metric: Metric
    estimator: Annotated[Any, FITTED_SVM]
    target_centre: Annotated[float, FINITE] = 0.0
    target_scale: Annotated[float, POSITIVE] = 1.0
    noise: Noise | None = None
    # Whether time ran out, so that the SVM is still the best candidate's, of only some of the rows.
    is_candidate: Annotated[bool, BOOLEAN] = False
    # The account of the choice, which a candidate that is only being scored lacks.
    best_params: Annotated[dict[str, Any] | None, dict_of(TEXT, TEXT | FINITE | NONE)] = None
    best_score: Annotated[float | None, _SCORE] = None
    trivial_score: Annotated[float | None, _SCORE] = None
    n_held_out: Annotated[int, integer(0)] = 0
    spreads: Annotated[Any, floats("coordinates")] = None  # standard deviations
    # What is suspect about some columns, by their positions.
    remarks: Annotated[dict[int, str], dict_of(integer(0), TEXT)] = field(default_factory=dict)
    origin: Annotated[dict[str, Any] | None, ORIGIN] = None  # as in FittedTable

    def inner_estimator(self) -> Any:
        return self.estimator

    def coordinates(self, table: Data, owner: str) -> Matrix:
        """Return the rows of a table from `checked_table`, as the estimator sees them."""
        return self.metric.apply(self.encoding.apply(self.reading.apply(table, owner)))

    def step(self) -> inputs.InputStep:
        """Return what `coordinates` does as an input step, which takes dates as numbers."""
        choice = inputs.Select(self.reading.used)
        return inputs.Chain((choice, self.encoding.step(), self.metric.step()))

    @cached_property
    def importances(self) -> Array:
        """Each column's share of how much the decision function varies with the coordinates."""
        by_coordinate = sum(
            model.importances * len(model.support)
            if isinstance(model, KernelModel)
            else np.abs(np.atleast_2d(model.coef)).sum(axis=0) * self.spreads
            for model in resolve(self.estimator).expansions
        )
        sources = self.reading.used[self.encoding.sources[self.metric.sources]]
        totals = np.bincount(sources, by_coordinate, self.features.count or 0)
        freeze(shares := totals / (totals.sum() or 1.0))
        return np.asarray(shares)

    @property
    def converged(self) -> bool:
        return bool(self.estimator.converged_) and not self.is_candidate

    @property
    def error_bound(self) -> float | None:
        bound = self.estimator._fitted.error_bound
        return None if bound is None else float(self.target_scale * bound)

    def check(self, sizes: Sizes) -> None:
        super().check(sizes)
        is_same = np.array_equal(self.features.names, self.reading.features.names)
        require(
            is_same and self.encoding.features.count == len(self.reading.used), "columns differ"
        )
        require(self.estimator.n_features_in_ == sizes["coordinates"], "the SVM has other columns")
