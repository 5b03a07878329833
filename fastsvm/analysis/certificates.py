"""Checks a fitted model's claim to be optimal, without taking its solver's word for it."""

import warnings
from collections.abc import Sequence
from dataclasses import astuple, replace
from typing import Any

import numpy as np
import scipy.sparse as sp
from sklearn.base import clone
from sklearn.exceptions import ConvergenceWarning
from sklearn.utils.validation import check_consistent_length

from .._model.heads import CLASSIFIERS, Labels, Regression
from .._model.reports import FIGURES, make_report
from .._model.resolve import Resolved, resolve
from .._runtime import Job
from .._solvers.backend import Backend
from .._solvers.linear import evaluate_linear
from .._types import Array, Data, Report
from .._validation import check_outputs, check_sample_weight, count_rows
from ..estimators.linear_base import LinearSVM
from .kernel_claims import KernelClaims
from .linear_optimality import examine_linear
from .margins import signs_and_weights
from .optimality import Findings, examine
from .support import support_rows

# A solver may stop just within its tolerance, so a recomputed measure may exceed it by this share.
_RECOMPUTATION = 1e-3


def _report(findings: Findings, optimal: bool, claimed: Report) -> Report:
    """Return a report of the recomputed figures, with the model's own account of its fit."""
    refusal = "refuted" if claimed["stop_reason"] == "converged" else claimed["stop_reason"]
    dual, gap = findings.dual, findings.gap
    figures = (dual + gap if gap < np.inf else gap, *astuple(findings))
    reason = "converged" if optimal else refusal
    return make_report(
        dict(zip(FIGURES, figures, strict=True)), claimed["n_iter"], reason, claimed["solver"]
    )


def _claimed_by_scikit_learn(resolved: Resolved) -> list[Report]:
    """Return how each of LIBSVM's fits ended. A converted model no longer knows why."""
    svm = resolved.estimator
    reason = "max_iter" if not resolved.imported and svm.fit_status_ else "converged"
    return [
        {"n_iter": int(count), "stop_reason": reason, "solver": "libsvm"}
        for count in np.ravel(svm.n_iter_)
    ]


def _certify_kernel_model(
    resolved: Resolved, X: Data, y: Data, weight: Array, sides: Sequence[tuple[Array, Array]] = ()
) -> list[Report]:
    """Return the reports. `sides` are each label's signs and weights, if y cannot show them."""
    svm = resolved.estimator
    if resolved.is_trained_here:
        accounts = svm.optimization_report()
    else:
        accounts = _claimed_by_scikit_learn(resolved)
    with Job(resolved.n_jobs) as job:
        claims = KernelClaims(Resolved(svm), X, weight, job)
        criteria, reports = claims.one_vs_rest(sides) if sides else claims.read(y), []
        for (claim, unit), claimed in zip(criteria, accounts, strict=True):
            findings = examine(claim)
            within = findings.kkt_violation <= svm.tol * unit * (1 + _RECOMPUTATION)
            reports.append(_report(findings, within and findings.is_feasible(claim.beta), claimed))
    return reports


def _with_dual_point(svm: Any, X: Data, y: Data, weight: Array) -> Any:
    """Return the model with dual variables, from a new fit if it was stored without them.

    Any feasible dual point bounds the optimum, so it need not be the original one.
    """
    if svm._fitted.record is not None:
        return svm
    finer = clone(svm).set_params(
        tol=svm.tol * _RECOMPUTATION, max_iter=max(svm.max_iter, 1000), max_time=None, verbose=False
    )
    with warnings.catch_warnings():
        warnings.simplefilter("ignore", ConvergenceWarning)
        finer.fit(X, y, weight)
    return svm._with(_fitted=replace(svm._fitted, record=finer._fitted.record))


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
        _report(found, feasible and found.gap <= limit * (found.dual + found.gap), claimed)
        for (found, feasible), claimed in zip(examined, svm.optimization_report(), strict=True)
    ]


def _certify_cells(svm: Resolved, X: Data, y: Data, weight: Array) -> list[Report]:
    """Return the reports of every cell of a local model, in order."""
    y = y.toarray() if sp.issparse(y) else np.asarray(y)
    # "balanced" weighs a label's two sides on all rows, which no cell's own rows can show.
    whole = (
        list(signs_and_weights(svm.estimator, y, weight)) if isinstance(svm.head, Labels) else []
    )
    reports = []
    for cell, rows, part in svm.split(X):
        if support_rows(cell, part, weight[rows]) is None:
            raise ValueError(
                f"X is not the data that this {type(svm.estimator).__name__} was fitted on. Pass "
                "the same rows in the same order, and their sample_weight."
            )
        sides = [(signs[rows], weights[rows]) for signs, weights in whole]
        reports += _certify_kernel_model(cell, part, y[rows], weight[rows], sides)
    return reports


def _prepared_targets(svm: Resolved, X: Data, y: Data) -> Data:
    """Return y as the estimator was fitted on it."""
    if not isinstance(svm.head, (*CLASSIFIERS, Regression)):
        return None
    if y is None:
        raise ValueError(f"Certifying a {type(svm.estimator).__name__} needs its targets. Pass y.")
    check_consistent_length(X, y)
    if not isinstance(svm.head, Regression):
        return y
    y = check_outputs(svm.estimator, X, y)
    if np.shape(svm.head.scale) not in ((), y.shape[1:]):
        raise ValueError("y has other columns than the model's. Pass the training y.")
    return (y - svm.head.centre) / svm.head.scale


def certify(model: Any, X: Data, y: Data = None, sample_weight: Data = None) -> list[Report]:
    """Recompute a model's optimisation report from its public attributes and its data.

    Parameters
    ----------
    model : estimator, search, TableModel or pipeline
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
        covers the intercept, so an edited one shows. Where a TableModel has scaled the
        target, the figures are those of the scaled problem.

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
    svm = resolve(model).as_solved()
    X = svm.prepare(X)
    y = _prepared_targets(svm, X, y)
    weight = check_sample_weight(sample_weight, count_rows(X))
    if svm.imported and svm.imported.source != "scikit-learn":
        # A LIBSVM file holds neither C nor the support rows, and compression leaves the optimum.
        svm.estimator._require_trained_here("certify")
    if svm.is_local:
        return _certify_cells(svm, X, y, weight)
    if svm.has_support_vectors:
        return _certify_kernel_model(svm, X, y, weight)
    if svm.is_trained_here and isinstance(svm.estimator, LinearSVM):
        return _certify_linear_model(svm.estimator, X, y, weight)
    raise ValueError(
        f"This {type(svm.estimator).__name__} keeps no dual solution, which a certificate needs. "
        "Fit one of fastsvm's SVC, SVR, LinearSVC and their relatives instead."
    )
