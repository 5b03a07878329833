"""What must hold on any problem, on random ones."""

import warnings
from dataclasses import dataclass

import numpy as np
import oracle
import scipy.sparse as sp
from hypothesis import given, settings
from hypothesis import strategies as st
from numpy.testing import assert_allclose, assert_array_equal
from samples import ESTIMATORS, scores, task

from fastsvm import NuSVC, OneClassSVM

seeded = settings(max_examples=30, derandomize=True, deadline=None, database=None)


@dataclass
class Problem:
    estimator: type
    parameters: dict
    X: np.ndarray
    y: np.ndarray
    counts: np.ndarray

    def fit(self, X=None, rows=slice(None), **changes):
        model = self.estimator(**{**self.parameters, **changes})
        return model.fit((self.X if X is None else X)[rows], self.y[rows], self.counts[rows])


@st.composite
def problems(draw, kernels=("rbf", "laplacian", "poly")):
    estimator = draw(st.sampled_from(ESTIMATORS))
    n, seed = draw(st.integers(8, 60) | st.just(700)), draw(st.integers(0, 10**6))
    X, y = task(estimator, n, draw(st.integers(5, 9)), seed)
    random = np.random.RandomState(seed)
    X[:, 2:] *= random.rand(n, X.shape[1] - 2) < draw(st.sampled_from([0.1, 1.0]))
    counts = random.permutation(np.arange(n // 2) % 4).repeat(2)  # the same for each class
    parameters = {"kernel": draw(st.sampled_from(kernels)), "coef0": 1.0, "tol": 1e-9}
    if estimator not in (NuSVC, OneClassSVM):
        parameters["C"] = draw(st.floats(0.05, 20))
    if "nu" in estimator().get_params():
        parameters["nu"] = draw(st.floats(0.7 if estimator is NuSVC else 0.05, 0.9))
    rows = slice(len(counts))
    return Problem(estimator, parameters, np.round(X[rows] * 1024) / 1024, y[rows], counts)


def assert_same(actual, expected):
    assert_allclose(actual, expected, atol=1e-5 * max(1, np.abs(expected).max()))


@seeded
@given(problems(), st.sampled_from([0.1, 1e-3, 1e-8]))
def test_the_certificate_is_true(p, tol):
    oracle.assert_optimal(p.fit(tol=tol), p.X, p.y, p.counts)


@seeded
@given(problems())
def test_dense_sparse_precomputed_and_callable_agree(p):
    model = p.fit()
    expected = scores(model, p.X)

    def kernel(X, Y):
        return oracle.gram(model.kernel, X, Y, model.gamma_, coef0=1.0)

    K, S = kernel(p.X, p.X), sp.csr_matrix(p.X)
    assert_same(scores(p.fit(S), S), expected)
    assert_same(scores(p.fit(K, kernel="precomputed"), K), expected)
    assert_same(scores(p.fit(kernel=kernel), p.X), expected)


@seeded
@given(problems())
def test_a_weight_is_that_many_copies(p):
    copies = p.estimator(**p.parameters).fit(p.X.repeat(p.counts, axis=0), p.y.repeat(p.counts))
    assert_same(scores(p.fit(), p.X), scores(copies, p.X))


@seeded
@given(problems())
def test_row_order_and_threads_do_not_matter(p):
    expected = scores(p.fit(n_jobs=1), p.X)
    order = np.random.RandomState(0).permutation(len(p.y))
    assert_same(scores(p.fit(rows=order), p.X), expected)
    assert_array_equal(scores(p.fit(n_jobs=3), p.X), expected)


@seeded
@given(problems(kernels=["rbf", "laplacian"]), st.integers(-(10**9), 10**9))
def test_distances_ignore_a_shift(p, shift):
    plain = p.fit()
    # The Laplacian kernel's rule for γ tells data that is mostly zeros from any other.
    counts_zeros = plain.kernel == "laplacian" and np.average(p.X != 0, 0, p.counts).mean() < 0.5
    moved = p.fit(p.X + shift, gamma=plain.gamma_ if counts_zeros else "scale")
    assert_same(scores(moved, p.X + shift), scores(plain, p.X))


@seeded
@given(problems(), st.sampled_from(["size", "gamma", "rows"]), st.floats(0.9, 1.1))
def test_a_warm_start_reaches_the_cold_optimum(p, change, factor):
    name = "C" if "C" in p.parameters else "nu"
    before = {
        "size": {name: p.parameters[name] * factor ** (20 if name == "C" else 1)},
        "gamma": {"gamma": 0.2 * factor},
        "rows": {"rows": slice(len(p.y) - 2)},
    }[change]
    with warnings.catch_warnings():  # a larger C may take tol below the rounding error
        warnings.filterwarnings("ignore", "Solver reached the rounding error")
        model = p.fit(warm_start=True, **before)
    model.set_params(gamma="scale", **p.parameters)
    oracle.assert_optimal(model.fit(p.X, p.y, p.counts), p.X, p.y, p.counts)
    assert_same(scores(model, p.X), scores(p.fit(), p.X))
