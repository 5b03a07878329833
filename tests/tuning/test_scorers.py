"""Scores held against GridSearchCV's, or against the metric of separately fitted folds."""

from contextlib import suppress
from functools import partial

import numpy as np
import pandas as pd
import pytest
import scipy.sparse as sp
from held_out import classes, shuffled, targets, weights
from numpy.testing import assert_allclose
from scipy.stats import spearmanr
from sklearn import metrics, svm
from sklearn import model_selection as splitters
from sklearn.base import clone, is_classifier
from sklearn.metrics import get_scorer, get_scorer_names, make_scorer
from sklearn.metrics.pairwise import rbf_kernel

from fastsvm import SVC, SVCCV, SVR, SVRCV

pytestmark = pytest.mark.filterwarnings(
    "ignore:The best .* is on the edge", "ignore:.* takes no sample_weight"
)
NAMES = np.array(["ham", "spam", "eggs", "toast"])
CS, GAMMA = [0.5, 8.0], 0.2


def search_like(model, scoring, cv):
    shared = {name: v for name, v in model.get_params().items() if name in vars(SVCCV())}
    if is_classifier(model):
        return SVCCV(CS, [GAMMA], cv=cv, scoring=scoring, **shared)
    return SVRCV(CS, [0.1], [GAMMA], "grid", cv=cv, scoring=scoring, **shared)


def assert_like_grid_search(model, scoring, X, y, cv=3, atol=1e-6):
    model = clone(model).set_params(gamma=GAMMA)
    folds = shuffled(is_classifier(model), cv) if isinstance(cv, int) else cv
    peer = splitters.GridSearchCV(model, {"C": CS}, scoring=scoring, cv=folds, error_score="raise")
    search = search_like(model, scoring, cv).fit(X, y)
    expected = peer.fit(X, y).cv_results_["mean_test_score"]
    assert_allclose(search.cv_results_["score"], expected, atol=atol)


@pytest.mark.filterwarnings("ignore::UserWarning", "ignore::FutureWarning")
@pytest.mark.parametrize("k", [2, 3, None])
def test_every_named_score_of_one_weighted_fold_is_that_of_a_separate_fit(k):
    """With one fold there is no difference between pooling and averaging."""
    X, y = classes(k=k) if k else targets()
    y, weight, train, test = y if k else y + 9, weights(90), np.arange(50), np.arange(50, 90)
    model = SVC(probability=True, random_state=0) if k else SVR()
    fits = [clone(model).set_params(C=C, gamma=GAMMA) for C in CS]
    fits = [fit.fit(X[train], y[train], weight[train]) for fit in fits]
    applied = 0
    for name in get_scorer_names():
        scores = [partial(get_scorer(name), fit, X[test], y[test]) for fit in fits]
        try:
            expected = [score() for score in scores]
        except (ValueError, AttributeError):
            continue
        with suppress(TypeError, ValueError):  # it takes no weights
            expected = [score(sample_weight=weight[test]) for score in scores]
        if k or not name.endswith("_score") or name.startswith("d2"):
            found = search_like(model, name, [(train, test)]).fit(X, y, weight).cv_results_
            assert_allclose(found["score"], expected, atol=1e-4, err_msg=name)
            applied += 1
    assert applied >= (35 if k else 12)


def partial_auc(y, values):
    return metrics.roc_auc_score(y, values, max_fpr=0.3)


def own_precision(y, values):
    return metrics.average_precision_score(y, values, pos_label="spam")


EITHER = ("predict_proba", "decision_function")


@pytest.mark.parametrize(
    ("k", "scoring"),
    [
        (2, "roc_auc"),
        (2, make_scorer(partial_auc, response_method=EITHER)),
        (2, make_scorer(metrics.average_precision_score, response_method=EITHER, pos_label="ham")),
        (3, "average_precision"),
    ],
    ids=str,
)
def test_rankings_are_averaged_as_scikit_learn_averages_them(k, scoring):
    X, y = classes(k=k)
    y = NAMES[y] if k == 2 else y
    peer = splitters.GridSearchCV(
        svm.SVC(gamma=GAMMA, tol=1e-7), {"C": CS}, scoring=scoring, cv=shuffled(True)
    )
    found = SVCCV(CS, [GAMMA], scoring=scoring).fit(X, y).cv_results_["score"]
    assert_allclose(found, peer.fit(X, y).cv_results_["mean_test_score"])


