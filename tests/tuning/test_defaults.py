"""The searches' defaults in any units, in any order, on repeated rows and in little time."""

import pickle
import tracemalloc
import warnings

import numpy as np
import pytest
import scipy.sparse as sp
import sklearn.svm
from held_out import classes, cold, pooled, shuffled, targets
from numpy.testing import assert_allclose, assert_array_equal
from scipy.stats import norm
from sklearn import config_context
from sklearn import model_selection as selection
from sklearn.datasets import load_iris
from sklearn.exceptions import ConvergenceWarning
from sklearn.linear_model import RidgeClassifier
from sklearn.metrics import check_scoring, d2_pinball_score, pairwise, r2_score
from sklearn.pipeline import make_pipeline
from sklearn.preprocessing import normalize, scale

import fastsvm as fs
from fastsvm import SVC, SVCCV, SVR, SVRCV, OneClassSVMCV, QuantileSVR

pytestmark = pytest.mark.filterwarnings("ignore:The best .* is on the edge")
rng = np.random.default_rng


def tried(search, name):
    return sorted(set(np.log2(search.cv_results_[f"param_{name}"])))


@pytest.mark.parametrize("kernel", ["rbf", "laplacian", "poly", "matern"])
def test_standardised_data_gets_the_documented_gammas(kernel):
    X = np.column_stack([rng(0).lognormal(size=(40, 5)), np.ones(40)])
    search = SVCCV([1], search="grid", kernel=kernel).fit(scale(X), X[:, 0] > 1)
    assert tried(search, "gamma") == list(range(-15, 4, 2))


@pytest.mark.parametrize(("unit", "shift"), [(1, 0), (2**10, -20), (2**-30, 60)])
def test_a_linear_kernels_default_cs_fall_with_the_square_of_the_unit(unit, shift):
    X, y = classes(40, 2)
    search = SVCCV(search="grid", kernel="linear").fit(unit * (scale(X) + 1e6), y)
    assert tried(search, "C") == list(range(shift - 5, shift + 16, 2))


def test_the_default_gammas_suit_sparse_rows_of_unit_length():
    X = normalize(sp.random(60, 50_000, 0.001, format="csr", random_state=0))
    gammas = tried(SVCCV([1], search="grid").fit(X, np.arange(60) % 2), "gamma")
    assert gammas[0] < -6 < 6 < gammas[-1]  # every squared distance is 2


@pytest.mark.parametrize("form", [np.asarray, sp.csr_array])
def test_the_laplacians_scale_is_one_over_features_times_deviation(form):
    X = 37 * rng(0).normal(size=(50, 4))
    assert SVR(kernel="laplacian").fit(form(X), X[:, 0]).gamma_ == pytest.approx(1 / 4 / X.std())
    bits = (rng(0).random((50, 400)) < 0.02) * 1.0  # on which it is the same function as the RBF
    found = SVR(kernel="laplacian").fit(form(bits), X[:, 0]).gamma_
    assert found == pytest.approx(0.5**0.5 / 400 / bits.var(), rel=0.02)


def test_each_target_is_searched_in_its_own_units():
    X = rng(0).normal(size=(400, 2))
    Y, units = scale(np.column_stack([np.sin(X[:, 0]), X[:, 0] * X[:, 1]])[:120]), [1e-4, 1e5]
    plain, other = (SVRCV(gammas=[0.1, 0.5]).fit(X[:120], each) for each in (Y, Y * units))
    assert_allclose(other.predict(X) / units, plain.predict(X), atol=0.02)
    for name in ("C", "epsilon"):
        assert_allclose(other.best_params_[name], np.multiply(plain.best_params_[name], units))
    assert_allclose(
        np.diff(other.predict_interval(X[:1]))[0, :, 0] / units,
        np.diff(plain.predict_interval(X[:1]))[0, :, 0],
        rtol=0.05,
    )
    assert pickle.loads(pickle.dumps(other)).best_params_ == other.best_params_


def test_outputs_may_each_have_a_c_and_an_epsilon():
    X, y = targets()
    Y, points = np.column_stack([y, 50 * X[:, 2]]), [(0.5, 0.3), (70, 2)]
    Cs, epsilons = zip(*points, strict=True)
    model = SVR(C=Cs, epsilon=epsilons, tol=1e-7).fit(X, Y)
    for output, (C, epsilon) in enumerate(points):
        peer = sklearn.svm.SVR(C=C, epsilon=epsilon, tol=1e-7).fit(X, Y[:, output])
        assert_allclose(model.predict(X)[:, output], peer.predict(X), atol=1e-4)
        problem = model.dual_problem(output)
        assert_allclose(problem["upper"], C)
        assert_allclose(problem["linear_term"][:90], epsilon - Y[:, output])
    assert [report["converged"] for report in fs.certify(model, X, Y)] == [True, True]
    with pytest.raises(ValueError, match="has 2 values, and y has the shape"):
        model.fit(X, y)


