"""Kernel support vector regressors."""

from dataclasses import dataclass
from typing import Any, ClassVar

import numpy as np
from sklearn.base import MultiOutputMixin, RegressorMixin
from sklearn.metrics import d2_pinball_score

from .._estimator import View
from .._help import returns
from .._parameters import (
    NON_NEGATIVE,
    POSITIVE,
    POSITIVE_OR_INFINITE,
    SHARE,
    Rule,
    is_number,
    number,
    one_of,
    sequence_of,
)
from .._solvers.formulation import Formulation
from .._solvers.problems import Problems, rows_by_class, scaled_weights, target_units
from .._types import Array, Data
from .._validation import check_outputs, check_sample_weight, check_targets
from .kernel_base import KernelSVM


class KernelRegressor(RegressorMixin, KernelSVM):
    _rules: ClassVar[dict[str, Rule]] = {**KernelSVM._rules, "C": POSITIVE_OR_INFINITE}

    C: float

    def _per_output(self, name: str, y: Array) -> Any:
        """Return a parameter as a float, or as an array with a value for each column of y."""
        value = getattr(self, name)
        if is_number(value):
            return float(value)
        if y.shape[1:] != (len(value),):
            raise ValueError(
                f"{name} has {len(value)} values, and y has the shape {y.shape}. Give one number, "
                "or one for each of several columns."
            )
        return np.array(value, dtype=float)

    def _regression(self, name: str, y: Array, weight: Data, **tube: Any) -> Formulation:
        """Return the formulation of this name. `tube` has its ε, ν, quantiles or loss."""
        weight = check_sample_weight(weight, len(y))
        C = self._per_output("C", y)
        by_row = weight if is_number(C) else np.broadcast_to(weight[:, None], y.shape)
        bounds = scaled_weights(C, by_row)
        rows, starts = rows_by_class(weight)
        target, boxes = y[rows].T, bounds[rows].T
        units = target_units(target, weight[rows])
        if y.ndim == 2:
            boxes = np.broadcast_to(boxes, target.shape)
        problems = Problems(name, rows, starts, boxes, target, unit=units, **tube)
        return Formulation(problems, weight, bounds, y)

    @returns("ndarray of shape (n_samples,) or (n_samples, n_outputs)")
    def predict(self, X: Data) -> Array:
        """Return the predicted targets of each row."""
        values = self._predict(X)
        return np.asarray(values[:, 0] if values.shape[1] == 1 else values)


@dataclass(kw_only=True, eq=False, repr=False)
class SVR(MultiOutputMixin, KernelRegressor):
    """ε-support vector regression, in place of ``sklearn.svm.SVR``.

    y may have a column for each of several outputs. They share their kernel values in training, and
    one set of support vectors.

    Parameters
    ----------
    C : float or array-like, default=1.0
        The price of an error beyond ε. Several outputs may each have their own.
    epsilon : float or array-like, default=0.1
        Errors up to this size cost nothing. Several outputs may each have their own.
    loss : {"epsilon_insensitive", "squared_epsilon_insensitive"}, default="epsilon_insensitive"
        What a row pays for its error beyond ε: that excess, or its square. With ε = 0, the square
        gives kernel ridge regression with a free intercept.
    kernel, degree, gamma, coef0, tol, shrinking, cache_size, verbose, max_iter
        As for :class:`SVC`.
    n_jobs, warm_start, max_time, history, check_psd
        As for :class:`SVC`.

    Attributes
    ----------
    support_, support_vectors_, n_support_, dual_coef_, coef_, intercept_, n_iter_, fit_status_
        As for :class:`SVC`.
    shape_fit_, n_features_in_, feature_names_in_, feature_importances_, gamma_
        As for :class:`SVC`.
    converged_, optimization_history_, error_bound_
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

    C: Any = 1.0
    epsilon: Any = 0.1
    loss: str = "epsilon_insensitive"

    _rules: ClassVar[dict[str, Rule]] = {
        **KernelRegressor._rules,
        "C": POSITIVE_OR_INFINITE | sequence_of(POSITIVE, "a list of floats, one an output"),
        "epsilon": NON_NEGATIVE | sequence_of(NON_NEGATIVE, "a list of such floats, one an output"),
        "loss": one_of("epsilon_insensitive", "squared_epsilon_insensitive"),
    }

    def _formulate(self, X: Data, y: Data, sample_weight: Data) -> Formulation:
        y = check_outputs(self, X, y)
        epsilon, squared = self._per_output("epsilon", y), self.loss != "epsilon_insensitive"
        return self._regression("epsilon_svr", y, sample_weight, epsilon=epsilon, squared=squared)


@dataclass(kw_only=True, eq=False, repr=False)
class NuSVR(MultiOutputMixin, KernelRegressor):
    """ν-support vector regression, in place of ``sklearn.svm.NuSVR``.

    y may have several columns, as for :class:`SVR`.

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
    epsilon_ : float or ndarray
        The half-width of the tube, or of each output's.
    support_, support_vectors_, n_support_, dual_coef_, coef_, intercept_, n_iter_, fit_status_
        As for :class:`SVC`.
    shape_fit_, n_features_in_, feature_names_in_, feature_importances_, gamma_
        As for :class:`SVC`.
    converged_, optimization_history_, error_bound_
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
    C: float = 1.0

    _rules: ClassVar[dict[str, Rule]] = {**KernelRegressor._rules, "nu": SHARE}

    epsilon_ = View("model.epsilon", settable=False)

    def _formulate(self, X: Data, y: Data, sample_weight: Data) -> Formulation:
        return self._regression(
            "nu_svr", check_outputs(self, X, y), sample_weight, nu=float(self.nu)
        )


