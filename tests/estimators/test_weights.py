import numpy as np
import oracle
import pytest
import scipy.sparse as sp
from numpy.testing import assert_allclose, assert_array_equal
from samples import blobs, every_estimator, scores, task

from fastsvm import SVC, NuSVC

classifiers = pytest.mark.parametrize("estimator", [SVC, NuSVC])
FORMS = {
    "dense": ("rbf", np.asarray),
    "sparse": ("rbf", sp.csr_array),
    "linear": ("linear", np.asarray),
    "precomputed": ("precomputed", lambda X: oracle.gram("rbf", X, gamma=0.1)),
    "callable": (lambda X, Y: oracle.gram("rbf", X, Y, gamma=0.1), np.asarray),
}


@every_estimator
@pytest.mark.parametrize("weight", [0, -1])
def test_a_row_without_weight_is_absent_but_keeps_its_index(estimator, weight):
    X, y = task(estimator, 60)
    X[:10] = 1e6
    model = estimator().fit(X, y, sample_weight=np.where(np.arange(60) < 10, weight, 1))
    without = estimator().fit(X[10:], y[10:])
    assert_array_equal(model.support_, without.support_ + 10)
    assert_allclose(scores(model, X[10:]), scores(without, X[10:]), atol=1e-9)


@classifiers
@pytest.mark.parametrize(("kernel", "convert"), FORMS.values(), ids=FORMS)
@pytest.mark.parametrize("absent", range(3))
@pytest.mark.parametrize("by_class", [False, True])
def test_a_class_without_weight_is_never_predicted(estimator, kernel, convert, absent, by_class):
    X, y = blobs(45, classes=3)
    X, kept = convert(X + 6 * np.eye(4)[y]), y != absent
    model = estimator(kernel=kernel, probability=True, random_state=0)
    model.class_weight = {absent: 0} if by_class else None
    predicted = model.fit(X, y, None if by_class else kept).predict(X)
    assert_array_equal(model.classes_, [0, 1, 2])
    assert_array_equal(predicted[kept], y[kept])
    assert absent not in predicted
    assert_array_equal(model.decision_function(X).argmax(axis=1), predicted)
    assert not model.predict_proba(X)[:, absent].any()


@classifiers
@pytest.mark.parametrize("class_weight", ["balanced", {0: 1.5}])
def test_class_weights_multiply_sample_weights(estimator, class_weight):
    X, y = blobs(90, classes=3)
    counts = 1 + (y == 1) + np.arange(90) % 2
    model = estimator(class_weight=class_weight).fit(X, y, counts)
    oracle.assert_optimal(model, X, y, counts)
    copies = estimator(class_weight=class_weight).fit(X.repeat(counts, axis=0), y.repeat(counts))
    assert_allclose(scores(model, X), scores(copies, X), atol=1e-8)


def test_weights_so_small_that_their_bounds_underflow_still_count():
    X, y = blobs(40, classes=3)
    model = SVC(C=1e-200).fit(X, y, sample_weight=np.where(y == 0, 1e-200, 1.0))
    assert model.converged_
    assert 0 not in model.predict(X)


@every_estimator
@pytest.mark.parametrize(
    ("weight", "message"),
    [
        (np.zeros(20), "zero or negative"),
        (np.r_[np.nan, np.ones(19)], "NaN"),
        (np.r_[np.inf, np.ones(19)], "infinity"),
        (np.full(20, 1e308), "overflow"),
        (np.ones(19), "shape"),
        (np.ones((20, 2)), "shape"),
    ],
)
def test_unusable_weights_are_refused(estimator, weight, message):
    with pytest.raises(ValueError, match=message):
        estimator().fit(*task(estimator, 20), sample_weight=weight)


def test_an_infeasible_nu_names_the_largest_that_works_before_any_kernel_is_computed():
    X, y = blobs(70)[0], np.arange(70) < 10
    with pytest.raises(ValueError, match=r"largest feasible nu is 0\.285714,"):
        NuSVC(nu=0.3, kernel=lambda X, Y: pytest.fail("computed")).fit(X, y)
    for nu in (0.285714, 2 / 7):
        oracle.assert_optimal(NuSVC(nu=nu).fit(X, y), X, y)
