"""The L1 penalty, and Crammer and Singer's joint model."""

import numpy as np
import pytest
import scipy.sparse as sp
from linear_oracle import optimum, primal, sample, text_with_times
from numpy.testing import assert_allclose, assert_array_equal
from scipy.optimize import linprog
from sklearn.base import clone
from sklearn.datasets import load_iris, load_wine
from sklearn.exceptions import ConvergenceWarning

from fastsvm import LinearSVC, certify, l1_min_c

JOINT = {"multi_class": "crammer_singer"}


@pytest.mark.parametrize("scales", [[1, 1, 1, 1], [1e-2, 1, 1e2, 1e4]], ids=str)
@pytest.mark.parametrize(
    "intercept", [{}, {"fit_intercept": False}, {"penalize_intercept": False}], ids=str
)
@pytest.mark.parametrize("container", [np.asarray, sp.csr_array])
def test_l1_gap_brackets_the_optimum_of_slsqp(scales, intercept, container):
    X, y = sample(40, 4)
    X, y = (X + 1) * scales, y > 0
    model = LinearSVC(penalty="l1", C=0.2, **intercept).fit(container(X), y)
    best = optimum(model, X, y)
    assert_allclose(primal(model, X, y), best, rtol=1e-7)
    with pytest.warns(ConvergenceWarning):
        (early,) = model.set_params(max_iter=1, tol=1e-12).fit(X, y).optimization_report()
    assert 0 < early["dual_objective"] < best < early["primal_objective"]
    assert_allclose(early["primal_objective"], primal(model, X, y))


def widest_l1_margin(X, y):
    """The least ‖w‖₁ + |b| with no errors, by linear programming."""
    A = np.where(y, 1, -1)[:, None] * np.c_[X, np.ones(len(y))]
    return linprog(np.ones(2 * A.shape[1]), A_ub=np.c_[-A, A], b_ub=-np.ones(len(y))).fun


@pytest.mark.parametrize("C", [1e9, 1e15])
@pytest.mark.parametrize("shape", [(100, 300), (300, 40)], ids=str)
def test_l1_on_separable_data_at_a_huge_cost_is_the_linear_program(shape, C):
    X, y = sample(*shape, noise=0)
    y = y > 0
    model = LinearSVC(penalty="l1", C=C, warm_start=True)
    for rows in (slice(None), slice(None, None, -1)):
        model.fit(X[rows], y[rows])
        assert_allclose(primal(model, X, y), widest_l1_margin(X, y), rtol=model.tol)
    assert certify(model, X[::-1], y[::-1])[0]["converged"]
    weight = np.arange(len(y)) % 2
    model.fit(X[::-1], y[::-1], weight[::-1])
    assert_allclose(primal(model, X, y, weight), widest_l1_margin(X[1::2], y[1::2]), rtol=model.tol)


@pytest.mark.parametrize("container", [np.asarray, sp.csr_array])
def test_l1_with_a_free_intercept_ignores_an_offset(container):
    X, y = sample(300, 4)
    far, y = X + np.array([1.7e9, 0, 0, 0]), y > 0
    model = LinearSVC(penalty="l1", penalize_intercept=False)
    expected = clone(model).fit(X, y).decision_function(X)
    assert_allclose(model.fit(container(far), y).decision_function(far), expected, atol=1e-5)
    assert certify(model, far, y)[0]["converged"]


def test_l1_min_c_is_where_the_first_weight_appears():
    X, y = load_iris(return_X_y=True)
    least = l1_min_c(X, y)
    assert not LinearSVC(penalty="l1", C=least * 0.9999).fit(X, y).coef_.any()
    assert LinearSVC(penalty="l1", C=least * 1.0001).fit(X, y).coef_.any()
    assert_allclose(l1_min_c(X, y, loss="log"), 4 * least)


def joint_primal(model, X, y):
    scores = X @ model.coef_.T + model.intercept_
    own = scores[np.arange(len(y)), y]
    loss = (scores + (np.arange(scores.shape[1]) != y[:, None])).max(axis=1) - own
    return ((model.coef_**2).sum() + (model.intercept_**2).sum()) / 2 + model.C * loss.sum()


