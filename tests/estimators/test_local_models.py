"""`LocalSVC` and `LocalSVR`: an exact model in each cell."""

import io
import os
import re
import signal
import sys
import threading
import time

import numpy as np
import oracle
import pytest
import scipy.sparse as sp
import sklearn.svm
from numpy.testing import assert_allclose, assert_array_equal
from samples import blobs, task
from sklearn.exceptions import ConvergenceWarning
from sklearn.metrics import log_loss
from sklearn.utils.estimator_checks import parametrize_with_checks

from fastsvm import SVC, SVR, LocalSVC, LocalSVR, certify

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
    values, gamma = getattr(model, method)(new), oracle.gamma_of("scale", X, weight)
    assert len(model.estimators_) > 2
    for cell in range(len(model.estimators_)):
        own, asked = model.apply(X) == cell, model.apply(new) == cell
        theirs = getattr(sklearn.svm, exact.__name__)(gamma=gamma, tol=1e-8)
        theirs.fit(X[own], y[own], weight[own])
        assert_allclose(values[asked], getattr(theirs, method)(new[asked]), atol=1e-5)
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
