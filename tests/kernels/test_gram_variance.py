import numpy as np
import pytest
import scipy.sparse as sp
from numpy.testing import assert_allclose, assert_array_equal
from scipy.spatial.distance import cdist

from fastsvm import SVC, SVR, NuSVC, NuSVR, OneClassSVM, gram_variance_gamma
from fastsvm._runtime import Job
from fastsvm._validation import check_matrix
from fastsvm.kernels.gram_variance import MOST_ROWS, _sample, gram_variances

GAMMAS = 2.0 ** np.arange(-20, 11)


def rows(n, d, seed=0):
    return np.random.default_rng(seed).standard_normal((n, d))


def by_definition(X, gammas=GAMMAS):
    distances = cdist(X, X, "sqeuclidean")
    return np.array([np.exp(-gamma * distances).var() for gamma in gammas])


@pytest.mark.parametrize(
    "X",
    [
        rows(1, 3),
        rows(7, 1),
        rows(601, 5) / 10,
        rows(130, 40) + 1e6,
        sp.random(150, 60, density=0.1, format="csr", random_state=0),
        sp.random(530, 3000, density=0.001, format="csr", random_state=0),
    ],
    ids=["one row", "one column", "several blocks", "far off", "sparse", "wide"],
)
def test_variances_are_those_of_the_whole_matrix(X):
    found = gram_variances(check_matrix(X), np.ones(X.shape[0]), GAMMAS, Job())
    assert_allclose(found, by_definition(X.toarray() if sp.issparse(X) else X), atol=1e-11)


@pytest.mark.parametrize("scale", [1e-9, 1e-3, 1, 30, 1e6])
def test_the_largest_variance_wins_at_any_scale(scale):
    X = scale * rows(80, 4)
    distances = cdist(X, X, "sqeuclidean")
    gammas = 2.0 ** np.arange(-60, 80)
    variances = [np.expm1(-gamma * distances).var() for gamma in gammas]
    assert gram_variance_gamma(X) == gammas[np.argmax(variances)]


def test_candidates_may_be_any_numbers_in_any_order():
    X, gammas = rows(60, 3), [5.0, 0, 0.3, 0.011, 0.3]
    assert gram_variance_gamma(X, gammas) == gammas[by_definition(X, gammas).argmax()]
    assert gram_variance_gamma(X, [0]) == 0


def test_distances_that_overflow_count_as_far():
    X = np.vstack([rows(30, 2), [[1e200, 0]]])
    with np.errstate(over="ignore"):
        assert gram_variance_gamma(X) == GAMMAS[by_definition(X).argmax()]


def test_a_weight_counts_as_copies():
    X, weight = rows(50, 3), np.arange(50) % 4
    found = gram_variances(X, weight.astype(float), GAMMAS, Job())
    assert_allclose(found, by_definition(np.repeat(X, weight, axis=0)), atol=1e-12)


def test_threads_change_no_bit():
    X = rows(700, 6)
    assert_array_equal(*(gram_variances(X, np.ones(700), GAMMAS, Job(n)) for n in (1, 3)))


def test_the_sample_of_many_rows_spans_sorted_data():
    # Half the entries are 1 and half exp(−γ), so the variance is (1 − exp(−γ))² / 4.
    X = np.repeat([[0.0], [1.0]], 25 * MOST_ROWS, axis=0)
    found = gram_variances(*_sample(X, np.ones(len(X))), np.array([1.0]), Job())
    assert_allclose(found, np.expm1(-1) ** 2 / 4, rtol=0.01)


@pytest.mark.parametrize("estimator", [SVC, NuSVC, SVR, NuSVR, OneClassSVM])
def test_every_kernel_estimator_takes_the_rule(estimator):
    X = 5 * rows(60, 4)
    model = estimator(gamma="gram_variance").fit(X, np.arange(60) % 2)
    assert model.gamma_ == GAMMAS[by_definition(X).argmax()]


@pytest.mark.parametrize("gammas", [[], [-1.0], [np.nan], 0.5, [[1.0]], ["scale"]])
def test_bad_candidates_are_refused(gammas):
    with pytest.raises(ValueError, match="'gammas' parameter"):
        gram_variance_gamma(rows(5, 2), gammas)
