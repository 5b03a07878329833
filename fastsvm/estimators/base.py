"""What every SVM does around its solver: checks, progress, the report and its warning."""

import warnings
from abc import ABCMeta, abstractmethod
from dataclasses import dataclass, field
from typing import TYPE_CHECKING, Any, ClassVar, TypeVar

from sklearn.base import is_classifier
from sklearn.exceptions import ConvergenceWarning

from .._estimator import Estimator, View
from .._model.fitted import FittedSVM
from .._model.reports import Reports
from .._parameters import BOOLEAN, N_JOBS, NON_NEGATIVE, NONE, POSITIVE, Rule, integer
from .._runtime import Job
from .._solvers.backend import LOCAL, Backend
from .._types import Data, Report
from .decision import DecisionFunction
from .progress import CallbackSupportMixin, for_callbacks, is_watched, watch, with_callbacks

Self = TypeVar("Self", bound="CertifiedEstimator")


@dataclass(kw_only=True, eq=False, repr=False)
class CertifiedEstimator(CallbackSupportMixin, Estimator, metaclass=ABCMeta):
    """An estimator whose fit reports how far from the optimum it ended.

    A subclass gives its `_rules` and implements `_fit`, which must not change the estimator.
    """

    _rules: ClassVar[dict[str, Rule]] = {
        "tol": POSITIVE,
        "verbose": integer(0) | BOOLEAN,
        "n_jobs": N_JOBS,
        "warm_start": BOOLEAN,
        "max_time": NON_NEGATIVE | NONE,
        "history": BOOLEAN,
    }

    tol: float = 1e-3
    verbose: int = False
    n_jobs: int | None = None
    warm_start: bool = False
    max_time: float | None = None
    history: bool = False

    _imported = View("imported")
    n_iter_ = View("n_iter")
    optimization_history_ = View("histories")

    def fit(self: Self, X: Data, y: Data, sample_weight: Data = None, **params: Any) -> Self:
        """Fit the model.

        Parameters
        ----------
        X : {array-like, sparse matrix} of shape (n_samples, n_features)
            For ``kernel="precomputed"``, the Gram matrix of the training rows.
        y : array-like of shape (n_samples,)
        sample_weight : array-like of shape (n_samples,), default=None
            A row counts as this many copies of itself. Negative weights count as 0.
        **params
            With metadata routing, whatever the callbacks request, such as ``X_val``.

        Returns
        -------
        self

        Examples
        --------
        >>> from fastsvm import SVC
        >>> SVC().fit([[0.0], [0.0], [1.0]], [0, 1, 1], sample_weight=[5, 1, 5]).predict([[0.0]])
        array([0])
        """
        return self._fit_on(LOCAL, X, y, sample_weight, **params)

    def _fit_on(
        self: Self, backend: Backend, X: Data, y: Data, sample_weight: Data, /, **params: Any
    ) -> Self:
        """Fit through a backend and return self. Warn if the fit did not converge."""
        self._check_parameters()
        before = self._fitted
        earlier = before if self.warm_start and before and before.record else None
        if params or is_watched(self):
            metadata = for_callbacks(self, sample_weight, params)
            try:
                with_callbacks(CertifiedEstimator._watched_fit)(
                    self, backend, X, y, sample_weight, earlier, metadata
                )
            except BaseException:  # the last callback sees the new model, and may yet raise
                self._fitted = before
                raise
        else:
            with Job(self.n_jobs, self.max_time) as job:
                self._fitted = self._fit(backend, X, y, sample_weight, earlier, job)
        reports = self._fitted.reports
        if not reports.converged:
            warnings.warn(self._explain_early_stop(reports), ConvergenceWarning, stacklevel=3)
        return self

    def _watched_fit(
        self, backend: Backend, X: Data, y: Data, weight: Data, earlier: Any, metadata: Any
    ) -> None:
        """Fit while reporting to the progress bar and to scikit-learn's callbacks."""
        with Job(self.n_jobs, self.max_time) as job, watch(self, X, y, metadata, job) as listener:
            job.listener = listener
            self._fitted = self._fit(backend, X, y, weight, earlier, job)
            if self.verbose:
                reports = self._fitted.reports
                listener(
                    job.n_models, int(reports.n_iter.sum()), float(reports.kkt_violation.max())
                )

    @abstractmethod
    def _fit(
        self, backend: Backend, X: Data, y: Data, sample_weight: Data, earlier: Any, job: Job
    ) -> Any:
        """Return the fitted value. `earlier` is None, or a fit to start from if it suits."""

    def _needs_record(self) -> bool:
        return self.warm_start

    def _explain_early_stop(self, reports: Reports) -> str:
        """Return the text of the ConvergenceWarning."""
        return reports.explain_early_stop(self.get_params(), is_classifier(self))

    @property
    def converged_(self) -> bool | None:
        """Return whether every binary model met ``tol``, or None for an imported model."""
        reports = self._require_fitted().reports
        return None if reports is None else bool(reports.converged)

    def _require_trained_here(self, method: str) -> Any:
        """Return the fitted value, unless it was imported and so knows nothing of its fit."""
        fitted = self._require_fitted()
        if fitted.imported:
            raise ValueError(
                f"{method} needs the record of a fit, and this {type(self).__name__} was "
                f"imported from {fitted.imported.source}. Fit it again with fastsvm."
            )
        return fitted

    def optimization_report(self) -> list[Report]:
        """Return how far from optimal each binary model's fit ended.

        Returns
        -------
        list of dict
            One for each binary model, with ``primal_objective``, ``dual_objective``,
            ``duality_gap``, ``relative_duality_gap``, ``kkt_violation``,
            ``equality_residual``, ``box_violation``, ``converged``, ``n_iter``,
            ``stop_reason`` and ``solver``. The optimum lies between the two objectives,
            provided that the kernel is positive semidefinite.

        Examples
        --------
        >>> from fastsvm import SVC
        >>> (report,) = SVC(kernel="linear", C=10).fit([[0.0], [1.0]], [0, 1]).optimization_report()
        >>> round(report["dual_objective"], 6), report["stop_reason"]
        (2.0, 'converged')
        """
        reports = self._require_trained_here("optimization_report").reports
        return [reports[model] for model in range(len(reports))]


