"""Fits one SVM, alone or behind a scaler, in many folds and on many subsets of the columns.

Folds that read the same data share their kernel values in a CrossValidator. Small folds that each
have data of their own go to a SubsetSolver, and so do all those of the linear estimators.
"""

import math
import warnings
from collections.abc import Mapping, Sequence
from dataclasses import replace
from functools import cached_property
from typing import Any

import numpy as np
import scipy.sparse as sp
from sklearn import get_config
from sklearn.exceptions import ConvergenceWarning

from .. import _core
from .._model.pairs import Voting
from .._parameters import N_JOBS, check_parameters, is_number
from .._runtime import Job
from .._solvers.cross_validator import HeldOut, standardised
from .._solvers.folds import Folds
from .._solvers.formulation import Formulation
from .._solvers.problems import ordinary_error
from .._solvers.scalers import NO_SCALER, Scaler
from .._solvers.subsets import LinearMethod, Lists, SubsetSolver
from .._types import Array, Data
from .._validation import has_columns
from ..estimators.classifiers import SVC, NuSVC
from ..estimators.linear_base import LinearSVM
from ..estimators.linear_classifier import LinearSVC
from ..estimators.linear_regressor import LinearSVR
from ..estimators.regressors import SVR, NuSVR
from ..kernels.algebra import Kernel
from .pipelines import scaled_model
from .task import Kernels, Task

# With more classes, giving each pair of them all the rows would waste time and memory.
FEW_CLASSES = 6
# With more rows, a call from Python for each fold costs little beside the fold's fit.
_MOST_ROWS_SIDE_BY_SIDE = 2048


def _with_kernel_formulation(svm: Any) -> Any:
    """Return an estimator that has a formulation, or None if no batch gives what separate fits do.

    A linear estimator's is that of the linear kernel, but for the penalties.
    """
    if type(svm) not in (SVC, SVR, NuSVC, NuSVR, LinearSVC, LinearSVR):
        return None
    svm._check_parameters()
    if svm.max_time is not None:
        return None
    if type(svm) is LinearSVR:
        svm._check_dual("l2", svm.loss)
        return SVR(kernel="linear", C=svm.C, epsilon=svm.epsilon, loss=svm.loss)
    if type(svm) is LinearSVC:
        if svm.multi_class == "crammer_singer":
            return None
        svm._check_combination(False)
        shared = {name: getattr(svm, name) for name in ("C", "loss", "class_weight")}
        return SVC(kernel="linear", multi_class="ovr", **shared)
    refuses_to_predict = getattr(svm, "break_ties", False) and svm.decision_function_shape == "ovo"
    return None if svm.check_psd or svm._solver() != "block_smo" or refuses_to_predict else svm


class FoldFitter:
    """Gives what the folds' models would answer on the rows that they hold out.

    It is a context manager, which warns at its end if any fit did not converge.
    """

    def __init__(
        self, svm: Any, scaler: Scaler, task: Task, is_side_by_side: bool, n_jobs: int | None
    ) -> None:
        self.task, self.is_side_by_side = task, is_side_by_side
        self._svm, self._scaler = svm, scaler
        self._job, self._converged = Job(n_jobs or svm.n_jobs), True

    def __enter__(self) -> "FoldFitter":
        self._job.__enter__()
        return self

    def __exit__(self, error_type: Any, *details: object) -> None:
        self._job.__exit__()
        if not self._converged and error_type is None:
            warnings.warn(
                "Some folds did not converge, so the results may be off. Scale the data, lower C, "
                f"or raise tol or max_iter (now {self._svm.max_iter}).",
                ConvergenceWarning,
                stacklevel=4,
            )

    def answers(
        self,
        formulation: Formulation,
        folds: Folds,
        names: Sequence[str],
        subsets: Lists | None = None,
        n_kernel_uses: int = 1,
    ) -> dict[str, Any]:
        """Return the named answers, with the rows of the folds' pool for one subset after another.

        None stands for all the columns. About `n_kernel_uses` calls in a row have the same subsets.
        """
        if self.is_side_by_side:
            return self._side_by_side(formulation, folds, names, subsets)
        if subsets is None and self._scaler == NO_SCALER:
            return self._validate(formulation, folds, self._kernels, names, n_kernel_uses)
        columns = subsets or [np.arange(self.task.rows.shape[1])]
        parts = [self._split_by_split(formulation, folds, names, each) for each in columns]
        return {name: np.concatenate([part[name] for part in parts]) for name in names}

    @cached_property
    def _kernels(self) -> Kernels:
        return self.task.kernels(*self.task.kernel_data(self._job))

    def _validate(
        self,
        formulation: Formulation,
        folds: Folds,
        kernels: Kernels,
        names: Sequence[str],
        n_kernel_uses: int = 1,
    ) -> dict[str, Any]:
        task = replace(self.task, formulation=formulation)
        validator = task.cross_validator(folds, kernels, self._job)
        held_out = validator.held_out(self.task.own_point(), names, n_kernel_uses)
        self._converged &= held_out.converged
        return held_out.answers

    def _split_by_split(
        self, formulation: Formulation, folds: Folds, names: Sequence[str], columns: Any
    ) -> dict[str, Any]:
        """Return the answers on one subset, from a CrossValidator for each way to scale it."""
        found, ones = HeldOut(folds, dict.fromkeys(names)), np.ones(len(self.task.weight))
        is_scaled = self._scaler != NO_SCALER
        for numbers in folds.by_split() if is_scaled else [[*range(len(folds))]]:
            own = Folds(folds[number] for number in numbers)
            copies = own[0].training_weight(ones)
            rows = self._scaler.transform(self.task.rows, columns, copies, self._job)
            task = replace(self.task, rows=rows)
            kernels = task.kernels(*task.kernel_data(self._job))
            found.add_answers(numbers, self._validate(formulation, own, kernels, names).__getitem__)
        return found.answers

    @cached_property
    def _subset_solver(self) -> SubsetSolver:
        task, svm, model, linear = self.task, self._svm, self.task.estimator, None
        if isinstance(svm, LinearSVM):
            error = math.inf if len(task.classes) else ordinary_error(task.truth, task.weight)
            settings = svm._settings(getattr(svm, "penalty", "l2"))
            linear = LinearMethod(settings, svm._intercept_scale(), error)
        kernel = Kernel(model.kernel, 1.0, model.degree, model.coef0)
        gamma = task.own_point().get("gamma", kernel.program[0].gamma)
        return SubsetSolver(task.rows, self._scaler, kernel, gamma, model._settings(), linear)

    def _side_by_side(
        self, formulation: Formulation, folds: Folds, names: Sequence[str], subsets: Lists | None
    ) -> dict[str, Any]:
        solver, centres, scales = self._subset_solver, np.zeros(1), np.ones(1)
        if formulation.has_pairs:
            formulation = formulation.with_pairs_as_variants()
        elif formulation.problems.regresses and not solver.linear:
            formulation, centres, scales = standardised(formulation, tol_follows_spread=False)
        if isinstance(self._svm, NuSVC):
            for weights in self._class_weights(folds):
                self._svm._box(np.arange(len(weights)), weights)  # raises if ν is infeasible
        solved = solver.solve(formulation, folds, subsets, self._job)
        if solved.stopped_by("no_margin").any():
            raise ValueError(f"nu={self._svm.nu} leaves no margin in a fold. Raise nu.")
        self._converged &= bool(solved.stopped_by("converged").all())
        values = centres + scales * solved.decisions
        if formulation.is_one_vs_rest:  # a class that a fold lacks must not win there
            values[:, self._class_weights(folds)[folds.fold_of] == 0] = -np.inf
        values = values.reshape(-1, values.shape[-1])
        return {name: self._answer(name, values, formulation) for name in {*names}}

    def _class_weights(self, folds: Folds) -> Array:
        """Return what each class weighs in each fold, with class weights and up to a factor."""
        formulation = self.task.formulation
        totals = folds.sum_by_class(self.task.truth, len(self.task.classes), formulation.bounds)
        return np.asarray(totals > 0, float) if formulation.is_balanced else totals

    def _answer(self, name: str, values: Array, formulation: Formulation) -> Any:
        k = len(self.task.classes)
        if formulation.pairs_are_variants and not isinstance(self._svm, LinearSVM):
            return _core.vote(values, Voting(name, k))
        if name != "winners":
            return values
        return values.argmax(axis=1) if k > 2 else (values > 0).astype(np.intp)


