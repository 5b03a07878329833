import itertools
import os
import pickle
import signal
import tracemalloc
import warnings
from pathlib import Path

import numpy as np
import pytest
import scipy.sparse as sp
from held_out import classes, cold, shuffled, targets, weights
from numpy.testing import assert_allclose, assert_array_equal
from sklearn import metrics
from sklearn.exceptions import ConvergenceWarning, NotFittedError
from sklearn.model_selection import KFold, LeaveOneOut, ParameterGrid, cross_val_predict

from fastsvm import SVC, SVCCV, SVR, SVRCV, gram_variance_gamma
from fastsvm._solvers.cross_validator import CrossValidator

pytestmark = pytest.mark.filterwarnings("ignore:The best .* is on the edge")


def test_a_grid_is_listed_as_given_and_the_first_best_point_wins():
    X, y = np.repeat([[0.0], [5.0]], 10, axis=0), np.repeat(["a", "b"], 10)
    grid = {"C": [10, 1, 100], "gamma": [0.5, 0.1]}
    model = SVCCV(*grid.values(), "grid").fit(X, y)
    assert model.cv_results_["params"] == list(ParameterGrid(grid))
    assert (model.best_params_, model.best_score_) == ({"C": 10, "gamma": 0.5}, 1)


def test_the_search_predicts_like_a_plain_fit_of_its_best_point():
    X, y = classes()
    common = {"probability": True, "random_state": 0, "class_weight": "balanced"}
    model = pickle.loads(pickle.dumps(SVCCV(search="fast", **common).fit(X, y, weights(90))))
    plain = SVC(**model.best_params_, **common).fit(X, y, weights(90))
    assert len(model.cv_results_["score"]) == 21
    for method in ("predict", "decision_function", "predict_proba", "predict_log_proba"):
        assert_array_equal(getattr(model, method)(X), getattr(plain, method)(X))
    assert not hasattr(SVCCV(), "predict_proba")


def test_the_search_passes_on_what_its_best_estimator_has():
    X, y = classes(k=2)
    search = SVCCV([1, 4], [0.2])
    assert not hasattr(search, "support_")
    with pytest.raises(NotFittedError):
        search.optimization_report()
    best = search.fit(X, y).best_estimator_
    assert search.support_ is best.support_
    assert search.optimization_report() == best.optimization_report()
    assert_array_equal(search.decision_gradient(X), best.decision_gradient(X))
    assert {"converged_", "dual_problem"} <= set(dir(search))
    for name in ("coef_", "epsilon_", "predict_proba", "C", "set_callbacks", "_reports"):
        assert not hasattr(search.set_params(probability=True), name)
    assert "coef_" not in dir(search)
    assert SVRCV([1], [0.1], kernel="linear").fit(X, y).coef_.shape == (1, 4)


@pytest.mark.parametrize(("refine_gamma", "count"), [(True, 58), (False, 27)])
def test_the_fast_search_is_kaneko_and_funatsus(refine_gamma, count):
    X, y = targets(50)
    model = SVRCV(search="fast", refine_gamma=refine_gamma, cv=KFold(3)).fit(X, y)
    sigma = y.std()
    stages = [("epsilon", sigma, -10, 0), ("C", sigma, -5, 10), ("gamma", 1, -20, 10)]
    point, scores = {"C": 3 * sigma, "gamma": gram_variance_gamma(X)}, []
    for name, unit, first, last in stages[: 2 + refine_gamma]:
        line = [{**point, name: unit * 2.0**power} for power in range(first, last + 1)]
        found = [metrics.r2_score(y, cold(SVR(**p), X, y, KFold(3).split(X))) for p in line]
        # Once no variable is at its bound, every larger C ties, and only rounding picks one.
        chosen = model.cv_results_["score"][len(scores) :][: len(line)].argmax()
        assert found[chosen] == pytest.approx(max(found), abs=1e-9)
        point, scores = line[chosen], scores + found
    assert len(scores) == count
    assert_allclose(model.cv_results_["score"], scores, atol=1e-6)
    assert model.best_params_ == pytest.approx(point)
    assert model.cv_results_["params"][model.best_index_] == model.best_params_


