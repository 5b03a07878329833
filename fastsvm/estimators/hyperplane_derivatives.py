"""The derivatives of a model that is a `coef_` and an `intercept_`."""

import math
from typing import Any

import numpy as np
import scipy.sparse as sp
from sklearn.utils.validation import check_is_fitted

from .._types import Array, Data, Matrix
from .._validation import as_dense, as_matrix, check_features
from ..kernels.algebra import LINEAR
from ..kernels.expansion import ROUNDING, Expansion
from .base import check_model_index
from .derivatives import Derivatives
from .hyperplanes import linear_decisions

# A w that moves no prediction by this share of the targets has no effect.
_NO_EFFECT = 1e-9


class HyperplaneDerivatives(Derivatives):
    """A hyperplane is an expansion of the linear kernel around one vector, w."""

    coef_: Any

    def _check_new_data(self, X: Data) -> Matrix:
        return check_features(self, X, reset=False)

    def _expansion(self, model: int) -> Expansion:
        check_is_fitted(self, "coef_")
        planes = as_matrix(self.coef_) if sp.issparse(self.coef_) else np.atleast_2d(self.coef_)
        check_model_index(model, planes.shape[0])
        w = as_dense(planes[[model]])
        return Expansion(LINEAR, w, np.ones(1), w[0])

    def _squared_norm(self, X: Data, model: int) -> float:
        """w is a sum over training rows that are gone, so X has to stand for their size."""
        value, state = super()._squared_norm(X, model), vars(self)
        X = self._check_new_data(X)
        norm, size = math.sqrt(value), max(X.max(), -X.min())
        may_be_rounding = norm <= ROUNDING * np.sum(state.get("_bounds", 0.0)) * size
        has_effect = norm * size > _NO_EFFECT * np.max(np.abs(state.get("_targets", 1.0)))
        return 0.0 if may_be_rounding and not has_effect else value

    def _binary_decision(self, X: Data, model: int) -> Array:
        return linear_decisions(self, X)[:, model]
