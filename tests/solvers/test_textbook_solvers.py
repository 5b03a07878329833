"""Platt's SMO and gradient ascent solve the default solver's problem, and report truly."""

import numpy as np
import pytest
import scipy.sparse as sp
from oracle import assert_optimal, assert_report_is_true, gram
from sklearn.datasets import make_blobs, make_circles, make_classification
from sklearn.exceptions import ConvergenceWarning

from fastsvm import SVC, Kernel

pytestmark = pytest.mark.parametrize("solver", ["platt", "gradient"])
X, y = make_classification(120, 5, flip_y=0.1, random_state=0)


def dual(model):
    return [report["dual_objective"] for report in model.optimization_report()]


@pytest.mark.parametrize("C", [1e-4, 1.0, 30.0])
@pytest.mark.parametrize(
    "kernel", ["linear", "poly", "rbf", "laplacian", Kernel("rbf") + 0.1 * Kernel("linear")]
)
def test_reaches_the_default_solvers_optimum(solver, kernel, C):
    model = SVC(C=C, kernel=kernel, tol=1e-6, solver=solver).fit(X, y)
    default = SVC(C=C, kernel=kernel, tol=1e-8).fit(X, y)
    assert_optimal(model, X, y)
    assert dual(model) == pytest.approx(dual(default), rel=1e-7)
    (report,) = model.optimization_report()
    assert report.keys() == default.optimization_report()[0].keys()
    assert report["solver"] == solver


@pytest.mark.parametrize("cache_size", [200, 1e-3])
@pytest.mark.parametrize("form", ["dense", "sparse", "precomputed"])
def test_classes_and_weights_with_or_without_a_stored_matrix(solver, form, cache_size):
    points, labels = make_blobs(90, centers=3, cluster_std=3, random_state=0)
    weight = np.arange(90) % 4
    data = {"dense": points, "sparse": sp.csr_array(points), "precomputed": gram("rbf", points)}
    kernel = "precomputed" if form == "precomputed" else "rbf"
    model = SVC(kernel=kernel, solver=solver, cache_size=cache_size, class_weight={0: 2.0})
    assert_optimal(model.fit(data[form], labels, weight), data[form], labels, weight)


def test_hard_margin_of_two_points_is_their_bisector(solver):
    model = SVC(kernel="linear", C=np.inf, tol=1e-9, solver=solver)
    model.fit([[0.0, 0.0], [2.0, 2.0], [5.0, 4.0]], [0, 1, 1])
    np.testing.assert_allclose(model.coef_, [[0.5, 0.5]], atol=1e-8)
    np.testing.assert_allclose(model.intercept_, [-1], atol=1e-8)
    assert model.support_.tolist() == [0, 1]


@pytest.mark.parametrize("kernel", [Kernel("rbf"), Kernel("poly", degree=2), Kernel("laplacian")])
def test_hard_margin_with_a_kernel(solver, kernel):
    points, labels = make_circles(80, noise=0.05, factor=0.5, random_state=0)
    model = SVC(kernel=kernel, C=np.inf, tol=1e-7, solver=solver).fit(points, labels)
    assert_optimal(model, points, labels)
    assert ((2 * labels - 1) * model.decision_function(points)).min() == pytest.approx(1, abs=1e-6)


@pytest.mark.parametrize("kernel", ["linear", "rbf"])
def test_inseparable_data_has_no_hard_margin(solver, kernel):
    with pytest.raises(ValueError, match="not separable"):
        SVC(kernel=kernel, C=np.inf, solver=solver).fit(np.vstack([X, X[:1]]), [*y, 1 - y[0]])


@pytest.mark.filterwarnings("ignore::sklearn.exceptions.ConvergenceWarning")
@pytest.mark.parametrize("kernel", ["linear", "rbf", "sigmoid"])
@pytest.mark.parametrize("scale", [1e-6, 1.0, 1e4])
def test_every_iterate_is_feasible_and_no_worse_than_the_last(solver, kernel, scale):
    objectives = []
    for max_iter in (1, 2, 5, 20):
        model = SVC(kernel=kernel, gamma=0.5, tol=1e-300, max_iter=max_iter, solver=solver)
        model.fit(scale * X[:119], y[:119])
        assert_report_is_true(model, scale * X[:119], y[:119])
        assert model.n_iter_[0] <= max_iter
        objectives += dual(model)
    assert objectives[0] > 0
    assert np.diff(objectives).min() >= -1e-12 * objectives[-1]


def test_history_climbs_to_the_report(solver):
    model = SVC(solver=solver, history=True).fit(X, y)
    (history,) = model.optimization_history_
    assert len(history) > 3
    assert np.diff(history[:, 1]).min() > -1e-10
    assert history[0, :3] == pytest.approx([0, 0, 2], abs=1e-10)
    assert history[-1, 0] == model.n_iter_[0]


def test_an_indefinite_kernel_ends_at_a_stationary_point(solver):
    assert_optimal(SVC(kernel="sigmoid", gamma=2.0, solver=solver).fit(X, y), X, y)


@pytest.mark.parametrize("limit", [{"tol": 1e-300}, {"max_time": 0.0}])
def test_what_cannot_be_reached_ends_with_a_warning(solver, limit):
    with pytest.warns(ConvergenceWarning):
        model = SVC(solver=solver, **limit).fit(X[:40], y[:40])
    assert_report_is_true(model, X[:40], y[:40])


def test_warm_start_at_the_optimum_takes_no_step(solver):
    model = SVC(solver=solver, warm_start=True, probability=True).fit(X, y)
    assert model.n_iter_[0] > 0
    assert model.fit(X, y).n_iter_[0] == 0


def test_threads_do_not_change_the_result(solver):
    points, labels = make_classification(700, 30, random_state=0)
    models = [SVC(solver=solver, cache_size=1, tol=0.3, n_jobs=n) for n in (1, 3)]
    np.testing.assert_array_equal(*(model.fit(points, labels).dual_coef_ for model in models))
