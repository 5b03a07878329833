"""What LinearSVC and LinearSVR share: their settings, their starts and what they keep."""

import math
from collections.abc import Iterable
from copy import copy
from typing import Any, ClassVar

import numpy as np
from sklearn.utils import check_random_state

from .._parameters import BOOLEAN, POSITIVE, RANDOM_STATE, Rule, integer, one_of
from .._runtime import Job
from .._solvers.linear import (
    LinearProblem,
    LinearSettings,
    LinearSolution,
    LinearState,
    solve_linear,
)
from .._types import Array, Data, Indices, Matrix, Report
from .._validation import as_dense, check_features
from .base import BaseSVM
from .hyperplane_derivatives import HyperplaneDerivatives


class LinearSVM(HyperplaneDerivatives, BaseSVM):
    """Beside the public attributes, a fitted model has:

    `_form`, the penalty, loss and intercept that were fitted; `_bounds`, each row's C times its
    weight; and `_duals`, the positions and values of each model's non-zero dual variables.
    """

    _rules: ClassVar[dict[str, Rule]] = {
        **BaseSVM._rules,
        "C": POSITIVE,
        "dual": one_of("auto") | BOOLEAN,
        "fit_intercept": BOOLEAN,
        "intercept_scaling": POSITIVE,
        "penalize_intercept": BOOLEAN,
        "solver": one_of("auto", "dual_cd", "newton", "interior_point"),
        "max_iter": integer(0),
        "random_state": RANDOM_STATE,
    }
    C: float
    dual: Any
    loss: str
    fit_intercept: bool
    intercept_scaling: float
    penalize_intercept: bool
    solver: str
    max_iter: int
    random_state: Any
    coef_: Any
    _form: dict[str, Any]
    _bounds: Array
    _duals: list[dict[str, Any]]

    def __sklearn_tags__(self) -> Any:
        tags = super().__sklearn_tags__()
        tags.input_tags.sparse = True
        return tags

    def _refuse(self, penalty: str, reason: str) -> None:
        raise ValueError(
            f"Unsupported set of arguments: {reason}, Parameters: penalty={penalty!r}, "
            f"loss={self.loss!r}, dual={self.dual!r}"
        )

    def _check_dual(self, penalty: str, squared: bool) -> None:
        """`dual` chooses nothing here, but what scikit-learn refuses is still refused."""
        combination = f"The combination of penalty={penalty!r} and loss={self.loss!r}"
        if penalty == "l1" and not squared:
            self._refuse(penalty, f"{combination} is not supported")
        if isinstance(self.dual, str):
            return
        if (penalty == "l1" and self.dual) or not (squared or self.dual):
            self._refuse(penalty, f"{combination} are not supported when dual={self.dual}")

    def _intercept_scale(self) -> float:
        if not self.fit_intercept:
            return 0.0
        return float(self.intercept_scaling) if self.penalize_intercept else math.inf

    def _settings(self) -> LinearSettings:
        # Unseeded fits are repeatable too: the order of the rows only breaks ties.
        seeded = self.random_state is not None
        seed = int(check_random_state(self.random_state).randint(2**31 - 1)) if seeded else 0
        method = "proximal_newton" if self._form["penalty"] == "l1" else self.solver
        return LinearSettings(float(self.tol), int(self.max_iter), method, seed, bool(self.history))

    def _earlier_model(self, form: dict[str, Any], shape: tuple[int, int]) -> "LinearSVM | None":
        """The last fit, if this one can start from it. Call before any of it is replaced."""
        if not self.warm_start or "_duals" not in vars(self):  # an imported model has none
            return None
        same_kind = all(self._form[key] == form[key] for key in ("penalty", "joint"))
        fits = len(self._bounds) <= shape[0] and self.coef_.shape[-1] == shape[1]
        return copy(self) if same_kind and fits else None

    def _hyperplanes(self) -> Array:
        """A row for each model: its weights, then its intercept."""
        coef = np.atleast_2d(as_dense(self.coef_))
        return np.column_stack([coef, np.broadcast_to(self.intercept_, len(coef))])

    def _beta(self, model: int, size: int) -> Array:
        beta = np.zeros(size)
        beta[self._duals[model]["positions"]] = self._duals[model]["values"]
        return beta

    def _starts(self, earlier: "LinearSVM | None", count: int) -> Iterable[LinearState]:
        size = len(self._bounds)
        if earlier is None:
            return (
                LinearState(np.zeros(self.n_features_in_ + 1), np.zeros(size)) for _ in range(count)
            )
        # Variables at a bound tend to stay there, so the old ones grow with their costs.
        old = np.pad(earlier._bounds, (0, size - len(earlier._bounds)))
        old[old == 0] = np.inf
        return (
            LinearState(w, earlier._beta(model, size) / old * self._bounds)
            for model, w in enumerate(earlier._hyperplanes())
        )

    # fastsvm.distributed replaces these two, to fit on shards.

    def _check_training_data(self, X: Data) -> Matrix:
        return check_features(self, X, reset=True)

    def _solve(
        self, X: Matrix, tasks: Iterable[tuple[LinearProblem, LinearState]], job: Job
    ) -> Iterable[LinearSolution]:
        return solve_linear(X, tasks, self._settings(), job)

    def _keep_solutions(self, solutions: Iterable[LinearSolution]) -> Array:
        """Returns the hyperplanes, for the subclass to lay out."""
        self._duals, planes, reports, histories = [], [], [], []
        for solution in solutions:
            positions = np.flatnonzero(solution.beta)
            self._duals.append({"positions": positions, "values": solution.beta.flat[positions]})
            planes.append(solution.w)
            reports.append(solution.report)
            histories.append(solution.history)
        self._keep_reports(reports, histories)
        self.n_iter_ = max(report["n_iter"] for report in reports)
        return np.vstack(planes)

    def _keep_intercept(self, intercept: Array) -> None:
        self.intercept_ = intercept.copy() if self.fit_intercept else 0.0

    def _explain_early_stop(self) -> str:
        explanation = super()._explain_early_stop()
        if all(report["stop_reason"] != "max_iter" for report in self._reports):
            return explanation
        # Programs filter this warning by scikit-learn's words.
        return f"Liblinear failed to converge, increase the number of iterations. {explanation}"

    def _box_problem(
        self, rows: Indices, signs: Array, linear_term: Array, alpha: Array
    ) -> dict[str, Any]:
        cost = self._bounds[rows]
        problem: dict[str, Any] = {
            "alpha": alpha,
            "signs": signs,
            "upper": cost,
            "linear_term": linear_term,
            "indices": rows,
            "equality_rhs": 0.0 if self._form["intercept_scale"] == math.inf else None,
        }
        if self._form["squared"]:
            problem["upper"] = np.where(cost > 0, np.inf, 0.0)
            problem["diagonal"] = np.divide(0.5, cost, out=np.zeros(len(cost)), where=cost > 0)
        return problem


def recompute_reports(model: LinearSVM, X: Data, y: Data, sample_weight: Data) -> list[Report]:
    """The reports of a model's `coef_`, `intercept_` and dual variables, on the data given."""
    probe = copy(model)
    # A named solver never goes on to polish, so with no iterations it only judges its start.
    named = "auto" if model._form["penalty"] == "l1" or model._form["joint"] else "newton"
    probe.__dict__.update(warm_start=True, max_iter=0, history=False, solver=named, random_state=0)
    with Job(model.n_jobs) as job:
        probe._fit(X, y, sample_weight, job)
    return probe._reports
