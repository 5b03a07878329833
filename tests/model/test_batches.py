"""A row's answers do not depend on the rows that come with it, or on the precision of a pass."""

from concurrent.futures import ThreadPoolExecutor

import numpy as np
import pytest
import scipy.sparse as sp
from numpy.testing import assert_array_equal
from samples import blobs

from fastsvm import SVC, SVR, Kernel, LinearSVC, OneClassSVM


def words(n, seed):
    """Very sparse rows, with a few columns that most of them have."""
    rng = np.random.default_rng(seed)
    chances = np.r_[np.full(4, 0.7), np.full(996, 0.01)]
    return sp.csr_array(rng.random((n, 1000)) * (rng.random((n, 1000)) < chances))


def half_empty(n, seed):
    """Sparse rows, among which some would be dense by themselves."""
    rng = np.random.default_rng(seed)
    return rng.random((n, 40)) * (rng.random((n, 40)) < rng.choice([0.05, 0.1, 0.9], (n, 1)))


DATA = {
    "dense": lambda n, seed: np.random.default_rng(seed).normal(5, 1, (n, 7)) ** 2,
    "half empty": half_empty,
    "words": words,
    "bits": lambda n, seed: np.random.default_rng(seed).random((n, 70)) < 0.4,
}
KERNELS = [
    "rbf",
    "laplacian",
    Kernel("poly", 0.01, coef0=1) + Kernel("rbf", 0.1),
    Kernel("rbf", 0.1, columns=[0, 2, 3]) * Kernel("tanimoto"),
]


def assert_alone_as_in_batch(method, X):
    together = method(X)
    for first, count in [(0, 1), (1, 1), (2, 1), (3, 3), (6, 1), (7, 9)]:
        assert_array_equal(method(X[first : first + count]), together[first : first + count])


@pytest.mark.parametrize("data", DATA)
@pytest.mark.parametrize("kernel", KERNELS, ids=range(len(KERNELS)))
def test_a_row_has_the_same_bits_alone(data, kernel):
    X, new, y = DATA[data](600, 0), DATA[data](150, 1), np.arange(600) % 4
    model = SVC(kernel=kernel, decision_function_shape="ovo").fit(X, y)
    assert_alone_as_in_batch(model.decision_function, new)
    assert_alone_as_in_batch(SVR(kernel=kernel).fit(X, y).predict, new)


@pytest.mark.parametrize("n_classes", [2, 3, 6])
@pytest.mark.parametrize("form", [np.asarray, sp.csr_array])
def test_a_row_has_the_same_bits_alone_in_a_linear_model(n_classes, form):
    X, y = blobs(130, features=600, classes=n_classes)
    for model in (LinearSVC(), SVC(kernel="linear", decision_function_shape="ovo")):
        assert_alone_as_in_batch(model.fit(form(X), y).decision_function, form(X))


def test_skipped_values_count_as_zero_in_a_row_alone():
    X = np.random.default_rng(0).random((6000, 2))
    model = OneClassSVM(gamma=3000, nu=0.9).fit(X)
    model.intercept_ = np.zeros(1)
    outside = X[:600] * [0.2, 1] - [0.2, 0]
    assert (model.decision_function(outside) == 0).any()
    assert_alone_as_in_batch(model.decision_function, outside)


def implied_winners(model, rows):
    """The class with the most votes by the decision values, where a 0 counts for the later one."""
    n_classes = len(model.classes_)
    values = model.decision_function(rows).reshape(len(rows), -1)
    first, second = np.triu_indices(n_classes, 1)
    winners = np.where((values > 0) == (n_classes > 2), first, second)
    return np.array([np.bincount(row).argmax() for row in winners])


@pytest.mark.parametrize("kernel", ["rbf", "linear"])
def test_votes_on_demand_follow_values_that_tie_but_for_rounding(kernel):
    rng = np.random.default_rng(0)
    X = rng.integers(0, 2, (300, 3)).repeat(5, axis=1) / 3
    y = rng.permutation(np.arange(300) % 65)
    model = SVC(kernel=kernel, decision_function_shape="ovo").fit(X, y)
    alone = [model.predict(row)[0] for row in X[:40, None]]
    assert_array_equal(alone, implied_winners(model, X[:40]))


@pytest.mark.parametrize("C", [1, 1e6])
@pytest.mark.parametrize("n_classes", [2, 5])
def test_labels_follow_the_decision_values_right_up_to_a_boundary(C, n_classes):
    X, y = blobs(500, classes=n_classes)
    model = SVC(C=C, decision_function_shape="ovo").fit(X, y)
    inside, outside = X[:100], X[100:200]
    for _ in range(45):
        middle = (inside + outside) / 2
        labels = implied_winners(model, middle)
        assert_array_equal(model.predict(middle), labels)
        is_inside = (labels == implied_winners(model, inside))[:, None]
        inside, outside = np.where(is_inside, middle, inside), np.where(is_inside, outside, middle)
    assert (implied_winners(model, inside) != implied_winners(model, outside)).sum() > 20


def test_threads_may_predict_single_rows_while_the_vectors_are_packed():
    X, y = blobs(2000)
    model = SVC().fit(X, y)
    expected = model.decision_function(X[:200])
    with ThreadPoolExecutor(4) as pool:
        found = list(pool.map(model.decision_function, X[:200, None]))
    assert_array_equal(np.concatenate(found), expected)
