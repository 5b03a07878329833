"""Slow fits on a kernel matrix of low rank get their start from its factor."""

import numpy as np
import oracle
import pytest
from numpy.testing import assert_array_equal
from samples import updates

from fastsvm import SVC, SVR

N = 1000
x = np.random.default_rng(0).uniform(-1, 1, (N, 1))
WAVE = np.sin(3 * x[:, 0])


@pytest.mark.parametrize("loss", ["epsilon_insensitive", "squared_epsilon_insensitive"])
@pytest.mark.parametrize("weight", [None, np.resize([1, 0, 2.5], N)])
def test_a_regression_without_noise_takes_few_updates(loss, weight):
    model = SVR(C=1e3, gamma=30, epsilon=0, loss=loss).fit(x, WAVE, weight)
    oracle.assert_optimal(model, x, WAVE, weight)
    assert updates(model) < 100 * N


def test_repeated_rows_and_a_precomputed_matrix():
    repeated = np.repeat(x[:700], 2, axis=0)
    y = np.sin(3 * repeated[:, 0])
    for X, kernel in [(repeated, "rbf"), (oracle.gram("rbf", repeated, gamma=30), "precomputed")]:
        model = SVR(C=100, kernel=kernel, gamma=30, epsilon=0).fit(X, y)
        oracle.assert_optimal(model, X, y)
        assert updates(model) < 100 * N


def test_a_classifier_is_the_same_on_any_number_of_threads():
    y = WAVE + np.random.default_rng(1).normal(scale=0.3, size=N) > 0
    one, two = (SVC(C=1e6, gamma=10, n_jobs=n_jobs).fit(x, y) for n_jobs in (1, 2))
    oracle.assert_optimal(one, x, y)
    assert_array_equal(one.dual_coef_, two.dual_coef_)
