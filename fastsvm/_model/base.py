"""What kernel and linear models have in common: classes, and a predictor that is built once."""

from dataclasses import dataclass
from typing import Annotated, Any

import numpy as np
import scipy.sparse as sp

from .. import _core
from .._state.fields import Shaped, Sizes, require
from .._state.values import Value
from .._types import Matrix
from .._validation import as_matrix, take_columns


@dataclass(frozen=True, eq=False, kw_only=True)
class Model(Value):
    classes: Annotated[Any, Shaped("biufUSOMm", ("classes",))] = None
    # Which classes had weight in the fit. None stands for all.
    present: Annotated[Any, Shaped("b", ("classes",))] = None

    @property
    def absent(self) -> Any:
        """Which classes had no weight."""
        return np.zeros(np.size(self.classes), bool) if self.present is None else ~self.present

    def check(self, sizes: Sizes) -> None:
        super().check(sizes)
        if (classes := self.classes) is not None:
            is_sorted = len(classes) > 1 and (classes[:-1] < classes[1:]).all()
            require(is_sorted, "classes is not sorted and distinct")
            require(not self.absent.all(), "no class is present")


def linear_predictor(weights: Matrix, intercept: Any) -> Any:
    """For the functions with these rows of weights. If sparse, unused features take no room."""
    n_outputs, n_features = weights.shape
    intercepts = np.broadcast_to(intercept, n_outputs) if np.size(intercept) == 1 else intercept
    if not sp.issparse(weights):
        by_output = weights.flags.c_contiguous  # either layout is read in place
        return _core.linear_predictor(
            n_features, weights if by_output else weights.T, by_output, None, intercepts
        )
    weights = as_matrix(weights)
    used = np.union1d(weights.indices, [0])
    by_feature = as_matrix(take_columns(weights, used).T)
    return _core.linear_predictor(n_features, by_feature, False, used, intercepts)
