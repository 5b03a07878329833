"""Novelty and outlier detection."""

from typing import Any, ClassVar

import numpy as np
from sklearn.base import OutlierMixin

from .._parameters import BOOLEAN, SHARE, Rule
from .._runtime import Job
from .._solvers.formulations import one_class
from .._solvers.smo import Solution
from .._types import Array, Data, Indices
from .._validation import check_sample_weight, count_rows
from ..kernels.algebra import LINEAR
from .kernel_base import KernelSVM

# How far the offset sits below the boundary rows, relative to the scores. Prediction
# rounds differently from training, and must still find those rows inside. Linear
# scores round less, and an offset in X can leave them only their last digits to differ in.
_BOUNDARY_ALLOWANCE, _LINEAR_ALLOWANCE = 1e-10, 1e-13
# Scores can cancel to almost nothing, and this share of their terms is then still rounding.
_CANCELLED = 1e-14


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
    support_, support_vectors_, n_support_, dual_coef_, intercept_, n_iter_
        As in scikit-learn.
    gamma_, converged_, optimization_history_
        As for :class:`SVC`.

    Examples
    --------
    >>> from fastsvm import OneClassSVM
    >>> model = OneClassSVM(nu=0.1).fit([[0.0], [0.4], [0.5], [1.0]])
    >>> model.predict([[0.0], [9.0]])
    array([ 1, -1])
    """

    _rules: ClassVar[dict[str, Rule]] = {**KernelSVM._rules, "nu": SHARE, "normalize": BOOLEAN}
    _balanced = False

    def __init__(
        self,
        *,
        nu: float = 0.5,
        normalize: bool = False,
        kernel: Any = "rbf",
        degree: int = 3,
        gamma: str | float = "scale",
        coef0: float = 0.0,
        tol: float = 1e-3,
        shrinking: bool = True,
        cache_size: float = 200,
        verbose: bool = False,
        max_iter: int = -1,
        n_jobs: int | None = None,
        warm_start: bool = False,
        max_time: float | None = None,
        history: bool = False,
        check_psd: bool = False,
    ) -> None:
        self.nu = nu
        self.normalize = normalize
        self.kernel = kernel
        self.degree = degree
        self.gamma = gamma
        self.coef0 = coef0
        self.tol = tol
        self.shrinking = shrinking
        self.cache_size = cache_size
        self.verbose = verbose
        self.max_iter = max_iter
        self.n_jobs = n_jobs
        self.warm_start = warm_start
        self.max_time = max_time
        self.history = history
        self.check_psd = check_psd

    def fit(self, X: Data, y: Data = None, sample_weight: Data = None) -> "OneClassSVM":
        """Fit the boundary of X. y is ignored, and a weight counts as that many copies."""
        return super().fit(X, y, sample_weight)

    def _fit(self, X: Data, y: Data, sample_weight: Data, job: Job) -> None:
        X = self._check_training_data(X)
        weight = check_sample_weight(sample_weight, count_rows(X))
        if self.normalize:
            # A total below 1 would scale the violation up past tol. This rescaling is exact.
            weight = np.ldexp(weight, max(1 - np.frexp(self.nu * weight.sum())[1], 0))
        earlier = self._earlier_model(len(weight))
        self._bounds, self._total = weight, self.nu * float(weight.sum())
        data = self._set_kernel(X, weight, job)
        rows = np.flatnonzero(weight)
        problem = one_class(rows, weight[rows], self.nu)
        scale = self._total if self.normalize else 1.0
        (solution,) = self._solve(data, [(0, problem)], earlier, job, scale)
        self._keep_boundary(data, solution)

    def _keep_boundary(self, data: Data, solution: Solution) -> None:
        self._keep_only_solution(data, solution)
        share = _LINEAR_ALLOWANCE if self._native_kernel == LINEAR else _BOUNDARY_ALLOWANCE
        cancelled = _CANCELLED * solution.magnitude * self._total / solution.scale
        self.intercept_ += share * abs(solution.bias) + cancelled or np.finfo(float).tiny

    @property
    def offset_(self) -> Array:
        return -self.intercept_

    def decision_function(self, X: Data) -> Array:
        """Each row's score less ``offset_``: positive for an inlier."""
        return self._decisions(self._check_new_data(X))[:, 0]

    def score_samples(self, X: Data) -> Array:
        """The weighted sum of each row's kernel values: low for an outlier."""
        return self.decision_function(X) + self.offset_

    def predict(self, X: Data) -> Indices:
        """+1 for an inlier and −1 for an outlier."""
        return np.where(self.decision_function(X) > 0, 1, -1).astype(np.intp)

    def _textbook_problem(self, model: int) -> dict[str, Any]:
        n, scale = len(self._bounds), float(self._scales[0])
        return {
            "alpha": self._beta(0),
            "signs": np.ones(n),
            "upper": self._bounds / scale,
            "linear_term": np.zeros(n),
            "indices": np.arange(n),
            "equality_rhs": self._total / scale,
            "nu_rhs": self._total / scale,
        }
