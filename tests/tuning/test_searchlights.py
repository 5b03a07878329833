"""Searchlights against one cross-validation for each subset."""

import _thread
import threading
import tracemalloc

import numpy as np
import pytest
import scipy.sparse as sp
from numpy.testing import assert_allclose, assert_array_equal
from sklearn import model_selection as selection
from sklearn.linear_model import RidgeClassifier
from sklearn.pipeline import make_pipeline
from sklearn.preprocessing import MinMaxScaler, StandardScaler

from fastsvm import SVC, SVR, LinearSVC, searchlight

SUBSETS = [[0, 1], [2], [5, 3, 4], [1, 6, 7, 0]]
GROUPS = np.arange(48) // 16
BY_GROUP = {"groups": GROUPS, "cv": selection.LeaveOneGroupOut()}


def sample(k=2, shape=(8,)):
    y = np.arange(48) % k
    X = np.random.default_rng(k).normal(size=(48, *shape))
    X[:, 0] += 2 * y.reshape(-1, *[1] * (len(shape) - 1))
    return X, y


@pytest.mark.parametrize(
    ("model", "k", "scoring"),
    [
        (make_pipeline(StandardScaler(), LinearSVC()), 2, "roc_auc"),
        (make_pipeline(MinMaxScaler(), SVC(tol=1e-8)), 3, None),
        (make_pipeline(StandardScaler(), SVC(tol=1e-8)), 8, None),
        (SVC(tol=1e-8), 8, "f1_macro"),
        (LinearSVC(), 4, "f1_weighted"),
        (SVR(tol=1e-8), 5, None),
        (RidgeClassifier(), 2, "roc_auc"),
    ],
    ids=lambda item: str(item)[-20:],
)
def test_each_subset_has_its_own_permutation_test(model, k, scoring):
    X, y = sample(k)
    options = {"scoring": scoring, "n_permutations": 3, "random_state": 5, **BY_GROUP}
    scores, permuted, pvalues = searchlight(model, X, y, SUBSETS, **options)
    tests = [selection.permutation_test_score(model, X[:, each], y, **options) for each in SUBSETS]
    expected, expected_permuted = (np.array([test[part] for test in tests]) for part in (0, 1))
    assert_allclose(scores, expected, atol=1e-6)
    assert_allclose(permuted, expected_permuted.T, atol=1e-6)
    best = expected_permuted.max(axis=0)
    assert_array_equal(pvalues, [(1 + (best > score - 1e-9).sum()) / 4 for score in expected])


def test_subsets_may_be_lists_masks_or_a_sparse_matrix():
    X, y = sample()
    masks = np.array([np.isin(np.arange(8), each) for each in SUBSETS])
    expected = searchlight(SVC(), X, y, SUBSETS)
    for subsets in (masks, sp.lil_matrix(masks), sp.coo_array(masks * 2.0), iter(SUBSETS)):
        assert_array_equal(searchlight(SVC(), X, y, subsets), expected)
    assert_allclose(searchlight(SVC(), sp.csr_array(X), y, SUBSETS), expected)


def test_columns_outside_every_subset_may_be_missing():
    X, y = sample()
    expected = searchlight(SVC(), X, y, SUBSETS)[[0, 2]]
    X[:, [2, 6]] = np.nan
    assert_array_equal(searchlight(SVC(), X, y, SUBSETS[::2]), expected)


def test_an_array_with_times_is_scored_at_each_time_or_window():
    X, y = sample(shape=(3, 4))
    for subsets, windows in ((None, np.arange(4)[:, None]), ([[0, 2], [3]],) * 2):
        expected = [
            selection.cross_val_score(LinearSVC(), X[:, :, each].reshape(48, -1), y).mean()
            for each in windows
        ]
        assert_allclose(searchlight(LinearSVC(), X, y, subsets), expected)


@pytest.mark.parametrize("model", [SVC(), SVC(kernel="linear"), LinearSVC()], ids=repr)
def test_constant_columns_score_by_chance(model):
    X, y = np.tile([0.0, 0.1, 1e4], (48, 1)), np.arange(48) % 4 == 0
    for each in (model, make_pipeline(StandardScaler(), model)):
        assert_array_equal(searchlight(each, X, y, [[0], [1, 2]], scoring="roc_auc"), 0.5)


def test_a_class_that_a_fold_lacks_is_never_its_answer():
    X, y = sample(3)
    y[(y == 2) & (GROUPS > 0)] = 0
    model = LinearSVC(C=1e-3)
    expected = selection.cross_val_score(model, X[:, 1:], y, **BY_GROUP).mean()
    assert_allclose(searchlight(model, X, y, [range(1, 8)], **BY_GROUP), expected)


@pytest.mark.parametrize("model", [SVC(), LinearSVC()], ids=repr)
def test_threads_change_no_score(model):
    X, y = sample()
    one, three = (
        searchlight(model, X, y, SUBSETS, scoring="roc_auc", n_permutations=9, n_jobs=n_jobs)[1]
        for n_jobs in (1, 3)
    )
    assert_array_equal(one, three)


@pytest.mark.parametrize(
    ("subsets", "message"),
    [
        ([[0], []], "Subset 1 is empty"),
        (sp.csr_array(np.eye(3, 8) * [[1], [1], [0]]), "Subset 2 is empty"),
        ([[0], [1], [2, 8]], "Subset 2 has the index 8, and the columns of X are 0 to 7"),
        ([[-1]], "Subset 0 has the index -1"),
        ([[0.5]], "Subset 0 must be a list of positions"),
        ([0, 1], "Subset 0 must be a list of positions"),
        (sp.eye(7), "7 columns, and X has 8"),
        ([], "subsets is empty"),
        (None, "Pass a matrix with subsets"),
    ],
)
def test_bad_subsets_are_named(subsets, message):
    with pytest.raises(ValueError, match=message):
        searchlight(LinearSVC(), *sample(), subsets)


@pytest.mark.filterwarnings("ignore:Only one class")
@pytest.mark.parametrize("model", [LinearSVC(), SVC(), RidgeClassifier()], ids=repr)
def test_a_fold_without_a_score_is_named(model):
    X, y = sample()
    y[GROUPS == 1] = 0
    with pytest.raises(ValueError, match=r"undefined on fold 1\b"):
        searchlight(model, X, y, SUBSETS, scoring="roc_auc", **BY_GROUP)


def test_a_fold_that_trains_on_one_class_is_named():
    X, y = sample()
    y[GROUPS < 2] = 0
    with pytest.raises(ValueError, match="only one class to train on in fold 2"):
        searchlight(LinearSVC(), X, y, SUBSETS, **BY_GROUP)


def test_the_bar_counts_every_score(capsys):
    searchlight(LinearSVC(), *sample(), SUBSETS, n_permutations=2, verbose=True)
    assert "12/12" in capsys.readouterr().err


def test_ctrl_c_ends_a_long_searchlight():
    timer = threading.Timer(0.2, _thread.interrupt_main)
    timer.start()
    with pytest.raises(KeyboardInterrupt):
        searchlight(LinearSVC(), *sample(), SUBSETS * 1000, n_permutations=10_000)
    timer.join()


def test_memory_grows_only_by_the_result():
    X, y = sample()
    peaks = []
    for count in (8, 24):
        tracemalloc.start()
        searchlight(SVC(gamma=1), X, y, np.zeros((count, 1), int), n_permutations=999, **BY_GROUP)
        peaks.append(tracemalloc.get_traced_memory()[1])
        tracemalloc.stop()
    # Each score has 48 held-out values, which must not all be kept.
    assert peaks[1] - peaks[0] < 8 * 16_000 * 8
