"""Novelty and outlier detection."""

from dataclasses import dataclass
from typing import ClassVar

import numpy as np
from sklearn.base import OutlierMixin

from .._help import returns
from .._parameters import BOOLEAN, SHARE, Rule
from .._solvers.backend import LOCAL
from .._solvers.problems import Problems, rows_by_class
from .._types import Array, Data, Indices
from .._validation import check_sample_weight, count_rows
from .kernel_base import Formulation, KernelSVM


@dataclass(kw_only=True, eq=False, repr=False)
class OneClassSVM(OutlierMixin, KernelSVM):
    """Outlier detection by the support of a distribution, as ``sklearn.svm.OneClassSVM``.

    Parameters
    ----------
    nu : float, default=0.5
        At most this share of the training weight is flagged, and at least this share
        is support vectors.
    normalize : bool, default=False
        Whether the coefficients add up to 1, so that scores compare across data sets of
        different sizes. By default they add up to ν times the total weight.
    kernel, degree, gamma, coef0, tol, shrinking, cache_size, verbose, max_iter
        As for :class:`SVC`.
    n_jobs, warm_start, max_time, history, check_psd
        As for :class:`SVC`.

    Attributes
    ----------
    offset_ : ndarray of shape (1,)
        Rows that score above it are inliers. Those on the boundary do.
    support_, support_vectors_, n_support_, dual_coef_, coef_, intercept_, n_iter_, fit_status_
        As for :class:`SVC`.
    shape_fit_, n_features_in_, feature_names_in_, gamma_, converged_, optimization_history_
        As for :class:`SVC`.

    References
    ----------
    Schölkopf et al. (2001), "Estimating the support of a high-dimensional distribution".

    Examples
    --------
    >>> from fastsvm import OneClassSVM
    >>> model = OneClassSVM(nu=0.1).fit([[0.0], [0.4], [0.5], [1.0]])
    >>> model.predict([[0.0], [9.0]])
    array([ 1, -1])
    """

    nu: float = 0.5
    normalize: bool = False

    _rules: ClassVar[dict[str, Rule]] = {**KernelSVM._rules, "nu": SHARE, "normalize": BOOLEAN}

    @returns("self")
    def fit(self, X: Data, y: Data = None, sample_weight: Data = None) -> "OneClassSVM":
        """Fit the boundary of X."""
        return self._fit_on(LOCAL, X, y, sample_weight)

    def _formulate(self, X: Data, y: Data, sample_weight: Data) -> Formulation:
        weight = check_sample_weight(sample_weight, count_rows(X))
        if self.normalize:
            # A total below 1 would scale the violation up past tol. This rescaling is exact.
            weight = np.ldexp(weight, max(1 - np.frexp(self.nu * weight.sum())[1], 0))
        rows, starts = rows_by_class(weight)
        nu, normalize = float(self.nu), bool(self.normalize)
        problems = Problems("one_class", rows, starts, weight[rows], nu=nu, normalize=normalize)
        return Formulation(problems, weight, weight)

    @property
    def offset_(self) -> Array:
        """The score on the boundary."""
        return np.asarray(-self.intercept_)

    @returns("ndarray of shape (n_samples,)")
    def decision_function(self, X: Data) -> Array:
        """Each row's score less ``offset_``: positive for an inlier."""
        return np.asarray(self._predict(X)[:, 0])

    @returns("ndarray of shape (n_samples,)")
    def score_samples(self, X: Data) -> Array:
        """The weighted sum of each row's kernel values: low for an outlier."""
        return self.decision_function(X) + self.offset_

    @returns("ndarray of shape (n_samples,)")
    def predict(self, X: Data) -> Indices:
        """+1 for an inlier and −1 for an outlier."""
        return np.where(self.decision_function(X) > 0, 1, -1).astype(np.intp)