def _suits_subset_solver(svm: Any, task: Task, method: str) -> bool:
    """Return whether a SubsetSolver can answer for the task, on its rows as they are."""
    model, k = task.estimator, len(task.classes)
    if task.truth.ndim > 1 or method not in ("predict", "decision_function"):
        return False
    if isinstance(svm, LinearSVM):
        return not (sp.issparse(task.rows) and getattr(svm, "penalty", "l2") == "l1")
    # χ² has its data checked, and a γ for each feature scales it again.
    is_named = isinstance(model.kernel, str) and model.kernel not in ("precomputed", "chi2")
    has_one_gamma = isinstance(model.gamma, str) or is_number(model.gamma)
    most_classes = 2 if isinstance(svm, NuSVC) else FEW_CLASSES
    return is_named and has_one_gamma and (k <= most_classes or task.formulation.is_one_vs_rest)


def _can_have_own_data(model: Any) -> bool:
    """Return whether a kernel is computed from the rows, and gives every fold only one optimum."""
    kernel = model.kernel
    if isinstance(kernel, str) and kernel != "precomputed":
        kernel = Kernel(kernel, 1.0, model.degree, model.coef0)
    return isinstance(kernel, Kernel) and kernel.is_psd


def fold_fitter(
    estimator: Any,
    X: Data,
    y: Data,
    method: str | None,
    n_jobs: int | None,
    params: Mapping[str, Any] | None = None,
    has_subsets: bool = False,
) -> FoldFitter | None:
    """Return the fitter that gives a method's output, or None if scikit-learn must do the fits.

    `params` are those of the estimator's `fit`.
    """
    if method is None or y is None or get_config()["enable_metadata_routing"]:
        return None
    check_parameters("cross-validation", {"n_jobs": N_JOBS}, {"n_jobs": n_jobs})
    parts, params = scaled_model(estimator, X), params or {}
    if parts is None or {*params} - {parts.weight_name}:
        return None
    svm, shares_data = parts.model, parts.scaler == NO_SCALER and not has_subsets
    try:
        model = _with_kernel_formulation(svm)
        if model is None or (has_columns(y) and type(svm) is not SVR):
            return None
        if not ((shares_data and type(svm) in (SVC, SVR)) or _can_have_own_data(model)):
            return None
        task = Task.read(model, X, y, params.get(parts.weight_name))
    except ValueError:  # the folds may be valid though the whole is not, or else they will say so
        return None
    if not task.formulation.bounds.all() or (sp.issparse(task.rows) and not shares_data):
        return None
    suits_validator = type(svm) in (SVC, SVR)
    prefers_validator = shares_data or len(task.weight) > _MOST_ROWS_SIDE_BY_SIDE
    is_side_by_side = not (suits_validator and prefers_validator) and _suits_subset_solver(
        svm, task, method
    )
    if not (is_side_by_side or suits_validator):
        return None
    return FoldFitter(svm, parts.scaler, task, is_side_by_side, n_jobs)
