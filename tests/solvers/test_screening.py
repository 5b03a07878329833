"""Reconstruction leaves rows in float32 where a bound proves that the certificate is the same."""

import numpy as np
import oracle
import pytest
import scipy.sparse as sp
from numpy.testing import assert_allclose
from samples import updates
from sklearn.exceptions import ConvergenceWarning

from fastsvm import SVC, SVR, Kernel, OneClassSVM
from fastsvm._runtime import Job
from fastsvm._solvers.kernel import Settings, solve
from fastsvm._solvers.problems import Problems, rows_by_class

GAMMA = 0.3


def crowded_margin(n):
    """Classes that mostly keep apart, with rows that lie within 1e-7 of the optimum's margin."""
    rng = np.random.default_rng(0)
    y = np.arange(n) % 2
    X = rng.normal(size=(n, 4)) + 1.3 * y[:, None]
    model = SVC(gamma=GAMMA, tol=1e-9).fit(X, y)
    free = np.repeat(model.support_[np.abs(model.dual_coef_[0]) < 1], 3)
    return np.vstack([X, X[free] + 1e-7 * rng.normal(size=X[free].shape)]), np.r_[y, y[free]]


@pytest.mark.parametrize("n", [2000, 4400])  # without a local start, and with one
def test_screening_saves_float64_work_unless_the_products_are_kept(n):
    """tests/c/test_smo.c checks which rows are screened."""
    X, y = crowded_margin(n)
    problems = Problems("c_svc", *rows_by_class(np.ones(len(X)), y, 2), np.ones(len(X)))
    screened, exact = (
        solve(X, Kernel("rbf", GAMMA), problems, None, Settings(products=kept), Job())
        for kept in (False, True)
    )
    assert screened.profile[1] < 0.7 * exact.profile[1]
    assert_allclose(screened.reports.dual_objective, exact.reports.dual_objective, rtol=1e-6)
    gram = oracle.gram("rbf", X[problems.rows], gamma=GAMMA)
    assert_allclose(exact.products[0, 0], gram @ exact.coef[0, 0], atol=1e-11)


@pytest.mark.parametrize("form", [np.asarray, sp.csr_array])
@pytest.mark.parametrize("tol", [1e-3, 1e-10])
def test_the_certificates_of_screened_fits_are_true(form, tol):
    X, y = crowded_margin(2000)
    X, weight = np.maximum(X - 0.7, 0) if form is sp.csr_array else X, np.resize([1, 0, 2], len(X))
    for model, target in [
        (SVC(gamma=GAMMA, tol=tol), y),
        (SVR(gamma=GAMMA, tol=tol, epsilon=0.3), np.sin(X[:, 0]) + X[:, 1] / 2),
        (OneClassSVM(gamma=GAMMA, tol=tol, nu=0.1), None),
    ]:
        oracle.assert_optimal(model.fit(form(X), target, weight), X, target, weight)


def test_an_early_stop_still_reports_the_truth():
    X, y = crowded_margin(2000)
    needed = updates(SVC(gamma=GAMMA, tol=1e-9).fit(X, y))
    for max_iter in (needed // 20, needed // 5, needed // 2):
        with pytest.warns(ConvergenceWarning):
            model = SVC(gamma=GAMMA, tol=1e-9, max_iter=max_iter).fit(X, y)
        oracle.assert_report_is_true(model, X, y)


def test_a_model_that_will_start_another_keeps_exact_products():
    X, y = crowded_margin(2000)
    model = SVC(gamma=GAMMA, warm_start=True).fit(X, y)
    rows, _ = rows_by_class(np.ones(len(X)), y, 2)
    exact = model.intercept_ - model.decision_function(X[rows])  # the first class is positive
    assert_allclose(model._fitted.record.products.ravel(), exact, atol=1e-11)