@dataclass(kw_only=True, eq=False, repr=False)
class BaseSVM(CertifiedEstimator, DecisionFunction):
    """A certified estimator with one model of all the rows, unlike the local estimators."""

    if TYPE_CHECKING:  # or the dataclass would list it among the parameters
        _fitted: FittedSVM | None = field(init=False)

    def _job(self) -> Job:
        return Job(self.n_jobs)

    def dual_problem(self, model: int = 0) -> dict[str, Any]:
        """Return one binary model's problem in textbook form, with its solution.

        Minimise ½αᵀQα + pᵀα over 0 ≤ α ≤ u with sᵀα = r, where Q = ssᵀ ∘ K. It needs the
        training record, which pickles and model files leave out by default.

        Parameters
        ----------
        model : int, default=0
            For a kernel classifier, the index into ``class_pairs_``, whose second class
            is the positive one. Otherwise the index of the class, label, target or quantile.

        Returns
        -------
        dict
            ``alpha``, ``signs`` (s), ``upper`` (u), ``linear_term`` (p), ``equality_rhs``
            (r, or None without a free intercept) and ``indices``, the training row of each
            variable; a regressor has two variables a row. Squared losses add ``diagonal``
            to Q. ν models add ``nu_rhs``, the sum of α: for NuSVR an upper limit on it.
            NuSVC gives its equivalent C-SVC.

        Examples
        --------
        >>> from fastsvm import SVC
        >>> SVC(kernel="linear", C=10).fit([[0.0], [1.0]], [0, 1]).dual_problem()["alpha"].round(6)
        array([2., 2.])
        """
        fitted = self._require_trained_here("dual_problem")
        if fitted.record is None:
            raise ValueError(
                "dual_problem needs the training record, the labels and weights of all rows, which "
                "was left out when this model was stored. Fit it again, or store it with "
                "fastsvm.io.save(model, path, training_record=True) or with warm_start=True."
            )
        whole = self._model_with(model)
        return dict(fitted.record.for_output(model).dual_problem(whole, model))
