"""The linear functions of `_core` refuse what would make them read or write out of bounds."""

from dataclasses import replace

import numpy as np
import pytest
import scipy.sparse as sp

from fastsvm import _core
from fastsvm._solvers.linear import LinearProblem, LinearSettings, LinearState

X = np.random.default_rng(0).normal(size=(9, 4))
SIGNS, ROWS, ONES = np.resize([1.0, -1.0], 9), np.arange(9), np.ones(9)
PROBLEM = LinearProblem(ROWS, SIGNS, ONES, True, True, 1.0)
SETTINGS, RUN = LinearSettings(1e-4, 50), (2, np.inf, None)
METHODS = ["auto", "dual_cd", "newton", "interior_point", "proximal_newton"]


def solve(problem=PROBLEM, method="auto", data=X, **state):
    state = LinearState(**{"w": np.zeros(5), "beta": np.zeros(9), **state})
    data = data.T.copy() if method == "proximal_newton" else data
    return _core.solve_linear(data, (problem,), (state,), replace(SETTINGS, method=method), RUN)


def joint(labels=ROWS % 3, n_classes=3, cost=ONES):
    state = LinearState(np.zeros((3, 5)), np.zeros((9, 3)))
    return _core.solve_joint(X, labels, n_classes, cost, 1.0, state, SETTINGS, RUN)


def pegasos(order=ROWS, labels=ROWS % 2, n_models=1, batch_size=2):
    models = (n_models, 1, np.zeros(5), np.zeros(5))
    _core.pegasos_epoch(X, order, labels, ONES, models, (0.1, 10.0, 0.0, batch_size, True), RUN)


@pytest.mark.parametrize(
    ("call", "message"),
    [
        (lambda: solve(replace(PROBLEM, rows=ROWS + 1)), "outside"),
        (lambda: solve(replace(PROBLEM, cost=ONES[:3])), "cost has 3"),
        (lambda: solve(replace(PROBLEM, rows=ROWS[:0], target=[], cost=[])), "at least one row"),
        (lambda: solve(w=np.zeros(4)), "w has 4"),
        (lambda: solve(errors=np.zeros(2)), "errors has 2"),
        (lambda: solve(beta=np.zeros(18)[::2]), "contiguous"),
        (lambda: solve(method="simplex"), "simplex"),
        (lambda: solve(data=np.empty((9, 0))), "empty"),
        (
            lambda: solve(
                LinearProblem(ROWS[:3], SIGNS[:3], ONES[:3], True, True, 1.0),
                "proximal_newton",
                beta=np.zeros(3),
            ),
            "all the rows",
        ),
        (lambda: joint(labels=ROWS), "outside"),
        (lambda: joint(n_classes=4), "w has 15"),
        (lambda: pegasos(order=ROWS - 1), "outside"),
        (lambda: pegasos(labels=ROWS[:2]), "labels has 2"),
        (lambda: pegasos(n_models=2), "sums has 5"),
        (lambda: pegasos(batch_size=0), "empty"),
    ],
)
def test_bad_arguments_are_refused(call, message):
    with pytest.raises(ValueError, match=message):
        call()


@pytest.mark.parametrize("method", METHODS)
def test_a_nan_ends_the_solve(method):
    with pytest.raises(ValueError, match="not finite"):
        solve(replace(PROBLEM, cost=ONES * np.nan), method)


@pytest.mark.parametrize("method", METHODS[:-1])
def test_repeated_rows_and_empty_sparse_rows_are_solved(method):
    data = sp.csr_array(X * (ROWS % 2)[:, None])
    (outcome,) = solve(replace(PROBLEM, rows=ROWS // 2), method, data)
    assert outcome["stop_reason"] == "converged"
