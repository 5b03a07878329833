"""What is built on held-out rows, against scikit-learn's loops of separate fits."""

import pickle
import time

import numpy as np
import pytest
import scipy.sparse as sp
import sklearn.svm
from held_out import shuffled
from numpy.testing import assert_allclose, assert_array_equal
from samples import blobs, stored
from sklearn import model_selection as selection
from sklearn.base import clone
from sklearn.datasets import load_digits, load_wine, make_moons
from sklearn.exceptions import ConvergenceWarning
from sklearn.linear_model import Ridge
from sklearn.preprocessing import scale
from sklearn.utils.estimator_checks import parametrize_with_checks

import fastsvm as fs
from fastsvm import SVC, SVCCV, SVR, SVRCV, OneClassSVMCV, certify, io

pytestmark = pytest.mark.filterwarnings("ignore:The best")


def wave(n, seed=0):
    random = np.random.default_rng(seed)
    X = random.uniform(-3, 3, (n, 2))
    return X, 30 * np.sin(X[:, 0]) + 3 * random.standard_t(3, n)


def noisy(n, classes=2, features=4):
    X, y = blobs(n, features, classes=classes)
    return X + np.random.default_rng(1).normal(size=X.shape), y


DATA = {
    "moons": lambda: make_moons(300, noise=0.25, random_state=3),
    "wine": lambda: (scale(load_wine().data), load_wine().target),
    "digits": lambda: tuple(part[:300] for part in load_digits(return_X_y=True)),
}


@pytest.mark.parametrize("name", DATA)
def test_pruning_skips_points_and_keeps_the_scores_of_the_grid(name):
    X, y = DATA[name]()
    pruned, grid = SVCCV(tol=1e-5).fit(X, y), SVCCV(search="grid", tol=1e-5).fit(X, y)
    rows = [grid.cv_results_["params"].index(point) for point in pruned.cv_results_["params"]]
    assert rows == sorted(rows)
    assert len(rows) < 80
    assert_allclose(pruned.cv_results_["score"], grid.cv_results_["score"][rows], atol=1.1 / len(y))
    assert pruned.best_score_ >= grid.best_score_ - 0.002
    threaded = SVCCV(tol=1e-5, n_jobs=12).fit(X, y).cv_results_
    for column in ("score", "n_iter"):
        assert_array_equal(
            threaded[column], SVCCV(tol=1e-5, n_jobs=1).fit(X, y).cv_results_[column]
        )


def test_a_pruned_regression_finds_the_best_of_its_grid():
    grid = {
        "Cs": 4.0 ** np.arange(6),
        "epsilons": [0.1, 1, 3, 10, 30],
        "gammas": 4.0 ** np.arange(-5, 3),
    }
    pruned, whole = (SVRCV(search=each, **grid).fit(*wave(150)) for each in ("pruned", "grid"))
    assert pruned.best_score_ >= whole.best_score_ - 0.002
    assert len(pruned.cv_results_["score"]) < 100


@pytest.mark.parametrize("search", ["pruned", "grid", "fast"])
def test_max_time_ends_a_search_with_a_model(search):
    def slow(model, X, y):
        time.sleep(0.02)
        return model.score(X, y)

    with pytest.warns(ConvergenceWarning, match="max_time"):
        model = SVCCV(search=search, scoring=slow, max_time=0.3).fit(*(data := noisy(100)))
    assert 1 <= len(model.cv_results_["score"]) <= 4
    assert model.best_score_ == model.cv_results_["score"].max()
    assert model.predict(data[0]).shape == (100,)


@pytest.mark.parametrize(
    ("kind", "scoring"),
    [
        *((SVC, name) for name in (None, "balanced_accuracy", "f1", "roc_auc")),
        *(
            (SVR, name)
            for name in (
                None,
                "neg_mean_squared_error",
                "neg_mean_absolute_error",
                "explained_variance",
            )
        ),
    ],
)
def test_split_scores_and_predictions_are_those_of_separate_fits(kind, scoring):
    X, y = noisy(130) if kind is SVC else wave(130)
    grid, search = {"C": [0.5, 8.0], "gamma": [0.1, "scale"]}, SVCCV(search="grid")
    search = search if kind is SVC else SVRCV(search="grid", epsilons=[0.1])
    search.set_params(Cs=grid["C"], gammas=grid["gamma"], scoring=scoring, tol=1e-7).fit(X, y)
    peer = getattr(sklearn.svm, kind.__name__)(tol=1e-7)
    cv = shuffled(kind is SVC)
    expected = selection.GridSearchCV(peer, grid, scoring=scoring, cv=cv).fit(X, y).cv_results_
    for column in ("mean", "std", "split0", "split4"):
        name = f"{column}_test_score"
        assert_allclose(search.cv_results_[name], expected[name], rtol=1e-4)
    predictions = selection.cross_val_predict(peer.set_params(**search.best_params_), X, y, cv=cv)
    assert_allclose(search.cv_predictions_, predictions, atol=1e-3)