def noisy_line(n, seed):
    x = np.sort(rng(seed).uniform(0, 12, n))[:, None]
    return x, np.cos(x[:, 0]) + 0.2 * rng(seed + 1).normal(size=n)


@pytest.mark.parametrize("form", [np.asarray, sp.csr_array])
@pytest.mark.parametrize("copies", [1, 3])
def test_intervals_have_the_width_of_the_noise_on_sorted_and_repeated_rows(copies, form):
    x, y = (each.repeat(copies, axis=0) for each in noisy_line(150, 2))
    search = SVRCV([1, 30], [0.01, 0.1], [0.3, 3, 3000]).fit(form(x), y)
    ((low, high),) = search.predict_interval([[6.0]], 0.8)
    assert high - low == pytest.approx(2 * 0.2 * norm.ppf(0.9), rel=0.25)


def test_replicates_with_other_targets_are_not_kept_together():
    x = np.tile([0.0, 1.0, 2.0], 50)[:, None]
    y = 10 * (x[:, 0] == 1) + rng(0).normal(size=150)
    assert SVRCV([10], [0.1], [3]).fit(x, y).best_score_ > 0.9


@pytest.mark.parametrize("copies", [2, 5])
def test_copies_of_rows_do_not_flatter_a_classifier(copies):
    X, y = rng(0).normal(size=(100, 4)), rng(1).integers(2, size=100)
    search = SVCCV([100], [0.1, 100]).fit(np.tile(X, (copies, 1)), np.tile(y, copies))
    assert search.best_score_ < 0.65  # the labels are noise


def test_rows_that_recur_by_chance_are_spread_over_the_folds():
    X = rng(0).integers(3, size=(300, 2)).astype(float)
    y = rng(1).normal(size=(3, 3))[tuple(X.T.astype(int))]  # no cell tells of another
    assert SVRCV([10], [0.01], [3]).fit(X, y).best_score_ > 0.99
    assert SVCCV([10], [3]).fit(X, y > 0).best_score_ == 1


def test_a_linear_search_sees_small_columns_beside_a_large_one():
    X = rng(0).normal(size=(200, 4)) * [1, 1, 1, 1e4]
    assert SVCCV(kernel="linear").fit(X, X[:, 0] > X[:, 1]).best_score_ > 0.9


@pytest.mark.parametrize("wild", ["cell", "weight", "weights"])
def test_a_wild_number_does_not_move_the_grids(wild):
    X, weight = rng(0).normal(size=(200, 3)), np.ones(200)
    y = np.linalg.norm(X[:, :2], axis=1) > 1.2
    X[0, 0] *= 1e8 if wild == "cell" else 1
    weight[0] *= 1e6 if wild == "weight" else 1
    weight *= 1e-9 if wild == "weights" else 1
    assert SVCCV().fit(X, y, sample_weight=weight).score(X, y) > 0.85


@pytest.mark.filterwarnings("ignore:The y_pr.* values do not sum to one")
@pytest.mark.parametrize("scoring", ["neg_log_loss", "neg_brier_score"])
def test_labels_are_scored_by_their_probabilities(scoring):
    X = rng(0).normal(size=(60, 3))
    Y, cv = (X + rng(1).normal(size=X.shape) > 0).astype(int), selection.KFold(3)
    options = {"probability": True, "random_state": 0, "tol": 1e-6}
    separate = SVC(gamma=0.3, **options)
    search = SVCCV([1], [0.3], cv=cv, scoring=scoring, **options)
    try:
        expected = selection.cross_val_score(
            separate, X, Y, cv=cv, scoring=scoring, error_score="raise"
        )
    except ValueError:
        pytest.skip("this scikit-learn's metric takes no matrix of labels")
    assert search.fit(X, Y).best_score_ == pytest.approx(expected.mean(), rel=0.05)
    assert search.score(X, Y) == pytest.approx(
        check_scoring(separate, scoring)(separate.fit(X, Y), X, Y)
    )


def test_an_edge_that_another_gamma_matches_within_the_grid_draws_no_warning():
    with warnings.catch_warnings():
        warnings.simplefilter("error")
        SVCCV().fit(*load_iris(return_X_y=True))


def test_a_wild_target_does_not_move_the_grids():
    x, y = noisy_line(150, 4)
    y[7] = 1e8
    search = SVRCV(scoring="neg_mean_absolute_error").fit(x, y)
    assert np.abs(search.predict(x) - np.cos(x[:, 0])).mean() < 0.15


def test_a_ranking_gets_no_more_folds_than_the_rare_class_has_rows():
    X = rng(0).normal(size=(60, 2))
    search = SVCCV([1], [0.5], scoring="roc_auc").fit(X, X[:, 0] >= np.sort(X[:, 0])[-3])
    assert search.n_splits_ == 3


