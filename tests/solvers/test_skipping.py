"""Fits and predictions that skip the tiles whose kernel values are negligible."""

import numpy as np
import oracle
import pytest
import scipy.sparse as sp
from numpy.testing import assert_allclose, assert_array_equal
from samples import every_estimator
from sklearn.base import is_classifier

from fastsvm import SVC, SVR, Kernel
from fastsvm._runtime import Job
from fastsvm._solvers.kernel import Settings, solve
from fastsvm._solvers.problems import Problems

ROWS = 4400  # just enough to be sorted
NEGLIGIBLE = -np.log(np.finfo(float).eps / 2)  # the exponent beyond which a value is skipped


def clusters(n, apart=30.0, seed=0):
    random = np.random.default_rng(seed)
    X = random.uniform(size=(n, 3))
    y = np.sin(9 * X[:, 0]) * X[:, 1] + random.normal(size=n) / 2
    X[:, 2] += apart * random.integers(8, size=n)
    return X, y


def one_hot(n, seed=0):
    X, y = clusters(n, 0, seed)
    shares = 0.75 ** np.arange(30)  # the last categories are too rare for the tree's sample
    codes = np.random.default_rng(seed).choice(30, n, p=shares / shares.sum())
    return np.column_stack([X, np.eye(30)[codes]]), y + codes % 3


def share_computed(X, kernel):
    """Of the kernel matrix, by the last check of a fit in which every row is a support vector."""
    n = X.shape[0]
    problems = Problems("one_class", np.arange(n), np.array([0, n]), np.ones(n), nu=1.0)
    return solve(X, kernel, problems, None, Settings(), Job()).profile[1] / (n * n / 2)


def test_tiles_are_skipped_only_where_the_kernel_decays():
    X, rbf = clusters(ROWS)[0], Kernel("rbf", gamma=1.0)
    assert share_computed(X, rbf) < 0.4
    assert share_computed(one_hot(ROWS)[0], Kernel("rbf", gamma=30.0)) < 0.5
    assert share_computed(X, Kernel("rbf", gamma=1e-4)) >= 1
    assert share_computed(X, rbf + 1e-9 * Kernel("linear")) >= 1


@every_estimator
def test_every_formulation_reaches_the_optimum_on_any_number_of_threads(estimator):
    X, y = clusters(ROWS)
    y = y > 0 if is_classifier(estimator()) else y
    fits = [estimator(gamma=60.0, n_jobs=n).fit(X, y) for n in (1, 3)]
    oracle.assert_optimal(fits[0], X, y)
    assert_array_equal(fits[0].dual_coef_, fits[1].dual_coef_)


DECAYING = [
    Kernel("rbf", gamma=30.0),
    Kernel("laplacian", gamma=25.0),
    Kernel("chi2", gamma=25.0),
    Kernel("matern", gamma=np.r_[50.0, 50.0, 50.0, np.full(10, 400.0)]),
    5 * Kernel("rbf", gamma=40.0) + Kernel("rbf", gamma=25.0) * Kernel("laplacian", gamma=20.0),
]


@pytest.mark.parametrize("form", [np.asarray, sp.csr_array])
@pytest.mark.parametrize("kernel", DECAYING, ids=range(len(DECAYING)))
def test_one_hot_columns(kernel, form):
    (X, y), (new, _) = one_hot(ROWS), one_hot(700, seed=1)
    X, new = np.delete(X, np.s_[13:], 1), np.delete(new, np.s_[13:], 1)  # the oracle is slow
    model = SVR(kernel=kernel, epsilon=0.01).fit(form(X), y)
    assert share_computed(form(X), kernel) < 0.6
    assert len(model.support_) > 4096
    oracle.assert_optimal(model, X, y)
    assert_allclose(model.predict(form(new)), oracle.decisions(model, X, new)[:, 0], atol=1e-10)


@pytest.mark.parametrize("exponent", [17.5, NEGLIGIBLE - 0.01, NEGLIGIBLE + 0.01])
def test_where_the_bound_is_tight(exponent):
    """Points lie on sheets, so those that face each other are just as far apart as their boxes."""
    X, _ = clusters(ROWS, 0)
    X[:, :2] *= 1e-3
    X[:, 2] = np.arange(ROWS) % 8 * np.sqrt(exponent)
    model = SVR(gamma=1.0, epsilon=0).fit(X, np.random.default_rng(0).normal(size=ROWS))
    model.dual_coef_ = np.ones((1, len(model.support_)))  # so that nothing cancels
    model.intercept_ = np.zeros(1)
    beyond = X[:600] * [1, 1, 0] - [0, 0, np.sqrt(exponent)]
    exact = oracle.gram("rbf", beyond, model.support_vectors_).sum(axis=1)
    if exponent < NEGLIGIBLE:
        assert_allclose(model.predict(beyond), exact, rtol=1e-9)
    else:
        assert not model.predict(beyond).any()
        assert (exact < np.finfo(float).eps * len(model.support_)).all()


def test_values_that_only_single_precision_skips_still_enter_the_certificate():
    X, y = clusters(ROWS, 0)
    X[:, 2] = np.arange(ROWS) % 8 * np.sqrt(17.5 / 60)
    oracle.assert_optimal(SVC(C=3, gamma=60.0, tol=1e-8).fit(X, y > 0), X, y > 0)


def test_several_classes_in_float32_with_weights_and_duplicates():
    (X, y), (new, _) = clusters(7000), clusters(600, seed=1)
    X, y, weight = X.astype(np.float32), np.digitize(y, [-0.3, 0.3]), np.arange(7000) % 7 / 3
    X[:50] = X[50:100]
    model = SVC(gamma=300.0, decision_function_shape="ovo").fit(X, y, weight)
    assert len(model.support_) > 4096
    oracle.assert_optimal(model, X, y, weight)
    assert_allclose(model.decision_function(new), oracle.decisions(model, X, new), atol=1e-9)
    assert_array_equal(model.predict(new)[:40], model.predict(new[:40]))
