"""Searches and resampling under the squared losses, against one cold fit for each fold."""

import numpy as np
import pytest
import sklearn.model_selection as selection
from numpy.testing import assert_allclose
from samples import blobs, task

from fastsvm import SVC, SVCCV, SVR, SVRCV, cross_val_predict, io, permutation_test_score

pytestmark = pytest.mark.filterwarnings("ignore:The best .* is on the edge")

CLASSIFIER = SVC(loss="squared_hinge", C=3, gamma=0.3, tol=1e-8)
REGRESSOR = SVR(loss="squared_epsilon_insensitive", C=3, epsilon=8, gamma=0.3, tol=1e-8)
FOLDS = selection.KFold(3, shuffle=True, random_state=0)
both_models = pytest.mark.parametrize("model", [CLASSIFIER, REGRESSOR], ids=["SVC", "SVR"])


def data_for(model):
    """The target is far from standardised, so that a C in the wrong units shows."""
    X, y = task(type(model), 54)
    return X, y if model is CLASSIFIER else 30 * y + 100


@both_models
@pytest.mark.parametrize("cv", [FOLDS, selection.LeaveOneOut()], ids=["folds", "each row"])
def test_held_out_values_are_those_of_separate_fits(model, cv):
    X, y = data_for(model)
    method = "decision_function" if model is CLASSIFIER else "predict"
    expected = selection.cross_val_predict(model, X, y, cv=cv, method=method)
    assert_allclose(cross_val_predict(model, X, y, cv=cv, method=method), expected, atol=1e-6)


@both_models
def test_permuted_scores_are_those_of_separate_fits(model):
    X, y = data_for(model)
    shared = {"cv": FOLDS, "n_permutations": 3, "random_state": 0}
    expected = selection.permutation_test_score(model, X, y, **shared)
    for found, truth in zip(permutation_test_score(model, X, y, **shared), expected, strict=True):
        assert_allclose(found, truth, atol=1e-6)


@both_models
def test_a_search_scores_and_refits_under_its_loss(model):
    X, y = data_for(model)
    shared = {"Cs": [0.1, 3], "gammas": [0.3], "cv": FOLDS, "search": "grid", "tol": 1e-8}
    if model is CLASSIFIER:
        search = SVCCV(loss=model.loss, scoring="roc_auc", **shared)
    else:
        search = SVRCV(loss=model.loss, scoring="neg_mean_squared_error", epsilons=[8], **shared)
    search.fit(X, y)
    expected = selection.GridSearchCV(model, {"C": [0.1, 3]}, scoring=search.scoring, cv=FOLDS)
    expected.fit(X, y)
    assert_allclose(search.cv_results_["mean_test_score"], expected.cv_results_["mean_test_score"])
    assert_allclose(
        search.best_estimator_.dual_coef_, expected.best_estimator_.dual_coef_, atol=1e-6
    )


@pytest.mark.parametrize("search", ["pruned", "fast"])
def test_only_epsilon_follows_the_units_of_the_targets(search):
    X, y = task(SVR, 54)
    model = SVRCV(loss=REGRESSOR.loss, gammas=[0.1], search=search, cv=3)
    tried = model.fit(X, y).cv_results_
    scaled = model.fit(X, 1024 * y).cv_results_
    assert_allclose(scaled["param_C"], tried["param_C"])
    assert_allclose(scaled["param_epsilon"], 1024 * tried["param_epsilon"])
    assert 0 in tried["param_epsilon"] or search == "pruned"


def test_a_table_states_its_best_point_for_the_raw_target():
    X, y = data_for(REGRESSOR)
    X = (X - X.mean(axis=0)) / X.std(axis=0)
    search = SVRCV([0.5, 4], [0.2], [0.3], loss=REGRESSOR.loss, tol=1e-8)
    table = io.TableModel(search).fit(X, y)
    alone = SVR(loss=REGRESSOR.loss, tol=1e-8, **table.best_params_).fit(X, y)
    assert_allclose(table.predict(X), alone.predict(X), atol=1e-5)


def test_probabilities_are_near_the_true_ones():
    """Unit Gaussians that are 0.7 apart in each feature have a logistic posterior."""
    X, y = blobs(500)
    model = SVC(loss="squared_hinge", kernel="linear", probability=True, random_state=0).fit(X, y)
    truth = 1 / (1 + np.exp(-0.7 * (X - 0.35).sum(axis=1)))
    assert np.abs(model.predict_proba(X)[:, 1] - truth).mean() < 0.05


def test_probabilities_come_from_rows_that_were_held_out():
    """A narrow kernel fits random labels, and only held-out rows show that it knows nothing."""
    X, _ = blobs(200)
    y = np.random.RandomState(1).randint(2, size=200)
    model = SVC(loss="squared_hinge", C=10, gamma=1, probability=True, random_state=0).fit(X, y)
    assert model.score(X, y) > 0.9
    assert np.abs(model.predict_proba(X) - 0.5).mean() < 0.15
