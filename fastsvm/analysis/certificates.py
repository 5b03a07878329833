"""Checks a fitted model's claim to be optimal, without taking its solver's word for it."""

import copy
import warnings
from dataclasses import astuple, replace
from typing import Any

import numpy as np
import scipy.sparse as sp
from sklearn.base import clone, is_classifier, is_regressor
from sklearn.exceptions import ConvergenceWarning
from sklearn.utils.validation import check_consistent_length, check_is_fitted

from .._model.partition import grouped
from .._model.reports import FIGURES, make_report
from .._runtime import Job
from .._solvers.backend import Backend
from .._solvers.linear import evaluate_linear
from .._types import Array, Data, Report
from .._validation import check_sample_weight, count_rows
from ..estimators.linear_base import LinearSVM
from .kernel_claims import KernelClaims
from .linear_optimality import examine_linear
from .optimality import Findings, examine
from .support import is_fitted_by_us
from .wrappers import final_estimator

# The share by which a recomputed measure may pass the tolerance that the solver's just met.
_RECOMPUTATION = 1e-3


def _report(findings: Findings, optimal: bool, told: Report) -> Report:
    """The figures are recomputed. How the fit went can only be taken from what was told."""
    refusal = "refuted" if told["stop_reason"] == "converged" else told["stop_reason"]
    dual, gap = findings.dual, findings.gap
    figures = (dual + gap if gap < np.inf else gap, *astuple(findings))
    reason = "converged" if optimal else refusal
    return make_report(
        dict(zip(FIGURES, figures, strict=True)), told["n_iter"], reason, told["solver"]
    )


def _told_by_scikit_learn(svm: Any) -> list[Report]:
    """A converted model no longer knows why its fit ended."""
    reason = "max_iter" if getattr(svm, "fit_status_", 0) else "converged"
    return [
        {"n_iter": int(count), "stop_reason": reason, "solver": "libsvm"}
        for count in np.ravel(svm.n_iter_)
    ]


def _certify_kernel_model(svm: Any, X: Data, y: Data, weight: Array) -> list[Report]:
    with Job(getattr(svm, "n_jobs", None)) as job:
        claims = KernelClaims(svm, X, weight, job)
        stories = svm.optimization_report() if claims.ours else _told_by_scikit_learn(svm)
        reports = []
        for (claim, unit), told in zip(claims.read(y), stories, strict=True):
            findings = examine(claim)
            within = findings.kkt_violation <= svm.tol * unit * (1 + _RECOMPUTATION)
            reports.append(_report(findings, within and findings.is_feasible(claim.beta), told))
    return reports


def _with_dual_point(svm: Any, X: Data, y: Data, weight: Array) -> Any:
    """A stored linear model has no dual variables. Any feasible ones bound its optimum."""
    if svm._fitted.record is not None:
        return svm
    finer = clone(svm).set_params(
        tol=svm.tol * _RECOMPUTATION, max_iter=max(svm.max_iter, 1000), max_time=None, verbose=False
    )
    with warnings.catch_warnings():
        warnings.simplefilter("ignore", ConvergenceWarning)
        finer.fit(X, y, weight)
    twin = copy.copy(svm)
    twin._fitted = replace(svm._fitted, record=finer._fitted.record)
    return twin


def _certify_linear_model(svm: Any, X: Data, y: Data, weight: Array) -> list[Report]:
    svm._check_new_data(X)
    svm = _with_dual_point(svm, X, y, weight)
    record = svm._fitted.record
    if len(weight) != len(record.bounds):
        raise ValueError(
            f"X is not the data that this {type(svm).__name__} was fitted on, which had "
            f"{len(record.bounds)} rows. Pass the same rows in the same order."
        )
    if record.penalty == "l2" and not record.crammer_singer:
        examined = [(f, f.is_feasible(beta)) for f, beta in examine_linear(svm, X, y, weight)]
    else:  # dual_problem() cannot describe these, so the core evaluates the model
        with Job(svm.n_jobs) as job:
            fitted = svm._fit(Backend(solve_linear=evaluate_linear), X, y, weight, svm._fitted, job)
        columns = (getattr(fitted.reports, name) for name in FIGURES[1:])
        examined = [(Findings(*figures), True) for figures in zip(*columns, strict=True)]
    limit = svm.tol * (1 + _RECOMPUTATION)
    return [
        _report(found, feasible and found.gap <= limit * (found.dual + found.gap), told)
        for (found, feasible), told in zip(examined, svm.optimization_report(), strict=True)
    ]


def _certify_cells(svm: Any, X: Data, y: Data, weight: Array) -> list[Report]:
    cells = grouped(svm.apply(X), len(svm.estimators_))
    X, y = svm._check_new_data(X), y.toarray() if sp.issparse(y) else np.asarray(y)
    return [
        report
        for model, rows in zip(svm.estimators_, cells, strict=True)
        for report in _certify_kernel_model(model, X[rows], y[rows], weight[rows])
    ]


def certify(model: Any, X: Data, y: Data = None, sample_weight: Data = None) -> list[Report]:
    """Recompute a model's optimisation report from its public attributes and its data.

    Parameters
    ----------
    model : estimator, pipeline or search
        A fitted SVM of fastsvm, or one of scikit-learn's five kernel SVMs. Its parameters
        must still be those that it was fitted with.
    X, y, sample_weight
        What it was fitted on. A one-class model needs no y.

    Returns
    -------
    list of dict
        One for each binary model, with the keys of ``optimization_report()``.
        ``converged`` says whether the point is feasible and meets the model's ``tol``. If
        the model claims so wrongly, ``stop_reason`` is "refuted". The KKT violation also
        covers the intercept, so an edited one shows.

    Examples
    --------
    >>> from fastsvm import SVC, certify
    >>> X, y = [[0.0], [1.0]], [0, 1]
    >>> model = SVC(kernel="linear", C=10).fit(X, y)
    >>> (report,) = certify(model, X, y)
    >>> round(report["dual_objective"], 6), report["converged"]
    (2.0, True)
    >>> model.intercept_ = model.intercept_ + 0.5
    >>> certify(model, X, y)[0]["stop_reason"]
    'refuted'
    """
    svm, X = final_estimator(model, X)
    check_is_fitted(svm)
    if is_classifier(svm) or is_regressor(svm):
        if y is None:
            raise ValueError(f"Certifying a {type(svm).__name__} needs its targets. Pass y.")
        check_consistent_length(X, y)
    weight = check_sample_weight(sample_weight, count_rows(X))
    if hasattr(svm, "estimators_") and is_fitted_by_us(svm):
        return _certify_cells(svm, X, y, weight)
    if hasattr(svm, "false_alarm_rate"):  # its threshold is not the solver's
        svm = svm._with(_fitted=svm._fitted.as_solved())
    if hasattr(svm, "_imported") and svm._imported.source != "scikit-learn":
        svm._require_trained_here("certify")  # a LIBSVM file holds neither C nor the support rows
    if isinstance(svm, LinearSVM) and is_fitted_by_us(svm):
        return _certify_linear_model(svm, X, y, weight)
    if hasattr(svm, "support_") and hasattr(svm, "dual_coef_"):
        return _certify_kernel_model(svm, X, y, weight)
    raise ValueError(
        f"This {type(svm).__name__} keeps no dual solution, which a certificate needs. "
        "Fit one of fastsvm's SVC, SVR, LinearSVC and their relatives instead."
    )
