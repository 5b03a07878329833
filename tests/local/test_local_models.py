"""`LocalSVC` and `LocalSVR`: an exact model in each cell."""

import copy
import io
import os
import pickle
import re
import signal
import sys
import threading
import time
import tracemalloc

import numpy as np
import oracle
import pytest
import scipy.sparse as sp
import sklearn.svm
from numpy.testing import assert_allclose, assert_array_equal
from samples import blobs, task
from sklearn.datasets import make_blobs
from sklearn.exceptions import ConvergenceWarning
from sklearn.metrics import log_loss, roc_auc_score
from sklearn.utils.estimator_checks import parametrize_with_checks

from fastsvm import SVC, SVR, Kernel, LocalSVC, LocalSVR, certify

both = pytest.mark.parametrize(("local", "exact"), [(LocalSVC, SVC), (LocalSVR, SVR)])


@parametrize_with_checks([LocalSVC(), LocalSVR()])
def test_scikit_learn_checks(estimator, check):
    check(estimator)


@both
def test_it_has_every_parameter_of_the_exact_model(local, exact):
    assert local().get_params() == exact().get_params() | {"cell_size": 8000, "tune": False}


@both
def test_each_row_is_predicted_by_the_exact_model_of_its_cell(local, exact):
    (X, y), (new, _) = task(exact, 900), task(exact, 200, seed=5)
    weight = np.arange(900) % 4 / 2
    model = local(200, tol=1e-8).fit(X, y, weight)
    method = "decision_function" if exact is SVC else "predict"
    predicted, gamma = model.predict(new), oracle.gamma_of("scale", X, weight)
    assert len(model.estimators_) > 2
    for cell, ours in enumerate(model.estimators_):
        own, asked = model.apply(X) == cell, model.apply(new) == cell
        theirs = getattr(sklearn.svm, exact.__name__)(gamma=gamma, tol=1e-8)
        theirs.fit(X[own], y[own], weight[own])
        assert_allclose(getattr(ours, method)(new), getattr(theirs, method)(new), atol=1e-5)
        assert_allclose(predicted[asked], theirs.predict(new[asked]), atol=1e-5)
    reports = certify(model, X, y, weight)
    assert len(reports) == len(model.optimization_report()) == len(model.estimators_)
    assert all(report["converged"] for report in reports)


@pytest.mark.parametrize("form", [np.asarray, sp.csr_array])
def test_results_do_not_depend_on_the_threads(form):
    X, y = blobs(1500, classes=3)
    fits = [LocalSVC(200, n_jobs=n).fit(form(X * (X > 0)), y) for n in (1, 3)]
    assert_array_equal(*(model.decision_function(X) for model in fits))


def text(n):
    X = sp.random(n, 20_000, density=5e-4, format="csr", random_state=np.random.default_rng(0))
    return sp.csr_array(X)


SHAPES = {
    "text": lambda: text(3000),
    "outliers": lambda: np.random.default_rng(0).standard_cauchy((3000, 3)) ** 3,
    "timestamps": lambda: blobs(3000)[0] + [1.7e12, 0, 0, 0],
    "one column": lambda: np.arange(3000.0)[:, None],
}


@pytest.mark.parametrize("shape", SHAPES)
@pytest.mark.parametrize("cell_size", [15, 300])
def test_no_cell_is_much_larger_than_asked(shape, cell_size):
    X = SHAPES[shape]()
    model = LocalSVR(cell_size, gamma=1e-3).fit(X, np.arange(3000) % 2)
    sizes = np.bincount(model.apply(X))
    assert_array_equal(sizes, [each.shape_fit_[0] for each in model.estimators_])
    assert sizes.max() <= 2.5 * cell_size


def test_identical_rows_stay_in_one_cell():
    model = LocalSVC(10).fit(np.ones((100, 2)), np.arange(100) < 70)
    assert len(model.estimators_) == 1
    assert model.predict([[1.0, 1.0]])


def test_cells_with_one_class_and_a_rare_class():
    random = np.random.default_rng(0)
    X = random.uniform(0, 10, (3000, 1))
    y = np.where(X[:, 0] < 5.1, "left", "right").astype("U5")
    X[:3], y[:3] = [[20.0], [20.1], [20.2]], "rare"
    model = LocalSVC(300, gamma=1.0, probability=True, random_state=0).fit(X, y)
    assert model.predict([[1.0], [9.0], [20.1]]).tolist() == ["left", "right", "rare"]
    assert model.score(X, y) > 0.99
    probabilities = model.predict_proba(X)
    assert_allclose(probabilities.sum(axis=1), 1)
    assert probabilities.min() > 0
    assert log_loss(y, probabilities) < 0.05
    assert model.set_params(decision_function_shape="ovo").decision_function(X).shape == (3000, 3)
    assert all(report["converged"] for report in certify(model, X, y))


