"""Moves the origin of a kernel's feature space to the mean of the training rows."""

from typing import Any

from sklearn.base import BaseEstimator, ClassNamePrefixFeaturesOutMixin, TransformerMixin
from sklearn.utils.validation import check_is_fitted

from .._state import Versioned
from .._types import Array, Data
from .._validation import as_dense, check_features
from .diagnostics import check_gram


class KernelCenterer(Versioned, ClassNamePrefixFeaturesOutMixin, TransformerMixin, BaseEstimator):
    """Centres a training Gram matrix in feature space, and test matrices by the same mean.

    Attributes
    ----------
    K_fit_rows_ : ndarray of shape (n_samples,)
        The mean of each column of the training matrix.
    K_fit_all_ : float
        The mean of all of it.

    Examples
    --------
    >>> from fastsvm import KernelCenterer
    >>> KernelCenterer().fit_transform([[1.0, 3.0], [3.0, 9.0]])  # of the points 1 and 3
    array([[ 1., -1.],
           [-1.,  1.]])
    """

    def __sklearn_tags__(self) -> Any:
        tags = super().__sklearn_tags__()
        tags.input_tags.pairwise = tags.input_tags.sparse = True
        return tags

    def fit(self, K: Data, y: Data = None) -> "KernelCenterer":
        """Learn the mean from the square Gram matrix of the training rows. y is ignored."""
        self.K_fit_rows_ = check_gram(check_features(self, K, reset=True)).mean(axis=0)
        self.K_fit_all_ = float(self.K_fit_rows_.mean())
        return self

    @property
    def _n_features_out(self) -> int:
        return len(self.K_fit_rows_)

    def transform(self, K: Data) -> Array:
        """Centre the kernel values of some rows against the training rows."""
        check_is_fitted(self, "K_fit_rows_")
        centred: Array = as_dense(check_features(self, K, reset=False)) - self.K_fit_rows_
        centred -= centred.mean(axis=1, keepdims=True)
        return centred
