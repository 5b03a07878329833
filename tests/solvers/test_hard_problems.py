"""Fits that plain SMO never finishes, or gets wrong. A limit on the updates stands for "never"."""

import numpy as np
import oracle
import pytest
import scipy.sparse as sp
from numpy.testing import assert_allclose, assert_array_equal
from samples import BLOCKED, blobs, both_sizes, every_estimator, scores, task
from sklearn.exceptions import ConvergenceWarning

from fastsvm import SVC, SVR, NuSVC, NuSVR, OneClassSVM

UPDATES_PER_ROW = 2000
AFFINE = {"kernel": "poly", "degree": 1, "gamma": 1.0}  # linear, through the kernel solver
UNSCALED = [1, 1e2, 1e4, 1]
SLOW_FOR_SMO = {
    "unscaled-svc": (SVC, AFFINE, UNSCALED),
    "unscaled-svr": (SVR, AFFINE, UNSCALED),
    "unscaled-nu-svc": (NuSVC, {"kernel": "linear", "nu": 0.7}, UNSCALED),
    "unscaled-nu-svr": (NuSVR, {"kernel": "linear"}, UNSCALED),
    "huge-C-linear": (SVC, {"C": 1e8, **AFFINE}, 1),
    "huge-C-rbf": (SVC, {"C": 1e6}, 1),
    "huge-C-svr": (SVR, {"C": 1e5}, 1),
    "huge-C-nu-svr": (NuSVR, {"C": 1e5}, 1),
    "infinite-C": (SVC, {"C": np.inf}, 1),
    "infinite-C-nu-svr": (NuSVR, {"C": np.inf, "gamma": 3.0}, 1),
    "tiny-C": (SVC, {"C": 1e-30}, 1),
    "flat-kernel": (SVC, {"C": 1e9, "gamma": 1e-9}, 1),
    "huge-poly": (SVC, {"kernel": "poly", "gamma": 1.0}, 10),
    "high-degree": (SVR, {"kernel": "poly", "gamma": 1.0, "degree": 6, "coef0": 1}, 1),
    "indefinite": (SVC, {"kernel": "sigmoid", "gamma": 2.0, "coef0": -1, "C": 1e4}, 1),
    "indefinite-nu-svr": (NuSVR, {"kernel": "sigmoid", "gamma": 2.0}, 1),
    "tiny-nu-svc": (NuSVC, {"nu": 1e-6}, 1),
    "tiny-nu-svr": (NuSVR, {"nu": 1e-6}, 1),
    "tiny-nu-one-class": (OneClassSVM, {"nu": 1e-6}, 1),
    "whole-nu-svc": (NuSVC, {"nu": 1.0}, 1),
    "whole-nu-one-class": (OneClassSVM, {"nu": 1.0}, 1),
    "slack-budget": (NuSVR, {"nu": 1.0, "C": 100, "gamma": 3.0}, 1),
    "tiny-features": (NuSVC, {"kernel": "linear", "nu": 0.7}, 1e-30),
    "huge-features": (NuSVC, {"kernel": "linear", "nu": 0.7}, 1e30),
}


@both_sizes
@pytest.mark.parametrize(
    ("estimator", "parameters", "scale"), SLOW_FOR_SMO.values(), ids=SLOW_FOR_SMO
)
def test_converges_in_bounded_work(estimator, parameters, scale, n):
    X, y = task(estimator, n)
    model = estimator(max_iter=UPDATES_PER_ROW * n, **parameters).fit(X * scale, y)
    oracle.assert_optimal(model, X * scale, y)


@both_sizes
@pytest.mark.parametrize("scale", [1, UNSCALED])
def test_a_linear_one_class_model_has_a_boundary_only_away_from_the_origin(scale, n):
    X = np.random.RandomState(0).randn(n, 4) * scale
    model = OneClassSVM(kernel="linear", max_iter=UPDATES_PER_ROW * n)
    with pytest.warns(ConvergenceWarning, match="origin lies amid the data"):
        model.fit(X)
    assert model.optimization_report()[0]["stop_reason"] == "no_margin"
    oracle.assert_optimal(model.fit(X + 3), X + 3)


def test_stagnation_with_more_free_variables_than_the_active_set_phase_holds():
    X, y = blobs(2000, features=2)
    oracle.assert_optimal(SVC(C=1e7, max_iter=2 * 10**6, cache_size=1).fit(X, y), X, y)


def test_a_low_rank_crawl_on_many_rows():
    X, y = blobs(3000, features=30)
    X[:, 1:] -= 0.6 * y[:, None]
    oracle.assert_optimal(SVC(C=1e6, max_iter=10**6, **AFFINE).fit(X, y), X, y)


