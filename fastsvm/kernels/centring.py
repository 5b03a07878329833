"""KernelCenterer moves the origin of a kernel's feature space to the training rows' mean."""

from dataclasses import dataclass
from typing import Annotated, Any

from sklearn.base import ClassNamePrefixFeaturesOutMixin, TransformerMixin

from .._estimator import Estimator, Fitted, View
from .._parameters import FINITE
from .._state.fields import floats
from .._types import Array, Data
from .._validation import as_dense, check_training_data
from .diagnostics import check_gram


@dataclass(frozen=True, eq=False, kw_only=True)
class Centre(Fitted):
    """The means of the training Gram matrix: of each column, and of all its entries."""

    means: Annotated[Array, floats("features")]
    mean: Annotated[float, FINITE]


class KernelCenterer(ClassNamePrefixFeaturesOutMixin, TransformerMixin, Estimator):
    """Centres a training Gram matrix in feature space, and test matrices by the same mean.

    Attributes
    ----------
    K_fit_rows_ : ndarray of shape (n_samples,)
        The mean of each column of the training matrix.
    K_fit_all_ : float
        The mean of all the entries of the training matrix.
    n_features_in_ : int
    feature_names_in_ : ndarray of str

    References
    ----------
    Schölkopf et al. (1998), "Nonlinear component analysis as a kernel eigenvalue problem".

    Examples
    --------
    >>> from fastsvm import KernelCenterer
    >>> KernelCenterer().fit_transform([[1.0, 3.0], [3.0, 9.0]])  # of the points 1 and 3
    array([[ 1., -1.],
           [-1.,  1.]])
    """

    _fitted_kind = Centre

    K_fit_rows_ = View("means")
    K_fit_all_ = View("mean")
    _n_features_out = View("features.count")  # for scikit-learn's names of the outputs

    def __sklearn_tags__(self) -> Any:
        tags = super().__sklearn_tags__()
        tags.input_tags.pairwise = tags.input_tags.sparse = True
        return tags

    def fit(self, K: Data, y: Data = None) -> "KernelCenterer":
        """Store the column means and the overall mean of the training Gram matrix.

        Parameters
        ----------
        K : {array-like, sparse matrix} of shape (n_samples, n_samples)
            The Gram matrix of the training rows.
        y : ignored

        Returns
        -------
        self
        """
        K, features = check_training_data(self, K)
        means = check_gram(K).mean(axis=0)
        self._fitted = Centre(features=features, means=means, mean=float(means.mean()))
        return self

    def transform(self, K: Data) -> Array:
        """Return the kernel values of some rows, centred by the mean of the training rows.

        Parameters
        ----------
        K : {array-like, sparse matrix} of shape (n_rows, n_samples)
            The kernel values of those rows against the training rows.

        Returns
        -------
        ndarray of shape (n_rows, n_samples)
        """
        centred: Array = as_dense(self._check_new_data(K)) - self.K_fit_rows_
        centred -= centred.mean(axis=1, keepdims=True)
        return centred
