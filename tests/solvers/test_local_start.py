"""Fits that start from the solutions of cells, and the float32 pass that finds their residual."""

import numpy as np
import oracle
import pytest
import scipy.sparse as sp
from numpy.testing import assert_allclose, assert_array_equal
from samples import blobs, scores, task

from fastsvm import SVC, SVR, _core

ROWS = 4200  # just enough for cells


def starts_from_cells(model):
    """At 0 the dual objective is 0."""
    return abs(model.optimization_history_[0][0, 1]) > 1e-6


@pytest.mark.parametrize(("estimator", "kernel"), [(SVC, "rbf"), (SVR, "rbf"), (SVC, "laplacian")])
def test_cells_lead_to_the_optimum_on_any_number_of_threads(estimator, kernel):
    X, y = task(estimator, ROWS, features=2)
    weight = np.resize([1.0, 0.5, 2.0], ROWS)
    fits = [
        estimator(kernel=kernel, C=0.3, n_jobs=n, history=True).fit(X, y, weight) for n in (1, 3)
    ]
    assert starts_from_cells(fits[0])
    oracle.assert_optimal(fits[0], X, y, weight)
    assert_array_equal(fits[1].dual_coef_, fits[0].dual_coef_)


def test_cells_split_sparse_rows_that_tie():
    X, y = task(SVR, ROWS, features=8)  # no two targets are equal, so no rows are merged
    X = (X > 1.2) * 1.0
    from_cells = SVR(tol=1e-6, history=True).fit(sp.csr_array(X), y)
    from_nothing = SVR(tol=1e-6, history=True, max_iter=10**9).fit(X, y)
    assert starts_from_cells(from_cells)
    assert not starts_from_cells(from_nothing)
    assert_allclose(scores(from_cells, X), scores(from_nothing, X), atol=1e-4)


def test_a_start_of_mostly_free_variables_is_thrown_away():
    X, y = blobs(ROWS, features=12)
    model = SVC(C=100, gamma=1, history=True).fit(X, y)
    assert not starts_from_cells(model)
    oracle.assert_optimal(model, X, y)


@pytest.mark.parametrize(("n_features", "density"), [(5, 1), (600, 0.2), (900, 0.02)])
def test_products_in_single_precision_are_accurate(n_features, density):
    """The shapes use dense panels, a panel in several bands, and an inverted index."""
    rng = np.random.default_rng(0)
    X = rng.normal(size=(300, n_features)) * (rng.random((300, n_features)) < density)
    X[::2, :3] = rng.normal(size=(150, 3))
    columns, weights, sums = np.arange(0, 300, 2), rng.normal(size=150), np.zeros(300)
    gamma = 1 / (X**2).sum(axis=1).mean()
    _core.kernel_products([("rbf", gamma, 0.0, 0)], X, columns, weights, sums, (2, np.inf, None))
    assert_allclose(sums, oracle.gram("rbf", X, X[columns], gamma=gamma) @ weights, atol=2e-5)
