"""Novelty and outlier detection."""

import math
from dataclasses import dataclass, replace
from typing import Any, ClassVar, TypeVar

import numpy as np
from sklearn.base import OutlierMixin

from .._estimator import View
from .._help import returns
from .._model.kernel import KernelModel
from .._parameters import BOOLEAN, SHARE, Rule
from .._solvers.backend import LOCAL
from .._solvers.formulation import Formulation
from .._solvers.problems import Problems, rows_by_class
from .._types import Array, Data, Indices
from .._validation import check_sample_weight, count_rows
from ..kernels.precomputed import diagonal_of
from .kernel_base import KernelSVM

Self = TypeVar("Self", bound="OutlierSVM")


@dataclass(kw_only=True, eq=False, repr=False)
class OutlierSVM(OutlierMixin, KernelSVM):
    _rules: ClassVar[dict[str, Rule]] = {**KernelSVM._rules, "nu": SHARE}

    nu: float = 0.5

    @returns("self")
    def fit(self: Self, X: Data, y: Data = None, sample_weight: Data = None, **params: Any) -> Self:
        """Fit the boundary of X."""
        return self._fit_on(LOCAL, X, y, sample_weight, **params)

    def _enclose(self, name: str, X: Data, sample_weight: Data, normalize: bool) -> Formulation:
        weight = check_sample_weight(sample_weight, count_rows(X))
        if normalize:
            # A total below 1 would scale the violation up past tol. This rescaling is exact.
            weight = np.ldexp(weight, max(1 - np.frexp(self.nu * weight.sum())[1], 0))
        rows, starts = rows_by_class(weight)
        problems = Problems(
            name, rows, starts, weight[rows], nu=float(self.nu), normalize=normalize
        )
        return Formulation(problems, weight, weight)

    @property
    def offset_(self) -> Array:
        """The score on the boundary."""
        radius = getattr(self, "radius_", None)
        return np.asarray(-self.intercept_ if radius is None else [-radius * radius])

    @returns("ndarray of shape (n_samples,)")
    def decision_function(self, X: Data) -> Array:
        """Each row's score less ``offset_``: positive for an inlier."""
        return np.asarray(self._predict(X)[:, 0])

    @returns("ndarray of shape (n_samples,)")
    def score_samples(self, X: Data) -> Array:
        """Low for an outlier: a weighted sum of kernel values, or minus a squared distance."""
        return self.decision_function(X) + self.offset_

    @returns("ndarray of shape (n_samples,)")
    def predict(self, X: Data) -> Indices:
        """+1 for an inlier and −1 for an outlier."""
        return np.where(self.decision_function(X) > 0, 1, -1).astype(np.intp)


@dataclass(kw_only=True, eq=False, repr=False)
class OneClassSVM(OutlierSVM):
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
    shape_fit_, n_features_in_, feature_names_in_, feature_importances_, gamma_
        As for :class:`SVC`.
    converged_, optimization_history_, error_bound_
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

    normalize: bool = False

    _rules: ClassVar[dict[str, Rule]] = {**OutlierSVM._rules, "normalize": BOOLEAN}

    def _formulate(self, X: Data, y: Data, sample_weight: Data) -> Formulation:
        return self._enclose("one_class", X, sample_weight, bool(self.normalize))


@dataclass(eq=False, repr=False)
class SVDD(OutlierSVM):
    """Support vector data description: the smallest sphere in feature space that holds most rows.

    A row's decision value is the squared radius less its squared distance from the centre. With a
    kernel of a distance, the boundary is that of :class:`OneClassSVM`. With any other it differs,
    and does not depend on where the origin lies.

    Parameters
    ----------
    nu : float, default=0.5
        At most this share of the training weight lies outside, and at least this share
        is support vectors.
    kernel : str, Kernel or callable, default="rbf"
        As for :class:`SVC`, but not "precomputed", which would lack K(x, x) of new rows.
    degree, gamma, coef0, tol, shrinking, cache_size, verbose, max_iter
        As for :class:`SVC`.
    n_jobs, warm_start, max_time, history, check_psd
        As for :class:`SVC`.

    Attributes
    ----------
    radius_ : float
    offset_ : ndarray of shape (1,)
        Minus the squared radius. Rows on the sphere are inliers.
    dual_coef_ : ndarray of shape (1, n_vectors)
        The centre's weights of the support vectors, which add up to 1.
    coef_ : ndarray of shape (1, n_features)
        The centre, with a linear kernel.
    intercept_ : ndarray of shape (1,)
        Half of the squared radius less the centre's squared norm.
    support_, support_vectors_, n_support_, n_iter_, fit_status_
        As for :class:`SVC`.
    shape_fit_, n_features_in_, feature_names_in_, feature_importances_, gamma_
        As for :class:`SVC`.
    converged_, optimization_history_, error_bound_
        As for :class:`SVC`.

    References
    ----------
    Tax and Duin (2004), "Support vector data description".

    Examples
    --------
    >>> from fastsvm import SVDD
    >>> model = SVDD(0.1, kernel="linear").fit([[1.0], [2.0], [5.0]])
    >>> model.coef_.round(6), round(model.radius_, 6), model.predict([[4.0], [6.0]])
    (array([[3.]]), 2.0, array([ 1, -1]))
    """

    nu: float = 0.5

    radius_ = View("model.radius", settable=False)

    def _formulate(self, X: Data, y: Data, sample_weight: Data) -> Formulation:
        if self.kernel == "precomputed":
            raise ValueError(
                "SVDD needs K(x, x) of each new row, which a precomputed kernel lacks. Pass the "
                "kernel as a callable, or if its diagonal is constant use OneClassSVM."
            )
        return self._enclose("svdd", X, sample_weight, normalize=True)

    def _with_kernel(self, stated: Formulation, X: Data, kernel: Any) -> Formulation:
        diagonal = diagonal_of(kernel, X)
        problems = replace(stated.problems, target=diagonal[stated.problems.rows])
        return stated._replace(problems=problems, targets=diagonal)

    def _model(self, *arguments: Any, **fields: Any) -> KernelModel:
        solutions = arguments[-1]
        # A fit that was cut short may not know the centre's norm.
        square = 2 * solutions.bias[0] + np.nan_to_num(solutions.squared_norm[0])
        return super()._model(*arguments, radius=math.sqrt(max(square, 0.0)), **fields)
