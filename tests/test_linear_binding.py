"""The linear functions of `_core` refuse what would make them read or write out of bounds."""

from types import SimpleNamespace

import numpy as np
import pytest
import scipy.sparse as sp
from numpy.testing import assert_allclose, assert_array_equal

from fastsvm import _core

X = np.random.default_rng(0).normal(size=(9, 4))
SIGNS, ROWS, ONES = np.resize([1.0, -1.0], 9), np.arange(9), np.ones(9)
X1 = np.c_[X, ONES]
RUN = (2, np.inf, None)
SOLVERS = ["auto", "dual_cd", "newton", "interior_point", "proximal_newton"]
RUNNING, CONVERGED = 0, 1


def problem(**changes):
    fields = {
        "target": SIGNS,
        "cost": ONES,
        "epsilon": 0.0,
        "intercept_scale": 1.0,
        "one_sided": True,
        "squared": True,
        "ordinary_error": np.inf,
    }
    return SimpleNamespace(**fields | changes)


def settings(solver="auto", history=False):
    return SimpleNamespace(solver=solver, tol=1e-8, max_iter=1000, seed=0, history=history)


def given(array, shape):
    return np.zeros(shape) if array is None else array


def solve(data=X, w=None, beta=None, solver="auto", history=False, run=RUN, **changes):
    data = data.T.copy() if solver == "proximal_newton" else data
    point = given(w, 5), given(beta, 9)
    return _core.solve_linear(data, problem(**changes), *point, settings(solver, history), run)


def evaluate(data=X, w=None, beta=None, l1=False, run=RUN, **changes):
    point = given(w, 5), given(beta, 9)
    return _core.evaluate_linear(data.T if l1 else data, problem(**changes), *point, l1, run)


def multiclass(data=X, labels=ROWS % 3, n_classes=3, cost=ONES, scale=1.0, w=None, beta=None):
    return data, labels, n_classes, cost, scale, given(w, (3, 5)), given(beta, (9, 3))


def solve_multiclass(**changes):
    return _core.solve_crammer_singer(*multiclass(**changes), settings(), RUN)


def evaluate_multiclass(**changes):
    return _core.evaluate_crammer_singer(*multiclass(**changes), RUN)


def pegasos(order=ROWS, labels=ROWS % 2, weights=ONES, n_models=1, batch_size=2, lags=None):
    models = (n_models, 1, np.zeros(5), given(lags, 5))
    _core.pegasos_epoch(X, order, labels, weights, models, (0.1, 10.0, 0.0, batch_size, True), RUN)


def read_only(array):
    array = array.copy()
    array.flags.writeable = False
    return array


@pytest.mark.parametrize(
    "call",
    [
        solve,
        evaluate,
        lambda **changes: solve(solver="proximal_newton", **changes),
        lambda **changes: evaluate(l1=True, **changes),
    ],
    ids=["solve", "evaluate", "solve_l1", "evaluate_l1"],
)
@pytest.mark.parametrize(
    ("changes", "message"),
    [
        ({"cost": ONES[:3]}, "cost has 3"),
        ({"target": SIGNS[:8]}, "a target for each row"),
        ({"target": SIGNS[:0]}, "a target for each row"),
        ({"target": np.tile(SIGNS, 2)}, "w has 5"),
        ({"w": np.zeros(4)}, "w has 4"),
        ({"beta": np.zeros(10)}, "beta has 10"),
        ({"data": np.empty((9, 0))}, "empty"),
        ({"data": np.empty((0, 4))}, "empty"),
        ({"data": ONES}, "2-D"),
        ({"run": None}, "threads"),
        ({"cost": ONES * np.nan}, "not finite"),
        ({"w": np.full(5, np.nan)}, "not finite"),
        ({"data": X * 1e200}, "not finite"),
    ],
)
def test_bad_linear_problems_are_refused(call, changes, message):
    with pytest.raises(ValueError, match=message):
        call(**changes)


@pytest.mark.parametrize("call", [solve_multiclass, evaluate_multiclass])
@pytest.mark.parametrize(
    ("changes", "message"),
    [
        ({"labels": ROWS}, "outside"),
        ({"labels": -ROWS}, "outside"),
        ({"labels": ROWS[:2]}, "labels has 2"),
        ({"cost": ONES[:3]}, "cost has 3"),
        ({"n_classes": 4}, "w has 15"),
        ({"n_classes": 2**31 - 1}, "w has 15"),
        ({"n_classes": -1}, "two classes"),
        ({"beta": np.zeros(9)}, "beta has 9"),
        ({"data": np.empty((0, 4))}, "empty"),
        ({"cost": ONES * np.nan}, "not finite"),
        ({"scale": np.inf}, "not finite"),
        ({"data": X * 1e200}, "not finite"),
    ],
)
def test_bad_multiclass_problems_are_refused(call, changes, message):
    with pytest.raises(ValueError, match=message):
        call(**changes)


