"""What every SVM does around its solver: checks, progress, the report and its warning."""

import warnings
from abc import ABCMeta, abstractmethod
from collections.abc import Iterator
from contextlib import contextmanager
from numbers import Integral
from typing import Any, ClassVar, TypeVar

from sklearn.base import BaseEstimator
from sklearn.exceptions import ConvergenceWarning
from sklearn.utils.validation import check_is_fitted

from .._parameters import (
    BOOLEAN,
    N_JOBS,
    NON_NEGATIVE,
    NONE,
    POSITIVE,
    Rule,
    check_parameters,
    integer,
)
from .._runtime import Job
from .._solvers.report import explain_early_stop
from .._state import Versioned
from .._types import Array, Data, Report
from .progress import CallbackSupportMixin, watch, with_callbacks

Self = TypeVar("Self", bound="BaseSVM")


@contextmanager
def all_or_nothing(estimator: Any) -> Iterator[None]:
    """Undo what a failed or interrupted fit has set. Fits replace arrays, never edit them."""
    before = vars(estimator).copy()
    try:
        yield
    except BaseException:
        vars(estimator).clear()
        vars(estimator).update(before)
        raise


def check_model_index(model: int, count: int) -> None:
    if not (isinstance(model, Integral) and 0 <= model < count):
        raise ValueError(
            f"model must be an int from 0 to {count - 1}, one for each binary model. "
            f"Got {model!r} instead."
        )


class BaseSVM(Versioned, CallbackSupportMixin, BaseEstimator, metaclass=ABCMeta):
    """A subclass states its `_rules` and implements `_fit`, which ends in `_keep_reports`."""

    _rules: ClassVar[dict[str, Rule]] = {
        "tol": POSITIVE,
        "verbose": integer(0) | BOOLEAN,
        "n_jobs": N_JOBS,
        "warm_start": BOOLEAN,
        "max_time": NON_NEGATIVE | NONE,
        "history": BOOLEAN,
    }
    tol: float
    n_jobs: int | None
    warm_start: bool
    max_time: float | None
    history: bool

    def fit(self: Self, X: Data, y: Data, sample_weight: Data = None) -> Self:
        """Fit the model.

        Parameters
        ----------
        X : {array-like, sparse matrix} of shape (n_samples, n_features)
            For ``kernel="precomputed"``, the Gram matrix of the training rows.
        y : array-like of shape (n_samples,)
        sample_weight : array-like of shape (n_samples,), default=None
            A row counts as this many copies of itself. Negative weights count as 0.

        Returns
        -------
        self
        """
        check_parameters(type(self).__name__, self._rules, vars(self))
        with all_or_nothing(self):
            with_callbacks(BaseSVM._watched_fit)(self, X, y, sample_weight)
        if not self.converged_:
            warnings.warn(self._explain_early_stop(), ConvergenceWarning, stacklevel=2)
        return self

    def _watched_fit(self, X: Data, y: Data, sample_weight: Data) -> None:
        with watch(self, X, y) as listener, Job(self.n_jobs, self.max_time, listener) as job:
            self._fit(X, y, sample_weight, job)
            if listener and getattr(self, "verbose", False):
                listener(
                    len(self._reports),
                    sum(report["n_iter"] for report in self._reports),
                    max(report["kkt_violation"] for report in self._reports),
                )

    @abstractmethod
    def _fit(self, X: Data, y: Data, sample_weight: Data, job: Job) -> None: ...

    def _keep_reports(self, reports: list[Report], histories: list[Array | None]) -> None:
        self._reports = reports
        self.__dict__.pop("_imported", None)
        self.converged_ = all(report["converged"] for report in reports)
        self.__dict__.pop("optimization_history_", None)
        if self.history:
            self.optimization_history_ = histories

    def _explain_early_stop(self) -> str:
        return explain_early_stop(self._reports, self.__dict__)

    def __sklearn_is_fitted__(self) -> bool:
        return "_reports" in vars(self)

    def _check_fitted(self) -> None:
        if not self.__sklearn_is_fitted__():  # scikit-learn's check is slow to say yes
            check_is_fitted(self)

    def _check_trained_here(self, method: str) -> None:
        """A model from `fastsvm.io`'s converters can predict, and knows nothing of its fit."""
        self._check_fitted()
        if imported := vars(self).get("_imported"):
            raise ValueError(
                f"{method} needs the record of a fit, and this {type(self).__name__} was "
                f"imported from {imported['source']}. Fit it again with fastsvm."
            )

    def _check_model_index(self, model: int) -> None:
        self._check_fitted()
        check_model_index(model, len(self._reports))

    def optimization_report(self) -> list[Report]:
        """How far from optimal the fit ended.

        Returns
        -------
        list of dict
            One for each binary model, with ``primal_objective``, ``dual_objective``,
            ``duality_gap``, ``relative_duality_gap``, ``kkt_violation``,
            ``equality_residual``, ``box_violation``, ``converged``, ``n_iter``,
            ``stop_reason`` and ``solver``. The optimum lies between the two objectives,
            provided that the kernel is positive semidefinite.
        """
        self._check_trained_here("optimization_report")
        return [dict(report) for report in self._reports]

    @abstractmethod
    def _textbook_problem(self, model: int) -> dict[str, Any]: ...

    def dual_problem(self, model: int = 0) -> dict[str, Any]:
        """One binary model's problem in textbook form, with its solution.

        Minimise ½αᵀQα + pᵀα over 0 ≤ α ≤ u with sᵀα = r, where Q = ssᵀ ∘ K.

        Parameters
        ----------
        model : int, default=0
            For a kernel classifier, the index into ``class_pairs_``, whose second class
            is the positive one. For a linear classifier, the index of the class.

        Returns
        -------
        dict
            ``alpha``, ``signs`` (s), ``upper`` (u), ``linear_term`` (p), ``equality_rhs``
            (r, or None without a free intercept) and ``indices``, the training row of each
            variable; a regressor has two variables a row. Squared losses add ``diagonal``
            to Q. ν models add ``nu_rhs``, the sum of α: for NuSVR an upper limit on it.
            NuSVC gives its equivalent C-SVC.
        """
        self._check_trained_here("dual_problem")
        self._check_model_index(model)
        return self._textbook_problem(model)