def wave(frequency, slope=0):
    X = np.random.default_rng(0).uniform(-3, 3, (200, 1))
    return X, np.sin(frequency * X[:, 0]) + slope * X[:, 0]


@pytest.mark.parametrize(("frequency", "slope"), [(6, 0), (12, 0), (6, 2)])
def test_the_fast_search_recovers_from_a_first_gamma_that_is_too_smooth(frequency, slope):
    model = SVRCV(search="fast", cv=KFold()).fit(*wave(frequency, slope))
    line = np.linspace(-2.9, 2.9, 500)
    assert model.cv_results_["score"][:58].max() < 0.99
    assert model.score(line[:, None], np.sin(frequency * line) + slope * line) > 0.999
    assert model.cv_results_["params"][model.best_index_] == model.best_params_


def test_a_score_that_always_rises_ends_the_fast_search_all_the_same():
    calls = itertools.count()
    scoring = metrics.make_scorer(lambda *_: 2.0 ** next(calls))
    model = SVCCV([1, 2], [1, 2], "fast", scoring=scoring).fit(*classes())
    assert len(model.cv_results_["score"]) == 5 * 4


@pytest.mark.parametrize(("scale", "shift"), [(1e-7, 0), (1e5, 0), (1, 1e6)])
def test_the_units_of_y_do_not_matter(scale, shift):
    X, y = targets(300)
    plain, other = (SVRCV(gammas=[0.05, 0.2], cv=2).fit(X, t) for t in (y, scale * y + shift))
    assert_allclose(other.cv_results_["score"], plain.cv_results_["score"], atol=2e-4)
    assert other.best_index_ == plain.best_index_
    assert_allclose((other.predict(X) - shift) / scale, plain.predict(X), atol=1e-2)


@pytest.mark.parametrize(
    ("scoring", "metric", "method"),
    [
        (None, metrics.accuracy_score, "predict"),
        ("f1", metrics.f1_score, "predict"),
        ("neg_log_loss", lambda *a, **k: -metrics.log_loss(*a, **k), "predict_proba"),
    ],
)
def test_a_score_is_that_of_the_pooled_weighted_predictions(scoring, metric, method):
    (X, y), weight = classes(k=2), weights(90)
    common = {"probability": True, "random_state": 0}
    model = SVCCV([2], [0.2], cv=KFold(4), scoring=scoring, **common).fit(X, y, weight)
    plain = SVC(C=2, gamma=0.2, **common)
    outputs = cold(plain, X, y, KFold(4).split(X), method, weight)
    assert model.best_score_ == pytest.approx(metric(y, outputs, sample_weight=weight))
    assert model.score(X, y) == pytest.approx(
        metric(y, getattr(plain.fit(X, y, weight), method)(X))
    )


@pytest.mark.parametrize(("scoring", "cost"), [(None, 9), ("accuracy", 1)])
def test_stated_class_weights_price_errors_in_the_default_score(scoring, cost):
    X, y = classes(k=2)
    model = SVCCV([2], [0.2], scoring=scoring, class_weight={0: 9}).fit(X, y)
    right = (
        cross_val_predict(SVC(C=2, gamma=0.2, class_weight={0: 9}), X, y, cv=shuffled(True)) == y
    )
    assert model.best_score_ == pytest.approx(np.average(right, weights=np.where(y, 1, cost)))


def test_rows_without_weight_count_nowhere():
    X, y = targets()
    weight = weights(90) * (np.arange(90) % 3 > 0)
    model = SVRCV(cv=3).fit(X, np.where(weight > 0, y, 1e9), weight)
    expected = SVRCV(cv=3).fit(X[weight > 0], y[weight > 0], weight[weight > 0])
    assert_allclose(model.cv_results_["score"], expected.cv_results_["score"], atol=1e-6)


