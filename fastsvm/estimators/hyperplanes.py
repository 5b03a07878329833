"""Classification by `coef_` and `intercept_`."""

from typing import Any, TypeVar

import numpy as np
from sklearn.base import ClassifierMixin
from sklearn.utils.validation import check_is_fitted

from .._estimator import View
from .._help import returns
from .._types import Array, Data
from .._validation import as_dense, sparse_output

Self = TypeVar("Self", bound="HyperplaneClassifier")


class HyperplaneClassifier(ClassifierMixin):
    """A classifier with one hyperplane for two classes, and otherwise one for each class."""

    _fitted: Any

    classes_ = View("model.classes")
    coef_ = View("model.coef")

    def decision_function(self, X: Data) -> Array:
        """Return the scores X @ coef_.T + intercept_.

        Parameters
        ----------
        X : {array-like, sparse matrix} of shape (n_samples, n_features)

        Returns
        -------
        ndarray of shape (n_samples, n_classes)
            With two classes, of shape (n_samples,) and positive for the second.
        """
        return np.asarray(self._predict(X, "scores"))

    @returns("ndarray of shape (n_samples,)")
    def predict(self, X: Data) -> Any:
        """Return each row's class with the highest score, or its labels with positive scores."""
        winners = self._predict(X, "winners")
        return self._fitted.model.labels_of(winners)

    @returns("self")
    def sparsify(self: Self) -> Self:
        """Store ``coef_`` as a sparse matrix, which saves memory after an L1 penalty."""
        check_is_fitted(self, msg="Estimator, %(name)s, must be fitted before sparsifying.")
        self.coef_ = sparse_output(self.coef_)
        return self

    @returns("self")
    def densify(self: Self) -> Self:
        """Store ``coef_`` as an array again."""
        check_is_fitted(self, msg="Estimator, %(name)s, must be fitted before densifying.")
        self.coef_ = as_dense(self.coef_)
        return self
