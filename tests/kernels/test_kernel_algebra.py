"""Kernel expressions: as values, as matrices, and inside the estimators."""

import pickle
from functools import reduce

import numpy as np
import pytest
import scipy.sparse as sp
from expressions import ALL, random_kernel
from oracle import assert_optimal, expression_gram, gram
from sklearn.base import clone
from sklearn.datasets import make_circles
from sklearn.model_selection import GridSearchCV
from threadpoolctl import threadpool_limits

from fastsvm import SVC, SVR, Kernel, NuSVC, NuSVR, OneClassSVM, pairwise_kernel

rng = np.random.default_rng(0)
X, Y = rng.normal(size=(90, 6)), rng.normal(size=(37, 6))
y = (X[:, 0] * X[:, 1] > 0).astype(int)
RBF, LINEAR = Kernel("rbf", gamma=0.4), Kernel("linear")


def assert_same_matrix(actual, expected):
    np.testing.assert_allclose(actual, expected, rtol=0, atol=1e-12 * np.abs(expected).max())


@pytest.mark.parametrize(
    "text",
    ["a + 0.1 * b", "a + b * c", "a * (b + c)", "a + (b + c)", "a + b + c", "2.0 * (a * b) + c"],
)
def test_prints_as_it_was_typed(text):
    terms = {"a": RBF, "b": LINEAR, "c": Kernel("poly", gamma=1, degree=2, coef0=1)}
    assert repr(eval(text, dict(terms))) == text.translate(
        {ord(name): repr(term) for name, term in terms.items()}
    )


@pytest.mark.parametrize("seed", range(32))
def test_random_expressions_print_pickle_and_evaluate(seed):
    kernel = random_kernel(np.random.default_rng(seed), 1 + seed)
    for copy in (eval(repr(kernel)), pickle.loads(pickle.dumps(kernel))):
        assert copy == kernel
        assert hash(copy) == hash(kernel)
    assert kernel != 2 * kernel
    thin = X * (np.abs(X) > 1.2)
    assert_same_matrix(kernel(X, Y), expression_gram(kernel.program, X, Y))
    assert_same_matrix(kernel(sp.csr_array(thin)), expression_gram(kernel.program, thin))


def test_operators_mean_what_they_say():
    a, b = gram("rbf", X, Y, 0.4), X @ Y.T
    kernel = np.float64(2) * (RBF * (RBF + LINEAR * 3)) + 0 * RBF + 0.5 * LINEAR + LINEAR
    assert_same_matrix(kernel(X, Y), 2 * a * (a + 3 * b) + 1.5 * b)


def test_the_largest_expression_runs_however_it_is_nested():
    kernel = reduce(lambda right, term: 1.0 * (term + right), [2 * RBF] * 32)
    assert_same_matrix(kernel(X), 64 * gram("rbf", X, gamma=0.4))
    with pytest.raises(ValueError, match=r"up to 32 terms.*precomputed"):
        kernel + RBF


def test_what_is_no_kernel_is_refused():
    for factor in (-0.1, np.nan, np.inf):
        with pytest.raises(ValueError, match="number >= 0"):
            factor * RBF
    with pytest.raises(TypeError):
        RBF - LINEAR
    with pytest.raises(ValueError, match="'gamma' parameter"):
        Kernel("rbf", gamma=-1)
    with pytest.raises(AttributeError, match="immutable"):
        RBF.program = ()
    for steps in ([], [("add",)], [("rbf",), ("rbf",)], [("rbf",), ("scale", -1.0)], [("cos",)]):
        with pytest.raises(ValueError, match="Kernel"):
            Kernel.from_program(steps)


@pytest.mark.parametrize("estimator", [SVC, NuSVC, SVR, NuSVR, OneClassSVM])
@pytest.mark.parametrize("store", [np.asarray, sp.csr_array])
def test_a_composed_kernel_agrees_with_its_precomputed_gram(estimator, store):
    kernel = RBF * Kernel("poly", 0.2, 2, 1.0) + 0.1 * LINEAR + Kernel("laplacian", 0.3)
    composed = clone(estimator(kernel=kernel)).fit(store(X), y)
    given = estimator(kernel="precomputed").fit(expression_gram(kernel.program, X), y)
    method = "decision_function" if hasattr(given, "decision_function") else "predict"
    expected = getattr(given, method)(expression_gram(kernel.program, Y, X))
    restored = pickle.loads(pickle.dumps(composed))
    np.testing.assert_allclose(getattr(restored, method)(store(Y)), expected, atol=1e-8)


@pytest.mark.parametrize("kernel", [RBF + 0.1 * LINEAR, 0.1 * LINEAR + RBF, RBF * RBF + LINEAR])
def test_a_composed_kernel_in_the_block_solver(kernel):
    points = np.random.default_rng(1).normal(1.0, size=(2200, 3))
    labels = points[:, 0] > points[:, 1] ** 2
    assert_optimal(SVC(kernel=kernel).fit(points, labels), points, labels)


def test_grid_search_chooses_among_kernels():
    points, labels = make_circles(80, noise=0.05, factor=0.4, random_state=0)
    search = GridSearchCV(SVC(), {"kernel": [LINEAR, RBF + 0.1 * LINEAR]}).fit(points, labels)
    assert search.best_params_ == {"kernel": RBF + 0.1 * LINEAR}


@pytest.mark.parametrize("name", ALL)
@pytest.mark.parametrize("n", [1, 13, 700])
def test_pairwise_kernel_is_right_and_exactly_symmetric(name, n):
    points = np.random.default_rng(n).normal(size=(n, 6))
    options = {"gamma": 0.3, "degree": 2, "coef0": 0.5}
    square = pairwise_kernel(points, kernel=name, **options)
    assert_same_matrix(square, gram(name, points, **options))
    np.testing.assert_array_equal(square, square.T)
    with threadpool_limits(3):
        np.testing.assert_array_equal(pairwise_kernel(points, kernel=name, **options), square)
    assert_same_matrix(
        pairwise_kernel(Y, points, name, **options), gram(name, Y, points, **options)
    )


def test_default_gamma_matches_an_estimator_fitted_on_the_same_rows():
    given = SVC(kernel="precomputed").fit(pairwise_kernel(X), y)
    expected = SVC().fit(X, y).decision_function(3 * Y)
    actual = given.decision_function(pairwise_kernel(3 * Y, X))
    np.testing.assert_allclose(actual, expected, atol=1e-8)


def test_rbf_survives_an_offset_and_has_a_unit_diagonal():
    values = pairwise_kernel(X + 1e8, gamma=0.4)
    assert_same_matrix(values, gram("rbf", X + 1e8, gamma=0.4))
    assert (values.diagonal() == 1).all()


def test_pairwise_kernel_refuses_bad_input():
    with pytest.raises(ValueError, match="6 features and Y has 2"):
        pairwise_kernel(X, Y[:, :2])
    with pytest.raises(ValueError, match="'kernel' parameter"):
        pairwise_kernel(X, kernel="precomputed")
    with pytest.raises(ValueError, match="NaN"):
        pairwise_kernel(X, np.nan * Y)
    for pair in ((X, 1e150 * Y), (1e150 * Y, X)):
        with pytest.raises(ValueError, match="overflow"):
            pairwise_kernel(*pair, kernel="poly", gamma=1.0)