NARROW = Kernel("rbf", 1000, columns=[0, 1])
# All but ignore the third column, on which the cells would be thin slices of the board.
BOARD_KERNELS = {
    "columns": {"kernel": NARROW},
    "zero gamma": {"gamma": [1000, 1000, 0]},
    "tiny gamma": {"gamma": [1000, 1000, 1e-10]},
    "laplacian": {"kernel": "laplacian", "gamma": [30, 30, 1e-5]},
    "product": {"kernel": NARROW * Kernel("matern", 1e-10, columns=[2])},
    "sum": {"kernel": NARROW + 1e-8 * Kernel("linear", columns=[2])},
    "zero factor": {"kernel": NARROW + 0 * Kernel("rbf")},
}


@pytest.mark.parametrize("form", [np.asarray, sp.csr_array])
@pytest.mark.parametrize("parameters", BOARD_KERNELS.values(), ids=BOARD_KERNELS)
def test_cells_follow_the_metric_of_the_kernel(parameters, form):
    X = np.random.default_rng(0).random((2000, 3)) * [1, 1, 1e4]
    y = np.floor(X[:, :2] * 8).sum(axis=1) % 2
    local, exact = (
        model.fit(form(X[:1500]), y[:1500]).score(form(X[1500:]), y[1500:])
        for model in (LocalSVC(150, **parameters), SVC(**parameters))
    )
    assert local > exact - 0.04 > 0.8


@pytest.mark.parametrize("name", ["linear", "poly", "cosine", "tanimoto", "chi2"])
def test_a_column_that_the_kernel_ignores_moves_no_row(name):
    X = np.random.default_rng(0).random((400, 4))
    model = LocalSVR(80, kernel=Kernel(name, columns=[3, 0, 1])).fit(X * [1, 1, 1e4, 1], X[:, 0])
    assert len(model.estimators_) > 2
    assert_array_equal(model.apply(X * [1, 1, 1e4, 1]), model.apply(X * [1, 1, 0, 1]))


@pytest.mark.parametrize("form", [np.asarray, sp.csr_array])
def test_under_the_cosine_kernel_the_length_of_a_row_does_not_count(form):
    X, y = blobs(600)
    lengths = 4.0 ** np.random.default_rng(0).integers(-5, 5, (600, 1))
    plain, stretched = (LocalSVC(100, kernel="cosine").fit(form(A), y) for A in (X, X * lengths))
    assert len(plain.estimators_) > 2
    assert_array_equal(plain.apply(X), stretched.apply(X / lengths))


def rare_events(n, seed):
    """The first two columns each raise the chance of an event that 2% of the rows have."""
    X, noise = np.random.default_rng(seed).normal(size=(2, n, 3))
    return X, (X + 0.7 * noise)[:, :2] > 2.5


@pytest.mark.parametrize("kind", ["rare first", "rare second", "ovo", "ovr", "labels"])
def test_scores_rank_a_rare_class_across_cells(kind):
    (X, events), (new, truth) = rare_events(5000, 0), rare_events(5000, 1)
    classes = np.where(events[:, 0], 0, 1 + (X[:, 2] > 0))
    y = {"rare first": ~events[:, 0], "rare second": events[:, 0], "labels": events}.get(
        kind, classes
    )
    model = LocalSVC(250, multi_class="ovr" if kind == "ovr" else "ovo").fit(X, y)
    scores = model.decision_function(new).reshape(5000, -1)[:, 0] * (
        -1 if kind == "rare first" else 1
    )
    best_possible = roc_auc_score(truth[:, 0], new[:, 0])
    assert roc_auc_score(truth[:, 0], scores) > best_possible - 0.08


def test_the_overall_share_outweighs_those_that_differ_only_by_chance():
    """The cells are the far-apart groups, and the class is as common in each."""
    X, events = rare_events(8000, 2)
    X[:, 2] = 100 * (np.arange(8000) % 20)
    model = LocalSVC(200, kernel="linear", class_weight="balanced").fit(X[:4000], events[:4000, 0])
    sizes = np.bincount(model.apply(X[:4000]))
    assert model._fitted.model.prior_strengths.min() > sizes.mean()


