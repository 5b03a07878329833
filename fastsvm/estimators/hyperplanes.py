"""Prediction from `coef_` and `intercept_`, which users may edit or make sparse."""

from typing import Any, TypeVar

import numpy as np
import scipy.sparse as sp
from sklearn.base import ClassifierMixin
from sklearn.utils.validation import check_is_fitted

from .._runtime import Job
from .._types import Array, Data
from .._validation import as_dense, as_matrix, check_features, sparse_output
from ..kernels.matrices import row_products

Self = TypeVar("Self", bound="HyperplaneClassifier")


def linear_decisions(estimator: Any, X: Data) -> Array:
    """A column for each hyperplane."""
    if "coef_" not in vars(estimator):  # scikit-learn's check is slow to say yes
        check_is_fitted(estimator, "coef_")
    X = check_features(estimator, X, reset=False)
    coef = estimator.coef_
    coef = as_matrix(coef) if sp.issparse(coef) else np.atleast_2d(coef)
    job = Job(getattr(estimator, "n_jobs", None))
    with job, np.errstate(over="ignore", invalid="ignore"):
        decisions: Array = row_products(X, coef, job) + estimator.intercept_
    if not np.isfinite(decisions).all():
        raise ValueError(
            "The decision values are not finite: X is so large that they would overflow "
            "float64, or coef_ was altered."
        )
    return decisions


class HyperplaneClassifier(ClassifierMixin):
    """One hyperplane for two classes, and otherwise one for each class."""

    classes_: Any
    coef_: Any

    def _weightless_classes(self) -> Any:
        """A mask of the classes that the fit saw nothing of, or None."""
        return None

    def decision_function(self, X: Data) -> Array:
        """X @ coef_.T + intercept_. With two classes it is 1-D, and positive for the second."""
        scores = linear_decisions(self, X)
        if scores.shape[1] == 1:
            return scores[:, 0]
        absent = self._weightless_classes()
        if absent is not None and absent.any():
            # Far from the data every other score can fall below theirs.
            lowest = scores[:, ~absent].min(axis=1, keepdims=True)
            scores[:, absent] = lowest - np.maximum(np.abs(lowest), 1.0)
        return scores

    def predict(self, X: Data) -> Any:
        """The class with the highest score."""
        scores = self.decision_function(X)
        best = (scores > 0).astype(np.intp) if scores.ndim == 1 else scores.argmax(axis=1)
        return self.classes_[best]

    def sparsify(self: Self) -> Self:
        """Store ``coef_`` as a sparse matrix, which saves memory after an L1 penalty."""
        check_is_fitted(self, msg="Estimator, %(name)s, must be fitted before sparsifying.")
        self.coef_ = sparse_output(self.coef_)
        return self

    def densify(self: Self) -> Self:
        """Store ``coef_`` as an array again."""
        check_is_fitted(self, msg="Estimator, %(name)s, must be fitted before densifying.")
        self.coef_ = as_dense(self.coef_)
        return self
