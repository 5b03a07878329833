"""Kernel support vector regressors."""

from dataclasses import dataclass
from typing import Any, ClassVar

import numpy as np
from sklearn.base import RegressorMixin

from .._estimator import View
from .._help import returns
from .._parameters import NON_NEGATIVE, POSITIVE_OR_INFINITE, SHARE, Rule
from .._solvers.problems import Problems, rows_by_class, scaled_weights, target_scale
from .._types import Array, Data
from .._validation import check_sample_weight, check_targets
from .kernel_base import Formulation, KernelSVM


@dataclass(kw_only=True, eq=False, repr=False)
class KernelRegressor(RegressorMixin, KernelSVM):
    _rules: ClassVar[dict[str, Rule]] = {**KernelSVM._rules, "C": POSITIVE_OR_INFINITE}

    C: float = 1.0

    def _regression(self, name: str, X: Data, y: Data, weight: Data, **tube: Any) -> Formulation:
        y = check_targets(self, X, y)
        weight = check_sample_weight(weight, len(y))
        bounds = scaled_weights(float(self.C), weight)
        rows, starts = rows_by_class(bounds)
        unit = min(target_scale(y[rows], weight[rows]), 1.0)
        problems = Problems(name, rows, starts, bounds[rows], y[rows], unit=unit, **tube)
        return Formulation(problems, weight, bounds, y)

    @returns("ndarray of shape (n_samples,)")
    def predict(self, X: Data) -> Array:
        """The predicted target of each row."""
        return np.asarray(self._predict(X)[:, 0])


@dataclass(kw_only=True, eq=False, repr=False)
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
    support_, support_vectors_, n_support_, dual_coef_, coef_, intercept_, n_iter_, fit_status_
        As for :class:`SVC`.
    shape_fit_, n_features_in_, feature_names_in_, gamma_, converged_, optimization_history_
        As for :class:`SVC`.

    References
    ----------
    Smola and Schölkopf (2004), "A tutorial on support vector regression".

    Examples
    --------
    >>> from fastsvm import SVR
    >>> model = SVR(kernel="linear", C=100, epsilon=0).fit([[0.0], [1.0], [2.0]], [0, 2, 4])
    >>> model.predict([[3.0]]).round(6)
    array([6.])
    """

    epsilon: float = 0.1

    _rules: ClassVar[dict[str, Rule]] = {**KernelRegressor._rules, "epsilon": NON_NEGATIVE}

    def _formulate(self, X: Data, y: Data, sample_weight: Data) -> Formulation:
        return self._regression("epsilon_svr", X, y, sample_weight, epsilon=float(self.epsilon))


@dataclass(kw_only=True, eq=False, repr=False)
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
    support_, support_vectors_, n_support_, dual_coef_, coef_, intercept_, n_iter_, fit_status_
        As for :class:`SVC`.
    shape_fit_, n_features_in_, feature_names_in_, gamma_, converged_, optimization_history_
        As for :class:`SVC`.

    References
    ----------
    Schölkopf, Smola, Williamson and Bartlett (2000), "New support vector algorithms".

    Examples
    --------
    >>> from fastsvm import NuSVR
    >>> model = NuSVR(kernel="linear", C=100).fit([[0.0], [1.0], [2.0]], [0, 2, 4])
    >>> model.predict([[3.0]]).round(6)
    array([6.])
    """

    nu: float = 0.5

    _rules: ClassVar[dict[str, Rule]] = {**KernelRegressor._rules, "nu": SHARE}

    epsilon_ = View("model.epsilon")

    def _formulate(self, X: Data, y: Data, sample_weight: Data) -> Formulation:
        return self._regression("nu_svr", X, y, sample_weight, nu=float(self.nu))
