"""Batches of folds against separate fits in scikit-learn's loops."""

from functools import partial

import numpy as np
import pandas as pd
import pytest
import scipy.sparse as sp
from numpy.testing import assert_allclose, assert_array_equal
from sklearn import model_selection as selection
from sklearn import svm
from sklearn.base import is_classifier
from sklearn.decomposition import PCA
from sklearn.exceptions import ConvergenceWarning
from sklearn.metrics import average_precision_score, f1_score, roc_auc_score
from sklearn.pipeline import make_pipeline
from sklearn.preprocessing import MinMaxScaler, StandardScaler

import fastsvm as fs
from fastsvm import SVC, SVR, LinearSVC, LinearSVR, NuSVC, NuSVR
from fastsvm.tuning import metrics

EXACT = {"tol": 1e-9}
LINEAR = {"tol": 1e-12, "max_iter": 10_000}
GROUPS = np.arange(60) // 20
SCALERS = [
    "passthrough",
    StandardScaler(),
    StandardScaler(with_mean=False),
    StandardScaler(with_std=False),
    MinMaxScaler(),
    MinMaxScaler((-1, 2), clip=True),
]
# Each model, and its number of classes.
MODELS = [
    (SVC(**EXACT), 2),
    (SVC(kernel="linear", class_weight="balanced", **EXACT), 3),
    (SVC(kernel="laplacian", multi_class="ovr", **EXACT), 3),
    (SVC(kernel="poly", gamma="auto", loss="squared_hinge", **EXACT), 2),
    (SVC(gamma=np.linspace(0.1, 0.3, 5), **EXACT), 2),
    (SVC(decision_function_shape="ovo", **EXACT), 8),
    (NuSVC(nu=0.6, **EXACT), 2),
    (SVR(**EXACT), 0),
    (NuSVR(**EXACT), 0),
    (LinearSVC(**LINEAR), 2),
    (LinearSVC(class_weight="balanced", intercept_scaling=3, **LINEAR), 3),
    (LinearSVC(loss="hinge", **LINEAR), 2),
    (LinearSVC(penalty="l1", **LINEAR), 2),
    (LinearSVC(penalize_intercept=False, **LINEAR), 8),
    (LinearSVR(epsilon=0.1, fit_intercept=False, **LINEAR), 0),
]


def sample(k, n_columns=5, seed=0):
    """Return columns in different units with a weak signal, and k classes or else targets."""
    random = np.random.default_rng(seed)
    y = random.permutation(60) % k if k else random.normal(size=60)
    X = random.normal(size=(60, n_columns)) + np.outer(y - y.mean(), np.arange(n_columns) < 2)
    return X * random.uniform(0.5, 2, n_columns) + 1, y


@pytest.fixture
def batches_only(monkeypatch):
    """Return scikit-learn's functions, and take them from fastsvm."""
    names = "cross_val_score", "cross_val_predict", "permutation_test_score"
    theirs = {name: getattr(selection, name) for name in names}
    for name in names:
        monkeypatch.delattr(selection, name)
    return theirs


@pytest.mark.parametrize("scaler", SCALERS, ids=str)
@pytest.mark.parametrize(("model", "k"), MODELS, ids=lambda item: str(item)[:24])
def test_held_out_values_are_those_of_separate_fits(scaler, model, k, batches_only):
    (X, y), pipeline = sample(k), make_pipeline(scaler, model)
    weight = {f"{pipeline.steps[-1][0]}__sample_weight": 1 + np.arange(60) % 3 / 2}
    for method in ["predict", "decision_function"][: 1 + bool(k)]:
        options = {"cv": 3, "method": method, "params": weight}
        expected = selection_predictions(pipeline, X, y, options, batches_only)
        assert_allclose(fs.cross_val_predict(pipeline, X, y, **options), expected, atol=2e-5)


def selection_predictions(pipeline, X, y, options, theirs):
    """scikit-learn's function takes a column for each class, and so refuses one for each pair."""
    if getattr(pipeline[-1], "decision_function_shape", "") != "ovo":
        return theirs["cross_val_predict"](pipeline, X, y, **options)
    ((name, weight),) = options["params"].items()
    splits = list(selection.StratifiedKFold(options["cv"]).split(X, y))
    outputs = [
        getattr(pipeline.fit(X[train], y[train], **{name: weight[train]}), options["method"])(
            X[test]
        )
        for train, test in splits
    ]
    return np.concatenate(outputs)[np.concatenate([test for _, test in splits]).argsort()]


