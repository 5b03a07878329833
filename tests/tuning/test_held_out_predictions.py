import numpy as np
import pytest
import scipy.sparse as sp
from held_out import classes, cold, pooled, shuffled, targets, weights
from numpy.testing import assert_allclose, assert_array_equal
from sklearn import model_selection as splitters
from sklearn import svm
from sklearn.metrics.pairwise import rbf_kernel

from fastsvm import SVC, SVCCV, SVR, SVRCV, Kernel

pytestmark = pytest.mark.filterwarnings("ignore:The best .* is on the edge")
TOL = 1e-7


def folds(X, k=3):
    return list(splitters.KFold(k).split(X))


def assert_like_cold_fits(search, estimator, X, y, method="predict", atol=1e-5, **options):
    for point, found in pooled(search, X, y, method, **options):
        expected = cold(estimator.set_params(**point), X, y, search.cv, method, **options)
        assert_allclose(found, expected, atol=atol, err_msg=str(point))


@pytest.mark.parametrize("k", [2, 4])
def test_classes_are_those_of_scikit_learns_cross_val_predict(k):
    X, y = classes(k=k)
    cv = shuffled(True)
    order = np.concatenate([test for _, test in cv.split(X, y)])
    for point, found in pooled(SVCCV([30, 0.5, 2], [0.5, 0.05], class_weight="balanced"), X, y):
        peer = svm.SVC(**point, class_weight="balanced", tol=TOL)
        assert_array_equal(found, splitters.cross_val_predict(peer, X, y, cv=cv)[order])


@pytest.mark.parametrize("search", ["grid", "fast"])
def test_targets_are_those_of_scikit_learns_cross_val_predict(search):
    X, y = targets()
    for point, found in pooled(SVRCV([8, 0.5], [0, 0.2], [0.5, 0.05], search), X, y):
        expected = cold(svm.SVR(**point, tol=TOL), X, y, shuffled(False).split(X))
        assert_allclose(found, expected, atol=1e-3)


@pytest.mark.parametrize("class_weight", [None, "balanced", {0: 3, 1: 0.5}])
@pytest.mark.parametrize(("n", "k", "d"), [(90, 2, 4), (90, 3, 60), (620, 2, 60), (800, 3, 4)])
def test_weighted_decisions_are_those_of_cold_fits(n, k, d, class_weight):
    X, y = classes(n, k, d)
    common = {"class_weight": class_weight, "tol": TOL}
    search = SVCCV([0.3, 5], [0.1 / d, 1 / d], cv=folds(X), **common)
    assert_like_cold_fits(
        search, SVC(**common), X, y, "decision_function", sample_weight=weights(n)
    )


# Room for the distances and the kernel, for the kernel alone, and for neither.
@pytest.mark.parametrize("cache_size", [512, 4, 1])
@pytest.mark.parametrize("kernel", ["rbf", "laplacian"])
def test_the_memory_allowed_changes_no_prediction(kernel, cache_size):
    X, y = targets(600, 60)
    common = {"kernel": kernel, "tol": TOL}
    search = SVRCV([0.5, 2], [0.1], [0, 0.01, 0.03], "grid", cv=folds(X), cache_size=cache_size)
    assert_like_cold_fits(
        search.set_params(**common), SVR(**common), X, y, sample_weight=weights(600)
    )


@pytest.mark.parametrize("form", [np.asarray, sp.csr_array])
@pytest.mark.parametrize(
    "kernel", ["linear", "poly", "sigmoid", Kernel("rbf") + Kernel("linear"), rbf_kernel]
)
def test_every_kernel_on_dense_and_sparse_rows(kernel, form):
    X, y = classes(d=6)
    X = form(X * (np.abs(X) > 0.5))
    common = {"kernel": kernel, "coef0": 0.1, "degree": 2, "tol": TOL}
    search = SVCCV([0.5, 3], [0.003, 0.01], cv=folds(X), **common)
    assert_like_cold_fits(search, SVC(**common), X, y, "decision_function")


@pytest.mark.parametrize("n_folds", [3, 60])
def test_an_indefinite_kernel_has_the_local_optima_of_cold_fits(n_folds):
    X, y = targets(60)
    search = SVRCV([1, 30], [0.1, 0.5], [0.2, 2], "grid", cv=folds(X, n_folds), kernel="sigmoid")
    assert_like_cold_fits(search, SVR(kernel="sigmoid"), X, y)


