"""The feature maps and the centerer, against their formulas and scikit-learn's."""

import numpy as np
import pytest
import scipy.linalg
import scipy.sparse as sp
from oracle import expression_gram, gram
from sklearn import kernel_approximation
from sklearn.utils import estimator_checks
from threadpoolctl import threadpool_limits

from fastsvm import Kernel, KernelCenterer, Nystroem, RBFSampler
from fastsvm.kernels import approximations

X = np.random.default_rng(0).normal(size=(61, 4))
TRANSFORMERS = [RBFSampler(), Nystroem(n_components=5), KernelCenterer()]


@pytest.mark.filterwarnings("ignore")
@pytest.mark.parametrize("transformer", TRANSFORMERS, ids=repr)
def test_scikit_learn_checks(transformer):
    pytest.importorskip("pandas")
    estimator_checks.check_estimator(transformer)
    name = type(transformer).__name__
    estimator_checks.check_transformer_get_feature_names_out(name, transformer)
    estimator_checks.check_set_output_transform_pandas(name, transformer)
    estimator_checks.check_dataframe_column_names_consistency(name, transformer)


@pytest.mark.parametrize("scale", [1e-9, 1.0, 1e6])
@pytest.mark.parametrize("width", [1, 7, 1100])
def test_features_are_the_cosines_of_the_formula(scale, width):
    column = scale * X[:, :1]  # a sum of several products could cancel, here or in the sampler
    sampler = RBFSampler(n_components=width, random_state=0).fit(column)
    angles = column * sampler.random_weights_ + sampler.random_offset_
    error = sampler.transform(column) / np.sqrt(2 / width) - np.cos(angles)
    assert (np.abs(error) <= 4 * np.finfo(float).eps * (1 + np.abs(angles))).all()


@pytest.mark.parametrize("store", [np.asarray, sp.csr_array])
@pytest.mark.parametrize("gamma", [0.3, "scale"])
def test_the_same_seed_gives_scikit_learns_sampler(store, gamma, monkeypatch):
    monkeypatch.setattr(approximations, "_BATCH_VALUES", 33)
    theirs = kernel_approximation.RBFSampler(gamma=gamma, random_state=3).fit_transform(X)
    ours = RBFSampler(gamma=gamma, random_state=3).fit_transform(store(X))
    np.testing.assert_allclose(ours, theirs, atol=1e-13)


def test_many_random_features_approach_the_kernel():
    features = RBFSampler(gamma=0.3, n_components=20_000, random_state=0).fit_transform(X)
    assert np.abs(features @ features.T - gram("rbf", X, gamma=0.3)).max() < 5 / np.sqrt(20_000)


@pytest.mark.parametrize("store", [np.asarray, sp.csr_array])
def test_nystroem_has_scikit_learns_dot_products(store, monkeypatch):
    monkeypatch.setattr(approximations, "_BATCH_VALUES", 200)
    theirs = kernel_approximation.Nystroem(n_components=20, random_state=3).fit_transform(X)
    ours = Nystroem(n_components=20, random_state=3).fit_transform(store(X))
    np.testing.assert_allclose(ours @ ours.T, theirs @ theirs.T, atol=1e-11)


def test_nystroem_is_exact_against_its_landmarks():
    kernel = Kernel("laplacian", gamma=0.3) + 0.1 * Kernel("linear")
    mapping = Nystroem(kernel, n_components=15, random_state=0).fit(X)
    features, chosen = mapping.transform(X), mapping.component_indices_
    exact = expression_gram(kernel.program, X, X[chosen])
    np.testing.assert_allclose(features @ features[chosen].T, exact, atol=1e-12)


@pytest.mark.parametrize("rows", [X, np.arange(8.0)[:, None]], ids=["random", "symmetric"])
def test_nystroems_features_do_not_depend_on_lapacks_signs_or_rounding(rows, monkeypatch):
    def other_eigh(K, **_):
        values, vectors = np.linalg.eigh(K)
        random = np.random.default_rng(0)
        signs = random.choice([-1, 1], len(K))
        return values, vectors * signs + 1e-14 * random.normal(size=K.shape)

    mapping = Nystroem(n_components=8, random_state=0)
    expected = mapping.fit_transform(rows)
    monkeypatch.setattr(scipy.linalg, "eigh", other_eigh)
    np.testing.assert_allclose(mapping.fit_transform(rows), expected, atol=1e-9)


def test_a_fitted_nystroem_has_the_same_bits_on_any_number_of_threads():
    rows = np.random.default_rng(0).normal(size=(1001, 97))
    mapping = Nystroem(n_components=301, random_state=0).fit(rows)
    with threadpool_limits(1):
        expected = mapping.transform(rows)
    with threadpool_limits(3):
        np.testing.assert_array_equal(mapping.transform(rows), expected)


def test_nystroem_keeps_only_the_kernels_rank():
    with pytest.warns(UserWarning, match="exceeds the 61 rows"):
        mapping = Nystroem("linear").fit(X)
    assert mapping.get_feature_names_out().tolist() == [f"nystroem{k}" for k in range(4)]
    features = mapping.transform(X)
    np.testing.assert_allclose(features @ features.T, X @ X.T, atol=1e-12)


def test_what_has_no_features_is_refused():
    with pytest.raises(ValueError, match="negative eigenvalue"):
        Nystroem("sigmoid", gamma=1.0, n_components=30).fit(X)
    with pytest.raises(ValueError, match="zero on all the landmarks"):
        Nystroem("linear", n_components=3).fit(0 * X)
    with pytest.raises(ValueError, match="Scale the data"):
        RBFSampler().fit_transform(1e17 * X)
    with pytest.raises(MemoryError, match="Lower n_components"):
        RBFSampler(n_components=10**14).fit(X)
    with pytest.raises(ValueError, match="'n_components' parameter"):
        Nystroem(n_components=0).fit(X)


def test_centring_a_linear_gram_is_centring_the_data():
    train, test = X[:40] + 3, X[40:]
    centerer, mean = KernelCenterer().fit(train @ train.T), train.mean(axis=0)
    for rows in (train, test):
        expected = (rows - mean) @ (train - mean).T
        np.testing.assert_allclose(centerer.transform(rows @ train.T), expected, atol=1e-12)
    with pytest.raises(ValueError, match="square"):
        KernelCenterer().fit(X)
