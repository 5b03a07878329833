"""The squared losses of SVC and SVR, against closed forms, the oracle and other solvers."""

import pickle

import numpy as np
import oracle
import pytest
import scipy.sparse as sp
import sklearn.svm
from numpy.testing import assert_allclose, assert_array_equal
from samples import BLOCKED, ONE_BLOCK, blobs, both_sizes, scores, task, updates
from sklearn.base import clone
from sklearn.exceptions import ConvergenceWarning

from fastsvm import SVC, SVR, LocalSVC, LocalSVR, certify, io, margin_summary, regularization_path

HINGE, TUBE = "squared_hinge", "squared_epsilon_insensitive"
both_estimators = pytest.mark.parametrize("estimator", [SVC, SVR])


def squared(estimator, **parameters):
    return estimator(loss=HINGE if estimator is SVC else TUBE, **parameters)


def some_weights(n):
    return np.random.RandomState(3).randint(0, 4, n).astype(float)


def assert_certified(model, X, y, weight=None):
    """The report is true, and `certify` finds the oracle's figures too."""
    audits = oracle.assert_optimal(model, X, y, weight)
    for report, truth in zip(certify(model, X, y, weight), audits, strict=True):
        assert report["converged"]
        assert report["dual_objective"] == pytest.approx(truth.dual_objective, rel=1e-9)
        assert report["primal_objective"] == pytest.approx(truth.primal_objective, rel=1e-9)


def test_two_points_have_the_solution_found_by_hand():
    """At ±1 the primal is w²/2 + 2C(1 − w)², which is least at w = 4C / (1 + 4C)."""
    X, y = [[-1.0], [1.0]], [0, 1]
    model = SVC(kernel="linear", loss=HINGE, C=1).fit(X, y)
    assert_allclose([model.coef_.item(), model.intercept_.item()], [0.8, 0], atol=1e-12)
    assert model.optimization_report()[0]["primal_objective"] == pytest.approx(0.4)
    summary = margin_summary(model, X, y)
    assert (summary["inside"], summary["on"]) == (2, 0)


@both_sizes
def test_without_a_tube_it_is_kernel_ridge_regression_with_an_intercept(n):
    X, y = task(SVR, n)
    Y, Cs, weight = np.column_stack([y, 50 * X[:, 1] ** 2]), [3.0, 0.2], some_weights(n) + 0.5
    model = SVR(loss=TUBE, C=Cs, epsilon=0, gamma=0.3, tol=1e-9).fit(X, Y, weight)
    K, ones = oracle.gram("rbf", X, gamma=0.3), np.ones((n, 1))
    for target, C, predicted in zip(Y.T, Cs, model.predict(X).T, strict=True):
        system = np.block([[K + np.diag(0.5 / (C * weight)), ones], [ones.T, 0]])
        *beta, bias = np.linalg.solve(system, np.append(target, 0))
        assert_allclose(predicted, K @ beta + bias, atol=1e-7)


@both_sizes
@both_estimators
def test_a_linear_kernel_gives_the_model_of_liblinear(estimator, n):
    """LIBLINEAR penalises its intercept, which a large scaling all but frees."""
    X, y = task(estimator, n)
    model = squared(estimator, kernel="linear", C=0.5, tol=1e-8).fit(X, y)
    shared = {"loss": model.loss, "C": 0.5, "dual": False, "tol": 1e-12, "intercept_scaling": 100}
    if estimator is SVC:
        expected = sklearn.svm.LinearSVC(**shared).fit(X, y)
    else:
        expected = sklearn.svm.LinearSVR(epsilon=model.epsilon, **shared).fit(X, y)
    assert_allclose(scores(model, X), scores(expected, X), atol=1e-4)


