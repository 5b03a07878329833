"""The kernel estimators inside scikit-learn's own machinery."""

import pickle

import joblib
import numpy as np
import oracle
import pandas as pd
import pytest
import sklearn
import sklearn.svm
from numpy.testing import assert_allclose, assert_array_equal
from samples import ESTIMATORS, blobs, every_estimator, scores, task
from sklearn.calibration import CalibratedClassifierCV
from sklearn.ensemble import AdaBoostClassifier, BaggingClassifier
from sklearn.feature_selection import RFE
from sklearn.model_selection import GridSearchCV, cross_val_score, cross_validate
from sklearn.multiclass import OneVsRestClassifier
from sklearn.pipeline import make_pipeline
from sklearn.preprocessing import StandardScaler
from sklearn.utils import estimator_checks
from sklearn.utils.estimator_checks import parametrize_with_checks

from fastsvm import SVC, NuSVC, NuSVR

EQUIVALENCE = [f"check_sample_weight_equivalence_on_{form}_data" for form in ("dense", "sparse")]


def expected_failures(estimator):
    infeasible = ["check_class_weight_classifiers", *EQUIVALENCE] * isinstance(estimator, NuSVC)
    return dict.fromkeys(infeasible, "nu=0.5 has no solution at its class totals")


@parametrize_with_checks(
    [estimator() for estimator in ESTIMATORS], expected_failed_checks=expected_failures
)
def test_scikit_learn_checks(estimator, check):
    check(estimator)


@pytest.mark.parametrize("name", EQUIVALENCE)
def test_nu_svc_passes_the_weight_checks_at_a_feasible_nu(name):
    """Two of their classes total 3 and 14, with or without weights, so nu can be 6/17."""
    getattr(estimator_checks, name)("NuSVC", NuSVC(nu=0.35))


@every_estimator
def test_takes_every_parameter_of_scikit_learn_with_its_default(estimator):
    theirs = getattr(sklearn.svm, estimator.__name__)().get_params()
    estimator(**theirs).fit(*task(estimator, 20))
    theirs.pop("probability", None)
    assert theirs.items() <= estimator().get_params().items()


WRAPPERS = {
    "pipeline": lambda svc: make_pipeline(StandardScaler(), svc),
    "search": lambda svc: GridSearchCV(svc, {"C": [0.01, 1]}, cv=3),
    "calibrated": lambda svc: CalibratedClassifierCV(svc, cv=3),
    "one-vs-rest": OneVsRestClassifier,
    "bagging": lambda svc: BaggingClassifier(svc, n_estimators=3, random_state=0),
    "boosting": lambda svc: AdaBoostClassifier(svc.set_params(C=100), n_estimators=3),
    "elimination": lambda svc: RFE(svc.set_params(kernel="linear"), n_features_to_select=2),
}


@pytest.mark.parametrize("wrap", WRAPPERS.values(), ids=WRAPPERS)
def test_meta_estimators_predict_as_with_scikit_learn(wrap):
    X, y = blobs(90, classes=3)
    ours, theirs = (wrap(svc(gamma=0.3, tol=1e-7)).fit(X, y) for svc in (SVC, sklearn.svm.SVC))
    assert_array_equal(ours.predict(X), theirs.predict(X))


def test_a_precomputed_kernel_is_split_both_ways_and_bagged_by_weight():
    X, y = blobs(90)
    K = oracle.gram("rbf", X, gamma=0.3)
    expected = cross_val_score(SVC(gamma=0.3), X, y)
    assert_array_equal(cross_val_score(SVC(kernel="precomputed"), K, y), expected)
    by_name, by_function = (
        BaggingClassifier(SVC(kernel=kernel, gamma=1.0), random_state=0).fit(X, y)
        for kernel in ("rbf", lambda a, b: oracle.gram("rbf", a, b))
    )
    assert_allclose(by_function.decision_function(X), by_name.decision_function(X), atol=1e-8)


def test_metadata_routing_delivers_the_weights():
    X, y = blobs(60)
    weight, train = 1.0 + np.arange(60) % 3, np.arange(40)
    with sklearn.config_context(enable_metadata_routing=True):
        svc = SVC().set_fit_request(sample_weight=True).set_score_request(sample_weight=False)
        cv, params = [(train, np.arange(40, 60))], {"sample_weight": weight}
        result = cross_validate(svc, X, y, cv=cv, params=params, return_estimator=True)
    oracle.assert_optimal(result["estimator"][0], X[train], y[train], weight[train])


@every_estimator
def test_data_frames_keep_their_column_names(estimator):
    X, y = task(estimator, 40)
    frame = pd.DataFrame(X, columns=list("abcd"))
    model = estimator().fit(frame, pd.Series(y))
    assert_array_equal(scores(model, frame), scores(estimator().fit(X, y), X))
    with pytest.raises(ValueError, match="feature names"):
        model.predict(frame[list("dcba")])
    assert not hasattr(model.fit(X, y), "feature_names_in_")


def test_a_model_predicts_from_a_pickle_and_from_a_read_only_map(tmp_path):
    X, y = blobs(90, classes=3)
    model = SVC(probability=True, warm_start=True).fit(X, y)
    joblib.dump((model, X), tmp_path / "model")
    mapped, mapped_X = joblib.load(tmp_path / "model", mmap_mode="r")
    for loaded in (mapped, pickle.loads(pickle.dumps(model))):
        assert_array_equal(loaded.predict_proba(mapped_X), model.predict_proba(X))
        oracle.assert_optimal(loaded.set_params(C=2).fit(mapped_X, y), X, y)


def test_predictions_follow_the_fitted_attributes_and_not_the_parameters():
    X, y = task(NuSVR, 40)
    model = NuSVR(kernel="linear").fit(X, y)
    before = model.predict(X)
    assert_allclose(X @ model.coef_[0] + model.intercept_, before)
    model.set_params(kernel="rbf")
    model.dual_coef_, model.intercept_ = 2 * model.dual_coef_, 2 * model.intercept_
    assert_allclose(model.predict(X), 2 * before)


def test_a_callable_kernel_takes_any_objects():
    def shared_letters(texts, others):
        return np.array([[len(set(a) & set(b)) for b in others] for a in texts])

    model = SVC(kernel=shared_letters).fit(["ab", "abc", "xy", "xyz"], [0, 0, 1, 1])
    assert_array_equal(model.predict(["ba", "zy"]), [0, 1])