def test_held_out_predictions_are_training_data(tmp_path):
    X, y = wave(60)
    search = SVRCV([10.0], [1.0], [0.3]).fit(X, y, np.arange(60) > 0)
    assert search.cv_predictions_[0] == search.predict(X[:1])[0]
    twin = pickle.loads(pickle.dumps(search))
    assert not hasattr(twin, "cv_predictions_")
    assert_array_equal(twin.predict_interval(X), search.predict_interval(X))
    io.save(search, tmp_path / "model", training_record=True)
    assert_array_equal(io.load(tmp_path / "model").cv_predictions_, search.cv_predictions_)
    assert not hasattr(
        search.set_params(cv=selection.TimeSeriesSplit()).fit(X, y), "cv_predictions_"
    )


@pytest.mark.parametrize("cv", [shuffled(False), selection.LeaveOneOut()], ids=str)
def test_a_search_takes_several_outputs(cv):
    X, y = wave(70)
    y = np.column_stack([y, X[:, 1] ** 2, np.ones(70)])
    search = SVRCV([3.0, 30.0], [0.5], [0.3], cv=cv, tol=1e-7).fit(X, y)
    peer = sklearn.svm.SVR(tol=1e-7, **search.best_params_)
    expected = np.column_stack([selection.cross_val_predict(peer, X, each, cv=cv) for each in y.T])
    assert_allclose(search.cv_predictions_, expected, atol=1e-3)
    assert search.predict_interval(X).shape == (70, 3, 2)


@pytest.mark.parametrize("level", [0.5, 0.9])
def test_intervals_hold_their_share_of_new_rows(level):
    search, (X, y) = SVRCV([30.0], [1.0], [0.3]).fit(*wave(1500)), wave(6000, 1)
    low, high = search.predict_interval(X, level).T
    assert ((low <= y) & (y <= high)).mean() == pytest.approx(
        level, abs=3 * (level * (1 - level) / 1200) ** 0.5
    )
    assert np.isinf(search.predict_interval(X, 0.9999)).all()
    with pytest.raises(ValueError, match="confidence_level"):
        search.predict_interval(X, 90)


SPLITTERS = [None, selection.KFold(4, shuffle=True, random_state=0), selection.LeaveOneOut()]


@pytest.mark.parametrize("cv", SPLITTERS, ids=lambda cv: type(cv).__name__)
@pytest.mark.parametrize(
    ("model", "classes", "method"),
    [
        (SVC(), 2, "predict"),
        (SVC(), 3, "predict"),
        (SVC(gamma=0.3, C=5), 2, "predict"),
        (SVC(gamma=0.3, C=1e-3), 2, "decision_function"),
        (SVC(gamma=0.3, class_weight="balanced"), 2, "decision_function"),
        (SVC(kernel="linear", decision_function_shape="ovo"), 3, "decision_function"),
        (SVC(kernel="chi2", class_weight={0: 2}), 3, "decision_function"),
        (SVC(gamma=0.3, probability=True, random_state=0), 2, "predict_proba"),
        (SVR(C=10, epsilon=0.5), 3, "predict"),
        (SVR(kernel="precomputed"), 3, "predict"),
        (Ridge(), 3, "predict"),
    ],
    ids=lambda item: str(item)[:16],
)
def test_cross_val_predict_is_that_of_separate_fits(model, classes, method, cv):
    (X, y), model = noisy(60, classes), clone(model).set_params(tol=1e-8)
    X = X @ X.T if getattr(model, "kernel", "") == "precomputed" else np.abs(X)
    options = {"cv": cv, "method": method, "params": {"sample_weight": 1 + np.arange(60) % 2}}
    found = fs.cross_val_predict(model, X, y, **options)
    atol = 0.02 if method == "predict_proba" else 1e-5
    assert_allclose(found, selection.cross_val_predict(model, X, y, **options), atol=atol)


