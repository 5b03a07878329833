"""Every solver and loss, against the oracle and against each other."""

import warnings

import numpy as np
import pytest
import scipy.sparse as sp
from linear_oracle import assert_certified, optimum, primal, sample, text_with_times
from numpy.testing import assert_allclose, assert_array_equal
from sklearn.base import clone
from sklearn.exceptions import ConvergenceWarning

from fastsvm import LinearSVC, LinearSVR

MODELS = [
    LinearSVC(loss="hinge"),
    LinearSVC(),
    LinearSVR(epsilon=0.2),
    LinearSVR(),
    LinearSVR(loss="squared_epsilon_insensitive", epsilon=0.2),
]
INTERCEPTS = [{}, {"fit_intercept": False}, {"penalize_intercept": False}, {"intercept_scaling": 3}]
each_model = pytest.mark.parametrize("model", MODELS, ids=repr)
each_intercept = pytest.mark.parametrize("intercept", INTERCEPTS, ids=str)


def variant(model, **parameters):
    return clone(model).set_params(**parameters)


def target(model, y):
    return y > 0 if isinstance(model, LinearSVC) else y


@each_model
@each_intercept
@pytest.mark.parametrize("solver", ["auto", "dual_cd", "newton", "interior_point"])
def test_each_solver_proves_its_optimum(model, intercept, solver):
    X, y = sample()
    weight = np.random.default_rng(1).integers(0, 3, len(y))
    model = variant(model, solver=solver, tol=1e-6, max_iter=10**5, **intercept)
    assert_certified(model.fit(X, target(model, y), weight), X, target(model, y), weight)
    assert solver in ("auto", model.optimization_report()[0]["solver"])


@each_model
@each_intercept
@pytest.mark.parametrize("solver", ["auto", "newton", "interior_point"])
def test_unscaled_features_make_no_difference(model, intercept, solver):
    X, y = sample(3000, 12)
    X = X * np.logspace(-2, 5, 12) + np.logspace(0, 4, 12)
    model = variant(model, solver=solver, **intercept)
    assert_certified(model.fit(X, target(model, y)), X, target(model, y))
    assert model.n_iter_ < 100


@each_model
@each_intercept
def test_small_problems_end_at_the_optimum_of_slsqp(model, intercept):
    X, y = sample(30, 3)
    model = variant(model, **intercept).fit(X, target(model, y))
    assert_allclose(
        primal(model, X, target(model, y)), optimum(model, X, target(model, y)), rtol=1e-8
    )


@pytest.mark.parametrize("C", [0.01, 10.0])
def test_two_points_have_their_closed_forms(C):
    X, y = [[-2.0], [2.0]], [0, 1]
    # ½w² + 2C·max(0, 1 − 2w), and the same with the hinge squared.
    assert_allclose(LinearSVC(loss="hinge", C=C).fit(X, y).coef_, [[min(4 * C, 0.5)]])
    assert_allclose(LinearSVC(C=C).fit(X, y).coef_, [[8 * C / (1 + 16 * C)]])
    # |w| + 2C·(1 − 2w)².
    assert_allclose(LinearSVC(penalty="l1", C=C).fit(X, y).coef_, [[max(0, 0.5 - 1 / (16 * C))]])


def test_squared_loss_without_a_tube_is_ridge_regression():
    X, y = sample(2000, 40)
    A = np.c_[X, np.ones(len(y))]
    ridge = np.linalg.solve(A.T @ A + np.eye(41) / 6, A.T @ y)
    model = LinearSVR(loss="squared_epsilon_insensitive", C=3).fit(X, y)
    assert_allclose(np.r_[model.coef_, model.intercept_], ridge, atol=1e-12)


HOSTILE = {
    "unix time": lambda X: X * [1e6, 1, 1] + [1.7e9, 0, 0],
    "one second of unix time": lambda X: X + np.array([1.7e9, 0, 0]),
    "1e100": lambda X: X * 1e100,
    "1e-170": lambda X: X * 1e-170,
    "duplicate and constant columns": lambda X: np.c_[X, X[:, 0], np.full(len(X), 7.0)],
    "empty rows": lambda X: X * (np.arange(len(X)) % 3 > 0)[:, None],
}