def test_the_chi2_scale_is_that_of_the_entries_that_are_not_zero():
    bits = (rng(0).random((50, 400)) < 0.02) * 1.0  # on which χ² is the squared distance
    found = SVR(kernel="chi2").fit(bits, bits[:, 0]).gamma_
    assert found == pytest.approx(0.5 / 400 / bits.var())


def test_repeated_rows_do_not_raise_a_detectors_false_alarms():
    X, new = np.split(rng(0).normal(size=(4400, 30)), [400])
    model = OneClassSVMCV(0.05, nu=0.05, gamma=0.1).fit(np.tile(X, (3, 1)))
    assert np.mean(model.predict(new) < 0) == pytest.approx(0.05, abs=0.03)


@pytest.mark.parametrize("kernel", ["rbf", "laplacian", "precomputed"])
def test_a_detector_flags_far_rows_however_many_training_rows_are_isolated(kernel):
    X, new = np.split(rng(1).normal(size=(900, 5)), [400])
    X[:30] *= 1e4
    new[0] = 1e9
    if kernel == "precomputed":
        X, new = pairwise.rbf_kernel(X), pairwise.rbf_kernel(new, X)
    with pytest.warns(UserWarning, match=r"7\.5% of the rows are too far"):
        model = OneClassSVMCV(kernel=kernel, gamma=0.2).fit(X)
    flagged = model.predict(new) < 0
    assert flagged[0]
    assert flagged.mean() < 0.01
    assert_array_equal(flagged, model.p_values(new) <= 0.01)


@pytest.mark.parametrize("frequency", [14, 20])
def test_the_default_search_crosses_the_valley_between_a_trend_and_a_wave(frequency):
    X = rng(frequency).uniform(-1, 1, (600, 2))
    y = 3 * X[:, 1] + np.sin(frequency * X[:, 0])
    search = SVRCV(2.0 ** np.arange(7), [0.1], 2.0 ** np.arange(-2, 9)).fit(X[:250], y[:250])
    assert search.score(X[250:], y[250:]) > 0.93  # the trend alone explains 3 / 3.5


@pytest.mark.parametrize(
    "model",
    [
        SVCCV(),
        SVCCV(scoring="neg_log_loss", probability=True),
        SVRCV(search="fast"),
        SVCCV(search="grid"),
        OneClassSVMCV(),
        SVC(multi_class="ovr", probability=True),
        SVC(probability=True),
    ],
    ids=repr,
)
def test_folds_with_time_only_for_a_subsample_still_give_their_values(model):
    X = rng(0).normal(size=(9000, 4))
    y = np.digitize(X[:, 0], [-0.5, 0.5] if isinstance(model, SVC) else [0])
    with pytest.warns(ConvergenceWarning):
        model.set_params(max_time=1e-4).fit(X, y)
    if isinstance(model, OneClassSVMCV):
        assert 0 < np.mean(model.predict(X) < 0) < 0.05
    elif isinstance(model, SVC):
        assert np.mean(model.predict_proba(X).argmax(axis=1) == y) > 0.8
    else:
        assert np.isfinite(model.best_score_)
        assert model.score(X, y) > (-0.3 if model.scoring else 0.6)


@pytest.mark.parametrize("seed", range(4))
def test_noise_draws_no_warning_about_the_edge_of_a_grid(seed):
    X, y = rng(seed).normal(size=(80, 3)), rng(seed + 9).normal(size=80)
    with warnings.catch_warnings():
        warnings.simplefilter("error")
        SVCCV([1, 10], [0.1, 1]).fit(X, y > 0)
        SVRCV([0.01, 0.03], [0.1, 0.2], [0.1, 1]).fit(X, y)


@pytest.mark.parametrize(("k", "C"), [(2, 30), (3, 30), (3, 0.05)])
def test_leave_one_out_is_that_of_separate_fits_where_one_row_sets_gamma(k, C):
    X, y = classes(60, k, seed=k)
    X[:3] *= 12
    model, cv = SVC(C=C, tol=1e-8, decision_function_shape="ovo"), selection.LeaveOneOut()
    for gamma in ("scale", 0.3):
        peer = sklearn.svm.SVC(C=C, gamma=gamma, tol=1e-8, decision_function_shape="ovo")
        for method in ("predict", "decision_function"):
            found = fs.cross_val_predict(model.set_params(gamma=gamma), X, y, cv=cv, method=method)
            assert_allclose(found, cold(peer, X, y, cv.split(X), method), atol=1e-5)