@pytest.mark.parametrize(
    ("name", "k", "scoring"),
    [
        ("SVC", 2, "roc_auc"),
        ("SVC", 3, "f1_macro"),
        ("NuSVC", 2, None),
        ("SVR", 0, "neg_median_absolute_error"),
        ("LinearSVC", 2, "average_precision"),
        ("LinearSVC", 3, "balanced_accuracy"),
    ],
)
def test_scores_are_scikit_learns(name, k, scoring, batches_only):
    X, y = sample(k, seed=1)
    X, y = pd.DataFrame(X).add_prefix("x"), pd.Series(y, index=np.arange(60)[::-1])
    ours, theirs = (
        make_pipeline(StandardScaler(), getattr(each, name)(**EXACT)) for each in (fs, svm)
    )
    expected = selection.cross_validate(theirs, X, y, scoring=scoring)["test_score"]
    assert_allclose(fs.cross_val_score(ours, X, y, scoring=scoring), expected, atol=1e-5)


@pytest.mark.parametrize("n_columns", [5, 300])
@pytest.mark.parametrize("cv", [3, selection.LeaveOneGroupOut()], ids=["stratified", "groups"])
@pytest.mark.parametrize(("model", "k"), MODELS[:3] + MODELS[5:], ids=lambda item: str(item)[:24])
@pytest.mark.filterwarnings("ignore:The groups parameter is ignored")
def test_permutations_are_those_of_separate_fits(model, k, cv, n_columns, batches_only):
    (X, y), pipeline = sample(k, n_columns), make_pipeline(StandardScaler(), model)
    options = {"cv": cv, "groups": GROUPS, "n_permutations": 4}
    options["scoring"] = "roc_auc" if k == 2 else None
    expected = batches_only["permutation_test_score"](pipeline, X, y, **options)
    found = fs.permutation_test_score(pipeline, X, y, **options)
    assert_allclose(np.append(*found[:2]), np.append(*expected[:2]), atol=2e-5)


@pytest.mark.parametrize("model", [LinearSVC(**LINEAR), LinearSVR(**LINEAR)], ids=repr)
def test_linear_models_take_sparse_rows_and_bootstrap_samples(model, batches_only):
    X, y = sample(3 * is_classifier(model), 40)
    X, random = sp.csr_array(X * (X > 2)), np.random.default_rng(0)
    cv = [(random.integers(50, size=50), np.arange(45, 60)) for _ in range(3)]
    expected = batches_only["cross_val_score"](model, X, y, cv=cv)
    assert_allclose(fs.cross_val_score(model, X, y, cv=cv), expected, atol=1e-5)