@pytest.mark.parametrize("scoring", ["roc_auc_ovr", "roc_auc_ovo_weighted"])
def test_rankings_by_probability_are_averaged(scoring):
    X, y = classes()
    assert_like_grid_search(SVC(probability=True, random_state=0), scoring, X, NAMES[y])


def test_a_metric_of_ones_own_gets_the_shape_of_decisions_that_was_asked_for():
    scoring = make_scorer(lambda y, f: f[:, 5].std(), response_method="decision_function")
    assert_like_grid_search(SVC(decision_function_shape="ovo"), scoring, *classes(k=4))


def test_a_rank_correlation_is_averaged():
    scoring = make_scorer(lambda y, predicted: spearmanr(y, predicted)[0])
    assert_like_grid_search(SVR(), scoring, *targets())


@pytest.mark.filterwarnings("ignore::sklearn.exceptions.UndefinedMetricWarning")
@pytest.mark.parametrize(
    "scoring",
    [
        "roc_auc",
        make_scorer(metrics.average_precision_score, response_method=EITHER, pos_label="spam"),
        make_scorer(partial_auc, response_method=EITHER),
        make_scorer(own_precision, response_method=EITHER),
        lambda model, X, y: own_precision(y, model.decision_function(X)),
    ],
)
def test_a_fold_that_cannot_be_ranked_is_named(scoring):
    X, y = classes(k=2)
    odd, even, ham = np.arange(1, 90, 2), np.arange(0, 90, 2), np.flatnonzero(y == 0)[:7]
    search = SVCCV(CS, [GAMMA], cv=[(odd, even), (even, ham)], scoring=scoring)
    with pytest.raises(ValueError, match="fold 1, which holds out 7 rows and none of class 'spam'"):
        search.fit(X, NAMES[y])


@pytest.mark.parametrize("scoring", ["roc_auc_ovr", "average_precision"])
def test_a_ranking_of_many_classes_names_the_one_that_a_fold_lacks(scoring):
    X, y = classes(k=4)
    cv = [(np.arange(90), np.flatnonzero(y != 1))]
    with pytest.raises(ValueError, match=r"fold 0, .* none of class 1"):
        SVCCV(CS, [GAMMA], cv=cv, scoring=scoring, probability=True).fit(X, y)


@pytest.mark.parametrize(
    ("scoring", "metric"),
    [
        ("f1_macro", partial(metrics.f1_score, average="macro")),
        (make_scorer(lambda y, found: len(set(found[y == found]))), lambda y, found: 3),
    ],
)
def test_scores_of_classes_are_pooled_so_that_one_row_can_be_a_fold(scoring, metric):
    (X, y), cv = classes(40), splitters.LeaveOneOut()
    found = splitters.cross_val_predict(svm.SVC(C=8, gamma=GAMMA, tol=1e-7), X, y, cv=cv)
    search = SVCCV([8], [GAMMA], cv=cv, scoring=scoring).fit(X, y)
    assert search.best_score_ == pytest.approx(metric(y, found))


@pytest.mark.filterwarnings("ignore:Number of classes in training fold")
def test_log_loss_with_a_class_that_one_fold_never_trains_on_and_the_others_never_hold_out():
    X, y = classes()
    y[:2], cv, common = 3, splitters.KFold(3), {"probability": True, "random_state": 0}
    model = SVC(C=2, gamma=GAMMA, **common)
    found = splitters.cross_val_predict(model, X, y, cv=cv, method="predict_proba")
    search = SVCCV([2], [GAMMA], cv=cv, scoring="neg_log_loss", **common).fit(X, y)
    assert search.best_score_ == pytest.approx(-metrics.log_loss(y, found), abs=1e-4)


