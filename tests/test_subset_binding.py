"""The subset functions of `_core` refuse what would make them read or write out of bounds."""

from types import SimpleNamespace

import numpy as np
import pytest
import scipy.sparse as sp
from numpy.testing import assert_allclose
from sklearn.preprocessing import MinMaxScaler, StandardScaler

from fastsvm import _core
from fastsvm._solvers.kernel import Settings
from fastsvm._solvers.linear import LinearSettings
from fastsvm._solvers.problems import Problems
from fastsvm._solvers.scalers import NO_SCALER, Scaler
from fastsvm._solvers.subsets import LinearMethod, Lists

X = np.random.default_rng(0).normal(size=(9, 30))
COPIES = 1.0 * (np.arange(9) < 7)
TARGETS = np.random.default_rng(1).normal(size=(5, 9))
LINEAR, RUN = (("linear", 1.0, 0.0, 1),), (2, np.inf, None)
REFUSAL = "outside|must|[Ee]xpected|need|dense"


def lists(items, starts):
    return Lists(np.array(items, int), np.array(starts))


def solve(data=X, program=LINEAR, solver="auto", **changes):
    """Solve five ridge regressions, by a linear solver or else by the kernel solver."""
    rows, bounds = np.arange(9), np.tile(COPIES, (5, 1))
    fields = {
        "columns": lists([*range(30), 4, 2], [0, 30, 32]),
        "scaler": NO_SCALER,
        "gammas": np.ones(2),
        "problems": Problems("epsilon_svr", rows, np.array([0, 9]), bounds, TARGETS, squared=True),
        "variant_starts": np.array([0, 5]),
        "copies": COPIES,
        "held_out": lists([7, 8], [0, 2]),
    }
    linear = solver and LinearMethod(LinearSettings(1e-8, 1000, solver), np.inf, np.inf)
    problems = SimpleNamespace(**fields | changes)
    return _core.solve_subsets(data, problems, program, Settings(1e-9), linear, RUN)


@pytest.mark.parametrize("solver", ["auto", None])
def test_held_out_values_are_those_of_the_closed_form(solver):
    for values, own in zip(solve(solver=solver)["values"], [X, X[:, [4, 2]]], strict=True):
        centred, means = own - own[:7].mean(axis=0), TARGETS[:, :7].mean(axis=1)
        gram = centred @ centred[:7].T
        coef = np.linalg.solve(gram[:7] + np.eye(7) / 2, TARGETS[:, :7].T - means)
        assert_allclose(values.reshape(5, 2), (gram[7:] @ coef + means).T, atol=1e-6)


@pytest.mark.parametrize(
    "changes",
    [
        {"columns": lists([30], [0, 1]), "gammas": np.ones(1)},
        {"columns": lists([0, 1], [0, 0, 2])},
        {"columns": lists([0, 1], [0, 1, 3])},
        {"columns": lists([], [0])},
        {"held_out": lists([9], [0, 1])},
        {"held_out": lists([7, 8], [0, 1, 2])},
        {"variant_starts": np.array([0, 4])},
        {"copies": np.ones(8)},
        {"gammas": np.ones(1)},
        {"problems": Problems("c_svc", np.arange(9), np.array([0, 4, 9]), np.ones((5, 9)))},
        {"data": X[:8]},
        {"data": sp.csr_array(X)},
        {"data": sp.csr_array(X), "columns": None, "gammas": [1.0], "solver": "proximal_newton"},
        {"program": ()},
    ],
    ids=lambda changes: "-".join(changes),
)
def test_arguments_that_do_not_fit_are_refused(changes):
    with pytest.raises(ValueError, match=REFUSAL):
        solve(**changes)


@pytest.mark.parametrize(
    ("ours", "theirs"),
    [
        (Scaler("standard", True, True), StandardScaler()),
        (Scaler("min_max", low=-1, high=2, clips=True), MinMaxScaler((-1, 2), clip=True)),
    ],
)
def test_scaled_columns_are_scikit_learns(ours, theirs):
    copies, columns, out = np.arange(9) % 3, np.array([5, 0, 5]), np.empty((9, 3))
    _core.scale_columns(X, columns, 1.0 * copies, ours, out, RUN)
    assert_allclose(out, theirs.fit(X.repeat(copies, axis=0)).transform(X)[:, columns], atol=1e-14)
    for arguments in ((columns + 25, COPIES), (columns[:2], COPIES), (columns, COPIES[:8])):
        with pytest.raises(ValueError, match=REFUSAL):
            _core.scale_columns(X, *arguments, ours, out, RUN)
