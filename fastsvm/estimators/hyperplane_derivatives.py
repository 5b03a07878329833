"""The derivatives of a model that is a `coef_` and an `intercept_`."""

from typing import Any

import numpy as np
import scipy.sparse as sp
from sklearn.utils.validation import check_is_fitted

from .._types import Array, Data, Matrix
from .._validation import as_dense, as_matrix, check_features
from ..kernels.algebra import LINEAR
from ..kernels.expansion import Expansion
from .base import check_model_index
from .derivatives import Derivatives
from .hyperplanes import linear_decisions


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

    def _binary_decision(self, X: Data, model: int) -> Array:
        return linear_decisions(self, X)[:, model]
