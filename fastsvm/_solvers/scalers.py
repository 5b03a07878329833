"""scikit-learn's StandardScaler and MinMaxScaler, as the core fits them in each fold."""

from typing import NamedTuple

import numpy as np

from .. import _core
from .._runtime import Job
from .._types import Array, Indices


class Scaler(NamedTuple):
    """The fields of csrc/data/scaler.h."""

    kind: str = "none"  # or "standard" or "min_max"
    with_mean: bool = False
    with_std: bool = False
    low: float = 0.0
    high: float = 0.0
    least_range: float = 0.0
    clips: bool = False

    def centred(self) -> "Scaler":
        """Return this scaler with a shift that leaves no large offset."""
        return self if self.kind == "min_max" else self._replace(kind="standard", with_mean=True)

    def transform(self, X: Array, columns: Indices, copies: Array, job: Job) -> Array:
        """Return some columns of X, scaled by a fit on this many copies of each row."""
        scaled = np.empty((len(X), len(columns)))
        _core.scale_columns(X, columns, copies, self, scaled, job.execution())
        return scaled


NO_SCALER = Scaler()