@pytest.mark.parametrize("scale", [1.0, 1e4])
def test_two_joint_classes_are_a_hinge_at_twice_the_cost(scale):
    # The two weight vectors are ∓w/2, so the penalty is ‖w‖²/4.
    X, y = sample(2000, 5)
    X, y = X * [1, 1, 1, 1, scale], y > 0
    joint = LinearSVC(tol=1e-8, **JOINT).fit(X, y)
    hinge = LinearSVC(loss="hinge", C=2, tol=1e-10).fit(X, y)
    (report,), best = joint.optimization_report(), primal(hinge, X, y) / 2
    assert_allclose([report["dual_objective"], report["primal_objective"]], best, rtol=2e-8)
    assert_allclose(joint.decision_function(X), hinge.decision_function(X), atol=1e-2)


def test_joint_classes_converge_on_unscaled_data():
    X, y = load_wine(return_X_y=True)
    model = LinearSVC(**JOINT).fit(X, y)
    best = joint_primal(model, X, y)
    assert_allclose(model.optimization_report()[0]["primal_objective"], best)
    with pytest.warns(ConvergenceWarning):
        (early,) = model.set_params(max_iter=5).fit(X, y).optimization_report()
    assert early["dual_objective"] < best < early["primal_objective"]
    assert_allclose(early["primal_objective"], joint_primal(model, X, y))


@pytest.mark.parametrize(
    ("kind", "C"), [("times", 1.0), ("times", 1e-5), ("unscaled", 1.0), ("separable", 1e9)]
)
def test_joint_classes_converge_where_coordinate_descent_crawls(kind, C):
    words, times, _ = text_with_times(200, 2100, 0.01)
    unscaled = sp.csr_array(words * np.logspace(-2, 4, 2100))
    X = {"times": times, "unscaled": unscaled, "separable": sample(60, 100)[0]}[kind]
    y = np.arange(X.shape[0]) % 2 > 0
    joint = LinearSVC(C=C, intercept_scaling=100, **JOINT).fit(X, y)
    hinge = LinearSVC(loss="hinge", C=2 * C, intercept_scaling=100, tol=1e-6).fit(X, y)
    best = primal(hinge, X, y)
    hinge.coef_, hinge.intercept_ = joint.coef_, joint.intercept_
    assert_allclose(primal(hinge, X, y), best, rtol=2 * joint.tol)
    assert joint.optimization_report()[0]["solver"] == "newton"


def test_empty_columns_change_no_joint_model():
    X, y = load_wine(return_X_y=True)
    padded = sp.hstack([X, sp.csr_array((len(y), 1400))], format="csr")
    fits = [LinearSVC(n_jobs=n_jobs, **JOINT).fit(padded, y) for n_jobs in (1, 2)]
    assert_array_equal(fits[0].coef_, fits[1].coef_)
    best = joint_primal(LinearSVC(**JOINT).fit(X, y), X, y)
    assert_allclose(joint_primal(fits[0], padded, y), best, rtol=1e-4)


@pytest.mark.parametrize("form", [{"penalty": "l1"}, JOINT], ids=str)
def test_other_forms_start_warm_and_have_no_box_problem(form):
    X, y = load_iris(return_X_y=True)
    warm = LinearSVC(warm_start=True, **form).fit(X[::2], y[::2]).set_params(C=2).fit(X, y)
    assert_allclose(warm.coef_, LinearSVC(C=2, **form).fit(X, y).coef_, atol=1e-4)
    with pytest.raises(ValueError, match="not of that form"):
        warm.dual_problem()


def test_a_joint_warm_start_survives_new_labels():
    X, _ = sample(700, 6)
    y = X[:, :3].argmax(axis=1)
    warm = LinearSVC(warm_start=True, **JOINT).fit(X, y).fit(X[::-1], y[::-1])
    assert_allclose(
        joint_primal(warm, X, y), joint_primal(LinearSVC(**JOINT).fit(X, y), X, y), rtol=1e-4
    )


@pytest.mark.parametrize("seed", range(6))
def test_joint_classes_converge_on_values_near_1e100(seed):
    X, y = sample(60, 3, seed=seed)
    y = np.digitize(y, [-0.2, 0.8])
    # From a million on, the weights' penalty is nothing.
    values = [joint_primal(LinearSVC(**JOINT).fit(X * s, y), X * s, y) for s in (1e6, 1e100)]
    assert_allclose(*values, rtol=1e-4)
