"""AutoSVC and AutoSVR keep scikit-learn's contract, and that of fastsvm's long fits."""

import _thread
import threading
import time

import numpy as np
import pytest
from automatic import forced, quick, table, target, values
from numpy.testing import assert_allclose, assert_array_equal
from sklearn.base import clone
from sklearn.exceptions import ConvergenceWarning
from sklearn.metrics import log_loss, make_scorer, mean_absolute_error
from sklearn.utils.estimator_checks import parametrize_with_checks

from fastsvm import AutoSVC, AutoSVR
from fastsvm._runtime import Job
from fastsvm.auto.fitting import Fitting

both = pytest.mark.parametrize("model", [AutoSVC(), AutoSVR()], ids=repr)


def rows(n, seed=0):
    X = np.random.default_rng(seed).normal(size=(n, 3))
    return X, (X[:, 0] + np.random.default_rng(seed + 9).normal(size=n) / 2 > 0.7).astype(int)


@parametrize_with_checks([AutoSVC(), AutoSVR()])
def test_scikit_learns_checks(estimator, check):
    check(estimator)


@pytest.mark.parametrize(("model", "n_classes"), [(AutoSVC(), 3), (AutoSVR(), 0)])
def test_threads_change_no_bit(model, n_classes):
    X, signal = table(330)  # more than a batch
    y = target(signal, n_classes)
    one, two = (clone(model).set_params(n_jobs=n_jobs).fit(X, y) for n_jobs in (1, 2))
    method = "predict_proba" if n_classes else "predict_interval"
    assert_array_equal(getattr(one, method)(X), getattr(two, method)(X))
    assert one.summary() == two.summary()


@both
@pytest.mark.parametrize("y", [[0, 1], [0] * 9 + [1], [0, 1] * 4 + [0, 2]], ids=len)
def test_a_few_rows_and_one_row_of_a_class_give_a_model(model, y):
    X = table(len(y))[0]
    model = clone(model).fit(X, y)
    assert np.isfinite(values(model, X)).all()
    assert "held-out rows" in model.summary()
    if hasattr(model, "classes_"):
        assert model.predict_proba(X).min() > 0
        assert_array_equal(model.predict(X), model.predict_proba(X).argmax(axis=1))


def test_a_constant_target_is_predicted_and_one_class_is_refused():
    X = rows(20)[0]
    model = AutoSVR().fit(X, np.full(20, 0.1))
    assert_allclose(model.predict(X), 0.1)
    assert_allclose(model.predict_interval(X), 0.1)
    with pytest.raises(ValueError, match="class"):
        AutoSVC().fit(X, ["same"] * 20)


def test_constant_columns_give_the_shares_of_the_classes():
    model = AutoSVC().fit(np.ones((100, 2)), np.arange(100) < 20)
    assert_allclose(model.predict_proba([[1, 1]]), [[0.8, 0.2]], atol=0.05)


def test_a_class_without_weight_is_never_predicted():
    X, y = rows(40)
    y[:5] = 2
    model = quick(AutoSVC(class_weight={2: 1e9}), X, y, sample_weight=y < 2)
    assert_array_equal(model.predict_proba(X)[:, 2], 0)
    assert model.predict(X).max() == 1


def test_groups_are_held_out_together():
    random = np.random.default_rng(0)
    groups = np.repeat(np.arange(30), 5)
    X = random.normal(size=(30, 4))[groups] + 0.01 * random.normal(size=(150, 4))
    y = random.normal(size=30)[groups]  # known from a row's group, and from nothing else
    assert quick(AutoSVR(), X, y).best_score_ > 0.8
    assert quick(AutoSVR(), X, y, groups=groups.astype(str)).best_score_ < 0.3
    assert np.isfinite(quick(AutoSVR(), X, y, groups=np.zeros(150)).predict(X)).all()


@pytest.mark.parametrize("scoring", ["roc_auc", "average_precision", "f1", "neg_log_loss"])
def test_scores_of_a_class_that_most_folds_lack(scoring):
    X = rows(30)[0]
    y = (X[:, 0].argsort().argsort() > 26).astype(int)
    model = quick(AutoSVC(scoring=scoring), X, y)
    assert np.isfinite(model.best_score_)
    assert f"{scoring} on 30 held-out rows" in model.summary()


