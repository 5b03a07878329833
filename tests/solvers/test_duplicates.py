"""Rows that repeat are solved as one, and the model is still optimal for the rows as given."""

import numpy as np
import oracle
import pytest
import scipy.sparse as sp
from numpy.testing import assert_allclose, assert_array_equal
from samples import BLOCKED, blobs, every_estimator, scores, task

from fastsvm import SVC, SVR, OneClassSVM


def repeated(estimator, distinct):
    """Two to five copies of each row, shuffled. A fifth of them have another row's target."""
    rng = np.random.default_rng(0)
    X, y = task(estimator, distinct)
    rows = rng.permutation(np.repeat(np.arange(distinct), rng.integers(2, 6, distinct)))
    return X[rows], y[np.where(rng.random(len(rows)) < 0.2, np.roll(rows, 1), rows)]


@every_estimator
@pytest.mark.parametrize("distinct", [200, BLOCKED])
def test_copies_with_any_weights_and_targets_are_optimal(estimator, distinct):
    X, y = repeated(estimator, distinct)
    weight = np.resize([1.0, 0.1, 0.0, 2.7, 1.0], len(X))
    oracle.assert_optimal(estimator().fit(X, y, weight), X, y, weight)


@every_estimator
def test_a_warm_start_on_copies_is_optimal(estimator):
    X, y = repeated(estimator, BLOCKED)
    model = estimator(warm_start=True, tol=0.1).fit(X, y)
    oracle.assert_optimal(model.set_params(tol=1e-5).fit(X, y), X, y)
    oracle.assert_optimal(model.fit(X[::-1], y[::-1]), X[::-1], y[::-1])


@pytest.mark.parametrize("form", [np.asarray, sp.csr_array])
def test_at_most_one_copy_of_a_row_is_free(form):
    X, y = repeated(SVC, BLOCKED)
    X = np.maximum(X - 1, 0)
    model = SVC(C=0.1).fit(form(X), y)
    free = model.support_[np.abs(oracle.dense(model.dual_coef_)[0]) < 0.1]
    assert len(np.unique(np.c_[X, y][free], axis=0)) == len(free) > 0
    oracle.assert_optimal(model, X, y)


def test_copies_cost_the_updates_of_one_weighted_row():
    X, y = task(SVR, BLOCKED)
    copies = SVR(gamma=0.5).fit(np.tile(X, (4, 1)), np.tile(y, 4))
    weighted = SVR(gamma=0.5).fit(X, y, np.full(BLOCKED, 4.0))
    assert_allclose(scores(copies, X), scores(weighted, X), atol=2e-3)
    assert copies.n_iter_ < 1.3 * weighted.n_iter_


def test_rows_that_differ_in_their_last_bit_or_in_a_column_are_not_merged():
    X, y = blobs(BLOCKED)
    X, y = np.vstack([X, np.nextafter(X, 9), X[:, ::-1]]), np.tile(y, 3)
    model = SVC(gamma=1e40).fit(X, y)  # K is the identity
    assert_array_equal(np.abs(model.dual_coef_), np.ones((1, len(X))))
    oracle.assert_optimal(model, X, y)


def test_under_a_hard_margin_copies_must_agree():
    X, y = blobs(BLOCKED)
    X, y = np.tile(X + 9 * y[:, None], (2, 1)), np.tile(y, 2)
    oracle.assert_optimal(SVC(C=np.inf).fit(X, y), X, y)
    y[-1] = 1 - y[-1]
    with pytest.raises(ValueError, match="separa"):
        SVC(C=np.inf).fit(X, y)


def test_copies_do_not_loosen_a_tolerance_that_is_relative_to_the_offset():
    X = np.tile(np.random.default_rng(0).normal(size=(BLOCKED, 30)) + 0.5, (40, 1))
    model = OneClassSVM(kernel="linear", nu=0.01).fit(X, sample_weight=np.full(len(X), 0.01))
    products = X @ model.coef_[0]
    beta = np.bincount(model.support_, model.dual_coef_[0], len(X))
    violation = products[beta > 0].max() - products[beta < 0.01].min()
    assert violation <= 1.1 * model.tol * abs(model.intercept_[0])
