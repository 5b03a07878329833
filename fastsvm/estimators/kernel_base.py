"""What the kernel estimators share: the kernel, and the way from a formulation to a model."""

import warnings
from abc import abstractmethod
from dataclasses import dataclass, field, replace
from typing import TYPE_CHECKING, Any, ClassVar

import numpy as np
import scipy.sparse as sp
from sklearn.exceptions import ConvergenceWarning

from .._estimator import View
from .._model.fitted import FittedKernelSVM
from .._model.kernel import KernelModel
from .._model.records import KernelRecord
from .._model.reports import STOP_REASONS
from .._model.resolve import resolve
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
    """Return a linear model that was fitted on X − shift as a model of X itself.

    It keeps its weights as solved, since Σ coef·x on the shifted vectors would lose digits.
    """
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
    limits = reasons & {"max_iter", "max_time", "callback"}
    if limits:
        warnings.warn(
            f"The model converged, but {' and '.join(sorted(limits))} cut short the folds "
            "behind predict_proba, so its probabilities may be off. Allow the fit more.",
            ConvergenceWarning,
            stacklevel=5,
        )


@dataclass(kw_only=True, eq=False, repr=False)
class KernelParameters:
    """The parameters of the kernel and of its solver, which local estimators have too."""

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
    """The base of the kernel estimators, each of which implements `_formulate`."""

    if TYPE_CHECKING:  # or the dataclass would list it among the parameters
        _fitted: FittedKernelSVM | None = field(init=False)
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

    @property
    def error_bound_(self) -> float | None:
        """How far `compress` has moved the binary models, or None if it gave it other ones."""
        if self._fitted is None or not resolve(self).is_compressed:
            raise AttributeError("error_bound_ is only available after compress")
        return self._fitted.error_bound

    def __sklearn_tags__(self) -> Any:
        tags = super().__sklearn_tags__()
        tags.input_tags.pairwise = isinstance(self.kernel, str) and self.kernel == "precomputed"
        return tags

    @property
    def coef_(self) -> Any:
        """Return the features' weights, a row for each binary model. Linear kernel only."""
        if self._fitted is None or self._fitted.model.kernel != LINEAR:
            raise AttributeError("coef_ is only available when using a linear kernel")
        return self._fitted.model.weights

    @property
    def feature_importances_(self) -> Array:
        """Return each feature's share of the decision function's variation among the vectors."""
        if self._fitted is None or not self._fitted.model.has_formula:
            raise AttributeError("feature_importances_ needs a fitted model with a built-in kernel")
        return np.asarray(self._fitted.model.importances)

    @abstractmethod
    def _formulate(self, X: Data, y: Data, sample_weight: Data) -> Formulation:
        """Check the targets and weights, and return the problems that the fit must solve."""

    def _with_kernel(self, formulation: Formulation, X: Data, kernel: Any) -> Formulation:
        """Return the formulation with whatever depends on the kernel's values filled in."""
        return formulation

    def _read(self, backend: Backend, X: Data) -> tuple[Data, Features]:
        """Return the checked training data and its features.

        A callable kernel may take anything, such as strings, so its input is left alone.
        """
        if callable(self.kernel) and not isinstance(self.kernel, Kernel):
            return X, Features()
        is_plain = type(X) is np.ndarray and X.dtype.kind == "f" and X.ndim == 2 and X.size
        if is_plain and self.kernel == "precomputed":  # `training_gram` checks it in its own pass
            return X, Features(X.shape[1])
        return (check_training_data if self.kernel == "precomputed" else backend.read)(self, X)

    def _resolve_gamma(self, backend: Backend, X: Data, weight: Array, job: Job) -> Any:
        """Return the value of the parameter `gamma`, or 0 if the kernel does not use it."""
        has_gamma = isinstance(self.kernel, str) and "gamma" in PARAMETERS[self.kernel]
        return backend.resolve_gamma(self.gamma, X, weight, job, self.kernel) if has_gamma else 0.0

    def _resolve_kernel(
        self, backend: Backend, X: Data, weight: Array, job: Job
    ) -> tuple[Matrix, Kernel | None, Any]:
        """Return the solver's data, its kernel and the value of γ.

        For a callable or precomputed kernel, these are the Gram matrix, None and 0.
        """
        if isinstance(self.kernel, Kernel):
            return X, self.kernel, 0.0
        if callable(self.kernel):
            return training_gram(call_kernel(self.kernel, X, X), job), None, 0.0
        if self.kernel == "precomputed":
            return training_gram(dense_gram(X), job), None, 0.0
        gamma = self._resolve_gamma(backend, X, weight, job)
        return X, Kernel(self.kernel, gamma, self.degree, self.coef0), gamma

    def _solver(self) -> str:
        """Return the core's name for the solver. Only SVC offers a choice."""
        return "block_smo"

    def _settings(self) -> Settings:
        return Settings(
            self.tol,
            min(self.max_iter, 2**62),
            affordable_mebibytes(self.cache_size),
            self.shrinking,
            self.history,
            self._solver(),
            products=self.warm_start,
        )

    def _fit(
        self, backend: Backend, X: Data, y: Data, sample_weight: Data, earlier: Any, job: Job
    ) -> FittedKernelSVM:
        X, features = self._read(backend, X)
        formulation = self._formulate(X, y, sample_weight)
        return self._solve(backend, X, features, formulation, earlier, job)

    def _solve(
        self,
        backend: Backend,
        X: Data,
        features: Features,
        formulation: Formulation,
        earlier: Any,
        job: Job,
    ) -> FittedKernelSVM:
        """Solve a formulation on checked data, and return the fitted value."""
        data, kernel, gamma = self._resolve_kernel(backend, X, formulation.sample_weight, job)
        formulation = self._with_kernel(formulation, X, kernel or self.kernel)
        problems, bounds, labels = formulation.problems, formulation.bounds, formulation.labels
        job.n_models = len(problems)
        if self.check_psd:
            require_psd(data, kernel, bounds.reshape(len(bounds), -1).max(axis=1), job)

        # Where the coefficients add up to 0, only the intercept sees these offsets.
        shift = backend.large_offsets(data) if kernel == LINEAR and problems.adds_to_zero else None
        data = data if shift is None else backend.shifted(data, -shift)
        target_shift = None
        if problems.regresses:
            target_shift = large_offsets(np.atleast_2d(problems.targets).T)
        if target_shift is not None:
            problems = replace(problems, target=(problems.targets.T - target_shift).T)

        start = None
        # Identifies the kernel and the data, so that a warm start knows whether Kβ still holds.
        inputs_key = f"{kernel!r}{backend.digest(data)}" if self.warm_start else ""
        classes: Any = formulation.described.get("classes")
        if earlier and np.array_equal(earlier.model.classes, classes):
            start = warm_start(earlier.model, earlier.record, problems, bounds, labels, inputs_key)
        gram = backend.shared_gram(data, kernel, problems.n_variants, self._settings(), job)
        solutions, calibration = solve_and_calibrate(
            backend.solve, gram, formulation._replace(problems=problems), start, job
        )
        _warn_of_folds_cut_short(solutions)

        model = self._model(X, data, kernel, gamma, formulation, solutions, **calibration)
        reports = solutions.reports
        if shift is not None or target_shift is not None:
            # Putting the offsets back rounds each intercept in proportion to these sizes.
            sizes = np.zeros(len(reports))
            if shift is not None:
                sizes = abs(model.weights) @ np.abs(shift)
                model = _with_offsets(model, shift)
            if target_shift is not None:
                sizes = sizes + abs(target_shift)
                model = replace(model, intercept=model.intercept + target_shift)
            reports = reports.after_rounding(sizes, self.tol * problems.unit)
        record = KernelRecord(
            bounds=bounds,
            labels=labels,
            targets=formulation.targets,
            squared=problems.squared,
            nu=problems.nu,
            scales=solutions.scale,
            fingerprint=fingerprint(inputs_key, problems, solutions.coef) if inputs_key else None,
            products=solutions.products if inputs_key else None,
            drift=solutions.drift if inputs_key and solutions.products is not None else None,
        )
        return FittedKernelSVM(
            features=features,
            model=model,
            class_weight=formulation.class_weight,
            reports=reports,
            record=record,
        )

    def _model(
        self,
        X: Data,
        data: Matrix,
        kernel: Kernel | None,
        gamma: Any,
        formulation: Formulation,
        solutions: Solutions,
        **fields: Any,
    ) -> KernelModel:
        """Return the model of the solutions. `data` is what the solver read in place of X."""
        if formulation.problems.regresses:
            tubes = solutions.epsilon
            fields["epsilon"] = float(tubes[0]) if len(tubes) == 1 else tubes
        model = model_of(
            data,
            kernel or self.kernel,
            formulation.problems,
            solutions,
            gamma=gamma,
            shape_fit=tuple(X.shape) if hasattr(X, "shape") else (count_rows(X),),
            **formulation.described,
            **fields,
        )
        if kernel is None and callable(self.kernel):
            rows, columns = rows_to_keep(self.kernel, X, data, model.support)
            return replace(model, callable_rows=rows, callable_columns=columns)
        return model