def test_a_scaler_counts_the_copies_of_a_row(batches_only):
    (X, y), pipeline = sample(0), make_pipeline(StandardScaler(), SVR(**EXACT))
    cv = [(np.arange(90) % 40 // 2, np.arange(40, 60))]
    expected = batches_only["cross_val_score"](pipeline, X, y, cv=cv)
    assert_allclose(fs.cross_val_score(pipeline, X, y, cv=cv), expected, atol=1e-6)


@pytest.mark.parametrize("scaler", [StandardScaler(), MinMaxScaler()], ids=str)
@pytest.mark.parametrize(("unit", "dtype"), [(1e-13, "f4"), (1e-13, "f8"), (1e9, "f8")])
def test_scalers_find_the_same_columns_constant(scaler, unit, dtype, batches_only):
    X, y = sample(2)
    X = np.column_stack([X * unit, np.full(60, 0.1), np.arange(60) == 7]).astype(dtype)
    pipeline, options = make_pipeline(scaler, LinearSVC(**LINEAR)), {"method": "decision_function"}
    expected = batches_only["cross_val_predict"](pipeline, X, y, **options)
    assert_allclose(fs.cross_val_predict(pipeline, X, y, **options), expected, atol=1e-4)


@pytest.mark.parametrize("model", [SVC(C=0.3), SVC(kernel="linear"), LinearSVC()], ids=repr)
def test_equal_rows_tie_whatever_their_labels(model):
    X, y = np.repeat([[0.3, 1.7], [0.9, -0.4]], 30, axis=0), np.arange(60) % 3 == 0
    # Each fold holds out copies of one row, so no ranking is better than chance.
    scores = fs.cross_val_score(model, X, y, cv=selection.KFold(6), scoring="roc_auc")
    assert_array_equal(scores, 0.5)


@pytest.mark.filterwarnings("ignore:F-score is ill-defined")
@pytest.mark.parametrize("size", [12, 400])
@pytest.mark.parametrize(
    ("ours", "theirs", "k", "n_values"),
    [
        (metrics.roc_auc, roc_auc_score, 2, 9),
        (metrics.average_precision, average_precision_score, 2, 9),
        (metrics.f1, f1_score, 2, 2),
        (metrics.f1_macro, partial(f1_score, average="macro"), 4, 5),
    ],
)
def test_scores_of_many_folds_are_scikit_learns(ours, theirs, k, n_values, size):
    random, folds = np.random.default_rng(0), np.arange(size) % 3
    truth, found = np.arange(size) // 3 % k, random.integers(n_values, size=size)
    weight = random.uniform(size=size) * (truth < 3)
    expected = [
        theirs(truth[own], found[own], sample_weight=weight[own])
        for own in folds == np.arange(3)[:, None]
    ]
    assert_allclose(ours(truth, found, weight, folds, 4), [*expected, np.nan], atol=1e-14)


@pytest.mark.parametrize("scoring", ["f1", "average_precision", "matthews_corrcoef"])
@pytest.mark.parametrize("labels", [(0, 1), (-1, 1), (False, True), (1, 2)], ids=str)
def test_the_positive_class_is_scikit_learns(labels, scoring):
    X, y = sample(2)
    model, y = LinearSVC(), np.take(labels, y)
    expected = selection.cross_val_score(model, X, y, scoring=scoring)
    assert_allclose(fs.cross_val_score(model, X, y, scoring=scoring), expected)


@pytest.mark.filterwarnings("ignore")
@pytest.mark.parametrize(
    ("model", "options"),
    [
        (make_pipeline(PCA(2), SVC()), {}),
        (make_pipeline(StandardScaler(), MinMaxScaler(), SVC()), {}),
        (LinearSVC(multi_class="crammer_singer"), {}),
        (SVC(probability=True, random_state=0), {"scoring": "neg_log_loss"}),
        (SVC(), {"scoring": lambda model, X, y: len(model.support_)}),
        (SVC(), {"scoring": "neg_log_loss"}),
        (make_pipeline(StandardScaler(), SVC(kernel="sigmoid", C=10)), {"scoring": "roc_auc"}),
        (make_pipeline(StandardScaler(with_mean="no"), SVC()), {}),
        (SVC(), {"cv": selection.ShuffleSplit(3, train_size=12, test_size=8, random_state=0)}),
        (LinearSVC(), {"cv": selection.KFold(4), "scoring": "roc_auc"}),
        (NuSVC(nu=0.8), {"cv": selection.KFold(4), "error_score": -1}),
    ],
    ids=lambda item: str(item)[:24],
)
def test_other_estimators_and_failed_folds_are_left_to_scikit_learn(model, options):
    X, y = sample(2)
    X, y = X[y.argsort()], np.sort(y)
    y[20] = 1 - y[20]
    try:
        expected = selection.cross_val_score(model, X, y, **options)
    except ValueError:
        with pytest.raises(ValueError, match=r"fits failed|with_mean"):
            fs.cross_val_score(model, X, y, **options)
    else:
        assert_array_equal(fs.cross_val_score(model, X, y, **options), expected)


def test_nu_need_be_feasible_only_in_the_folds():
    X, y = sample(0)[0], np.arange(60) < 10
    cv = [(np.r_[0:5, 10:15], np.r_[5:10, 35:60]), (np.r_[5:10, 35:40], np.r_[0:5, 10:35])]
    expected = selection.cross_val_predict(NuSVC(), X, y, cv=cv)
    assert_array_equal(fs.cross_val_predict(NuSVC(), X, y, cv=cv), expected)


@pytest.mark.parametrize(
    ("cv", "message"), [([([], [0, 1])], "Fold 0 has no training row"), ([], "holds out no row")]
)
def test_a_permutation_test_refuses_empty_folds(cv, message):
    with pytest.raises(ValueError, match=message):
        fs.permutation_test_score(LinearSVR(), *sample(0), cv=cv)


def test_folds_that_stop_early_warn_once_at_the_call():
    with pytest.warns(ConvergenceWarning, match="max_iter") as caught:
        fs.cross_val_score(make_pipeline(StandardScaler(), SVC(max_iter=2)), *sample(2))
    assert [warning.filename for warning in caught] == [__file__]
