"""Gradients, Hessians and distances, against finite differences and closed forms."""

import tracemalloc

import numpy as np
import pytest
import scipy.sparse as sp
from expressions import ALL, SMOOTH, random_kernel
from oracle import dense, expansions, gram, model_gram
from sklearn.base import clone
from sklearn.datasets import make_blobs
from sklearn.exceptions import NotFittedError

from fastsvm import SVC, SVR, Kernel, NuSVC, NuSVR, OneClassSVM

rng = np.random.default_rng(0)
X, NEW = rng.normal(size=(150, 5)), rng.normal(size=(41, 5))
y = (X[:, 0] * X[:, 1] + X[:, 2] > 0).astype(int)
ESTIMATORS = [SVC(), NuSVC(nu=0.8), SVR(), NuSVR(), OneClassSVM()]


def decision(model):
    return getattr(model, "decision_function", model.predict)


def differences(function, points, step=1e-6):
    shifts = step * np.eye(points.shape[1])
    return np.stack([function(points + s) - function(points - s) for s in shifts], -1) / (2 * step)


def assert_close(actual, expected, share):
    assert actual.shape == expected.shape
    np.testing.assert_allclose(actual, expected, rtol=0, atol=share * (1 + np.abs(expected).max()))


def assert_derivatives_are_right(model, smooth):
    assert_close(model.decision_gradient(NEW), differences(decision(model), NEW), 1e-6)
    if smooth:
        hessians = model.decision_hessian(NEW)
        assert_close(hessians, differences(model.decision_gradient, NEW), 1e-6)
        np.testing.assert_array_equal(hessians, hessians.swapaxes(1, 2))


@pytest.mark.parametrize("kernel", ALL)
@pytest.mark.parametrize("estimator", ESTIMATORS, ids=repr)
@pytest.mark.filterwarnings("ignore:The origin lies amid")  # of a linear one-class model
def test_each_kernel_in_each_estimator(estimator, kernel):
    model = clone(estimator).set_params(kernel=kernel, gamma=0.1, coef0=0.3).fit(X, y)
    assert_derivatives_are_right(model, kernel in SMOOTH)


@pytest.mark.parametrize("kernel", ALL)
def test_empty_columns_have_no_slope(kernel):
    def hashed(rows):
        wide = np.zeros((len(rows), 60))
        wide[:, [3, 7, 20, 21, 59]] = rows * (np.abs(rows) > 0.3)
        return wide

    model = SVC(kernel=kernel, gamma=0.1, coef0=0.3).fit(sp.csr_array(hashed(X)), y)
    new = hashed(NEW)
    new[0, 40] = 0.7  # in no support vector
    expected = differences(model.decision_function, new)
    assert_close(model.decision_gradient(sp.csr_array(new)), expected, 1e-6)


@pytest.mark.parametrize("seed", range(40))
def test_random_compositions(seed):
    smooth = seed % 2
    kernel = random_kernel(np.random.default_rng(seed), 1 + seed % 7, SMOOTH if smooth else ALL)
    assert_derivatives_are_right(SVC(kernel=kernel, C=0.1).fit(X, y), smooth)


@pytest.mark.parametrize("kernel", ["linear", "rbf"])
def test_the_second_class_of_each_pair_is_positive(kernel):
    points, labels = make_blobs(120, centers=4, random_state=1)
    model = SVC(kernel=kernel, decision_function_shape="ovo").fit(points, labels)
    slopes = differences(model.decision_function, points)
    for pair, (first, second) in enumerate(model.class_pairs_):
        assert_close(model.decision_gradient(points, pair), -slopes[:, pair], 1e-7)
        curvature = differences(lambda rows, k=pair: model.decision_gradient(rows, k), points)
        assert_close(model.decision_hessian(points, pair), curvature, 1e-7)
        distances = model.rkhs_distance(points, model=pair)
        assert distances[labels == first].mean() < 0 < distances[labels == second].mean()


def textbook_gradient(model, points):
    """Of a sum of built-in kernels, with every difference formed first."""
    Z, coef, points = dense(model.support_vectors_), dense(model.dual_coef_)[0], dense(points)
    total = np.zeros(points.shape)
    for name, gamma, _, _ in model.kernel.program:
        if name == "linear":
            total += coef @ Z
        elif name != "add":
            for row, x, values in zip(total, points, gram(name, points, Z, gamma), strict=True):
                row += gamma * (coef * values) @ (2 * (Z - x) if name == "rbf" else np.sign(Z - x))
    return total


def layout(name):
    rng = np.random.default_rng(1)
    if name == "wide":
        return sp.random(150, 400, 0.01, random_state=1).toarray()
    points = rng.normal(size=(150, 11))
    if name == "sparse":
        points *= rng.random(points.shape) < 0.2
    if name == "offset":
        points += 1e9
    if name == "far clusters":
        points[:, 1:] *= rng.random((150, 10)) < 0.2
        points[:, 0] += 1e9 * (np.arange(150) % 3)
    return points