def test_a_scorer_chooses_and_is_given_the_users_rows_and_units():
    X, signal = table(30)
    y, seen = target(signal, 0), []

    def scorer(model, X, y):
        seen.append(list(X))
        return -model.estimator_.C

    model = AutoSVR(scoring=scorer).fit(X, y)
    assert seen[0] == list(X)
    assert model.estimator_.C < quick(AutoSVR(), X, y).estimator_.C / 10
    model = quick(AutoSVR(scoring=make_scorer(mean_absolute_error, greater_is_better=False)), X, y)
    assert model.score(X, y) == -mean_absolute_error(y, model.predict(X))
    assert 0.1 * y.std() < -model.best_score_ < y.std()


def test_without_time_a_model_still_knows_the_shares_and_the_mean():
    X, y = rows(2000)
    with pytest.warns(ConvergenceWarning, match="max_time"):
        classifier, regressor = (kind(max_time=0).fit(X, y) for kind in (AutoSVC, AutoSVR))
    new, truth = rows(2000, 1)
    trivial = log_loss(truth, np.full(2000, y.mean()))
    assert log_loss(truth, classifier.predict_proba(new)) < 1.02 * trivial
    assert regressor.score(new, truth) > -0.02


@pytest.mark.filterwarnings("ignore::sklearn.exceptions.ConvergenceWarning")
def test_a_short_time_gives_a_calibrated_model_about_on_time():
    (X, y), (new, truth) = rows(30_000), rows(2000, 1)
    start = time.monotonic()
    model = AutoSVC(max_time=1).fit(X, y)
    assert time.monotonic() - start < 4
    chances = model.predict_proba(new)[:, 1]
    assert chances.mean() == pytest.approx(truth.mean(), abs=0.05)
    assert log_loss(truth, chances) < 1.02 * log_loss(truth, np.full(2000, y.mean()))


def test_a_final_fit_that_is_cut_short_gives_way_to_the_candidate(monkeypatch):
    final_svm = Fitting._final_svm
    monkeypatch.setattr(Fitting, "_final_svm", lambda *given: final_svm(*given[:3], Job(1, 0)))
    (X, _), (new, _) = rows(3000), rows(2000, 1)
    noise = np.random.default_rng(5).normal(size=5000) / 10
    with pytest.warns(ConvergenceWarning, match="best model of some of them"):
        model = forced("rbf", AutoSVR(), X, np.sin(3 * X[:, 0]) + noise[:3000])
    assert not model.converged_
    assert "time ran out" in model.summary()
    (low, high), truth = model.predict_interval(new).T, np.sin(3 * new[:, 0]) + noise[3000:]
    assert ((low <= truth) & (truth <= high)).mean() == pytest.approx(0.9, abs=0.04)


def test_ctrl_c_stops_a_fit_and_leaves_the_estimator_as_it_was():
    model, timer = quick(AutoSVC(), *rows(20)), threading.Timer(0.3, _thread.interrupt_main)
    before, data, start = model._fitted, rows(30_000), time.monotonic()
    timer.start()
    with pytest.raises(KeyboardInterrupt):
        model.fit(*data)
    assert time.monotonic() - start < 3
    assert model._fitted is before


def test_progress_is_shown_only_on_request(capsys):
    quick(AutoSVR(), *rows(10))
    assert capsys.readouterr() == ("", "")
    AutoSVR(verbose=True).fit(*rows(10))
    assert "AutoSVR" in capsys.readouterr().err


def test_the_last_bits_of_a_value_change_no_prediction():
    steps = np.arange(200) % 5
    X = np.where(np.arange(200) % 2, steps / 10, steps / 10 + 0.7 - 0.7)[:, None]
    model = AutoSVR().fit(X, np.sin(3 * steps) + np.arange(200) % 2)
    assert np.ptp(model.predict(X)[steps == 2]) < 1e-9 < np.ptp(X[steps == 2]) * 1e9
