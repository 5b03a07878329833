import os
import pickle
from pathlib import Path

import numpy as np
import pytest
import scipy.sparse as sp
from linear_oracle import sample
from numpy.testing import assert_allclose, assert_array_equal
from sklearn.datasets import load_breast_cancer, load_digits
from sklearn.preprocessing import scale
from sklearn.utils.estimator_checks import check_estimator

from fastsvm import LinearSVC, PegasosSVC


def excess_over_optimum(model, X, y, weight=1.0):
    weight = np.broadcast_to(weight, len(y))

    def objective(fitted):
        hinge = np.maximum(1 - np.where(y, 1, -1) * fitted.decision_function(X), 0)
        return model.alpha / 2 * (fitted.coef_**2).sum() + np.average(hinge, weights=weight)

    C = 1 / (model.alpha * weight.sum())
    exact = LinearSVC(loss="hinge", C=C, penalize_intercept=False, tol=1e-8).fit(X, y, weight)
    return objective(model) / objective(exact) - 1


@pytest.mark.filterwarnings("ignore::sklearn.exceptions.SkipTestWarning")
def test_scikit_learn_conventions():
    reason = "a weight is one larger step, where copies are several steps"
    check_estimator(
        PegasosSVC(),
        expected_failed_checks={
            f"check_sample_weight_equivalence_on_{form}_data": reason
            for form in ("dense", "sparse")
        },
    )


@pytest.mark.parametrize("batch_size", [1, 8])
def test_it_comes_within_a_percent_of_the_optimum(batch_size):
    X, y = load_breast_cancer(return_X_y=True)
    X, weight = scale(X), np.random.default_rng(0).integers(0, 4, len(y))
    model = PegasosSVC(alpha=0.01, max_iter=300, batch_size=batch_size, random_state=0)
    assert 0 <= excess_over_optimum(model.fit(X, y, weight), X, y, weight) < 0.01


@pytest.mark.skipif("FASTSVM_DATA" not in os.environ, reason="needs FASTSVM_DATA")
@pytest.mark.parametrize("name", ["a9a", "magic"])
def test_the_defaults_come_within_a_percent_on_real_data(name):
    data = np.load(Path(os.environ["FASTSVM_DATA"], f"{name}.npz"))
    X, y = data["X"].astype(float), data["y"] > 0
    X = sp.csr_array(X) if name == "a9a" else scale(X)
    assert 0 <= excess_over_optimum(PegasosSVC(random_state=0).fit(X, y), X, y) < 0.01


@pytest.mark.parametrize("average", [False, True])
def test_full_batches_follow_the_textbook_recurrence(average):
    X, y = sample(20, 3)
    signs, alpha = np.where(y > 0, 1.0, -1.0), 0.1
    delay = ((X**2).sum(axis=1).mean() + 1) / alpha + 1
    iterates = [np.zeros(4)]
    for t in range(1, 31):
        w, b = iterates[-1][:3], iterates[-1][3]
        pull = signs * (signs * (X @ w + b) < 1) / 20
        iterates.append(
            iterates[-1] + np.r_[X.T @ pull - alpha * w, pull.sum()] / (alpha * (t + delay))
        )
    t = np.arange(31)
    expected = np.average(iterates, axis=0, weights=t * (t + delay)) if average else iterates[-1]
    model = PegasosSVC(alpha, max_iter=30, batch_size=20, average=average).fit(X, y > 0)
    assert_allclose(np.r_[model.coef_[0], model.intercept_], expected)


def test_a_stream_survives_pickling_between_chunks():
    X, y = load_digits(return_X_y=True)
    straight, resumed = PegasosSVC(random_state=0), PegasosSVC(random_state=0)
    for rows in np.array_split(np.arange(len(y)), 9) * 3:
        straight.partial_fit(X[rows] / 16, y[rows], classes=range(10))
        resumed = pickle.loads(pickle.dumps(resumed))
        resumed.partial_fit(X[rows] / 16, y[rows], classes=range(10))
    assert_array_equal(resumed.coef_, straight.coef_)
    assert straight.score(X / 16, y) > 0.9


def test_sparse_rows_give_the_dense_model():
    X, y = sample()
    X[X < 0.5] = 0
    fits = [PegasosSVC(random_state=0).fit(data, y > 0) for data in (X, sp.csr_array(X))]
    assert_allclose(fits[1].coef_, fits[0].coef_)


def test_a_bad_chunk_is_refused_and_changes_nothing():
    X, y = sample(20, 3)
    with pytest.raises(ValueError, match="classes must be passed"):
        PegasosSVC().partial_fit(X, y > 0)
    model = PegasosSVC().partial_fit(X, np.zeros(20, int), classes=[0, 1])
    before = pickle.dumps(model)
    with pytest.raises(ValueError, match=r"not in classes: \[2\]"):
        model.partial_fit(X, np.full(20, 2))
    with pytest.raises(ValueError, match="overflow"):
        model.partial_fit(X * 1e307, y > 0)
    assert pickle.dumps(model) == before
    with pytest.raises(ValueError, match="alpha was"):
        model.set_params(alpha=1).partial_fit(X, y > 0)


def test_a_small_chunk_of_many_classes_is_not_taken_for_regression():
    names = np.arange(30).astype(str)
    assert PegasosSVC().partial_fit(np.eye(30), names, classes=names).t_ == 30
