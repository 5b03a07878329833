"""The state of Pegasos between two chunks, and the model that it stands for."""

from dataclasses import dataclass
from typing import Annotated, Any

import numpy as np

from .._estimator import Fitted
from .._parameters import NON_NEGATIVE, POSITIVE, integer
from .._state.fields import Sizes, floats, require
from .._state.values import Value
from .._types import Array
from .linear import LinearModel, training_mean


@dataclass(frozen=True, eq=False, kw_only=True)
class Stream(Value):
    """The sums, lags and delay are those of csrc/linear/pegasos.h."""

    sums: Annotated[Array, floats("planes", None)]
    lags: Annotated[Array, floats("planes", None)]
    seed: Annotated[int, integer(0, 2**31)]
    alpha: Annotated[float, POSITIVE]
    class_totals: Annotated[Array, floats("classes")]
    n_iter: Annotated[int, integer(0)] = 0
    t: Annotated[int, integer(0, 2**62)] = 0
    delay: Annotated[float, NON_NEGATIVE] = 0.0
    total_weight: Annotated[float, NON_NEGATIVE] = 0.0
    total_rows: Annotated[int, integer(0, 2**62)] = 0

    def model(self, classes: Any, average: bool, means: Array | None) -> LinearModel:
        """Return the hyperplanes so far. `means` are those of the columns, if they are known."""
        t, sums, lags = float(self.t), self.sums, self.lags
        with np.errstate(over="ignore", invalid="ignore"):
            if average:
                total = t * (t + 1) / 2 * ((2 * t + 1) / 3 + self.delay)
                coef = (t * (t + 1) / 2 * sums[:, :-1] - lags[:, :-1]) / (self.alpha * total)
                intercept = lags[:, -1] / total
            else:
                coef, intercept = sums[:, :-1] / (self.alpha * (t + self.delay)), sums[:, -1].copy()
        if not all(np.isfinite(part).all() for part in (self.delay, coef, intercept)):
            raise ValueError("The steps would overflow float64. Scale the data, or raise alpha.")
        present = self.class_totals > 0 if self.class_totals.any() else None
        mean = None if means is None else training_mean(means, coef)
        return LinearModel(
            coef=coef, intercept=intercept, classes=classes, present=present, mean=mean
        )

    def check(self, sizes: Sizes) -> None:
        super().check(sizes)
        lengths = {self.sums.shape[1], self.lags.shape[1], sizes["features"] + 1}
        require(len(lengths) == 1, "the running sums do not fit coef")


@dataclass(frozen=True, eq=False, kw_only=True)
class FittedPegasos(Fitted):
    model: LinearModel
    stream: Stream