@each_model
@pytest.mark.parametrize("spoil", HOSTILE.values(), ids=HOSTILE.keys())
@pytest.mark.parametrize("C", [1.0, 1e9])
@pytest.mark.parametrize("penalize_intercept", [True, False])
def test_hostile_data_give_the_optimum(model, spoil, C, penalize_intercept):
    X, y = sample(40, 3, noise=1)
    model = variant(model, C=C, penalize_intercept=penalize_intercept)
    X, y = spoil(X), target(model, y)
    model.fit(sp.csr_array(X), y)
    assert model.converged_
    assert primal(model, X, y) <= optimum(model, X, y) * (1 + model.tol)


def test_targets_far_from_zero():
    X, y = sample()
    near = LinearSVR(penalize_intercept=False, epsilon=0.1).fit(X, y)
    far = LinearSVR(penalize_intercept=False, epsilon=0.1).fit(X, y + 1000)
    assert_allclose(far.predict(X) - 1000, near.predict(X), atol=1e-8)
    assert_certified(LinearSVR(C=100).fit(X, y + 1000), X, y + 1000)


@pytest.mark.parametrize(
    "model", [*MODELS, LinearSVC(penalty="l1"), LinearSVC(multi_class="crammer_singer")], ids=repr
)
def test_overflow_is_named(model):
    X, y = sample(40, 3)
    with pytest.raises(ValueError, match="overflow"):
        clone(model).fit(X * 1e200, target(model, y))


def wide_sample(n, d, length):
    rng = np.random.default_rng(0)
    columns = (d * rng.random((n, length)) ** 4).astype(int)
    X = sp.csr_array(
        (rng.random(n * length), (np.arange(n).repeat(length), columns.ravel())), (n, d)
    )
    return X, X @ rng.normal(size=d) / np.sqrt(length)


@each_model
@pytest.mark.parametrize("shape", [(150, 1000), (2100, 2100)], ids=["row factor", "gradients"])
def test_coordinate_descent_hands_unscaled_wide_data_to_newton(model, shape):
    X, y = wide_sample(*shape, 8)
    X = sp.hstack([X, 1e4 * (1 + np.sin(np.arange(shape[0])))[:, None]], format="csr")
    model = variant(model, C=0.3).fit(X, target(model, y))
    assert_certified(model, X, target(model, y))
    assert model.optimization_report()[0]["solver"] == "newton"


def test_text_with_a_time_column():
    X, y = wide_sample(300, 2000, 10)
    time = np.arange(300.0)[:, None]
    fits = [
        LinearSVC(penalize_intercept=False, tol=1e-9).fit(sp.hstack([X, time + start]), y > 0)
        for start in (0, 1.7e9)
    ]
    assert_allclose(fits[1].coef_, fits[0].coef_, atol=1e-4)


@pytest.mark.parametrize("C", [1e4, 1e9])
def test_separable_text_with_a_time_column_at_a_large_cost(C):
    _, X, y = text_with_times(400, 3000, 0.02)
    # Every dual variable is far below 100, so any larger cost gives the same hard margin.
    expected = LinearSVC(loss="hinge", C=100, tol=1e-8).fit(X, y)
    assert expected.dual_problem()["alpha"].max() < 10
    assert_allclose(LinearSVC(loss="hinge", C=C).fit(X, y).coef_, expected.coef_, atol=1e-3)


def test_a_scaled_intercept_beside_unscaled_columns_at_a_huge_cost():
    X, y = sample(1500, 20)
    model = variant(MODELS[-1], C=1e9, intercept_scaling=1e4)
    # At such a cost the penalty is nothing, and so the columns' scales make no difference.
    expected = clone(model).fit(X, y).predict(X)
    X = X * np.logspace(-3, 5, 20)
    assert_allclose(model.fit(X, y).predict(X), expected, atol=1e-2)