def test_warm_starts_save_pair_updates():
    X, y = classes(700, 2)
    Cs = 2.0 ** np.arange(-8, 1)

    def pair_updates(Cs):
        return SVCCV(Cs, [0.03], cv=2).fit(X, y).cv_results_["n_iter"].sum()

    assert pair_updates(Cs) < sum(pair_updates([C]) for C in Cs) / 2


@pytest.mark.parametrize(("cache_size", "matrices"), [(40, 2), (20, 1), (10, 0)])
def test_matrices_stay_within_the_budget(cache_size, matrices):
    X, y = classes(1400, 2, 60)
    tracemalloc.start()
    SVCCV([0.5, 1], [0.003, 0.01], cv=3, cache_size=cache_size).fit(X, y)
    peak = tracemalloc.get_traced_memory()[1]
    tracemalloc.stop()
    assert peak // (8 * 1400**2) == matrices


def edge_warnings(model, X, y):
    with warnings.catch_warnings(record=True) as caught:
        warnings.simplefilter("always")
        model.fit(X, y)
    return [str(warning.message) for warning in caught]


@pytest.mark.parametrize("search", ["grid", "fast"])
def test_a_best_value_on_a_rising_edge_is_warned_of(search):
    X, y = targets()
    first, second = edge_warnings(SVRCV([0.01, 0.1], [0.1], [20, 3], search), X, y)
    assert all(words in first for words in ("best C, 0.1,", "largest", "Extend Cs"))
    assert all(words in second for words in ("best gamma, 3,", "smallest", "Extend gammas"))


def test_a_level_edge_and_an_epsilon_of_zero_are_not():
    X, y = targets()
    assert edge_warnings(SVRCV([1e3, 1e4], [0, 1], [1], "grid"), X, y) == []


@pytest.mark.parametrize("cv", [3, LeaveOneOut()])
def test_points_that_did_not_converge_are_marked(cv):
    X, y = targets(60)
    with pytest.warns(ConvergenceWarning) as caught:
        model = SVRCV([10], [100, 0.01], [1], "grid", cv=cv, max_iter=3).fit(X, y)
    assert model.cv_results_["converged"].tolist() == [True, False]
    assert any("1 of 2 points" in str(warning.message) for warning in caught)


def test_the_progress_bar_counts_the_points_of_all_rounds(capsys):
    count = len(SVRCV(search="fast", verbose=True).fit(*wave(6)).cv_results_["score"])
    assert count > 58
    assert f"{count}/{count}" in capsys.readouterr().err


def test_ctrl_c_stops_the_search_and_leaves_no_model():
    model = SVRCV(scoring=lambda *_: signal.raise_signal(signal.SIGINT))
    X, y = targets()
    with pytest.raises(KeyboardInterrupt):
        model.fit(X, y)
    with pytest.raises(NotFittedError):
        model.predict(X)


def test_a_constant_y_is_predicted_exactly():
    X, _ = targets(30)
    model = SVRCV().fit(X, np.full(30, 0.7))
    assert model.best_score_ == 1
    assert_allclose(model.predict(X), 0.7, rtol=1e-12)


@pytest.mark.filterwarnings("error")
@pytest.mark.parametrize("sizes", [(3, 3, 3), (2, 2), (1, 4, 30), (1, 1, 1)], ids=str)
@pytest.mark.parametrize("grouped", [False, True])
def test_classes_may_have_fewer_rows_than_folds(sizes, grouped):
    y = np.repeat(np.arange(len(sizes)), sizes)
    X = 5 * np.eye(len(sizes))[y] + np.random.default_rng(0).normal(0, 0.1, (len(y), len(sizes)))
    with warnings.catch_warnings():
        warnings.filterwarnings("ignore", "The least populated class" if grouped else "$^")
        search = SVCCV().fit(X, y, groups=np.arange(len(y)) if grouped else None)
    is_learnable = np.array(sizes)[y] > 1  # no fold knows the class of a row that is alone in it
    assert search.best_score_ == pytest.approx(is_learnable.mean())
    assert_array_equal(search.predict(X)[is_learnable], y[is_learnable])


