"""Linear support vector regression."""

import math
from dataclasses import dataclass
from typing import Any, ClassVar

import numpy as np
from sklearn.base import MultiOutputMixin, RegressorMixin

from .._estimator import View
from .._help import returns
from .._model.fitted import FittedLinearSVM
from .._model.records import LinearRecord
from .._parameters import NON_NEGATIVE, Rule, one_of
from .._runtime import Job
from .._solvers.backend import Backend
from .._solvers.linear import LinearProblems
from .._solvers.problems import ordinary_error, scaled_weights
from .._types import Array, Data
from .._validation import check_outputs, check_sample_weight
from .linear_base import LinearSVM, starting_hyperplanes


@dataclass(kw_only=True, eq=False, repr=False)
class LinearSVR(MultiOutputMixin, RegressorMixin, LinearSVM):
    """Linear support vector regression, in place of ``sklearn.svm.LinearSVR``.

    Targets far from 0 call for ``penalize_intercept=False``. y may have a column for each of
    several outputs.

    Parameters
    ----------
    epsilon : float, default=0.0
        Errors up to this size cost nothing.
    loss : {"epsilon_insensitive", "squared_epsilon_insensitive"}, default="epsilon_insensitive"
    tol, C, fit_intercept, intercept_scaling, dual, verbose, random_state, max_iter
        As for :class:`LinearSVC`.
    penalize_intercept, solver, n_jobs, warm_start, max_time, history
        As for :class:`LinearSVC`.

    Attributes
    ----------
    coef_ : ndarray of shape (n_features,) or (n_outputs, n_features)
    intercept_, n_iter_, n_features_in_, feature_names_in_, converged_, optimization_history_
        As for :class:`LinearSVC`.

    References
    ----------
    Ho and Lin (2012), "Large-scale linear support vector regression".

    Examples
    --------
    >>> from fastsvm import LinearSVR
    >>> model = LinearSVR(C=100, penalize_intercept=False).fit([[0.0], [1.0]], [1000, 1002])
    >>> model.coef_.round(6), model.intercept_.round(6)
    (array([2.]), array([1000.]))
    """

    epsilon: float = 0.0
    loss: str = "epsilon_insensitive"

    _rules: ClassVar[dict[str, Rule]] = {
        **LinearSVM._rules,
        "epsilon": NON_NEGATIVE,
        "loss": one_of("epsilon_insensitive", "squared_epsilon_insensitive"),
    }

    coef_ = View("model.coef")

    def _fit(
        self, backend: Backend, X: Data, y: Data, sample_weight: Data, earlier: Any, job: Job
    ) -> FittedLinearSVM:
        squared = self.loss != "epsilon_insensitive"
        scale = self._intercept_scale()
        self._check_dual("l2", self.loss)
        X, features = backend.read(self, X)
        y = check_outputs(self, X, y)
        weight = check_sample_weight(sample_weight, len(y))
        cost = scaled_weights(float(self.C), weight)
        epsilon = float(self.epsilon)
        record = LinearRecord(
            bounds=cost, targets=y, squared=squared, intercept_scale=scale, epsilon=epsilon
        )
        targets = np.atleast_2d(y.T)

        def problems_of(some: range) -> LinearProblems:
            (number,) = some  # outputs go one at a time, as each has its own scale
            form = squared, scale, epsilon, ordinary_error(targets[number], weight)
            return LinearProblems(targets[number], cost, False, *form)

        earlier = self._usable_start(earlier, record, X, len(targets))
        hyperplanes = starting_hyperplanes(earlier, len(targets), X)
        solved = self._solve_each(
            backend, X, problems_of, hyperplanes, record, earlier, job, step=1
        )
        # Rounded to a power of two, so that a stored model does not reveal a training target.
        size = 2.0 ** (math.frexp(np.abs(y).max())[1] - 1)
        coef = hyperplanes[:, :-1] if y.ndim == 2 else hyperplanes[0, :-1]
        means = backend.column_means(X, weight)
        return self._fitted_value(features, solved, coef, means, target_size=size)

    @returns("ndarray of shape (n_samples,) or (n_samples, n_outputs)")
    def predict(self, X: Data) -> Array:
        """Return the predicted targets, X @ coef_.T + intercept_."""
        values = self._predict(X)
        return np.asarray(values[:, 0] if values.shape[1] == 1 else values)