@every_estimator
@both_sizes
@pytest.mark.filterwarnings("ignore:Solver reached the rounding error")
def test_an_unreachable_tol_ends_at_the_rounding_error(estimator, n):
    X, y = task(estimator, n)
    model = estimator(tol=1e-20, max_iter=UPDATES_PER_ROW * n).fit(X, y)
    (report,) = model.optimization_report()
    assert report["stop_reason"] == "rounding"
    (truth,) = oracle.assert_report_is_true(model, X, y)
    assert truth.kkt_violation < 100 * truth.rounding


@both_sizes
@pytest.mark.parametrize("parameters", [AFFINE, {"kernel": "sigmoid", "gamma": 2.0}, {"gamma": 0}])
def test_a_hard_margin_that_does_not_exist_is_refused(parameters, n):
    with pytest.raises(ValueError, match="not separable"):
        SVC(C=np.inf, max_iter=UPDATES_PER_ROW * n, **parameters).fit(*blobs(n))


@both_sizes
def test_a_nu_without_a_margin_is_refused(n):
    X, y = blobs(n)
    for data in (X, np.full_like(X, 0.7)):
        with pytest.raises(ValueError, match="no margin"):
            NuSVC(kernel="linear", nu=0.1, max_iter=UPDATES_PER_ROW * n).fit(data, y)


def test_one_pair_without_a_margin_votes_for_its_heavier_class():
    X, y = blobs(120, classes=3)
    X[y == 2] += 20
    model = NuSVC(kernel="linear", nu=0.1, probability=True, history=True, warm_start=True)
    with pytest.warns(ConvergenceWarning, match="no margin.*1 of 3"):
        model.fit(X, y, sample_weight=1 + (y == 1))
    oracle.assert_report_is_true(model, X, y, 1 + (y == 1))
    assert_array_equal(model.predict(X), np.maximum(y, 1))
    assert_array_equal(model.predict_proba(X).argmax(axis=1), np.maximum(y, 1))
    oracle.assert_optimal(model.set_params(nu=0.8).fit(X, y), X, y)


@pytest.mark.parametrize("estimator", [SVC, SVR, NuSVR, OneClassSVM])
@both_sizes
@pytest.mark.parametrize("distinct", [1, 2, 20])
def test_constant_and_duplicate_rows(estimator, n, distinct):
    X, y = task(estimator, n)
    X = X[np.random.RandomState(0).randint(distinct, size=n)]
    oracle.assert_optimal(estimator(gamma=0.5, max_iter=UPDATES_PER_ROW * n).fit(X, y), X, y)


@every_estimator
@both_sizes
def test_far_apart_clusters(estimator, n):
    X, y = task(estimator, n)
    X += 1e6 * (np.arange(n) % 3)[:, None]
    oracle.assert_optimal(estimator(gamma=0.5).fit(X, y), X, y)


@both_sizes
@pytest.mark.parametrize("form", [np.asarray, sp.csr_array])
@pytest.mark.parametrize(
    ("estimator", "kernel"),
    [
        (SVC, "rbf"),
        (SVR, "laplacian"),
        (OneClassSVM, "rbf"),
        (NuSVC, "linear"),
        (NuSVR, "linear"),
    ],
)
def test_a_timestamp_column_changes_nothing(estimator, kernel, form, n):
    X, y = task(estimator, n)
    X = np.round(X * 256) / 256  # so that the shift is exact
    shifted = X + np.array([0, 1.7e9, 0, 0])
    model = estimator(kernel=kernel, gamma=0.5, tol=1e-5)  # an intercept of 1e9 has no more digits
    if estimator is NuSVC:
        model.nu = 0.7
    expected = scores(model.fit(X, y), X)
    assert_allclose(scores(model.fit(form(shifted), y), form(shifted)), expected, atol=1e-3)
    assert_array_equal(oracle.dense(model.support_vectors_), shifted[model.support_])


@both_sizes
def test_a_linear_one_class_model_flags_the_earliest_timestamps(n):
    X = blobs(n)[0] + np.array([0, 1.7e9, 0, 0])
    flagged = OneClassSVM(kernel="linear", nu=0.2).fit_predict(X) < 0
    assert 0.2 * n - 2 <= flagged.sum() <= 0.2 * n
    assert X[flagged, 1].max() < X[~flagged, 1].min()