@pytest.mark.parametrize(
    ("parameters", "message"),
    [
        ({"Cs": []}, "'Cs' parameter of SVCCV must be a list of one or more"),
        ({"Cs": [1, 0]}, "'Cs'"),
        ({"Cs": 10}, "'Cs'"),
        ({"gammas": ["wide"]}, "'gammas'"),
        ({"search": "random"}, "'search'"),
        ({"scoring": "acuracy"}, "'scoring'"),
        ({"scoring": ["accuracy", "f1_macro"]}, "'scoring' .* must be one name"),
        ({"scoring": metrics.accuracy_score}, "make_scorer"),
        ({"scoring": "f1"}, "scoring='f1' is undefined .* multiclass"),
        ({"scoring": "neg_log_loss"}, "Pass probability=True"),
        ({"scoring": lambda *_: np.nan, "Cs": [1]}, "NaN at all 10 points"),
        ({"kernel": "round"}, "'kernel' parameter of SVCCV"),
        ({"cv": 1}, "'cv'"),
        ({"Cs": [[1, 2]]}, "Each of Cs must be one number"),
        ({"cv": []}, "holds out no row"),
        ({"cv": [([], [0])]}, "Fold 0 has no training row"),
        ({"cv": [([0, 1], [90])]}, "indices or masks of the 90 rows"),
    ],
)
def test_bad_parameters_are_refused(parameters, message):
    with pytest.raises(ValueError, match=message):
        SVCCV(**parameters).fit(*classes())


@pytest.mark.skipif("FASTSVM_DATA" not in os.environ, reason="needs the data folder")
def test_the_solubility_search_picks_what_cold_fits_pick():
    with np.load(Path(os.environ["FASTSVM_DATA"], "logs.npz")) as file:
        rows = np.random.default_rng(0).permutation(1290)[:1000]
        X, y = file["X"][rows].astype(float), file["y"][rows]
    X = X[:, np.ptp(X, axis=0) > 0]
    model = SVRCV(search="fast", cv=KFold()).fit((X - X.mean(axis=0)) / X.std(axis=0), y / y.std())
    assert model.cv_results_["param_gamma"][0] == 2**-8
    assert len(model.cv_results_["score"]) == 58
    assert model.best_params_ == pytest.approx({"C": 2, "epsilon": 2**-4, "gamma": 2**-9})


@pytest.mark.parametrize("form", [np.asarray, sp.csr_array])
@pytest.mark.parametrize("unit", [2.0**-17, 2.0**17])
def test_default_gammas_follow_features_far_from_unit_scale(unit, form):
    X = np.random.default_rng(0).normal(size=(150, 3))
    y = np.sin(X[:, 0]) + X[:, 1]
    assert SVRCV().fit(form(unit * X), y).best_score_ > 0.98
    assert SVCCV().fit(form(unit * X), y > 0).best_score_ > 0.9


def test_a_few_wild_rows_leave_the_default_gammas_alone():
    X = np.random.default_rng(0).normal(size=(60, 3))
    X[:4] *= 1e9
    search = SVCCV(Cs=[1], search="grid").fit(X, X[:, 0] > 0)
    assert list(search.cv_results_["param_gamma"]) == [2.0**power for power in range(-15, 4, 2)]


def test_points_after_a_wave_of_threads_are_not_told_to_stop(monkeypatch):
    held_out, requests = CrossValidator.held_out, []

    def watched(validator, *arguments):
        requests.append(validator.job.report(0, 0, 0.0))
        return held_out(validator, *arguments)

    monkeypatch.setattr(CrossValidator, "held_out", watched)
    SVRCV(n_jobs=2).fit(*targets(60))
    assert len(requests) > 10
    assert not any(requests)