_QUANTILE = number(0.0, 1.0, "()")


@dataclass(eq=False, repr=False)
class QuantileSVR(KernelRegressor):
    """Kernel quantile regression, by the pinball loss.

    It minimises ½‖w‖² + C Σ max(τ·r, (τ − 1)·r), for the errors r = y − f(x). About a share τ of
    the training weight then lies below f.

    Parameters
    ----------
    quantile : float or list of float, default=0.5
        τ, between 0 and 1. A list gives a column of predictions for each. Their models are fitted
        separately, and each row's predictions are sorted, so they never cross.
    C : float, default=1.0
        The price of the loss.
    kernel, degree, gamma, coef0, tol, shrinking, cache_size, verbose, max_iter
        As for :class:`SVC`.
    n_jobs, warm_start, max_time, history, check_psd
        As for :class:`SVC`.

    Attributes
    ----------
    support_, support_vectors_, n_support_, dual_coef_, coef_, intercept_, n_iter_, fit_status_
        As for :class:`SVC`.
    shape_fit_, n_features_in_, feature_names_in_, feature_importances_, gamma_
        As for :class:`SVC`.
    converged_, optimization_history_, error_bound_
        As for :class:`SVC`.

    References
    ----------
    Takeuchi, Le, Sears and Smola (2006), "Nonparametric quantile estimation".

    Examples
    --------
    >>> from fastsvm import QuantileSVR
    >>> model = QuantileSVR([0.25, 0.75]).fit([[0.0]] * 5, [1, 2, 3, 4, 5])
    >>> model.predict([[0.0]]).round(6)
    array([[2., 4.]])
    """

    quantile: Any = 0.5
    C: float = 1.0

    _rules: ClassVar[dict[str, Rule]] = {
        **KernelRegressor._rules,
        "quantile": _QUANTILE | sequence_of(_QUANTILE, "a list of such floats"),
    }

    def _formulate(self, X: Data, y: Data, sample_weight: Data) -> Formulation:
        y = check_targets(self, X, y)
        quantiles = np.array(self.quantile, dtype=float)
        y = np.broadcast_to(y[:, None], (len(y), len(quantiles))) if quantiles.ndim else y
        formulation = self._regression(
            "quantile", y, sample_weight, quantiles=np.atleast_1d(quantiles)
        )
        return formulation._replace(
            described={"quantiles": quantiles if quantiles.ndim else float(quantiles)}
        )

    @returns("ndarray of shape (n_samples,), or for a list (n_samples, n_quantiles)")
    def predict(self, X: Data) -> Array:
        """Return each row's predicted quantiles of the target."""
        values = self._predict(X)
        assert self._fitted is not None
        return np.asarray(values if np.ndim(self._fitted.model.quantiles) else values[:, 0])

    @returns("float")
    def score(self, X: Data, y: Data, sample_weight: Data = None) -> float:
        """Return D², the share of the pinball loss explained, as a mean over the quantiles.

        r² would favour the model that is nearest to the mean, whatever the quantile.
        """
        predicted = self._predict(X)
        quantiles = np.atleast_1d(self._require_fitted().model.quantiles)
        scores = [
            d2_pinball_score(y, column, sample_weight=sample_weight, alpha=quantile)
            for column, quantile in zip(predicted.T, quantiles, strict=True)
        ]
        return float(np.mean(scores))