def test_cross_val_predict_takes_sparse_rows_groups_and_rare_classes():
    X, y = noisy(90)
    X, y, groups = (
        sp.csr_array(X * (X > 0)),
        np.array(["no", "yes", "rare"])[np.r_[2, y[1:]]],
        np.arange(90) // 7,
    )
    options = {"cv": selection.GroupKFold(3), "groups": groups}
    assert_array_equal(
        fs.cross_val_predict(SVC(), X, y, **options),
        selection.cross_val_predict(sklearn.svm.SVC(), X, y, **options),
    )
    with pytest.raises(ValueError, match="partitions"):
        fs.cross_val_predict(SVC(), X, y, cv=selection.ShuffleSplit(3))


@pytest.mark.parametrize(
    ("model", "classes", "options"),
    [
        (SVC(kernel="linear"), 2, {}),
        (SVC(), 3, {"scoring": "balanced_accuracy"}),
        (SVC(kernel="precomputed"), 2, {"scoring": "roc_auc", "random_state": 4}),
        (SVC(gamma=0.2, class_weight="balanced"), 4, {"scoring": "f1_macro"}),
        (SVC(gamma=0.2), 3, {"cv": selection.StratifiedKFold(3, shuffle=True, random_state=1)}),
        (SVC(), 2, {"cv": selection.LeaveOneGroupOut(), "groups": np.arange(61) % 3}),
        (SVR(), 3, {}),
        (SVR(kernel="linear"), 3, {"scoring": "neg_max_error"}),
        (Ridge(), 3, {}),
    ],
    ids=lambda item: str(item)[:16],
)
def test_permutation_scores_are_those_of_separate_fits(model, classes, options):
    (X, y), model = noisy(61, classes), clone(model).set_params(tol=1e-8)
    X = X @ X.T if getattr(model, "kernel", "") == "precomputed" else X
    found, expected = (
        each.permutation_test_score(model, X, y, n_permutations=12, **options)
        for each in (fs, selection)
    )
    for ours, theirs in zip(found, expected, strict=True):
        assert_allclose(ours, theirs, atol=1e-5)


@parametrize_with_checks(
    [OneClassSVMCV(0.1)],
    expected_failed_checks=lambda _: {
        f"check_sample_weight_equivalence_on_{form}_data": "copies fall in different folds"
        for form in ("dense", "sparse")
    },
)
@pytest.mark.filterwarnings("ignore:.* held-out rows are too few")
def test_scikit_learn_checks(estimator, check):
    check(estimator)


@pytest.mark.parametrize("nu", [0.01, 0.5])
@pytest.mark.parametrize("rate", [0.01, 0.05])
def test_false_alarms_come_at_the_rate_asked_for(rate, nu):
    X, new = np.split(np.random.default_rng(0).normal(size=(12_000, 20)), [2000])
    model = OneClassSVMCV(rate, nu=nu).fit(X)
    flagged = model.predict(new) < 0
    assert flagged.mean() == pytest.approx(rate, abs=3 * (rate / 1600) ** 0.5)
    assert_array_equal(flagged, model.p_values(new) <= rate)
    assert (model.predict(new + 2) < 0).mean() > 0.95
    assert certify(model, X)[0]["converged"]
    assert_array_equal(pickle.loads(pickle.dumps(model)).p_values(new), model.p_values(new))
    assert_array_equal(io.to_sklearn(model).predict(new) < 0, flagged)


def test_too_few_rows_for_the_rate_are_named():
    with pytest.warns(UserWarning, match="1 new row in 21"):
        OneClassSVMCV().fit(blobs(20)[0])


@pytest.mark.parametrize("name", ["mammography", "magic", "letter"])
def test_false_alarms_on_real_rows_at_a_rate_above_nu(name):
    X = scale(np.random.default_rng(0).permutation(stored(name)["X"]))
    flagged = OneClassSVMCV(0.05, nu=0.01).fit(X[:3000]).predict(X[3000:]) < 0
    least = 0 if name == "mammography" else 0.035  # a third of its rows are one, and tie
    assert least < flagged.mean() < 0.065