def test_log_loss_with_a_class_that_is_never_held_out():
    X, y = classes()
    train, test, common = np.arange(50), 50 + np.flatnonzero(y[50:]), {"probability": True}
    model = SVC(C=2, gamma=GAMMA, random_state=0, **common).fit(X[train], y[train])
    expected = np.log(model.predict_proba(X[test])[np.arange(len(test)), y[test]]).mean()
    search = SVCCV([2], [GAMMA], cv=[(train, test)], scoring="neg_log_loss", **common)
    assert search.set_params(random_state=0).fit(X, y).best_score_ == pytest.approx(expected, 1e-4)


def by_rows_and_size(model, X, y):
    first = X.iloc[:, 0] if hasattr(X, "iloc") else sp.csr_array(X)[:, [0]].toarray()[:, 0]
    return np.mean(np.abs(first) * (model.predict(X) >= y)) - len(model.support_) / 100


@pytest.mark.parametrize("form", [np.asarray, sp.coo_array, pd.DataFrame, np.ndarray.tolist])
@pytest.mark.parametrize(
    ("model", "data"), [(SVC(), classes), (SVR(), targets)], ids=["SVC", "SVR"]
)
def test_a_function_gets_a_real_model_and_the_real_rows(model, data, form):
    X, y = data()
    assert_like_grid_search(model, by_rows_and_size, form(X), y)


def test_a_function_gets_a_precomputed_kernels_training_columns():
    X, y = classes()
    assert_like_grid_search(SVC(kernel="precomputed"), by_rows_and_size, rbf_kernel(X), y)


def test_a_metric_can_look_rows_up_by_the_index_of_y():
    X, y = targets()
    scoring = make_scorer(lambda y, predicted: np.mean(y.index * (y - predicted)))
    assert_like_grid_search(SVR(), scoring, X, pd.Series(y, np.arange(90)[::-1]), atol=1e-4)


@pytest.mark.parametrize("k", [2, 3])
def test_a_function_scores_folds_that_lack_a_class(k):
    X, y = classes(k=k)
    X, y, cv = X[np.argsort(y)], np.sort(y), splitters.KFold(2)
    common = {"cv": cv, "class_weight": {0: 3}}
    search = SVCCV(CS, [GAMMA], scoring=lambda model, X, y: model.score(X, y), **common)
    expected = SVCCV(CS, [GAMMA], scoring="accuracy", **common).fit(X, y).cv_results_["score"]
    assert_allclose(search.fit(X, y).cv_results_["score"], expected)


def test_a_scorer_that_takes_no_weights_is_warned_of():
    with pytest.warns(UserWarning, match="neg_max_error.* takes no sample_weight"):
        search_like(SVR(), "neg_max_error", 3).fit(*targets(), weights(90))


def test_points_at_which_a_score_is_undefined_are_passed_over():
    X, y = targets()
    search = SVRCV([1e-3, 30], [0.1], [GAMMA], "grid", scoring="neg_mean_poisson_deviance")
    with pytest.warns(UserWarning, match="NaN at 1 of 2 points.* strictly positive"):
        search.fit(X, np.maximum(y, 0))
    assert search.best_params_["C"] == 1e-3


def test_several_scores_are_refused():
    with pytest.raises(TypeError, match=r"the scores \['a', 'b'\], and a search chooses by one"):
        SVCCV(scoring=lambda *_: {"a": 1, "b": 2}).fit(*classes())


@pytest.mark.parametrize("weight", [None, weights(90)], ids=["plain", "weighted"])
@pytest.mark.parametrize("cv", [3, splitters.TimeSeriesSplit(2)], ids=str)
def test_balanced_weights_are_scored_by_balanced_accuracy(cv, weight):
    search = SVCCV(CS, [GAMMA], cv=cv, class_weight="balanced")
    named = clone(search).set_params(scoring="balanced_accuracy")
    found, expected = (s.fit(*classes(), weight).cv_results_["score"] for s in (search, named))
    assert_allclose(found, expected)
