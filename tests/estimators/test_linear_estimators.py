"""The linear estimators' surface: several classes, settings, prediction, routing."""

import pickle
import warnings

import numpy as np
import pytest
import scipy.sparse as sp
import sklearn.svm
from linear_oracle import assert_certified, primal, sample, text_with_times
from numpy.testing import assert_allclose, assert_array_equal
from oracle import assert_optimal
from sklearn.base import clone
from sklearn.datasets import load_iris, load_wine
from sklearn.exceptions import ConvergenceWarning
from sklearn.utils.estimator_checks import check_estimator

from fastsvm import SVC, SVR, LinearSVC, LinearSVR, io

JOINT = {"multi_class": "crammer_singer"}
FORMS = [{}, {"loss": "hinge"}, {"penalty": "l1"}, JOINT]


@pytest.mark.filterwarnings("ignore::sklearn.exceptions.SkipTestWarning")
@pytest.mark.parametrize("model", [LinearSVC(), LinearSVR()], ids=repr)
def test_scikit_learn_conventions(model):
    check_estimator(model)


def test_each_class_is_certified_against_the_rest():
    X, y = load_wine(return_X_y=True)
    model = LinearSVC(loss="hinge", class_weight={1: 3.0}).fit(X, y)
    for label in range(3):
        assert_certified(model, X, y == label, np.where(y == 1, 3.0, 1.0), index=label)


@pytest.mark.parametrize("form", FORMS, ids=str)
def test_coefficients_are_scikit_learns(form):
    X, y = load_iris(return_X_y=True)
    X = X - X.mean(axis=0)
    with warnings.catch_warnings():
        # scikit-learn 1.6 reads Crammer-Singer's n_iter_ past the end of an array, and so warns
        # at random. If it had really stopped short, the comparison below would fail.
        warnings.simplefilter("ignore", ConvergenceWarning)
        theirs = sklearn.svm.LinearSVC(tol=1e-9, max_iter=10**6, random_state=0, **form).fit(X, y)
    assert_allclose(
        LinearSVC(**form).fit(X, y).decision_function(X), theirs.decision_function(X), atol=1e-4
    )


@pytest.mark.parametrize("form", FORMS, ids=str)
def test_weights_are_copies_and_a_weightless_class_is_never_predicted(form):
    X, y = sample(90, 3)
    y = np.digitize(y, [-0.5, 0.3, 1.0])
    counts = np.random.default_rng(0).integers(0, 4, 90) * (y != 1)
    weighted = LinearSVC(**form).fit(X, y, counts)
    repeated = LinearSVC(**form).fit(X.repeat(counts, axis=0), y.repeat(counts))
    assert_allclose(weighted.coef_[[0, 2, 3]], repeated.coef_, atol=1e-5)
    assert_array_equal(weighted.predict(100 * X), repeated.predict(100 * X))


@pytest.mark.parametrize(
    ("parameters", "message"),
    [
        ({"penalty": "l1", "loss": "hinge"}, "Unsupported set of arguments"),
        ({"penalty": "l1", "dual": True}, "when dual=True"),
        ({"loss": "hinge", "dual": False}, "when dual=False"),
        ({"penalty": "l1", "solver": "newton"}, 'Use solver="auto"'),
        ({"penalize_intercept": False, **JOINT}, "large intercept_scaling"),
        ({"C": np.inf}, "'C' parameter of LinearSVC"),
    ],
)
def test_impossible_settings_are_refused(parameters, message):
    with pytest.raises(ValueError, match=message):
        LinearSVC(**parameters).fit([[0.0], [1.0]], [0, 1])


@pytest.mark.parametrize("form", FORMS, ids=str)
def test_a_cost_that_overflows_is_named(form):
    with pytest.raises(ValueError, match="overflow"):
        LinearSVC(C=1e200, **form).fit(*load_iris(return_X_y=True))


def test_the_interior_point_refuses_a_matrix_that_cannot_fit():
    X = sp.csr_array(sp.kron(sp.eye(5000), np.ones((1, 200))))  # a million columns, all in use
    with pytest.raises(MemoryError, match="GiB"):
        LinearSVC(solver="interior_point").fit(X, np.arange(5000) % 2)


def test_prediction_follows_sparse_and_edited_coefficients():
    X, y = load_iris(return_X_y=True)
    model = LinearSVC(penalty="l1", C=0.01).fit(X, y)
    expected = X @ model.coef_.T + model.intercept_
    assert sp.issparse(model.sparsify().coef_)
    assert_allclose(model.decision_function(sp.csr_array(X)), expected)
    model.coef_ = 2 * model.densify().coef_
    assert_allclose(model.decision_function(X), 2 * expected - model.intercept_)


