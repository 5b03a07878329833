"""What the five kernel estimators share: the kernel, and the way from a formulation to a model."""

import warnings
from abc import abstractmethod
from dataclasses import dataclass, replace
from typing import Any, ClassVar

import numpy as np
import scipy.sparse as sp
from sklearn.exceptions import ConvergenceWarning

from .._estimator import View
from .._model.fitted import FittedKernelSVM
from .._model.kernel import KernelModel
from .._model.records import KernelRecord
from .._model.reports import STOP_REASONS
from .._parameters import BOOLEAN, CALLABLE, DEGREE, FINITE, POSITIVE, Rule, integer, one_of
from .._runtime import Job, affordable_mebibytes
from .._solvers.backend import Backend
from .._solvers.calibration import solve_and_calibrate
from .._solvers.formulation import Formulation
from .._solvers.kernel import Settings, Solutions, model_of
from .._solvers.offsets import large_offsets, shifted
from .._solvers.warm_start import fingerprint, warm_start
from .._types import Array, Data, Matrix
from .._validation import Features, check_training_data, count_rows, sparse_output
from ..kernels.algebra import LINEAR, Kernel
from ..kernels.diagnostics import require_psd
from ..kernels.gamma import GAMMA
from ..kernels.precomputed import call_kernel, dense_gram, rows_to_keep, training_gram
from ..kernels.steps import PARAMETERS
from .base import BaseSVM


def _with_offsets(model: KernelModel, shift: Array) -> KernelModel:
    """The linear model of X − shift, as one of X. Only its weights cancel the shift exactly."""
    vectors = shifted(model.support_vectors, shift)
    return replace(
        model,
        support_vectors=sparse_output(vectors) if sp.issparse(vectors) else vectors,
        solved_pairs=np.arange(model.n_outputs),
        solved_weights=model.weights,
        intercept=model.intercept - model.weights @ shift,
    )


def _warn_of_folds_cut_short(solutions: Solutions) -> None:
    if solutions.fold_stops is None or not solutions.reports.converged:
        return
    reasons = {STOP_REASONS[stop] for stop in np.unique(solutions.fold_stops)}
    if limits := reasons & {"max_iter", "max_time", "callback"}:
        warnings.warn(
            f"The model converged, but {' and '.join(sorted(limits))} cut short the folds "
            "behind predict_proba, so its probabilities may be off. Allow the fit more.",
            ConvergenceWarning,
            stacklevel=5,
        )


@dataclass(kw_only=True, eq=False, repr=False)
class KernelParameters:
    kernel: Any = "rbf"
    degree: int = 3
    gamma: Any = "scale"
    coef0: float = 0.0
    shrinking: bool = True
    cache_size: float = 200
    max_iter: int = -1
    check_psd: bool = False


