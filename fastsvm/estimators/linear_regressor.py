"""Linear support vector regression."""

from typing import Any, ClassVar

import numpy as np
from sklearn.base import RegressorMixin

from .._parameters import NON_NEGATIVE, Rule, one_of
from .._runtime import Job
from .._solvers.formulations import row_bounds, target_unit
from .._solvers.linear import LinearProblem
from .._types import Array, Data
from .._validation import check_sample_weight, check_targets
from .hyperplanes import linear_decisions
from .linear_base import LinearSVM


class LinearSVR(RegressorMixin, LinearSVM):
    """Linear support vector regression, in place of ``sklearn.svm.LinearSVR``.

    Parameters
    ----------
    epsilon : float, default=0.0
        Errors up to this size cost nothing.
    loss : {"epsilon_insensitive", "squared_epsilon_insensitive"}, default="epsilon_insensitive"
    tol, C, fit_intercept, intercept_scaling, dual, verbose, random_state, max_iter
        As for :class:`LinearSVC`.
    penalize_intercept, solver, n_jobs, warm_start, max_time, history
        As for :class:`LinearSVC`. Targets far from 0 call for ``penalize_intercept=False``.

    Attributes
    ----------
    coef_, intercept_, n_iter_
        As in scikit-learn.
    converged_, optimization_history_
        As for :class:`LinearSVC`.

    Examples
    --------
    >>> from fastsvm import LinearSVR
    >>> model = LinearSVR(C=100, penalize_intercept=False).fit([[0.0], [1.0]], [1000, 1002])
    >>> model.coef_.round(6), model.intercept_.round(6)
    (array([2.]), array([1000.]))
    """

    _rules: ClassVar[dict[str, Rule]] = {
        **LinearSVM._rules,
        "epsilon": NON_NEGATIVE,
        "loss": one_of("epsilon_insensitive", "squared_epsilon_insensitive"),
    }

    def __init__(
        self,
        *,
        epsilon: float = 0.0,
        tol: float = 1e-4,
        C: float = 1.0,
        loss: str = "epsilon_insensitive",
        fit_intercept: bool = True,
        intercept_scaling: float = 1.0,
        dual: str | bool = "auto",
        verbose: int = 0,
        random_state: Any = None,
        max_iter: int = 1000,
        penalize_intercept: bool = True,
        solver: str = "auto",
        n_jobs: int | None = None,
        warm_start: bool = False,
        max_time: float | None = None,
        history: bool = False,
    ) -> None:
        self.epsilon = epsilon
        self.tol = tol
        self.C = C
        self.loss = loss
        self.fit_intercept = fit_intercept
        self.intercept_scaling = intercept_scaling
        self.dual = dual
        self.verbose = verbose
        self.random_state = random_state
        self.max_iter = max_iter
        self.penalize_intercept = penalize_intercept
        self.solver = solver
        self.n_jobs = n_jobs
        self.warm_start = warm_start
        self.max_time = max_time
        self.history = history

    def _fit(self, X: Data, y: Data, sample_weight: Data, job: Job) -> None:
        squared, scale = self.loss != "epsilon_insensitive", self._intercept_scale()
        self._check_dual("l2", squared)
        X = self._check_training_data(X)
        y = check_targets(self, X, y)
        weight = check_sample_weight(sample_weight, len(y))
        epsilon = float(self.epsilon)
        form = {"joint": False, "penalty": "l2", "squared": squared, "intercept_scale": scale}
        earlier = self._earlier_model(form, X.shape)
        self._form, self._targets, self._epsilon = form, y, epsilon
        self._bounds = row_bounds(self.C, weight)

        unit = target_unit(y, weight)
        problem = LinearProblem(
            np.arange(len(y)), y, self._bounds, False, squared, scale, epsilon, unit
        )
        tasks = [(problem, start) for start in self._starts(earlier, 1)]
        (plane,) = self._keep_solutions(self._solve(X, tasks, job))
        self.coef_ = plane[:-1].copy()
        self._keep_intercept(plane[-1:])

    def predict(self, X: Data) -> Array:
        """X @ coef_ + intercept_."""
        return linear_decisions(self, X)[:, 0]

    def _textbook_problem(self, model: int) -> dict[str, Any]:
        n, y = len(self._targets), self._targets
        beta = self._beta(0, n)
        return self._box_problem(
            np.tile(np.arange(n), 2),
            np.repeat([1.0, -1.0], n),
            self._epsilon + np.concatenate([-y, y]),
            np.concatenate([beta, -beta]).clip(min=0),
        )
