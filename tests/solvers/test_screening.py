"""Verdicts that leave rows in float32, where a bound proves that the certificate is the same."""

import numpy as np
import oracle
import pytest
import scipy.sparse as sp
from numpy.testing import assert_allclose
from samples import updates
from sklearn.exceptions import ConvergenceWarning

from fastsvm import SVC, SVR, Kernel, OneClassSVM
from fastsvm._runtime import Job
from fastsvm._solvers import formulations, smo, starts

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
def test_only_rows_that_are_clear_of_the_margin_are_rough(n):
    X, y = crowded_margin(n)
    signs = 2.0 * y - 1
    problem = formulations.c_classification(np.arange(len(X)), signs, np.ones(len(X)))
    settings = smo.Settings(verdicts="screened")
    task = (problem, starts.cold_start(problem))
    (solution,) = smo.solve(X, Kernel("rbf", GAMMA), [task], settings, Job())

    exact = oracle.gram("rbf", X, gamma=GAMMA) @ solution.coef
    error, room = np.abs(solution.products - exact), signs * (exact + solution.bias) - 1
    rough = error > 1e-11
    assert rough.mean() > 0.3
    assert not solution.coef[rough].any()
    assert room[rough].min() > 100 * error.max()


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
    rows, coef, products = model._products[0]
    assert_allclose(products, oracle.gram("rbf", X[rows], gamma=GAMMA) @ coef, atol=1e-11)