@pytest.mark.parametrize("name", ["dense", "sparse", "wide", "offset", "far clusters"])
@pytest.mark.parametrize("terms", ["rbf", "laplacian", "rbf linear", "rbf laplacian linear"])
@pytest.mark.parametrize("store", [np.asarray, sp.csr_array])
def test_gradient_is_exact_in_every_layout_and_far_from_the_origin(name, terms, store):
    points = layout(name)
    names = [t for t in terms.split() if t != "linear" or points.max() < 1e3]
    model = SVC(kernel=sum(Kernel(term, gamma=0.2) for term in names)).fit(store(points), y)
    expected = textbook_gradient(model, points[:70])  # these sit on the Laplacian's kinks
    for rows in (1, 5, 70):
        for given in (np.asarray, sp.csr_array):
            assert_close(model.decision_gradient(given(points[:rows])), expected[:rows], 1e-12)


def test_hessian_does_not_mind_an_offset_or_sparse_storage():
    points = np.round(X * 64) / 64  # so that adding the offset is exact
    near, far = (SVC(gamma=0.2).fit(sp.csr_array(points + shift), y) for shift in (0, 2**30))
    expected = near.decision_hessian(points)
    assert_close(far.decision_hessian(sp.csr_array(points + 2**30)), expected, 1e-9)


def test_memory_is_the_result_plus_blocks_and_threads_change_nothing():
    points = np.random.default_rng(2).normal(size=(900, 16))
    model = OneClassSVM(nu=0.9, n_jobs=1).fit(points)
    tracemalloc.start()
    hessians = model.decision_hessian(points)
    peak = tracemalloc.get_traced_memory()[1]
    tracemalloc.stop()
    assert peak < hessians.nbytes + points.nbytes * len(model.support_) / 10
    assert_close(hessians[-3:], differences(model.decision_gradient, points[-3:]), 1e-6)
    alone = model.decision_gradient(points)
    np.testing.assert_array_equal(model.set_params(n_jobs=3).decision_gradient(points), alone)


@pytest.mark.parametrize("kernel", ["linear", "rbf", "precomputed", lambda A, B: gram("rbf", A, B)])
@pytest.mark.parametrize("estimator", [*ESTIMATORS, OneClassSVM(normalize=True)], ids=repr)
def test_distance_is_the_decision_over_the_norm(estimator, kernel):
    data = gram("rbf", X) if kernel == "precomputed" else X + 2
    model = clone(estimator).set_params(kernel=kernel).fit(data, y)
    (beta,), _ = expansions(model, len(X))
    norm = np.sqrt(beta @ model_gram(model, data) @ beta)
    assert_close(model.rkhs_distance(data), decision(model)(data) / norm, 1e-9)


@pytest.mark.parametrize("kernel", ["linear", "rbf", lambda A, B: gram("rbf", A, B)])
def test_a_constant_model_has_no_distances(kernel):
    for model in (
        SVR(kernel=kernel, epsilon=5).fit(X, y),
        SVC(kernel=kernel).fit(np.vstack([X, X]), np.concatenate([y, 1 - y])),
    ):
        with pytest.raises(ValueError, match="norm of w is zero"):
            model.rkhs_distance(NEW)


def test_a_model_without_support_vectors_is_flat():
    model = SVR(epsilon=5).fit(X, y)
    assert not model.decision_gradient(NEW).any()
    assert not model.decision_hessian(NEW).any()


def test_what_has_no_derivative_says_what_to_do():
    with pytest.raises(ValueError, match=r"Laplacian.*no Hessian.*decision_gradient"):
        SVC(kernel=Kernel("rbf") * Kernel("laplacian")).fit(X, y).decision_hessian(NEW)
    for kernel, data in (("precomputed", X @ X.T), (lambda A, B: A @ B.T, X)):
        model = SVC(kernel=kernel).fit(data, y)
        for method in (model.decision_gradient, model.decision_hessian):
            with pytest.raises(ValueError, match=r"callable or precomputed.*built-in"):
                method(data)
    with pytest.raises(ValueError, match="indefinite"):
        SVC(kernel="sigmoid", gamma=1.0).fit([[1.0], [3.0]], [0, 1]).rkhs_distance([[0.0]])


@pytest.mark.parametrize("method", ["decision_gradient", "decision_hessian", "rkhs_distance"])
def test_bad_input(method):
    with pytest.raises(NotFittedError):
        getattr(SVC(), method)(NEW)
    call = getattr(SVC(kernel="poly", degree=4).fit(X, y), method)
    with pytest.raises(ValueError, match="model must be an int from 0 to 0"):
        call(NEW, model=1)
    with pytest.raises(ValueError, match="features"):
        call(NEW[:, :2])
    with pytest.raises(ValueError, match="overflow"):
        call(1e200 * NEW)
