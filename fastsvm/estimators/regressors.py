"""Kernel support vector regressors."""

from abc import abstractmethod
from dataclasses import replace
from typing import Any, ClassVar

import numpy as np
from sklearn.base import RegressorMixin

from .._parameters import NON_NEGATIVE, POSITIVE_OR_INFINITE, SHARE, Rule
from .._runtime import Job
from .._solvers.formulations import DualProblem, epsilon_regression, nu_regression, row_bounds
from .._types import Array, Data, Indices
from .._validation import check_sample_weight, check_targets
from .kernel_base import KernelSVM
from .offsets import large_offsets


class KernelRegressor(RegressorMixin, KernelSVM):
    _rules: ClassVar[dict[str, Rule]] = {**KernelSVM._rules, "C": POSITIVE_OR_INFINITE}
    C: float

    @abstractmethod
    def _dual_problem(self, rows: Indices, weight: Array) -> DualProblem: ...

    def _fit(self, X: Data, y: Data, sample_weight: Data, job: Job) -> None:
        X = self._check_training_data(X)
        self._targets = check_targets(self, X, y)
        weight = check_sample_weight(sample_weight, len(self._targets))
        earlier = self._earlier_model(len(weight))
        self._bounds = row_bounds(self.C, weight)
        data = self._set_kernel(X, weight, job)
        rows = np.flatnonzero(weight)
        problem = self._dual_problem(rows, weight[rows])
        offset = large_offsets(problem.target[:, None])
        if offset is not None:
            problem = replace(problem, target=problem.target - offset)
        (solution,) = self._solve(data, [(0, problem)], earlier, job)
        if offset is not None:
            solution = replace(solution, bias=solution.bias + offset[0])
        self._epsilon, self._budget = solution.epsilon, problem.budget
        self._keep_only_solution(data, solution)

    def predict(self, X: Data) -> Array:
        """The predicted target of each row."""
        return self._decisions(self._check_new_data(X))[:, 0]

    def _two_sided_problem(self, epsilon: float) -> dict[str, Any]:
        beta, n = self._beta(0), len(self._targets)
        return {
            "alpha": np.concatenate([beta, -beta]).clip(min=0),
            "signs": np.repeat([1.0, -1.0], n),
            "upper": np.tile(self._bounds, 2),
            "linear_term": epsilon + np.concatenate([-self._targets, self._targets]),
            "indices": np.tile(np.arange(n), 2),
            "equality_rhs": 0.0,
        }


class SVR(KernelRegressor):
    """ε-support vector regression, in place of ``sklearn.svm.SVR``.

    Parameters
    ----------
    C : float, default=1.0
        The price of an error beyond ε.
    epsilon : float, default=0.1
        Errors up to this size cost nothing.
    kernel, degree, gamma, coef0, tol, shrinking, cache_size, verbose, max_iter
        As for :class:`SVC`.
    n_jobs, warm_start, max_time, history, check_psd
        As for :class:`SVC`.

    Attributes
    ----------
    support_, support_vectors_, n_support_, dual_coef_, intercept_, n_iter_
        As in scikit-learn.
    gamma_, converged_, optimization_history_
        As for :class:`SVC`.

    Examples
    --------
    >>> from fastsvm import SVR
    >>> model = SVR(kernel="linear", C=100, epsilon=0).fit([[0.0], [1.0], [2.0]], [0, 2, 4])
    >>> model.predict([[3.0]]).round(6)
    array([6.])
    """

    _rules: ClassVar[dict[str, Rule]] = {**KernelRegressor._rules, "epsilon": NON_NEGATIVE}

    def __init__(
        self,
        *,
        C: float = 1.0,
        epsilon: float = 0.1,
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
        self.C = C
        self.epsilon = epsilon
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

    def _dual_problem(self, rows: Indices, weight: Array) -> DualProblem:
        return epsilon_regression(rows, self._targets[rows], weight, self.C, self.epsilon)

    def _textbook_problem(self, model: int) -> dict[str, Any]:
        return self._two_sided_problem(self._epsilon)


class NuSVR(KernelRegressor):
    """ν-support vector regression, in place of ``sklearn.svm.NuSVR``.

    Parameters
    ----------
    nu : float, default=0.5
        At most this share of the weight lies outside the tube, whose width is fitted.
    C : float, default=1.0
        The price of an error beyond the tube.
    kernel, degree, gamma, coef0, tol, shrinking, cache_size, verbose, max_iter
        As for :class:`SVC`.
    n_jobs, warm_start, max_time, history, check_psd
        As for :class:`SVC`.

    Attributes
    ----------
    epsilon_ : float
        The half-width of the tube.
    support_, support_vectors_, n_support_, dual_coef_, intercept_, n_iter_
        As in scikit-learn.
    gamma_, converged_, optimization_history_
        As for :class:`SVC`.

    Examples
    --------
    >>> from fastsvm import NuSVR
    >>> model = NuSVR(kernel="linear", C=100).fit([[0.0], [1.0], [2.0]], [0, 2, 4])
    >>> model.predict([[3.0]]).round(6)
    array([6.])
    """

    _rules: ClassVar[dict[str, Rule]] = {**KernelRegressor._rules, "nu": SHARE}

    def __init__(
        self,
        *,
        nu: float = 0.5,
        C: float = 1.0,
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
        self.C = C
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

    @property
    def epsilon_(self) -> float:
        return self._epsilon

    def _dual_problem(self, rows: Indices, weight: Array) -> DualProblem:
        return nu_regression(rows, self._targets[rows], weight, self.C, self.nu)

    def _textbook_problem(self, model: int) -> dict[str, Any]:
        return {**self._two_sided_problem(0.0), "nu_rhs": self._budget}
