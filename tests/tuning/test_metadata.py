"""Splitters, groups and weights, with metadata routing and without."""

import numpy as np
import pytest
from held_out import classes, shuffled, weights
from numpy.testing import assert_allclose
from sklearn import config_context, svm
from sklearn import model_selection as splitters
from sklearn.metrics import make_scorer, roc_auc_score
from sklearn.pipeline import make_pipeline
from sklearn.preprocessing import MaxAbsScaler

from fastsvm import SVCCV

pytestmark = pytest.mark.filterwarnings("ignore:The best .* is on the edge")
X, Y = classes(120, 2)
GROUPS, WEIGHT, CS = np.arange(120) % 6, weights(120), [0.5, 8.0]


@pytest.fixture
def _routing():
    with config_context(enable_metadata_routing=True):
        yield


def auc(metric=roc_auc_score):
    return make_scorer(metric, response_method="decision_function")


def both(cv, scoring, **fit_request):
    search, model = SVCCV(CS, [0.2], cv=cv, scoring=scoring), svm.SVC(gamma=0.2, tol=1e-7)
    for estimator in (search, model) if fit_request else ():
        estimator.set_fit_request(**fit_request)
    return search, splitters.GridSearchCV(model, {"C": CS}, cv=cv, scoring=scoring)


def assert_same_scores(search, peer):
    assert_allclose(search.cv_results_["score"], peer.cv_results_["mean_test_score"], atol=1e-6)


@pytest.mark.parametrize("routing", [False, True])
@pytest.mark.parametrize(
    "cv",
    [
        splitters.StratifiedShuffleSplit(3, train_size=0.5, test_size=0.3, random_state=0),
        splitters.TimeSeriesSplit(3, gap=5),
        splitters.RepeatedStratifiedKFold(n_splits=2, n_repeats=2, random_state=0),
        splitters.PredefinedSplit(np.arange(120) % 3 - 1),
        splitters.GroupShuffleSplit(3, random_state=0),
        splitters.StratifiedGroupKFold(3),
        splitters.LeavePGroupsOut(2),
    ],
    ids=lambda cv: type(cv).__name__,
)
def test_a_splitter_gives_the_scores_of_grid_search(cv, routing):
    groups = {"groups": GROUPS} if "Group" in type(cv).__name__ else {}
    with config_context(enable_metadata_routing=routing):
        assert_same_scores(*(search.fit(X, Y, **groups) for search in both(cv, "roc_auc")))


def test_a_generator_of_splits():
    cv = splitters.KFold(3)
    search, peer = both(cv, "roc_auc")
    assert_same_scores(search.set_params(cv=cv.split(X)).fit(X, Y), peer.fit(X, Y))


@pytest.mark.usefixtures("_routing")
@pytest.mark.parametrize("in_fit", [True, False])
@pytest.mark.parametrize("in_score", [True, "other"])
def test_groups_and_weights_reach_a_search_in_a_cross_validated_pipeline(in_fit, in_score):
    cv, scoring = splitters.GroupKFold(2), auc().set_score_request(sample_weight=in_score)
    params = {"groups": GROUPS, "other": WEIGHT[::-1], "sample_weight": WEIGHT}
    params = {name: params[name] for name in {"groups", "sample_weight", in_score} - {True}}
    if not in_fit and in_score == "other":
        del params["sample_weight"]
    found, expected = (
        splitters.cross_validate(
            make_pipeline(MaxAbsScaler(), search),
            X,
            Y,
            cv=cv,
            scoring=scoring,
            params=params,
            return_estimator=True,
        )
        for search in both(cv, scoring, sample_weight=in_fit)
    )
    assert_allclose(found["test_score"], expected["test_score"])
    for ours, theirs in zip(found["estimator"], expected["estimator"], strict=True):
        assert_same_scores(ours[-1], theirs[-1])


@pytest.mark.usefixtures("_routing")
def test_a_scorer_gets_whatever_it_requests():
    def profit(y, values, price, fee):
        return np.mean(price * np.tanh(values) * (2 * y - 1)) - fee

    search, peer = both(shuffled(True, 3), auc(profit).set_score_request(price=True, fee="cost"))
    given = {"price": WEIGHT.tolist(), "cost": 0.5}
    assert_same_scores(search.fit(X, Y, **given), peer.fit(X, Y, **given))
    assert search.score(X, Y, **given) == pytest.approx(peer.score(X, Y, **given), abs=1e-6)
    with pytest.raises(TypeError, match="prize"):
        search.fit(X, Y, prize=WEIGHT)


@pytest.mark.usefixtures("_routing")
def test_a_number_of_folds_asks_for_groups_and_a_named_score_needs_no_request():
    search = SVCCV(CS, [0.2], cv=3, scoring="roc_auc").set_fit_request(sample_weight=True)
    scoring = auc().set_score_request(sample_weight=True)
    _, peer = both(splitters.StratifiedGroupKFold(3), scoring, sample_weight=True)
    for model in (search, peer):
        make_pipeline(model).fit(X, Y, groups=GROUPS, sample_weight=WEIGHT)
    assert_same_scores(search, peer)


@pytest.mark.usefixtures("_routing")
@pytest.mark.parametrize(("wanted", "n_splits"), [(None, 2), (False, 5)])
def test_a_number_of_folds_yields_to_few_groups_unless_they_are_declined(wanted, n_splits):
    search, cv = SVCCV(CS, [0.2]).set_fit_request(groups=wanted), splitters.LeaveOneGroupOut()
    params = {"groups": GROUPS % 3}
    found = splitters.cross_validate(search, X, Y, cv=cv, params=params, return_estimator=True)
    assert [model.n_splits_ for model in found["estimator"]] == [n_splits] * 3