@pytest.mark.parametrize("options", [{}, {"break_ties": True}, {"multi_class": "ovr"}], ids=str)
def test_the_only_positive_score_is_that_of_the_class_which_the_cell_predicts(options):
    """Random labels give many tied votes. Some rows have no weight, and so have some classes."""
    random = np.random.default_rng(0)
    X, new = random.normal(size=(2, 900, 2))
    y = random.integers(0, 4, 900) + np.digitize(X[:, 0], [-0.5, 0.5]) * 2
    y[X[:, 0] > 1] = 8
    weight = random.random(900) * (y != 3)
    model = LocalSVC(60, gamma=5, class_weight="balanced", **options).fit(X, y, weight)
    predicted, cells = model.predict(new), model.apply(new)
    assert_array_equal(model.decision_function(new) > 0, predicted[:, None] == model.classes_)
    for cell, ours in enumerate(model.estimators_):
        assert_array_equal(predicted[cells == cell], ours.predict(new)[cells == cell])
    assert all(report["converged"] for report in certify(model, X, y, weight))


def test_the_votes_of_all_pairs_name_the_predicted_class():
    X, y = make_blobs(600, 2, centers=9, cluster_std=0.8, random_state=0)
    model = LocalSVC(60, decision_function_shape="ovo").fit(X, y)
    first, second = np.triu_indices(9, 1)
    votes = np.where(model.decision_function(X) > 0, first, second)
    assert_array_equal([np.bincount(row).argmax() for row in votes], model.predict(X))


@pytest.mark.parametrize("options", [{}, {"multi_class": "ovr"}], ids=str)
def test_a_model_of_one_cell_is_the_exact_model(options):
    X, y = blobs(150, classes=3)
    local, exact = LocalSVC(**options).fit(X, y), SVC(**options).fit(X, y)
    assert_array_equal(local.decision_function(X), exact.decision_function(X))


@pytest.mark.parametrize("multi_class", ["ovo", "ovr"])
def test_nothing_grows_with_the_pairs_that_a_cell_lacks(multi_class):
    y = np.arange(3000) // 10
    X = y[:, None] + 0.1 * np.random.default_rng(0).normal(size=(3000, 1))
    model = LocalSVC(100, gamma=1, multi_class=multi_class, probability=True).fit(X, y)
    cells = model.apply(X)
    for cell, ours in enumerate(model.estimators_):
        assert_array_equal(ours.classes_, np.unique(y[cells == cell]))
    all_pairs = 300 * 299 // 2
    assert len(pickle.dumps(model)) < 3 * 8 * all_pairs
    tracemalloc.start()
    scores, probabilities = model.decision_function(X[:100]), model.predict_proba(X[:100])
    peak = tracemalloc.get_traced_memory()[1]
    tracemalloc.stop()
    assert peak < 100 * all_pairs
    assert_array_equal(scores.argmax(axis=1), y[:100])
    assert_array_equal(probabilities.argmax(axis=1), y[:100])


@pytest.mark.parametrize("form", [sp.csr_array, sp.csr_array.toarray])
@pytest.mark.parametrize("cell_size", [3, 50])
def test_the_partition_has_no_word_that_only_one_document_has(form, cell_size):
    """Each document has common words and one of its own. A few are long, and a few repeat."""
    random = np.random.default_rng(0)
    common = random.random((200, 20)) * (random.random((200, 20)) < 0.3)
    documents = np.hstack([common, np.eye(200)]) * np.where(np.arange(200) < 3, 100, 1)[:, None]
    X = form(sp.csr_array(documents[np.r_[:200, [5] * 20]]))
    model = LocalSVR(cell_size, epsilon=1).fit(X, np.zeros(220))
    assert np.sort(np.bincount(model.apply(X)))[-2] <= 2.5 * cell_size
    assert sp.csr_array(model._fitted.model.partition.scores.weights)[:, 20:].nnz == 0


def test_an_outlier_does_not_become_a_centre():
    X = np.random.default_rng(0).normal(size=(400, 3))
    X[0] = [1000, 2000, 3000]
    model = LocalSVR(100, epsilon=1).fit(X, np.zeros(400))
    assert abs(model._fitted.model.partition.scores.weights).max() < 1000 / 5