@pytest.mark.parametrize("container", [np.asarray, sp.csr_matrix])
@pytest.mark.parametrize("task", ["two classes", "three classes", "regression"])
def test_a_linear_kernel_on_tall_data_gives_the_exact_dual(task, container):
    X, y = sample(1000, 5)
    weight = np.random.default_rng(0).integers(1, 3, 1000)
    model = (
        SVR(kernel="linear", tol=1e-7) if task == "regression" else SVC(kernel="linear", tol=1e-7)
    )
    y = {"two classes": y > 0, "three classes": np.digitize(y, [-0.2, 0.8])}.get(task, y)
    model.fit(container(X), y, weight)
    assert {report["solver"] for report in model.optimization_report()} == {"newton"}
    assert_optimal(model, X, y, weight)
    theirs = getattr(sklearn.svm, type(model).__name__)(kernel="linear", tol=1e-7).fit(X, y, weight)
    assert_array_equal(model.support_, theirs.support_)
    assert_allclose(sp.csr_array(model.coef_).toarray(), theirs.coef_, atol=1e-4)


@pytest.mark.parametrize("n", [60, 2000])
def test_a_linear_kernel_keeps_features_that_the_gram_matrix_would_lose(n):
    X, y = sample(n, 3, noise=1)
    X, y = X * [1, 1e4, 1e9], y > 0
    model = pickle.loads(pickle.dumps(SVC(kernel="linear").fit(X, y)))
    primal_model = LinearSVC(loss="hinge", penalize_intercept=False, tol=1e-10).fit(X, y)
    assert_allclose(model.decision_function(X), primal_model.decision_function(X), atol=1e-2)


def test_edited_dual_coefficients_outrank_the_solvers_weights():
    X, y = sample(1000, 3)
    model = SVR(kernel="linear").fit(X, y)
    before = model.coef_
    model.dual_coef_ = 2 * model.dual_coef_
    assert_allclose(model.coef_, 2 * before, atol=1e-3)


@pytest.mark.parametrize("shape", [(150, 600, 0.02), (600, 5000, 0.004)], ids=str)
def test_a_time_column_beside_text_can_only_lower_the_optimum(shape, tmp_path):
    words, X, y = text_with_times(*shape)
    without = LinearSVC(loss="hinge", penalize_intercept=False, tol=1e-8).fit(words, y)
    ceiling = primal(without, words, y)
    assert primal(clone(without).set_params(tol=1e-4).fit(X, y), X, y) <= ceiling * (1 + 1e-4)
    model = SVC(kernel="linear", tol=1e-5).fit(X, y)
    io.save(model, tmp_path / "model")
    model = io.load(tmp_path / "model")
    hinge = np.maximum(1 - np.where(y, 1, -1) * model.decision_function(X), 0)
    assert (model.coef_.toarray() ** 2).sum() / 2 + hinge.sum() <= ceiling * (1 + 1e-4)


@pytest.mark.parametrize("loss", ["epsilon_insensitive", "squared_epsilon_insensitive"])
def test_a_fill_value_without_weight_changes_nothing(loss):
    X, y = sample(700, 6)
    masked = LinearSVR(loss=loss).fit(X, np.r_[9.97e36, y[1:]], np.arange(700) > 0)
    assert_allclose(masked.coef_, LinearSVR(loss=loss).fit(X[1:], y[1:]).coef_, atol=1e-9)


@pytest.mark.parametrize("seed", range(12))
def test_a_linear_kernels_intercept_lies_between_the_extremes(seed):
    """With weights of every size, pairs can be optimal while the intercept is not."""
    rng = np.random.default_rng(seed)
    X = rng.normal(size=(700, 3))
    y, weight = X[:, 0] + rng.normal(size=700) / 2 > 0, 10 ** rng.uniform(-20, 0, 700)
    assert_optimal(SVC(kernel="linear", C=0.01).fit(X, y, weight), X, y, weight)


@pytest.mark.parametrize("wild", [1e4, 1e8])
def test_a_few_wild_targets_do_not_loosen_the_fit_of_the_other_rows(wild):
    """Beyond the fit, a target's size does not move the optimum of an absolute loss."""
    random = np.random.default_rng(0)
    X = random.normal(size=(2000, 8))
    y = X @ random.normal(size=8) + 0.3 * random.normal(size=2000)
    expected = LinearSVR(tol=1e-10).fit(X, np.where(np.arange(2000) < 100, 50, y)).coef_
    assert_allclose(
        LinearSVR().fit(X, np.where(np.arange(2000) < 100, wild, y)).coef_, expected, atol=5e-3
    )
