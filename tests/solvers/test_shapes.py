"""The methods that particular shapes of data get, held to the oracles."""

import numpy as np
import oracle
import pytest
import scipy.sparse as sp
from numpy.testing import assert_allclose, assert_array_equal
from sklearn import svm

from fastsvm import SVC, SVR, Kernel, LinearSVC, NuSVR, OneClassSVM, certify


def wide(n, d):
    X = np.random.default_rng(0).normal(size=(n, d)) + 3
    return X, np.arange(n) % 3


@pytest.mark.parametrize("shape", [(25, 700), (101, 3001), (540, 1100)])
@pytest.mark.parametrize(
    "model",
    [
        SVC(),
        SVC(kernel="linear"),
        SVR(kernel="poly", coef0=1.0),
        SVR(kernel=Kernel("rbf", gamma=1e-3) + 1e-3 * Kernel("linear")),
        OneClassSVM(),
    ],
)
def test_wide_rows_give_the_optimum_from_their_products(model, shape):
    X, y = wide(*shape)
    oracle.assert_optimal(model.set_params(n_jobs=1).fit(X, y), X, y)
    alone = model.dual_coef_
    assert_array_equal(model.set_params(n_jobs=3).fit(X, y).dual_coef_, alone)


@pytest.mark.parametrize("solver", ["dual_cd", "newton"])
def test_a_linear_model_of_wide_rows_is_liblinears(solver):
    X, y = wide(60, 900)
    X -= 3
    expected = svm.LinearSVC(tol=1e-10, max_iter=10**5).fit(X, y).coef_
    assert_allclose(LinearSVC(solver=solver, tol=1e-12).fit(X, y).coef_, expected, atol=1e-7)


@pytest.mark.parametrize("model", [SVR(C=300, gamma=1, epsilon=0.01), NuSVR(C=300, gamma=1)])
def test_many_coupled_free_variables_reach_the_optimum_on_any_threads(model):
    random = np.random.default_rng(0)
    X, y = random.normal(size=(1700, 4)), random.normal(size=1700)
    oracle.assert_optimal(model.set_params(n_jobs=1).fit(X, y), X, y)
    alone = model.dual_coef_
    assert np.sum(np.abs(alone) < model.C) > 1024, "too few are free for neighbourhoods"
    assert_array_equal(model.set_params(n_jobs=3).fit(X, y).dual_coef_, alone)


@pytest.mark.parametrize("n_columns", [20_000, 2**21])
@pytest.mark.parametrize("options", [{}, {"penalty": "l1"}, {"multi_class": "crammer_singer"}])
def test_empty_columns_get_no_weight_and_change_no_other(options, n_columns):
    random = np.random.default_rng(0)
    X, y = sp.random(300, 40, 0.2, "csr", random_state=0), np.arange(300) % 3
    columns = np.sort(random.choice(n_columns, 40, replace=False))
    spread = sp.csr_matrix((X.data, columns[X.indices], X.indptr), (300, n_columns))
    model = LinearSVC(**options).fit(spread, y)
    assert_array_equal(model.coef_[:, columns], LinearSVC(**options).fit(X, y).coef_)
    assert np.count_nonzero(model.coef_) == np.count_nonzero(model.coef_[:, columns])
    assert all(report["converged"] for report in certify(model, spread, y))
