"""What LinearSVC and LinearSVR share: their settings, their starts and what they keep."""

import math
from collections.abc import Callable
from dataclasses import dataclass, field, replace
from typing import TYPE_CHECKING, Any, ClassVar, NamedTuple

import numpy as np
from sklearn.utils import check_random_state

from .._model.fitted import FittedLinearSVM
from .._model.linear import LinearModel, training_mean
from .._model.records import LinearRecord
from .._model.reports import Reports
from .._parameters import BOOLEAN, POSITIVE, RANDOM_STATE, Rule, integer, one_of
from .._runtime import Job
from .._solvers.backend import Backend
from .._solvers.linear import LinearProblems, LinearSettings
from .._types import Array, Matrix
from .._validation import Features
from .base import BaseSVM

# Dual variables in one call of the core, unless that leaves too few problems for its threads.
_MOST_VARIABLES, _LEAST_PROBLEMS = 2**19, 8


class LinearSolution(NamedTuple):
    """The solved binary models of a linear fit."""

    hyperplanes: Array  # a row for each: its coefficients, and then its intercept
    record: LinearRecord
    reports: Reports


def starting_hyperplanes(earlier: FittedLinearSVM | None, n_models: int, X: Matrix) -> Array:
    """Return the hyperplanes of an earlier fit to start from, or else zeros."""
    return earlier.model.hyperplanes() if earlier else np.zeros((n_models, X.shape[1] + 1))


def with_duals(record: LinearRecord, parts: list[tuple[Any, Array]]) -> LinearRecord:
    """Return the record with dual variables. Each part has the positions and values of some."""
    positions, duals = map(np.concatenate, zip(*parts, strict=True))
    return replace(record, positions=positions, duals=duals)


@dataclass(kw_only=True, eq=False, repr=False)
class LinearSVM(BaseSVM):
    """The base of the linear estimators.

    A subclass describes its problems as a training record that has no dual variables yet.
    """

    if TYPE_CHECKING:  # or the dataclass would list it among the parameters
        _fitted: FittedLinearSVM | None = field(init=False)
    _fitted_kind = FittedLinearSVM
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

    C: float = 1.0
    tol: float = 1e-4
    dual: str | bool = "auto"
    fit_intercept: bool = True
    intercept_scaling: float = 1.0
    penalize_intercept: bool = True
    solver: str = "auto"
    max_iter: int = 1000
    verbose: int = 0
    random_state: Any = None

    def _check_dual(self, penalty: str, loss: str) -> None:
        """Refuse the combinations that scikit-learn refuses, although `dual` has no effect."""
        squared = loss.startswith("squared")
        is_chosen = not isinstance(self.dual, str)
        if penalty == "l1" and not squared:
            verdict = "is not supported"
        elif is_chosen and (self.dual if penalty == "l1" else not (squared or self.dual)):
            verdict = f"are not supported when dual={self.dual}"
        else:
            return
        raise ValueError(
            f"Unsupported set of arguments: The combination of penalty={penalty!r} and "
            f"loss={loss!r} {verdict}, Parameters: penalty={penalty!r}, loss={loss!r}, "
            f"dual={self.dual!r}"
        )

    def _intercept_scale(self) -> float:
        """Return s in the intercept's penalty ½(b/s)²: 0 for none, and ∞ for a free one."""
        if not self.fit_intercept:
            return 0.0
        return float(self.intercept_scaling) if self.penalize_intercept else math.inf

    def _settings(self, penalty: str) -> LinearSettings:
        # Unseeded fits are repeatable too: the order of the rows only breaks ties.
        seeded = self.random_state is not None
        seed = int(check_random_state(self.random_state).randint(2**31 - 1)) if seeded else 0
        solver = "proximal_newton" if penalty == "l1" else self.solver
        return LinearSettings(self.tol, min(self.max_iter, 2**61), solver, seed, self.history)

    @staticmethod
    def _usable_start(earlier: Any, record: LinearRecord, X: Matrix, n_models: int) -> Any:
        """Return the last fit if this one can start from it, and otherwise None."""
        if earlier is None or len(earlier.record.bounds) > X.shape[0]:
            return None
        kinds = {(each.penalty, each.crammer_singer) for each in (earlier.record, record)}
        same_shape = earlier.model.weights.shape == (n_models, X.shape[1])
        return earlier if len(kinds) == 1 and same_shape else None

    def _solve_each(
        self,
        backend: Backend,
        X: Matrix,
        problems_of: Callable[[range], LinearProblems],
        hyperplanes: Array,
        record: LinearRecord,
        earlier: FittedLinearSVM | None,
        job: Job,
        step: int = 0,
    ) -> LinearSolution:
        """Return the solution of one problem for each hyperplane, which it starts from.

        The hyperplanes are overwritten. `step` problems go in one call of the core, or by default
        as many as the memory allows.
        """
        n = X.shape[0]
        settings = self._settings(record.penalty)
        step = step or max(_MOST_VARIABLES // n, _LEAST_PROBLEMS)
        last = earlier.record if earlier else None
        job.n_models = len(hyperplanes)
        duals, reports = [], []
        for first in range(0, len(hyperplanes), step):
            some = range(first, min(first + step, len(hyperplanes)))
            beta = np.zeros((len(some), n))
            if last is not None:  # variables at a bound tend to stay there, so they grow with it
                m = len(last.bounds)
                bounds = last.for_output(first).bounds
                old = last.beta(first * m, len(some) * m).reshape(-1, m)
                beta[:, :m] = (
                    old / np.where(bounds, bounds, np.inf) * record.for_output(first).bounds[:m]
                )
            part = job.part(len(some) / (len(hyperplanes) - first))
            w = hyperplanes[first : some.stop]
            reports.append(backend.solve_linear(X, problems_of(some), w, beta, settings, part))
            job.models_done += len(some)
            (positions,) = beta.ravel().nonzero()
            duals.append((positions + first * n, beta.ravel()[positions]))
        return LinearSolution(hyperplanes, with_duals(record, duals), Reports.joined(reports))

    def _fitted_value(
        self, features: Features, solved: LinearSolution, coef: Array, means: Array, **fields: Any
    ) -> FittedLinearSVM:
        """Return the fitted value of a solution. `means` are those of the training columns."""
        model = LinearModel(
            coef=coef.copy(order="F"),  # as prediction reads it
            intercept=solved.hyperplanes[:, -1].copy() if self.fit_intercept else 0.0,
            total_cost=float(solved.record.bounds.sum()),
            mean=training_mean(means, coef),
            **fields,
        )
        return FittedLinearSVM(
            features=features, model=model, reports=solved.reports, record=solved.record
        )

    def _explain_early_stop(self, reports: Reports) -> str:
        explanation = super()._explain_early_stop(reports)
        if not reports.stopped_by("max_iter").any():
            return explanation
        # Programs filter this warning by scikit-learn's words, and filters match from the start.
        return f"Liblinear failed to converge, increase the number of iterations. {explanation}"