@dataclass(kw_only=True, eq=False, repr=False)
class KernelSVM(KernelParameters, BaseSVM):
    """A subclass states its formulation."""

    _fitted_kind: ClassVar[type[FittedKernelSVM]] = FittedKernelSVM
    _rules: ClassVar[dict[str, Rule]] = {
        **BaseSVM._rules,
        "kernel": one_of(*PARAMETERS, "precomputed") | CALLABLE,
        "degree": DEGREE,
        "gamma": GAMMA,
        "coef0": FINITE,
        "shrinking": BOOLEAN,
        "cache_size": POSITIVE,
        "max_iter": integer(-1),
        "check_psd": BOOLEAN,
    }

    _kernel = View("model.kernel")
    gamma_ = View("model.gamma", settable=False)
    shape_fit_ = View("model.shape_fit")
    support_ = View("model.support")
    support_vectors_ = View("model.support_vectors")
    n_support_ = View("model.n_support")
    dual_coef_ = View("model.dual_coef")
    fit_status_ = View("fit_status")
    error_bound_ = View("error_bound")

    def __sklearn_tags__(self) -> Any:
        tags = super().__sklearn_tags__()
        tags.input_tags.pairwise = isinstance(self.kernel, str) and self.kernel == "precomputed"
        return tags

    @property
    def coef_(self) -> Any:
        """The weights of the features, a row for each binary model. Linear kernel only."""
        if self._fitted is None or self._fitted.model.kernel != LINEAR:
            raise AttributeError("coef_ is only available when using a linear kernel")
        return self._fitted.model.weights

    @property
    def feature_importances_(self) -> Array:
        """Each feature's share of the decision function's variation among the support vectors."""
        if self._fitted is None or not self._fitted.model.has_formula:
            raise AttributeError("feature_importances_ needs a fitted model with a built-in kernel")
        return np.asarray(self._fitted.model.importances)

    @abstractmethod
    def _formulate(self, X: Data, y: Data, sample_weight: Data) -> Formulation: ...

    def _with_kernel(self, stated: Formulation, X: Data, kernel: Any) -> Formulation:
        """For a formulation that depends on the kernel, once that is settled."""
        return stated

    def _read(self, backend: Backend, X: Data) -> tuple[Data, Features]:
        """A callable may take anything, such as strings, so its input is left alone."""
        if callable(self.kernel) and not isinstance(self.kernel, Kernel):
            return X, Features()
        is_plain = type(X) is np.ndarray and X.dtype.kind == "f" and X.ndim == 2 and X.size
        if is_plain and self.kernel == "precomputed":  # `training_gram` checks it in its own pass
            return X, Features(X.shape[1])
        return (check_training_data if self.kernel == "precomputed" else backend.read)(self, X)

    def _resolve_gamma(self, backend: Backend, X: Data, weight: Array, job: Job) -> Any:
        """Or 0, if the kernel does not use the parameter."""
        has_gamma = isinstance(self.kernel, str) and "gamma" in PARAMETERS[self.kernel]
        return backend.resolve_gamma(self.gamma, X, weight, job, self.kernel) if has_gamma else 0.0

    def _settle_kernel(
        self, backend: Backend, X: Data, weight: Array, job: Job
    ) -> tuple[Matrix, Kernel | None, Any]:
        """What the solver reads, X and a kernel or a Gram matrix and None, and the value of γ."""
        if isinstance(self.kernel, Kernel):
            return X, self.kernel, 0.0
        if callable(self.kernel):
            return training_gram(call_kernel(self.kernel, X, X), job), None, 0.0
        if self.kernel == "precomputed":
            return training_gram(dense_gram(X), job), None, 0.0
        gamma = self._resolve_gamma(backend, X, weight, job)
        return X, Kernel(self.kernel, gamma, self.degree, self.coef0), gamma

    def _settings(self) -> Settings:
        solver = getattr(self, "solver", "auto")
        return Settings(
            self.tol,
            min(self.max_iter, 2**62),
            affordable_mebibytes(self.cache_size),
            self.shrinking,
            self.history,
            "block_smo" if solver == "auto" else solver,
            products=self.warm_start,
        )

    def _fit(
        self, backend: Backend, X: Data, y: Data, sample_weight: Data, earlier: Any, job: Job
    ) -> FittedKernelSVM:
        X, features = self._read(backend, X)
        stated = self._formulate(X, y, sample_weight)
        return self._solve(backend, X, features, stated, earlier, job)

    def _solve(
        self,
        backend: Backend,
        X: Data,
        features: Features,
        stated: Formulation,
        earlier: Any,
        job: Job,
    ) -> FittedKernelSVM:
        data, kernel, gamma = self._settle_kernel(backend, X, stated.sample_weight, job)
        stated = self._with_kernel(stated, X, kernel or self.kernel)
        problems, bounds, labels = stated.problems, stated.bounds, stated.labels
        job.n_models = len(problems)
        if self.check_psd:
            require_psd(data, kernel, bounds.reshape(len(bounds), -1).max(axis=1), job)

        # Where the coefficients add up to 0, only the intercept sees these offsets.
        shift = backend.large_offsets(data) if kernel == LINEAR and problems.adds_to_zero else None
        data = data if shift is None else backend.shifted(data, -shift)
        level = large_offsets(np.atleast_2d(problems.targets).T) if problems.regresses else None
        if level is not None:
            problems = replace(problems, target=(problems.targets.T - level).T)

        start, known = None, f"{kernel!r}{backend.digest(data)}" if self.warm_start else ""
        classes: Any = stated.described.get("classes")
        if earlier and np.array_equal(earlier.model.classes, classes):
            start = warm_start(earlier.model, earlier.record, problems, bounds, labels, known)
        gram = backend.shared_gram(data, kernel, problems.n_variants, self._settings(), job)
        solutions, calibration = solve_and_calibrate(
            backend.solve, gram, stated._replace(problems=problems), start, job
        )
        _warn_of_folds_cut_short(solutions)

        model = self._model(X, data, kernel, gamma, stated, solutions, **calibration)
        reports = solutions.reports
        if shift is not None or level is not None:
            sizes = np.zeros(len(reports))
            if shift is not None:
                model, sizes = _with_offsets(model, shift), abs(model.weights) @ np.abs(shift)
            if level is not None:
                model, sizes = replace(model, intercept=model.intercept + level), sizes + abs(level)
            reports = reports.after_rounding(sizes, self.tol * problems.unit)
        record = KernelRecord(
            bounds=bounds,
            labels=labels,
            targets=stated.targets,
            nu=problems.nu,
            scales=solutions.scale,
            fingerprint=fingerprint(known, problems, solutions.coef) if known else None,
            products=solutions.products if known else None,
            drift=solutions.drift if known and solutions.products is not None else None,
        )
        return FittedKernelSVM(
            features=features,
            model=model,
            class_weight=stated.class_weight,
            reports=reports,
            record=record,
        )

    def _model(
        self,
        X: Data,
        data: Matrix,
        kernel: Kernel | None,
        gamma: Any,
        stated: Formulation,
        solutions: Solutions,
        **fields: Any,
    ) -> KernelModel:
        if stated.problems.regresses:
            tubes = solutions.epsilon
            fields["epsilon"] = float(tubes[0]) if len(tubes) == 1 else tubes
        model = model_of(
            data,
            kernel or self.kernel,
            stated.problems,
            solutions,
            gamma=gamma,
            shape_fit=tuple(X.shape) if hasattr(X, "shape") else (count_rows(X),),
            **stated.described,
            **fields,
        )
        if kernel is None and callable(self.kernel):
            rows, columns = rows_to_keep(self.kernel, X, data, model.support)
            return replace(model, callable_rows=rows, callable_columns=columns)
        return model
