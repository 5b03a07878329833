"""Tanimoto, cosine, χ² and Matérn, a γ for each feature and columns, against other libraries."""

import pickle
import tracemalloc

import numpy as np
import oracle
import pytest
import scipy.sparse as sp
from numpy.testing import assert_allclose, assert_array_equal
from samples import blobs, stored
from scipy.spatial.distance import cdist
from sklearn.gaussian_process.kernels import RBF, Matern
from sklearn.metrics.pairwise import chi2_kernel, cosine_similarity

from fastsvm import SVC, SVR, Kernel, Nystroem, certify, pairwise_kernel

COUNTS = np.random.default_rng(0).poisson(0.7, (40, 6)) * (np.arange(40) > 1)[:, None]
GAMMAS = np.array([0.1, 0.2, 0.0, 0.4, 2.0, 0.6])


@pytest.mark.parametrize(
    ("kernel", "theirs"),
    [
        (Kernel("chi2", 0.3), lambda X: chi2_kernel(X, gamma=0.3)),
        (Kernel("cosine"), cosine_similarity),
        *((Kernel("matern", 0.3, nu=nu), Matern(0.6**-0.5, nu=nu)) for nu in (0.5, 1.5, 2.5)),
        (Kernel("rbf", GAMMAS + 0.1), RBF((2 * GAMMAS + 0.2) ** -0.5)),
        (Kernel("matern", GAMMAS + 0.1), Matern((2 * GAMMAS + 0.2) ** -0.5)),
    ],
)
def test_values_are_those_of_scikit_learn_also_on_empty_rows(kernel, theirs):
    assert_allclose(kernel(COUNTS), theirs(COUNTS * 1.0), atol=1e-12)


def test_tanimoto_on_bits_is_the_jaccard_index():
    bits = COUNTS > 0
    assert_allclose(pairwise_kernel(bits, kernel="tanimoto"), 1 - cdist(bits, bits, "jaccard"))


def test_estimators_take_a_gamma_for_each_feature():
    y = COUNTS[:, 0] > 0
    model = SVC(gamma=GAMMAS, tol=1e-8).fit(COUNTS, y)
    scaled = SVC(gamma=1.0, tol=1e-8).fit(COUNTS * np.sqrt(GAMMAS), y)
    expected = scaled.decision_function(COUNTS * np.sqrt(GAMMAS))
    assert_allclose(
        pickle.loads(pickle.dumps(model)).decision_function(COUNTS), expected, atol=1e-6
    )
    assert_array_equal(model.gamma_, GAMMAS)
    assert certify(model, COUNTS, y)[0]["converged"]
    features = Nystroem(gamma=list(GAMMAS), n_components=40).fit_transform(COUNTS)
    assert_allclose(features @ features.T, oracle.gram("rbf", COUNTS, gamma=GAMMAS), atol=1e-6)


def test_a_linear_kernel_on_some_columns_ignores_the_others():
    X, y = blobs(700)
    model = SVC(kernel=Kernel("linear", columns=[2, 0]), tol=1e-6).fit(X, y)
    expected = SVC(kernel="linear", tol=1e-6).fit(X[:, [2, 0]], y).decision_function(X[:, [2, 0]])
    assert_allclose(model.decision_function(X), expected, atol=1e-4)


def test_the_default_gamma_of_chi2_does_not_depend_on_the_units():
    fits = [SVR(kernel="chi2").fit(COUNTS * unit, COUNTS[:, 0]) for unit in (1.0, 1e-3)]
    assert_allclose(fits[0].predict(COUNTS), fits[1].predict(COUNTS * 1e-3), atol=1e-6)


def test_a_kernel_prints_as_it_is_built():
    kernel = Kernel("matern", [1, 2], nu=2.5, columns=np.array([3, 0])) * Kernel("tanimoto")
    assert eval(repr(kernel)) == kernel


@pytest.mark.parametrize(
    ("make", "message"),
    [
        (lambda: SVC(kernel="chi2").fit(COUNTS - 1, np.arange(40) % 2), "negative values"),
        (lambda: SVR(kernel="chi2").fit(COUNTS, COUNTS[:, 0]).predict(-COUNTS), "negative values"),
        (lambda: Kernel("chi2")(sp.csr_array(-COUNTS)), "negative values"),
        (lambda: SVR(gamma=[1, 2]).fit(COUNTS, COUNTS[:, 0]), "gamma has 2 values, and X has 6"),
        (lambda: SVR(gamma=-GAMMAS).fit(COUNTS, COUNTS[:, 0]), "'gamma' parameter"),
        (lambda: Kernel("rbf", [1, 2], columns=[0]), "2 values, and the kernel has 1 columns"),
        (lambda: Kernel("poly", [1, 2]), "only in a kernel of a distance"),
        (lambda: Kernel("rbf", columns=[6])(COUNTS), "up to 6, and X has only 6"),
        (lambda: Kernel("rbf", columns=[-1]), "'columns' parameter"),
        (lambda: Kernel("rbf", columns=[True, False]), "'columns' parameter"),
        (lambda: Kernel("matern", nu=2), "0.5, 1.5 or 2.5"),
        (lambda: Kernel.from_program([("columns", [0], 0, 0)]), "well-formed"),
    ],
)
def test_bad_input_names_its_cause(make, message):
    with pytest.raises(ValueError, match=message):
        make()


def test_chi2_minds_only_the_signs_of_its_own_columns():
    X = np.column_stack([COUNTS, -COUNTS])
    kernel = Kernel("chi2", columns=range(6)) + Kernel("rbf", 0.1, columns=range(6, 12))
    assert_allclose(kernel(X), oracle.expression_gram(kernel.program, X))


@pytest.mark.parametrize("dtype", [bool, np.uint8])
def test_fingerprints_are_never_widened_whole(dtype):
    random = np.random.default_rng(0)
    X = (random.random((20, 2048)) < 0.02)[np.arange(3000) % 20].astype(dtype)
    y = np.arange(3000) % 2
    tracemalloc.start()
    assert_array_equal(SVC(kernel="tanimoto", C=10).fit(X, y).predict(X), y)
    peak = tracemalloc.get_traced_memory()[1]
    tracemalloc.stop()
    assert peak < 6 * X.size


def test_the_published_errors_of_moleculeace():
    data = stored("moleculeace")
    for target, published in enumerate(data["published_rmse"]):
        train, test = ((data["target"] == target) & (data["is_test"] == t) for t in (0, 1))
        model = SVR(**{name: data[name][target] for name in ("C", "gamma", "epsilon")})
        errors = (
            model.fit(data["X"][train], data["y"][train]).predict(data["X"][test]) - data["y"][test]
        )
        assert np.sqrt(np.mean(errors**2)) == pytest.approx(published, abs=1e-3)