@both_sizes
@pytest.mark.parametrize("estimator", [SVR, NuSVR])
def test_targets_in_any_unit_and_at_any_offset(estimator, n):
    X, y = task(estimator, n)
    y = np.round(y * 64) / 64
    expected = estimator().fit(X, y).predict(X)
    for unit in (1e-4, 1e-100):
        model = estimator(C=unit, **({"epsilon": 0.1 * unit} if estimator is SVR else {}))
        assert_allclose(model.fit(X, y * unit).predict(X) / unit, expected, atol=5e-3)
    assert_allclose(estimator().fit(X, y + 1e11).predict(X) - 1e11, expected, atol=5e-3)
    with pytest.warns(ConvergenceWarning, match="rounding error"):  # its last bit is 0.002
        assert_allclose(estimator().fit(X, y + 1e13).predict(X) - 1e13, expected, atol=1e-2)


@both_sizes
@pytest.mark.parametrize("nu", [1e-5, 0.01, 0.3, 1.0])
@pytest.mark.parametrize("kernel", ["rbf", "linear", "sigmoid"])
def test_at_most_a_share_nu_is_flagged(nu, kernel, n):
    X = np.random.RandomState(0).randn(n, 4) + 3 * (kernel == "linear")
    plain, normal = (OneClassSVM(nu=nu, kernel=kernel, normalize=b).fit(X) for b in (False, True))
    assert (plain.predict(X) < 0).mean() <= nu <= len(plain.support_) / n
    oracle.assert_optimal(normal, X)
    assert_allclose(normal.score_samples(X) * nu * n, plain.score_samples(X), atol=1e-9)


def test_tol_holds_after_normalising_scales_a_solution_up():
    X, weight = blobs(BLOCKED)[0], np.full(BLOCKED, 1e-2 / BLOCKED)
    model = OneClassSVM(kernel="poly", gamma=1.0, coef0=3, normalize=True, nu=0.1)
    oracle.assert_optimal(model.fit(X, sample_weight=weight), X, None, weight)


@pytest.mark.parametrize("form", [np.asarray, sp.csr_array])
def test_a_model_without_support_vectors_predicts_a_constant(form):
    X, y = task(SVR, BLOCKED)
    model = SVR(epsilon=100).fit(form(X), y)
    assert model.dual_coef_.shape == (1, 0)
    assert_allclose(model.predict(form(X)), (y.min() + y.max()) / 2)


@pytest.mark.parametrize("form", [np.asarray, sp.csr_array])
@pytest.mark.parametrize("classes", [2, 3])
def test_a_widely_spread_timestamp_leaves_a_wide_linear_model_its_margin(form, classes):
    X = np.random.default_rng(0).normal(size=(100, 300))
    y = np.digitize(X[:, 1], [-0.4, 0.4][: classes - 1])
    X[:, 0] = 1.7e9 + 1e6 * X[:, 0]
    model = SVC(kernel="linear", decision_function_shape="ovo").fit(form(X), y)
    first_pair = model.decision_function(form(X)).reshape(len(X), -1)[y < 2, 0]
    assert_allclose(np.abs(first_pair).min(), 1, atol=2e-3)  # the classes are separable


@both_sizes
@pytest.mark.parametrize("degree", [2, 3, 5])
def test_a_polynomial_one_class_model_flags_about_nu_of_skewed_raw_rows(degree, n):
    X = np.random.RandomState(0).lognormal(0, 2.5, (n, 5)) * [1, 10, 100, 1e3, 1e4]
    model = OneClassSVM(kernel="poly", degree=degree, nu=0.2).fit(X)
    assert 0.17 < np.mean(model.predict(X) < 0) <= 0.2
    assert model.optimization_report()[0]["relative_duality_gap"] < 0.01


def test_a_linear_kernel_converges_on_word_counts():
    random = np.random.default_rng(0)
    lengths = random.lognormal(4, 1.3, 1500).astype(int) + 1
    rows, words = np.repeat(np.arange(1500), lengths), random.zipf(1.2, lengths.sum()) % 8000
    X = sp.csr_array((np.ones(len(rows)), (rows, words)), shape=(1500, 8000))
    y = X @ random.normal(size=8000) + 3 * random.normal(size=1500) > 0
    oracle.assert_optimal(SVC(kernel="linear", max_iter=UPDATES_PER_ROW * 1500).fit(X, y), X, y)


def test_a_one_class_fit_whose_scores_differ_only_by_rounding_warns():
    X = np.random.default_rng(0).normal(size=(300, 5))
    with pytest.warns(ConvergenceWarning, match="rounding"):
        assert not OneClassSVM(gamma=1e-16).fit(X).converged_