def test_a_precomputed_kernel_has_no_gamma_to_search():
    X, y = classes()
    found = pooled(SVCCV([1, 9], kernel="precomputed"), rbf_kernel(X, gamma=0.2), y)
    assert [point for point, _ in found] == [{"C": 1}, {"C": 9}]
    assert_array_equal([p for _, p in found], [p for _, p in pooled(SVCCV([1, 9], [0.2]), X, y)])


@pytest.mark.parametrize(
    "splitter",
    [
        splitters.LeaveOneOut(),
        splitters.ShuffleSplit(3, train_size=0.5, test_size=0.3, random_state=0),
        splitters.TimeSeriesSplit(3),
        splitters.RepeatedKFold(n_splits=2, n_repeats=2, random_state=0),
    ],
    ids=lambda splitter: type(splitter).__name__,
)
def test_any_splitter(splitter):
    X, y = classes(60)
    common = {"class_weight": "balanced", "tol": TOL}
    search = SVCCV([0.5, 5], [0.3], cv=list(splitter.split(X)), **common)
    assert_like_cold_fits(search, SVC(**common), X, y, "decision_function")


def test_a_row_that_trains_twice_counts_twice():
    X, y = targets()
    bootstrap = [(np.random.default_rng(0).integers(0, 60, 60), np.arange(60, 90))]
    assert_like_cold_fits(SVRCV([0.2], [0.1], [0.3], "grid", cv=bootstrap), SVR(), X, y)


def test_a_number_of_folds_keeps_groups_together():
    X, y = targets()
    groups = np.arange(90) % 9
    ((point, found),) = pooled(SVRCV([1], [0.1], [0.3], "grid", cv=3), X, y, groups=groups)
    splits = splitters.GroupKFold(3).split(X, y, groups)
    assert_allclose(found, cold(SVR(**point), X, y, splits), atol=1e-8)


def test_a_rule_for_gamma_sees_only_the_training_rows():
    X, y = targets()
    X[:30] *= 10
    search = SVRCV([1, 4], [0.1], ["scale", 0.2, "gram_variance"], "grid", cv=folds(X))
    assert_like_cold_fits(search, SVR(), X, y, sample_weight=weights(90))


@pytest.mark.parametrize("k", [2, 3])
def test_probabilities_are_calibrated_within_each_fold(k):
    X, y = classes(k=k)
    common = {"probability": True, "random_state": 0}
    search = SVCCV([1, 5], [0.2], cv=folds(X), **common)
    assert_like_cold_fits(search, SVC(**common), X, y, "predict_proba", sample_weight=weights(90))


@pytest.mark.parametrize("k", [2, 3])
def test_a_fold_is_blind_to_its_own_labels_and_weights(k):
    X, y = classes(700, k)
    other_y, other_weight = y.copy(), weights(700)
    other_y[:200], other_weight[:200] = 0, 50
    search = SVCCV([0.5, 5], [0.3], cv=folds(X)[:1], class_weight="balanced", tol=TOL)
    first = pooled(search, X, y, "decision_function", sample_weight=weights(700))
    second = pooled(search, X, other_y, "decision_function", sample_weight=other_weight)
    assert_allclose([p for _, p in first], [p for _, p in second], atol=1e-5)


def test_a_fold_that_lacks_a_class_never_predicts_it():
    X, y = classes()
    X, y = X[np.argsort(y)], np.sort(y)
    assert_like_cold_fits(SVCCV([1, 5], [0.3], cv=folds(X, 5)), SVC(), X, y)


@pytest.mark.parametrize("class_weight", [None, "balanced"])
def test_a_fold_with_one_class_predicts_that_one(class_weight):
    X, y = np.arange(8.0)[:, None], np.repeat([0, 1], 4)
    ((_, found),) = pooled(SVCCV([1], [1], cv=folds(X, 2), class_weight=class_weight), X, y)
    assert_array_equal(found, 1 - y)


def test_rounding_does_not_grow_along_a_long_walk():
    X, y = classes(620, 2)
    search = SVCCV(10.0 ** np.arange(-18, 2), [0.3], cv=folds(X, 2), tol=TOL)
    point, found = pooled(search, X, y, "decision_function")[-1]
    expected = cold(SVC(**point, tol=TOL), X, y, search.cv, "decision_function")
    assert_allclose(found, expected, atol=1e-5)


@pytest.mark.parametrize("d", [4, 60])
def test_threads_change_no_bit(d):
    X, y = targets(1100, d)
    search = SVRCV([1, 4], [0.3], [0.3 / d, 1 / d], cv=2)
    one, three = (pooled(search.set_params(n_jobs=n), X, y) for n in (1, 3))
    assert_array_equal([p for _, p in one], [p for _, p in three])