@pytest.mark.parametrize(
    ("call", "message"),
    [
        (lambda: solve(beta=np.zeros(18)[::2]), "contiguous"),
        (lambda: solve(w=read_only(np.zeros(5))), "writable"),
        (lambda: solve(w=np.zeros(5, dtype=np.float32)), "float64"),
        (lambda: solve(solver="simplex"), "simplex"),
        (lambda: solve(solver="platt"), "linear solver"),
        (lambda: solve_multiclass(beta=read_only(np.zeros((9, 3)))), "writable"),
        (lambda: pegasos(order=ROWS - 1), "outside"),
        (lambda: pegasos(labels=ROWS[:2]), "labels has 2"),
        (lambda: pegasos(weights=ONES[:2]), "weights has 2"),
        (lambda: pegasos(n_models=2), "sums has 5"),
        (lambda: pegasos(lags=np.zeros(4)), "lags has 4"),
        (lambda: pegasos(batch_size=0), "empty"),
    ],
)
def test_other_bad_arguments_are_refused(call, message):
    with pytest.raises(ValueError, match=message):
        call()


@pytest.mark.parametrize("call", [solve, evaluate])
def test_a_field_that_is_no_number_is_refused(call):
    with pytest.raises(TypeError):
        call(epsilon=None)


@pytest.mark.parametrize("solver", SOLVERS)
def test_a_nan_ends_the_solve(solver):
    with pytest.raises(ValueError, match="not finite"):
        solve(solver=solver, cost=ONES * np.nan)


@pytest.mark.parametrize("solver", SOLVERS[:-1])
def test_repeated_rows_and_empty_sparse_rows_are_solved(solver):
    data = sp.csr_array((X * (ROWS % 2)[:, None])[ROWS // 2])
    assert solve(data, solver=solver)["reports"]["stop_reason"] == [CONVERGED]


def test_each_target_has_its_own_solution_and_history():
    w, beta = np.zeros((2, 5)), np.zeros((2, 9))
    results = solve(w=w, beta=beta, target=np.array([SIGNS, -SIGNS]), history=True)
    assert_array_equal(results["reports"]["stop_reason"], [CONVERGED, CONVERGED])
    assert len(results["histories"]) == 2
    assert_allclose(w[0], X1.T @ beta[0])
    assert_allclose(w[1], -w[0])


@pytest.mark.parametrize("scale", [1.0, np.inf])
@pytest.mark.parametrize("l1", [False, True])
def test_evaluation_brackets_the_optimum_from_any_point(l1, scale):
    solver = "proximal_newton" if l1 else "auto"
    (optimum,) = solve(solver=solver, intercept_scale=scale)["reports"]["primal_objective"]
    rng = np.random.default_rng(1)
    for beta in (np.zeros(9), SIGNS / 3, rng.normal(size=9)):
        w = rng.normal(size=5)
        point = {"w": read_only(w), "beta": read_only(beta)}
        reports = evaluate(l1=l1, intercept_scale=scale, **point)["reports"]
        weights = np.r_[w[:-1], w[-1] / scale]
        penalty = np.abs(weights).sum() if l1 else weights @ weights / 2
        loss = (np.maximum(0, 1 - SIGNS * (X1 @ w)) ** 2).sum()
        assert_allclose(reports["primal_objective"], penalty + loss)
        assert reports["dual_objective"] <= optimum
        assert (reports["n_iter"], reports["stop_reason"]) == (0, RUNNING)
        assert_array_equal(point["w"], w)
        assert_array_equal(point["beta"], beta)


def test_multiclass_evaluation_brackets_the_optimum_from_any_point():
    w, beta, is_label = np.zeros((3, 5)), np.zeros((9, 3)), np.eye(3)[ROWS % 3]
    (optimum,) = solve_multiclass(w=w, beta=beta)["reports"]["primal_objective"]
    w = read_only(3 * w)
    gradient = X1 @ w.T + 1 - is_label
    primal = (w**2).sum() / 2 + (gradient.max(axis=1) - gradient[is_label == 1]).sum()
    # The last is within its bounds, but its rows do not add up to 0.
    for dual in (beta, 0 * beta, -beta, -is_label):
        reports = evaluate_multiclass(w=w, beta=read_only(dual))["reports"]
        assert_allclose(reports["primal_objective"], primal)
        assert_allclose(reports["dual_objective"], optimum if dual is beta else 0, atol=1e-7)
        assert (reports["n_iter"], reports["stop_reason"]) == (0, RUNNING)