@both_sizes
@both_estimators
@pytest.mark.parametrize("form", ["dense", "sparse", "float32", "precomputed", "duplicates"])
def test_weighted_fits_are_optimal_on_any_form_of_data(estimator, n, form):
    X, y = task(estimator, n)
    weight, copies = some_weights(n), np.arange(n) % (n - 20)
    if form == "duplicates":
        X, y = X[copies], y[copies]
    forms = {"sparse": sp.csr_array, "float32": np.float32, "precomputed": lambda X: X @ X.T}
    X = forms.get(form, np.asarray)(X)
    model = squared(estimator, C=2, kernel=form if form == "precomputed" else "rbf")
    assert_certified(model.fit(X, y, weight), X, y, weight)
    assert weight[model.support_].all()


@both_estimators
def test_tiny_weights_reach_the_optimum(estimator):
    """A row of tiny weight has a ridge that would round all the kernel's values away."""
    X, y = task(estimator, BLOCKED)
    weight = np.resize([1e-300, 1, 1], BLOCKED)
    assert_certified(squared(estimator).fit(X, y, weight), X, y, weight)


@pytest.mark.parametrize("multi_class", ["ovo", "ovr"])
@pytest.mark.parametrize("class_weight", ["balanced", {0: 0.0, 1: 3.0}], ids=str)
def test_class_weights_multiply_the_costs(multi_class, class_weight):
    X, y = blobs(100, classes=3)
    model = SVC(loss=HINGE, multi_class=multi_class, class_weight=class_weight, probability=True)
    model.fit(X, y)
    assert all(report["converged"] for report in certify(model, X, y))
    if multi_class == "ovo" or class_weight == "balanced":  # the oracle needs both sides
        oracle.assert_optimal(model, X, y)
    assert_allclose(model.predict_proba(X).sum(axis=1), 1)


def test_each_label_has_its_own_optimal_model():
    X, _ = blobs(ONE_BLOCK)
    labels = (X[:, :2] > 0.8).astype(int)
    assert_certified(SVC(loss=HINGE, class_weight="balanced").fit(X, labels), X, labels)


@both_estimators
def test_a_fit_that_is_cut_short_reports_its_true_gap(estimator):
    X, y = task(estimator, BLOCKED)
    with pytest.warns(ConvergenceWarning):
        model = squared(estimator, max_iter=40).fit(X, y)
    (truth,) = oracle.assert_report_is_true(model, X, y)
    (report,) = certify(model, X, y)
    assert not report["converged"]
    assert report["primal_objective"] == pytest.approx(truth.primal_objective, rel=1e-9)


@both_estimators
def test_the_optimum_of_one_loss_is_refuted_under_the_other(estimator):
    X, y = task(estimator, ONE_BLOCK)
    losses = [estimator().loss, squared(estimator).loss]
    for fitted, claimed in (losses, losses[::-1]):
        model = estimator(loss=fitted).fit(X, y).set_params(loss=claimed)
        assert certify(model, X, y)[0]["stop_reason"] == "refuted"


@both_estimators
def test_the_textbook_dual_has_a_diagonal_and_no_upper_bound(estimator, tmp_path):
    X, y = task(estimator, ONE_BLOCK)
    weight = some_weights(len(y))
    model = squared(estimator, C=2, gamma=0.3, tol=1e-9).fit(X, y, weight)
    io.save(model, tmp_path / "model", training_record=True)
    dual = io.load(tmp_path / "model").dual_problem()
    alpha, signs, rows = dual["alpha"], dual["signs"], dual["indices"]
    assert_array_equal(dual["upper"], np.where(weight[rows] > 0, np.inf, 0))
    assert_allclose(dual["diagonal"] * 4 * weight[rows], weight[rows] > 0)
    Q = np.outer(signs, signs) * oracle.gram("rbf", X[rows], gamma=0.3) + np.diag(dual["diagonal"])
    slopes = Q @ alpha + dual["linear_term"] + signs * model.intercept_
    assert_allclose(slopes[alpha > 0], 0, atol=1e-8)
    assert slopes[dual["upper"] > 0].min() > -1e-8
    assert_certified(pickle.loads(pickle.dumps(model)), X, y, weight)


