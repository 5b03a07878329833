"""Spectra, repairs and alignments of matrices whose answers are known."""

import numpy as np
import pandas as pd
import pytest
import scipy.sparse as sp
from oracle import gram

import fastsvm
from fastsvm import SVC, gram_diagnostics, kernel_alignment, project_psd

rng = np.random.default_rng(0)
X = rng.normal(size=(60, 3))
y = np.arange(60) % 2
ROTATION = np.linalg.qr(rng.normal(size=(4, 4)))[0]


def with_spectrum(*eigenvalues):
    return ROTATION @ np.diag(eigenvalues) @ ROTATION.T


@pytest.mark.parametrize("scale", [1e-100, 1.0, 1e100])
def test_a_known_spectrum_at_any_scale(scale):
    found = gram_diagnostics(scale * with_spectrum(8, -0.5, 1, 2))
    np.testing.assert_allclose(found["eigenvalues"], scale * np.array([-0.5, 1, 2, 8]))
    assert found["min_eigenvalue"] == found["eigenvalues"][0]
    assert found["condition_number"] == pytest.approx(16)
    assert (found["rank"], found["is_psd"]) == (4, False)


def hard_matrices(n):
    points, ones = rng.normal(size=(n, 3)), np.ones(n - 1)
    rotation = np.linalg.qr(rng.normal(size=(n, n)))[0]
    weakly_joined = np.where(np.arange(n - 1) % 21 == 20, 1e-8, 1.0)
    scales = 10 ** rng.uniform(-30, 0, n)
    yield from (gram("rbf", points, gamma=gamma) for gamma in (1e-6, 1.0, 1e3))
    yield from (points @ points.T, np.ones((n, n)), np.zeros((n, n)), rng.normal(size=(n, n)))
    yield rotation * rng.choice([-1, 1, 1 + 1e-14], n) @ rotation.T
    yield rng.normal(size=(n, n)) * np.outer(scales, scales)
    yield np.diag(2.0 * ones, 1)
    yield np.diag(abs(np.arange(n) % 21 - 10.0)) + np.diag(2 * weakly_joined, 1)  # Wilkinson's


@pytest.mark.parametrize("n", [1, 2, 3, 10, 97, 98, 300])
def test_spectra_and_repairs_agree_with_lapack(n):
    for K in hard_matrices(n):
        values, vectors = np.linalg.eigh((K + K.T) / 2)
        close = {"rtol": 0, "atol": 100 * np.finfo(float).eps * np.abs(values).max()}
        np.testing.assert_allclose(gram_diagnostics(K)["eigenvalues"], values, **close)
        np.testing.assert_allclose(project_psd(K), vectors * values.clip(0) @ vectors.T, **close)


@pytest.mark.parametrize("form", [np.float64, np.float32, sp.csr_array])
def test_rounding_is_neither_rank_nor_negativity(form):
    found = gram_diagnostics(form(X @ X.T))
    assert (found["rank"], found["is_psd"], found["condition_number"]) == (3, True, np.inf)
    assert SVC(kernel="precomputed", check_psd=True).fit(form(X @ X.T), y).converged_


def test_a_data_frame_of_float32_is_allowed_its_rounding():
    assert gram_diagnostics(pd.DataFrame(X @ X.T, dtype=np.float32))["is_psd"]


def test_an_asymmetric_matrix_is_no_gram():
    found = gram_diagnostics([[2.0, 1.0], [0.0, 2.0]])
    assert (found["symmetry_error"], found["is_psd"], found["min_eigenvalue"]) == (1, False, 1.5)


def test_projection_clips_the_symmetric_parts_eigenvalues():
    skew = np.triu(np.ones((4, 4)), 1)
    repaired = project_psd(with_spectrum(3, -1, 2, -4) + skew - skew.T)
    np.testing.assert_allclose(repaired, with_spectrum(3, 0, 2, 0), atol=1e-14)
    np.testing.assert_array_equal(repaired, repaired.T)
    assert not project_psd(-np.eye(3)).any()


def test_alignment_of_rank_one_matrices_is_a_squared_correlation():
    a, b = X[:, 0] + 5, X[:, 0] + X[:, 1]
    first, second = 1e200 * np.outer(a, a), np.outer(b, b)
    assert kernel_alignment(first, second) == pytest.approx(np.corrcoef(a, b)[0, 1] ** 2)
    cosine = a @ b / np.linalg.norm(a) / np.linalg.norm(b)
    assert kernel_alignment(first, second, centered=False) == pytest.approx(cosine**2)


def test_alignment_needs_two_like_matrices_with_a_norm():
    with pytest.raises(ValueError, match="K2 has a zero norm once centred"):
        kernel_alignment(np.eye(7), np.full((7, 7), 0.1))
    with pytest.raises(ValueError, match="same rows"):
        kernel_alignment(np.eye(3), np.eye(4))


@pytest.mark.parametrize("call", [gram_diagnostics, project_psd, lambda K: kernel_alignment(K, K)])
def test_a_gram_is_square_and_finite(call):
    with pytest.raises(ValueError, match="must be a square matrix"):
        call(X)
    with pytest.raises(ValueError, match="must be finite"):
        call([[1.0, np.nan], [np.nan, 1.0]])


@pytest.mark.parametrize("name", ["SVC", "NuSVC", "SVR", "NuSVR", "OneClassSVM"])
def test_check_psd_refuses_an_indefinite_gram_in_every_form(name):
    estimator = getattr(fastsvm, name)
    for kernel, data in [
        ("sigmoid", X),
        (fastsvm.Kernel("poly", coef0=-1.0), X),
        ("precomputed", gram("sigmoid", X)),
        (lambda A, B: gram("sigmoid", A, B), X),
    ]:
        with pytest.raises(ValueError, match=r"indefinite.*project_psd"):
            estimator(kernel=kernel, check_psd=True).fit(data, y)
    assert estimator(check_psd=True).fit(X, y).converged_


def test_check_psd_ignores_rows_without_weight():
    model = SVC(kernel="precomputed", check_psd=True)
    assert model.fit(np.diag([1.0, 1.0, -1.0]), [0, 1, 1], [1, 1, 0]).converged_