@pytest.mark.parametrize("model", [SVC(C=1e-6), RidgeClassifier(1e9)], ids=repr)
@pytest.mark.parametrize("k", [2, 3])
def test_a_permutation_test_counts_ties(model, k):
    """Every fit predicts the largest class."""
    for n in (67, 83, 101):
        X, y = rng(n).normal(size=(n, 2)), np.minimum(np.arange(n) // 9, k - 1)
        options = {"scoring": "balanced_accuracy", "n_permutations": 4, "cv": 3}
        assert fs.permutation_test_score(model, X, rng(0).permutation(y), **options)[2] == 1


@pytest.mark.filterwarnings("ignore::UserWarning")
@pytest.mark.parametrize("model", [SVC(), fs.LinearSVC()], ids=repr)
@pytest.mark.parametrize(("n_folds", "scoring"), [(2, None), (4, "roc_auc")])
def test_a_permutation_test_refuses_a_fold_of_one_class(model, n_folds, scoring):
    X, y, cv = rng(0).normal(size=(40, 2)), np.arange(40) < 20, selection.KFold(n_folds)
    with pytest.raises(ValueError, match="class"):
        fs.permutation_test_score(model, X, y, cv=cv, scoring=scoring, n_permutations=2)


def test_a_permutation_test_needs_no_array_of_pairs_by_rows():
    X, y = rng(0).normal(size=(400, 3)), np.arange(400) % 80
    tracemalloc.start()
    fs.permutation_test_score(SVC(gamma=1), X, y, n_permutations=2)
    peak = tracemalloc.get_traced_memory()[1]
    tracemalloc.stop()
    assert peak < 8 * 400 * (80 * 79 // 2)


def test_one_quantile_is_scored_by_its_own_loss():
    X, y = targets()
    model = QuantileSVR(0.9).fit(X, y)
    expected = d2_pinball_score(y, model.predict(X), alpha=0.9)
    assert model.score(X, y) == pytest.approx(expected)
    assert expected != pytest.approx(r2_score(y, model.predict(X)), abs=0.01)


def test_a_search_follows_or_refuses_an_assigned_attribute():
    X, y = classes(k=2)
    search = SVCCV([1], [0.2]).fit(X, y)
    before, best = search.decision_function(X), search.best_estimator_
    search.intercept_ = search.intercept_ + 1
    assert_allclose(pickle.loads(pickle.dumps(search)).decision_function(X), before + 1, atol=1e-12)
    assert_array_equal(best.decision_function(X), before)
    for name in ("gamma_", "converged_", "best_params_", "class_weight_"):
        with pytest.raises(AttributeError):
            setattr(search, name, getattr(search, name))


@pytest.mark.parametrize("routed", [SVC(), make_pipeline(SVC())], ids=["estimator", "router"])
def test_a_scorer_may_pass_on_the_requests_of_an_estimator(routed):
    (X, y), weight = classes(k=2), 1.0 + 9 * (np.arange(90) % 2)
    with config_context(enable_metadata_routing=True):
        getattr(routed, "steps", [(0, routed)])[0][1].set_score_request(sample_weight=True)
        search = SVCCV([1], [0.2], scoring=check_scoring(routed)).fit(X, y, weight)
    expected = [
        sklearn.svm.SVC(gamma=0.2).fit(X[a], y[a], weight[a]).score(X[b], y[b], weight[b])
        for a, b in shuffled(True).split(X, y)
    ]
    assert search.best_score_ == pytest.approx(np.mean(expected))


@pytest.mark.parametrize("class_weight", [None, "balanced"])
@pytest.mark.parametrize("method", ["predict", "decision_function", "predict_proba"])
@pytest.mark.parametrize("labels", [False, True])
def test_one_vs_rest_and_labels_are_held_out_as_by_separate_fits(labels, method, class_weight):
    X, y = classes()
    y, cv = (X[:, :3] > 0.7) * 1 if labels else y, list(selection.KFold(3).split(X))
    common = {"multi_class": "ovr", "class_weight": class_weight, "tol": 1e-7}
    common |= {"probability": True, "random_state": 0}
    for point, found in pooled(SVCCV([0.5, 4], [0.2], cv=cv, **common), X, y, method):
        assert_allclose(found, cold(SVC(**point, **common), X, y, cv, method), atol=2e-3)


@pytest.mark.parametrize("search", ["pruned", "grid", "fast"])
def test_candidates_may_have_a_gamma_for_each_feature(search):
    X, y = classes(k=2)
    weights, factors = np.array([1, 4, 0, 0.25]), [0.01, 0.1, 1]
    found = SVCCV([1, 8], np.outer(factors, weights), search, tol=1e-7).fit(X, y)
    best = found.best_params_
    peer = sklearn.svm.SVC(C=best["C"], gamma=best["gamma"][0], tol=1e-7)
    predicted = selection.cross_val_predict(peer, X * np.sqrt(weights), y, cv=shuffled(True))
    assert_array_equal(found.cv_predictions_, predicted)
