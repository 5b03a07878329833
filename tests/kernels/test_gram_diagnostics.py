"""Spectra, repairs and alignments of matrices whose answers are known."""

import numpy as np
import pandas as pd
import pytest
import scipy.linalg
import scipy.sparse as sp
from oracle import gram
from threadpoolctl import threadpool_info, threadpool_limits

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


def test_one_entry_is_its_own_eigenvalue_even_near_overflow():
    assert gram_diagnostics([[1.5e308]])["min_eigenvalue"] == pytest.approx(1.5e308)
    np.testing.assert_allclose(project_psd([[4.0]]), [[4.0]])


@pytest.mark.parametrize("order", ["C", "F"])
def test_the_callers_matrix_is_left_as_it_was(order):
    K = np.array(X @ X.T, order=order)
    gram_diagnostics(K)
    project_psd(K)
    np.testing.assert_array_equal(K, X @ X.T)


def test_check_psd_gives_lapack_the_estimators_threads(monkeypatch):
    def blas_threads():
        return {pool["num_threads"] for pool in threadpool_info() if pool["user_api"] == "blas"}

    def eigvalsh(K, **_):
        seen.append(blas_threads())
        return np.linalg.eigvalsh(K)

    seen = []
    monkeypatch.setattr(scipy.linalg, "eigvalsh", eigvalsh)
    with threadpool_limits(2):
        if blas_threads() != {2}:
            pytest.skip("needs a BLAS whose threads can be set")
        for n_jobs in (1, None):
            SVC(kernel="precomputed", check_psd=True, n_jobs=n_jobs).fit(X @ X.T, y)
    assert seen == [{1}, {2}]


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
