"""The instruments on linear estimators."""

import numpy as np
import pytest
import scipy.sparse as sp
from sklearn.base import clone
from sklearn.datasets import load_breast_cancer, make_blobs
from sklearn.exceptions import ConvergenceWarning, NotFittedError

from fastsvm import SVC, SVR, LinearSVC, LinearSVR, PegasosSVC, certify, margin_summary, plot

X, y = make_blobs(150, centers=3, cluster_std=1.5, random_state=0)
WEIGHT = np.arange(150) % 4 / 2
CERTIFIABLE = [
    LinearSVC(),
    LinearSVC(loss="hinge", class_weight="balanced", intercept_scaling=3),
    LinearSVC(loss="hinge", penalize_intercept=False),
    LinearSVC(fit_intercept=False, solver="dual_cd", C=0.01),
    LinearSVC(penalty="l1"),
    LinearSVC(multi_class="crammer_singer"),
    LinearSVR(epsilon=0.2),
    LinearSVR(loss="squared_epsilon_insensitive", epsilon=0.1, penalize_intercept=False),
]


@pytest.mark.parametrize("estimator", [*CERTIFIABLE[3:7], PegasosSVC(random_state=0)], ids=repr)
def test_derivatives_are_those_of_the_hyperplane(estimator):
    with pytest.raises(NotFittedError):
        clone(estimator).decision_gradient(X)
    model = clone(estimator).fit(X, y)
    planes = np.atleast_2d(model.coef_)
    scores = getattr(model, "decision_function", model.predict)(X).reshape(150, -1)
    if hasattr(model, "sparsify"):
        model.sparsify()
    for k, w in enumerate(planes):
        np.testing.assert_array_equal(model.decision_gradient(sp.csr_array(X), k), [w] * 150)
        np.testing.assert_array_equal(model.decision_hessian(X, k), np.zeros((150, 2, 2)))
        np.testing.assert_allclose(model.rkhs_distance(X, k), scores[:, k] / np.linalg.norm(w))
    with pytest.raises(ValueError, match="model must be an int"):
        model.decision_gradient(X, len(planes))


def test_a_flat_hyperplane_has_no_distances():
    with pytest.raises(ValueError, match="norm of w is zero"):
        LinearSVC(penalty="l1", C=1e-6).fit(X, y).rkhs_distance(X)
    for loss in ("hinge", "squared_hinge"):  # here w is 0 but for rounding
        torn = LinearSVC(loss=loss).fit(np.vstack([X, X]), np.concatenate([y == 0, y != 0]))
        with pytest.raises(ValueError, match="norm of w is zero"):
            torn.rkhs_distance(X)


@pytest.mark.parametrize(("x_scale", "y_scale"), [(1e9, 1), (1e-12, 1), (1, 1e-13)])
def test_a_small_hyperplane_is_not_a_flat_one(x_scale, y_scale):
    model = LinearSVR(loss="squared_epsilon_insensitive").fit(x_scale * X, y_scale * y)
    expected = model.predict(x_scale * X) / np.linalg.norm(model.coef_)
    np.testing.assert_allclose(model.rkhs_distance(x_scale * X), expected)


@pytest.mark.parametrize("estimator", CERTIFIABLE, ids=repr)
@pytest.mark.parametrize(("data", "weight"), [(X, None), (sp.csr_array(X), WEIGHT)])
def test_certify_recomputes_the_report_and_refutes_an_edit(estimator, data, weight):
    model = clone(estimator).fit(data, y, weight)
    for found, told in zip(
        certify(model, data, y, weight), model.optimization_report(), strict=True
    ):
        assert found["converged"]
        assert (found["n_iter"], found["solver"]) == (told["n_iter"], told["solver"])
        for name in ("primal_objective", "dual_objective", "kkt_violation"):
            assert found[name] == pytest.approx(told[name], rel=1e-8, abs=1e-8), name
    model.coef_ = 1.5 * model.coef_
    assert {report["stop_reason"] for report in certify(model, data, y, weight)} == {"refuted"}


def test_an_early_stop_still_brackets_the_optimum():
    with pytest.warns(ConvergenceWarning):
        model = LinearSVC(solver="dual_cd", max_iter=1).fit(X, y == 0)
    (found,) = certify(model, X, y == 0)
    optimum = LinearSVC(tol=1e-10).fit(X, y == 0).optimization_report()[0]["primal_objective"]
    assert found["stop_reason"] == "max_iter"
    assert found["dual_objective"] < optimum < found["primal_objective"]


@pytest.mark.parametrize(
    "estimator",
    [*CERTIFIABLE[:3], LinearSVR(), SVC(kernel="linear"), SVR(kernel="linear")],
    ids=repr,
)
@pytest.mark.parametrize(("scale", "offset"), [(1, 0), (1e3, 0), (1, 1e4)])
def test_unscaled_data_is_certified_too(estimator, scale, offset):
    data, labels = load_breast_cancer(return_X_y=True)
    data = scale * data + offset
    (found,) = certify(clone(estimator).fit(data, labels), data, labels)
    assert found["converged"], found


def test_certify_refuses_other_data_and_a_model_without_a_dual():
    with pytest.raises(ValueError, match="not the data"):
        certify(LinearSVC().fit(X, y), X[:50], y[:50])
    with pytest.raises(ValueError, match="keeps no dual"):
        certify(PegasosSVC().fit(X, y), X, y)


@pytest.mark.parametrize(
    ("kind", "expected"), [("ovr", [0.5, -2]), ("crammer_singer", [2.5, -1.5])]
)
def test_margins_with_a_hyperplane_for_each_class(kind, expected):
    model = LinearSVC(multi_class=kind).fit(X, y)
    model.coef_, model.intercept_ = np.array([[1.0, 0], [0, 1], [0, 0]]), np.array([0, 0, -3.0])
    summary = margin_summary(model, [[2.0, -0.5], [2.0, 0.5]], [0, 1])
    np.testing.assert_allclose(summary["margins"], expected)
    assert summary["misclassified"] == 1


def test_plots():
    axes = pytest.importorskip("matplotlib.figure").Figure().subplots(4)
    model = LinearSVC(history=True).fit(X, y)
    assert plot.convergence(model, axes[0]).get_ylabel() == "Relative duality gap"
    assert axes[0].get_legend().get_texts()[2].get_text() == "2 vs the rest"
    assert len(plot.margins(model, X, y, axes[1]).containers) == 3
    assert len(plot.decision_boundary(model, X, y, axes[2]).get_legend().get_texts()) == 5
    joint = LinearSVC(multi_class="crammer_singer", history=True).fit(X, y)
    assert len(plot.convergence(joint, axes[3]).lines) == 2