def test_a_million_sparse_columns():
    X, y = wide_sample(3000, 10**6, 30)
    model = LinearSVC().fit(X, y > 0)
    w, beta = np.r_[model.coef_[0], model.intercept_], model.dual_problem()["alpha"] * np.sign(y)
    upper = w @ w / 2 + (np.maximum(1 - np.sign(y) * model.decision_function(X), 0) ** 2).sum()
    lower = np.abs(beta).sum() - beta @ beta / 4 - (((X.T @ beta) ** 2).sum() + beta.sum() ** 2) / 2
    assert 0 <= upper - lower <= 1e-4 * upper
    assert model.optimization_report()[0]["solver"] == "dual_cd"


@each_model
def test_scaled_one_hot_columns(model):
    rng = np.random.default_rng(0)
    X = np.eye(40)[rng.integers(0, 40, 4000)]
    y = target(model, X @ rng.normal(size=40) + rng.normal(size=4000))
    X = (X - X.mean(axis=0)) / X.std(axis=0)
    for solver in ("newton", "dual_cd"):
        assert_certified(variant(model, solver=solver, C=0.01).fit(X, y), X, y)


@pytest.mark.parametrize("model", [*MODELS[:3], LinearSVC(solver="interior_point")], ids=repr)
def test_threads_and_storage_leave_no_trace(model):
    X, y = sample(30_000, 20)
    y = np.digitize(y, [-1, 0, 1]) if isinstance(model, LinearSVC) else y
    alone = variant(model, n_jobs=1).fit(X, y)
    for n_jobs, data in ((2, X), (4, sp.csr_array(X))):
        assert_array_equal(variant(model, n_jobs=n_jobs).fit(data, y).coef_, alone.coef_)


@each_model
@pytest.mark.parametrize("solver", ["dual_cd", "newton", "interior_point"])
@pytest.mark.parametrize(
    ("limit", "reason"), [({"max_iter": 1}, "max_iter"), ({"max_time": 0}, "max_time")]
)
def test_an_early_stop_warns_and_tells_the_truth(model, solver, limit, reason):
    X, y = sample()
    model, y = variant(model, solver=solver, **limit), target(model, y)
    with pytest.warns(ConvergenceWarning, match=reason):
        model.fit(X, y)
    (report,) = model.optimization_report()
    assert (report["stop_reason"], model.converged_) == (reason, False)
    assert_allclose(report["primal_objective"], primal(model, X, y))
    best = variant(model, solver="auto", max_iter=1000, max_time=None).fit(X, y)
    assert report["dual_objective"] <= primal(best, X, y) <= report["primal_objective"]


@each_model
def test_an_unreachable_tolerance_ends_at_the_optimum(model):
    X, y = sample(5000, 5)
    with warnings.catch_warnings():
        warnings.simplefilter("ignore", ConvergenceWarning)
        model = variant(model, tol=1e-300).fit(X, target(model, y))
    (report,) = model.optimization_report()
    assert report["stop_reason"] in ("converged", "rounding")
    assert report["relative_duality_gap"] < 1e-12


@each_model
def test_a_warm_start_reaches_the_same_optimum_sooner(model):
    X, y = sample(5000, 10)
    y = target(model, y)
    warm = variant(model, warm_start=True).fit(X[:4500], y[:4500])
    assert_certified(warm.fit(X, y), X, y)
    cold = variant(model, C=2).fit(X, y)
    assert_certified(warm.set_params(C=2).fit(X, y), X, y)
    assert warm.n_iter_ < cold.n_iter_


def test_history_ends_at_the_report():
    X, y = sample()
    model = LinearSVC(loss="hinge", history=True).fit(X, y > 0)
    (history,), (report,) = model.optimization_history_, model.optimization_report()
    assert (np.diff(history[:, 0]) >= 0).all()
    assert history[0, 2] == 1
    assert_allclose(history[-1, :2], [report["n_iter"], report["dual_objective"]])