@both_estimators
def test_an_infinite_cost_leaves_no_loss_to_square(estimator):
    X, y = task(estimator, 40)
    weight = some_weights(40)
    model = squared(estimator, C=np.inf, gamma=1).fit(X, y, weight)
    plain = estimator(C=np.inf, gamma=1).fit(X, y, weight)
    assert_array_equal(scores(model, X), scores(plain, X))
    assert certify(model, X, y, weight)[0]["converged"]
    assert not model.dual_problem()["diagonal"].any()


@both_sizes
@both_estimators
def test_warm_starts_reach_the_optimum_across_costs_losses_and_kernels(estimator, n):
    X, y = task(estimator, n)
    model = estimator(warm_start=True).fit(X, y)
    loss = squared(estimator).loss
    changes = [{"loss": loss}, {"C": 1e-3}, {"C": 10, "gamma": 1.0}, {"loss": model.loss, "C": 1}]
    for change in changes:
        oracle.assert_optimal(model.set_params(**change).fit(X, y), X, y)


@pytest.mark.parametrize(
    "model", [SVC(loss=HINGE), SVC(), SVR()], ids=["squared hinge", "hinge", "tube"]
)
@pytest.mark.parametrize("C", [1e9, 1e12])
def test_a_warm_start_at_a_far_larger_cost_keeps_its_digits(model, C):
    X, y = task(type(model), 40)
    model = clone(model).set_params(C=0.1, warm_start=True).fit(X, y)
    assert certify(model.set_params(C=C, gamma=1).fit(X, y), X, y)[0]["converged"]


@both_estimators
def test_a_path_takes_fewer_updates_than_cold_fits(estimator):
    X, y = task(estimator, BLOCKED)
    path = regularization_path(squared(estimator), X, y, [1.0, 1.1])
    model = path[-1]["estimator"]
    oracle.assert_optimal(model, X, y)
    assert updates(model) < updates(clone(model).fit(X, y))


@pytest.mark.parametrize(
    "model", [LocalSVC(40, loss=HINGE, tune=True), LocalSVR(40, loss=TUBE)], ids=["SVC", "SVR"]
)
def test_the_cells_of_a_local_model_are_optimal(model):
    X, y = task(SVC if model.loss == HINGE else SVR, ONE_BLOCK)
    model = clone(model).fit(X, y)
    assert {cell.loss for cell in model.estimators_} == {model.loss}
    assert all(report["converged"] for report in certify(model, X, y))


def test_the_linear_solvers_take_over_where_rounding_hides_the_ridge():
    X, y = task(SVR, ONE_BLOCK)
    X = X * [1, 1e3, 1e6, 1e9]
    model = SVR(kernel="linear", loss=TUBE, epsilon=0, C=2).fit(X, y)
    assert model.converged_
    # Ridge regression is least squares with a row added for each weight.
    design = np.block([[X, np.ones((len(X), 1))], [np.eye(4) / 2, np.zeros((4, 1))]])
    design /= np.abs(design).max(axis=0)
    fitted = design @ np.linalg.lstsq(design, np.append(y, np.zeros(4)), rcond=None)[0]
    assert_allclose(model.predict(X), fitted[: len(X)], atol=1e-3)


@both_sizes
@both_estimators
def test_an_indefinite_kernel_is_refused_once_it_outweighs_the_ridge(estimator, n):
    X, y = task(estimator, n)
    K = -oracle.gram("rbf", X)  # no eigenvalue is below −n
    oracle.assert_optimal(squared(estimator, kernel="precomputed", C=0.4 / n).fit(K, y), K, y)
    with pytest.raises(ValueError, match="the kernel is indefinite"):
        squared(estimator, kernel="precomputed", C=100).fit(K, y)


@pytest.mark.parametrize("solver", ["platt", "gradient"])
@pytest.mark.parametrize("estimator", [SVC, LocalSVC])
def test_the_textbook_solvers_refuse_the_squared_hinge(estimator, solver):
    with pytest.raises(ValueError, match='solves only loss="hinge"'):
        estimator(loss=HINGE, solver=solver).fit(*blobs(20))
