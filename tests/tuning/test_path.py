import numpy as np
import pytest
from held_out import classes, targets, weights
from numpy.testing import assert_allclose
from sklearn.base import clone, is_classifier

from fastsvm import SVC, SVR, LinearSVC, LinearSVR, NuSVC, NuSVR, regularization_path


@pytest.mark.parametrize(
    "estimator",
    [
        SVC(),
        SVR(),
        NuSVR(),
        LinearSVC(),
        LinearSVC(loss="hinge"),
        LinearSVC("l1"),
        LinearSVC(multi_class="crammer_singer"),
        LinearSVR(),
    ],
    ids=repr,
)
def test_each_point_is_a_cold_fit_in_the_order_given(estimator):
    X, y = classes() if is_classifier(estimator) else targets()
    Cs, weight = [3, 0.1, 20, 3], weights(90)
    estimator = clone(estimator).set_params(tol=1e-9)
    points = regularization_path(estimator, X, y, Cs, sample_weight=weight)
    assert [point["C"] for point in points] == Cs
    assert not hasattr(estimator, "n_features_in_")
    for point in points:
        model, plain = point["estimator"], clone(estimator).set_params(C=point["C"])
        assert model.get_params() == plain.get_params()
        plain.fit(X, y, weight)
        method = "decision_function" if is_classifier(model) else "predict"
        assert_allclose(getattr(model, method)(X), getattr(plain, method)(X), atol=1e-4)
        assert point["training_score"] == pytest.approx(plain.score(X, y, weight))
        assert [report["dual_objective"] for report in point["optimization"]] == pytest.approx(
            [report["dual_objective"] for report in plain.optimization_report()]
        )


def test_a_repeated_c_costs_nothing():
    first, second = regularization_path(SVR(), *targets(600), [2, 2])
    assert first["estimator"].n_iter_ > second["estimator"].n_iter_ == 0


def test_the_path_may_end_at_the_hard_margin():
    points = regularization_path(SVC(kernel="linear"), [[0.0], [4.0]], [0, 1], [np.inf, 0.01])
    assert_allclose([point["estimator"].coef_[0, 0] for point in points], [0.5, 0.04])


@pytest.mark.parametrize(
    ("estimator", "Cs", "message"),
    [(NuSVC(), [1], "has a C"), (SVC, [1], "has a C"), (SVC(), [], "'Cs'"), (SVC(), [-1], "'Cs'")],
)
def test_bad_input_is_refused(estimator, Cs, message):
    with pytest.raises(ValueError, match=message):
        regularization_path(estimator, *classes(), Cs)
