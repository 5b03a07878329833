"""Bits, counts and pixels, whose kernel values come from integer tiles."""

import numpy as np
import oracle
import pytest
import scipy.sparse as sp
from numpy.testing import assert_allclose, assert_array_equal

from fastsvm import SVC, SVR, Kernel, pairwise_kernel

N_FEATURES = 90
GRIDS = {
    "bits": lambda codes: codes > 127,
    "signs": lambda codes: np.where(codes > 127, 1.0, -1.0),
    "counts": lambda codes: codes // 40,
    "pixels": lambda codes: codes / 255,
    "centred pixels": lambda codes: codes / 127.5 - 1,
    "far integers": lambda codes: codes + 1e9,
}


def drawn(grid, n, seed=0):
    rng = np.random.default_rng(seed)
    codes = rng.integers(256, size=(n, N_FEATURES))
    y = codes[:, :9].sum(axis=1) + rng.normal(scale=100, size=n) > 9 * 127.5
    return GRIDS[grid](codes).astype(float), y


@pytest.mark.parametrize("grid", GRIDS)
@pytest.mark.parametrize("kernel", ["rbf", "laplacian"])
def test_fits_are_optimal_and_the_same_from_any_form(grid, kernel):
    X, y = drawn(grid, 700)
    model = SVC(kernel=kernel, C=3).fit(X, y)
    oracle.assert_optimal(model, X, y)
    for form in (sp.csr_array, np.asfortranarray):
        same = SVC(kernel=kernel, C=3, gamma=model.gamma_).fit(form(X), y)
        assert_array_equal(oracle.dense(same.dual_coef_), model.dual_coef_)


@pytest.mark.parametrize("grid", ["bits", "counts", "pixels"])
@pytest.mark.parametrize("name", ["linear", "poly", "matern", "chi2", "cosine", "tanimoto"])
def test_every_kernel_matches_its_formula(grid, name):
    (X, _), (Y, _) = drawn(grid, 60), drawn(grid, 30, seed=1)
    X[0] = Y[0] = 0
    options = {"gamma": 0.01} if name in ("poly", "matern", "chi2") else {}
    expected = oracle.gram(name, X, Y, **options, **({"coef0": 1} if name == "poly" else {}))
    kernel = Kernel(name, **options, **({"coef0": 1} if name == "poly" else {}))
    assert_allclose(kernel(X, Y), expected, rtol=1e-13, atol=1e-300)


def test_the_laplacian_on_bits_is_the_rbf_kernel():
    X, _ = drawn("bits", 200)
    differing = (X[:, None] != X).sum(axis=2)
    for name in ("laplacian", "rbf"):
        K = pairwise_kernel(X, kernel=name, gamma=0.05)
        assert_allclose(K, np.exp(-0.05 * differing), rtol=1e-14)


@pytest.mark.parametrize("stray", [2.0, 0.5, -1.0, 300.0, 1 + 1e-9])
def test_one_stray_value_is_not_rounded_to_the_grid(stray):
    X, y = drawn("bits", 700)
    X[333, 77] = stray
    assert_allclose(Kernel("rbf", 0.05)(X)[333], oracle.gram("rbf", X[333:334], X, 0.05)[0], 1e-13)
    oracle.assert_optimal(SVC().fit(X, y), X, y)


def test_a_narrow_kernel_tells_apart_what_is_only_near_the_grid():
    X, _ = drawn("pixels", 40)
    X[21] = X[20]
    X[21, 0] = np.nextafter(X[20, 0], 2)
    K = Kernel("laplacian", 1e3)(X)
    assert_allclose(np.log(K[20, 21]), -1e3 * (X[21, 0] - X[20, 0]), rtol=0.01)


@pytest.mark.parametrize("grid", ["bits", "pixels"])
def test_new_rows_may_be_off_the_grid(grid):
    (X, y), (new, _) = drawn(grid, 300), drawn(grid, 100, seed=1)
    new[::3, 5] += np.linspace(-2, 300, 34)
    model = SVR(gamma=0.02).fit(X, y)
    expected = oracle.gram("rbf", new, model.support_vectors_, 0.02) @ model.dual_coef_[0]
    for form in (np.asarray, sp.csr_array):
        assert_allclose(model.predict(form(new)), expected + model.intercept_, atol=1e-12)