def test_assignments_are_followed_or_refused():
    X, y = blobs(300, classes=3)
    model = LocalSVC(100).fit(X, y)
    expected = np.array(["a", "b", "c"])[model.predict(X)]
    model.classes_ = ["a", "b", "c"]
    assert_array_equal(model.predict(X), expected)
    assert set(model.estimators_[0].classes_) <= {"a", "b", "c"}
    cell = model.estimators_[0]
    for owner, name in [(model, "estimators_"), (model, "gamma_"), (cell, "intercept_")]:
        with pytest.raises(AttributeError):
            setattr(owner, name, getattr(owner, name))
    with pytest.raises(TypeError):
        model.estimators_[0] = cell
    twin = copy.deepcopy(cell)
    twin.intercept_ = cell.intercept_ + 1
    assert_array_equal(twin.intercept_, cell.intercept_ + 1)


def test_balanced_weights_count_all_rows():
    X, _ = blobs(1000)
    y = X[:, 0] > 1.5
    model = LocalSVC(200, class_weight="balanced").fit(X, y)
    for each in model.estimators_:
        assert_allclose(each.class_weight_, 1000 / (2 * np.bincount(y)))


@both
def test_tuning_suits_each_cell(local, exact):
    """The left half needs a far narrower kernel than the one given."""
    random = np.random.default_rng(0)
    X = random.uniform(-1, 1, (1600, 1))
    y = np.sin(np.where(X[:, 0] < 0, 60, 3) * X[:, 0])
    y = y > 0 if exact is SVC else y
    plain, tuned = (local(400, tune, gamma=10.0).fit(X[:1200], y[:1200]) for tune in (False, True))
    assert tuned.score(X[1200:], y[1200:]) > max(0.9, plain.score(X[1200:], y[1200:]) + 0.1)
    assert len({(each.C, each.gamma) for each in tuned.estimators_}) > 1
    assert all(report["converged"] for report in certify(tuned, X[:1200], y[:1200]))


def test_a_warm_start_at_the_optimum_has_nothing_to_do():
    X, y = blobs(2500)
    model = LocalSVC(1200, warm_start=True).fit(X, y)
    assert model.n_iter_ > 0
    assert model.fit(X, y).n_iter_ == 0


def test_a_precomputed_kernel_is_refused():
    with pytest.raises(ValueError, match="finds its cells from the features"):
        LocalSVC(kernel="precomputed").fit(np.eye(4), [0, 1, 0, 1])


def endless():
    X, y = task(SVR, 12_000, features=3)
    return LocalSVR(3000, C=1e5, gamma=3.0, epsilon=0, tol=1e-12), X, y


def test_the_cells_share_the_time_and_the_bar_rises(monkeypatch):
    monkeypatch.setattr(sys, "stderr", io.StringIO())
    model, X, y = endless()
    with pytest.warns(ConvergenceWarning, match="max_time"):
        model.set_params(max_time=1.0, verbose=True, n_jobs=1).fit(X, y)
    shown = [int(number) for number in re.findall(r"(\d+)%", sys.stderr.getvalue())]
    assert shown == sorted(shown)
    assert any(0 < number < 100 for number in shown)
    assert all(each.n_iter_ > 0 for each in model.estimators_)


@pytest.mark.skipif(os.name != "posix", reason="it sends itself a signal")
def test_ctrl_c_ends_all_cells_and_leaves_no_model():
    model, X, y = endless()
    threads, start = threading.active_count(), time.monotonic()
    timer = threading.Timer(0.3, os.kill, (os.getpid(), signal.SIGINT))
    timer.start()
    with pytest.raises(KeyboardInterrupt):
        model.fit(X, y)
    timer.join()
    assert time.monotonic() - start < 30
    assert threading.active_count() <= threads
    assert not hasattr(model, "estimators_")


def test_labels_that_were_balanced_on_all_rows_are_certified():
    X = np.random.default_rng(0).normal(size=(300, 3))
    y, weight = X[:, :2] + 0.3 * X[:, 2:] > [1.0, 0.3], 1.0 + np.arange(300) % 3
    model = LocalSVC(cell_size=80, class_weight="balanced").fit(X, y, weight)
    assert all(report["converged"] for report in certify(model, X, y, weight))
    assert not all(report["converged"] for report in certify(model, X, y, 2 * weight))
