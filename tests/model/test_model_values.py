"""A fitted model is an immutable value: small when stored, cached for prediction, safe to share."""

import pickle
import tracemalloc
from concurrent.futures import ThreadPoolExecutor

import joblib
import numpy as np
import pandas as pd
import pytest
import scipy.sparse as sp
import sklearn.svm
from numpy.testing import assert_allclose, assert_array_equal
from samples import ESTIMATORS, blobs, scores, task

from fastsvm import SVC, LinearSVC, LinearSVR, certify, io

ALL = [*ESTIMATORS, LinearSVC, LinearSVR]


def peak_bytes(work):
    tracemalloc.start()
    try:
        work()
        return tracemalloc.get_traced_memory()[1]
    finally:
        tracemalloc.stop()


@pytest.mark.parametrize("estimator", ALL)
def test_fitted_arrays_are_read_only_and_an_assignment_takes_effect(estimator):
    X, y = task(estimator, 60)
    model = estimator().fit(X, y)
    before, shifted = scores(model, X), model.intercept_ + 1
    with pytest.raises(ValueError, match="read-only"):
        model.intercept_[0] = 0
    model.intercept_ = shifted
    shifted += 5  # the model has a copy
    assert_allclose(scores(model, X), before + 1, atol=1e-12)


@pytest.mark.parametrize("estimator", ALL)
def test_a_fit_freezes_nothing_of_the_users(estimator):
    X, y = task(estimator, 60)
    frame, weight = pd.DataFrame(X, columns=pd.Index(list("abcd"), dtype=object)), np.ones(60)
    estimator().fit(X, y, weight).fit(frame, y, weight)
    assert all(array.flags.writeable for array in (X, y, weight, frame.columns._data))


@pytest.mark.parametrize("estimator", ALL)
def test_a_stored_model_holds_the_training_record_only_on_request(estimator, tmp_path):
    X, y = task(estimator, 200)
    weight = 1 + np.random.RandomState(0).rand(200)
    model, path = estimator().fit(X, y, weight), tmp_path / "model"
    io.save(model, path)
    for content in (path.read_bytes(), pickle.dumps(model)):
        assert weight.tobytes() not in content
        assert np.float64(y).tobytes() not in content
    for loaded in (io.load(path), pickle.loads(pickle.dumps(model))):
        assert loaded.optimization_report() == model.optimization_report()
        assert certify(loaded, X, y, weight)[0]["converged"]
        with pytest.raises(ValueError, match="training_record=True"):
            loaded.dual_problem()
    io.save(model, path, training_record=True)
    assert weight.tobytes() in path.read_bytes()
    for loaded in (io.load(path), pickle.loads(pickle.dumps(model.set_params(warm_start=True)))):
        assert_array_equal(loaded.dual_problem()["alpha"], model.dual_problem()["alpha"])


@pytest.mark.parametrize("form", [{}, {"penalty": "l1"}, {"multi_class": "crammer_singer"}])
def test_a_stored_linear_model_that_was_edited_is_refuted(form):
    X, y = blobs(200, classes=3)
    model = pickle.loads(pickle.dumps(LinearSVC(**form).fit(X, y)))
    assert all(report["converged"] for report in certify(model, X, y))
    model.coef_ = 1.2 * model.coef_
    assert "refuted" in [report["stop_reason"] for report in certify(model, X, y)]


def dot(A, B):
    return np.asarray(A) @ np.asarray(B).T


def test_a_callable_kernel_keeps_only_its_support_rows():
    X, y = blobs(300)
    X += 4 * y[:, None]
    model = SVC(kernel=dot).fit(X, y)
    assert_allclose(
        model.decision_function(X), scores(SVC(kernel="linear").fit(X, y), X), atol=1e-2
    )
    assert np.delete(X, model.support_, axis=0)[0].tobytes() not in pickle.dumps(model)


def test_a_callable_that_counts_on_all_training_rows_gets_them():
    X, y = blobs(100)
    model = SVC(kernel=lambda A, B: dot(A, X)).fit(X, y)
    assert_allclose(scores(model, X + 1), scores(SVC(kernel=dot).fit(X, y), X + 1), atol=1e-9)


def test_joblib_maps_the_support_vectors(tmp_path):
    X, y = blobs(1500, features=600)  # far more than a file's buffer, which is read too
    model = SVC().fit(X, y)
    assert model.support_vectors_.nbytes > X.nbytes / 4
    joblib.dump(model, tmp_path / "model")
    assert peak_bytes(lambda: joblib.load(tmp_path / "model", mmap_mode="r")) < X.nbytes / 8
    assert_array_equal(scores(joblib.load(tmp_path / "model", mmap_mode="r"), X), scores(model, X))


@pytest.mark.parametrize("kernel", ["rbf", "linear"])
@pytest.mark.parametrize("form", [np.asarray, sp.csr_array])
def test_threads_share_a_model_and_any_batch_gives_the_same_answers(kernel, form):
    X, y = blobs(200, classes=5)
    model, X = SVC(kernel=kernel, probability=True).fit(form(X), y), form(X)
    with ThreadPoolExecutor(4) as pool:
        by_row = list(pool.map(lambda row: model.predict_proba(X[[row]]), range(200)))
    assert_allclose(np.vstack(by_row), model.predict_proba(X), rtol=0, atol=1e-12)


@pytest.mark.parametrize("classes", [150, 300])
@pytest.mark.parametrize("kernel", ["rbf", "linear"])
@pytest.mark.filterwarnings("ignore:The number of unique classes")
def test_many_small_classes_agree_with_scikit_learn(kernel, classes):
    y = np.arange(600) % classes
    X = np.random.RandomState(0).randn(classes, 8)[y] + 0.3 * np.random.RandomState(1).randn(600, 8)
    settings = {"kernel": kernel, "C": 3.0, "tol": 1e-8, "decision_function_shape": "ovo"}
    ours, theirs = (kind(**settings).fit(X, y) for kind in (SVC, sklearn.svm.SVC))
    assert_allclose(ours.decision_function(X[:20]), theirs.decision_function(X[:20]), atol=1e-4)
    assert_array_equal(ours.predict(X), theirs.predict(X))
    assert peak_bytes(lambda: ours.predict(X)) < 600 * len(
        ours.intercept_
    )  # an eighth of all pairs


@pytest.mark.parametrize("classes", [3, 7, 40, 70])
@pytest.mark.parametrize("kernel", ["rbf", "linear"])
def test_one_row_gets_the_winner_of_all_pairs_even_if_votes_tie(kernel, classes):
    random = np.random.RandomState(0)
    X, y = random.randn(3 * classes, 5), np.arange(3 * classes) % classes
    model = SVC(kernel=kernel, decision_function_shape="ovo").fit(X, y)
    model.intercept_ = random.randn(len(model.intercept_))
    first, second = np.triu_indices(classes, 1)
    winners = np.where(model.decision_function(X) > 0, first, second)
    expected = [np.bincount(row, minlength=classes).argmax() for row in winners]
    assert_array_equal([model.predict(row[None])[0] for row in X], expected)
    assert_array_equal(model.predict(X), expected)


def test_the_weights_of_sparse_data_stay_sparse():
    X = sp.random(300, 2**20, density=2e-5, format="csr", random_state=np.random.default_rng(0))
    model, y = SVC(kernel="linear"), np.arange(300) % 10
    assert peak_bytes(lambda: model.fit(X, y).predict(X[:1])) < 3 * 8 * X.shape[1]
    assert sp.issparse(model.coef_)
    assert model.coef_ is model.coef_
    assert_array_equal(model.predict(X), y)
