"""Novelty and outlier detection."""

import math
from dataclasses import dataclass, replace
from typing import Any, ClassVar, TypeVar

import numpy as np
from sklearn.base import OutlierMixin

from .._estimator import View
from .._help import returns
from .._model.fitted import FittedKernelSVM
from .._model.kernel import KernelModel, translated
from .._parameters import BOOLEAN, SHARE, Rule
from .._runtime import Job
from .._solvers.backend import LOCAL, Backend
from .._solvers.formulation import Formulation
from .._solvers.offsets import large_offsets
from .._solvers.problems import Problems, rows_by_class
from .._types import Array, Data, Indices
from .._validation import Features, as_matrix, check_sample_weight, count_rows
from ..kernels.algebra import Kernel
from ..kernels.precomputed import diagonal_of
from ..kernels.steps import Term, evaluate
from .kernel_base import KernelSVM

Self = TypeVar("Self", bound="OutlierSVM")


def _is_linear_in_position(kernel: Kernel) -> bool:
    """Return whether the kernel is a sum of linear terms, and perhaps of functions of x − z.

    Its values then grow with an offset of the rows, while its distances stay the same.
    """

    def degree(term: Term) -> float:
        if term.measure in ("squared_distance", "manhattan_distance"):
            return 0
        is_linear = term.step.name == "linear" or (term.step.name, term.step.degree) == ("poly", 1)
        return 1 if is_linear else math.inf

    def of_product(left: float, right: float) -> float:
        return math.inf if left or right else 0

    return bool(evaluate(kernel.program, degree, max, of_product, lambda own, _: own) == 1)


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
        return np.asarray(-self.intercept_)

    @returns("ndarray of shape (n_samples,)")
    def decision_function(self, X: Data) -> Array:
        """Return each row's score less ``offset_``, which is positive for an inlier."""
        return np.asarray(self._predict(X)[:, 0])

    @returns("ndarray of shape (n_samples,)")
    def score_samples(self, X: Data) -> Array:
        """Return each row's score: a weighted sum of kernel values, or minus a squared distance."""
        return self.decision_function(X) + self.offset_

    @returns("ndarray of shape (n_samples,)")
    def predict(self, X: Data) -> Indices:
        """Return +1 for an inlier and −1 for an outlier."""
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

    @property
    def offset_(self) -> Array:
        """The score on the boundary."""
        return np.array([-self.radius_ * self.radius_])

    def _formulate(self, X: Data, y: Data, sample_weight: Data) -> Formulation:
        if self.kernel == "precomputed":
            raise ValueError(
                "SVDD needs K(x, x) of each new row, which a precomputed kernel lacks. Pass the "
                "kernel as a callable, or if its diagonal is constant use OneClassSVM."
            )
        return self._enclose("svdd", X, sample_weight, normalize=True)

    def _solve(
        self,
        backend: Backend,
        X: Data,
        features: Features,
        stated: Formulation,
        earlier: Any,
        job: Job,
    ) -> FittedKernelSVM:
        """Solve without the large offsets of X, if they would only cancel in the distances."""
        if not isinstance(self.kernel, str | Kernel):
            return super()._solve(backend, X, features, stated, earlier, job)
        _, kernel, gamma = self._resolve_kernel(backend, X, stated.sample_weight, job)
        origin = None
        if kernel and _is_linear_in_position(kernel):
            origin = large_offsets(X[stated.problems.rows])
        if origin is not None:  # just beside a row, as identical rows of 0 would have no scale
            origin = np.nextafter(origin, 0)
        rows = X if origin is None else as_matrix(translated(X, -origin))
        settled = self._with(gamma=gamma)  # a rule for γ applies to the rows as they were given
        fitted = OutlierSVM._solve(settled, backend, rows, features, stated, earlier, job)
        if origin is None or fitted.record is None:
            return fitted
        record = replace(fitted.record, targets=self._with_kernel(stated, X, kernel).targets)
        return replace(fitted, model=fitted.model.moved_back(origin), record=record)

    def _with_kernel(self, stated: Formulation, X: Data, kernel: Any) -> Formulation:
        diagonal = diagonal_of(kernel, X)
        problems = replace(stated.problems, target=diagonal[stated.problems.rows])
        return stated._replace(problems=problems, targets=diagonal)

    def _model(self, *arguments: Any, **fields: Any) -> KernelModel:
        solutions = arguments[-1]
        # A fit that was cut short may not know the centre's norm.
        square = 2 * solutions.bias[0] + np.nan_to_num(solutions.squared_norm[0])
        return super()._model(*arguments, radius=math.sqrt(max(square, 0.0)), **fields)
