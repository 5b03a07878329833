"""Nothing that Python hands the core may crash it. Worth running under the sanitizers."""

import sys
from contextlib import suppress
from copy import deepcopy
from dataclasses import replace
from types import SimpleNamespace

import numpy as np
import oracle
import pytest
import scipy.sparse as sp
from numpy.testing import assert_allclose
from samples import blobs, both_sizes

from fastsvm import SVC, _core
from fastsvm._solvers.formulations import c_classification
from fastsvm._solvers.starts import cold_start

RBF, EXECUTION = [("rbf", 0.5, 0.0, 0)], (2, np.inf, None)
REFUSALS = (ValueError, TypeError, AttributeError, OverflowError)
X = blobs(6)[0]


def csr(**changes):
    parts = {"data": [1.0, 2.0], "indices": np.int32([0, 3]), "indptr": [0] + [2] * 6}
    return SimpleNamespace(**{**parts, "shape": (6, 4), **changes})


def read_only(array):
    array.flags.writeable = False
    return array


def solve_arguments(data=X):
    n = len(data)
    problem = c_classification(np.arange(n), np.resize([1.0, -1.0], n), np.ones(n))
    return [data, RBF, (problem,), (cold_start(problem),), 1e-3, -1, 1e6, True, EXECUTION]


def sum_arguments():
    return [RBF, X, np.ones((1, 6)), [0, 6], np.int32([[0]]), X, np.empty((6, 1)), EXECUTION]


CALLS = {
    _core.variance: lambda: [X, np.ones(6), EXECUTION],
    _core.kernel_matrix: lambda: [RBF, X, X, np.empty((6, 6)), EXECUTION],
    _core.kernel_sums: sum_arguments,
    _core.solve_duals: solve_arguments,
}
BAD_MATRICES = [
    X[0],
    X[None],
    X.astype(complex),
    csr(indices=np.int32([0, 4])),
    csr(indices=np.int32([-1, 3])),
    csr(indices=np.int32([3, 0])),
    csr(indices=np.int32([3, 3])),
    csr(indices=np.int32([0])),
    csr(indptr=[0, 2]),
    csr(indptr=[0] + [3] * 6),
    csr(indptr=[1] + [2] * 6),
    csr(indptr=[0, 2, 1, 2, 2, 2, 2]),
    csr(shape=(6, -4)),
    csr(shape=(6, 2**40)),
    csr(shape=(6,)),
]
BAD_PROGRAMS = [
    [("add", 0.0, 0.0, 0)],
    [("scale", 1.0, 0.0, 0)],
    RBF * 2,
    RBF * (_core.MAX_KERNEL_STACK + 1) + [("add", 0.0, 0.0, 0)] * _core.MAX_KERNEL_STACK,
    RBF + [("scale", 1.0, 0.0, 0)] * _core.MAX_KERNEL_STEPS,
    [("cosine", 1.0, 0.0, 0)],
    [("rbf", 1.0)],
    [["rbf", 1.0, 0.0, 0]],
    [("poly", 1.0, 0.0, 2**40)],
]


@pytest.mark.parametrize("function", CALLS, ids=lambda function: function.__name__)
def test_nonsense_in_any_place_is_refused_and_no_reference_leaks(function):
    function(*CALLS[function]())
    for place, good in enumerate(CALLS[function]()):
        bad_values = [] if isinstance(good, bool) else [object(), "text", (1, 2), np.ones((5, 7))]
        bad_values += BAD_MATRICES * (good is X) + BAD_PROGRAMS * (good is RBF)
        for bad in bad_values:
            arguments = CALLS[function]()
            arguments[place] = bad
            before = sys.getrefcount(X)
            with suppress(*REFUSALS):
                function(*arguments)
                pytest.fail(f"argument {place} took {bad!r}")
            assert sys.getrefcount(X) == before


@pytest.mark.parametrize(
    "out", [np.empty((6, 6), np.float32), np.empty((6, 12))[:, ::2], read_only(np.empty((6, 6)))]
)
def test_an_output_that_would_need_a_copy_is_refused(out):
    with pytest.raises(ValueError, match="writable, contiguous float64"):
        _core.kernel_matrix(RBF, X, None, out, EXECUTION)


@pytest.mark.parametrize(
    ("place", "bad"),
    [(3, [0, 7]), (3, [1, 6]), (3, [0, 5]), (3, [0]), (4, np.int32([1])), (4, np.int32([-1]))],
)
def test_groups_and_outputs_must_match_the_vectors(place, bad):
    arguments = sum_arguments()
    arguments[place] = bad
    with pytest.raises(ValueError, match="n_support_"):
        _core.kernel_sums(*arguments)


@pytest.mark.parametrize(
    ("place", "change", "message"),
    [
        (2, {"rows": np.arange(1, 7)}, "outside"),
        (2, {"rows": np.zeros(6, int)}, "twice"),
        (2, {"rows": np.arange(0)}, "target has 6"),
        (2, {"lower": np.ones(6)}, "enclose"),
        (2, {"upper": np.full(6, np.nan)}, "enclose"),
        (2, {"coupling": "loose"}, "name"),
        (3, {"beta": np.full(6, 5.0)}, "enclose"),
        (3, {"beta": np.full(6, np.nan)}, "enclose"),
        (3, {"residual": np.empty(5)}, "residual has 5"),
        (3, {"known_beta": np.empty(5)}, "known_beta has 5"),
        (3, {"history": [0.0] * 20}, "writable"),
    ],
)
def test_a_malformed_problem_is_refused(place, change, message):
    arguments = solve_arguments()
    arguments[place] = (replace(arguments[place][0], **change),)
    with pytest.raises(ValueError, match=message):
        _core.solve_duals(*arguments)


@both_sizes
@pytest.mark.parametrize("value", [np.nan, np.inf, -1e308, 1e308])
@pytest.mark.parametrize("field", ["X", "gram", "target", "epsilon", "unit", "tol", "gamma"])
def test_wild_numbers_end_in_an_error_or_inside_the_box(field, value, n):
    arguments = solve_arguments(blobs(n)[0])
    (problem,), (state,) = arguments[2:4]
    if field == "gram":
        arguments[:2] = np.eye(n), []
    if field in ("X", "gram", "target"):
        (problem.target if field == "target" else arguments[0])[::7] = value
    elif field == "tol":
        arguments[4] = value
    elif field == "gamma":
        arguments[1] = [("rbf", value, 0.0, 0)]
    else:
        arguments[2] = (replace(problem, **{field: value}),)
    with suppress(ValueError):
        _core.solve_duals(*arguments)
        assert np.abs(state.beta).max() <= 1


@pytest.mark.parametrize("shape", [(0, 3), (3, 0), (0, 0)])
def test_empty_matrices_have_their_limits(shape):
    out = np.zeros((shape[0], shape[0]))
    _core.kernel_matrix(RBF, np.empty(shape), None, out, EXECUTION)
    assert (out == 1).all()
    assert _core.variance(np.empty(shape), None, EXECUTION) == 0


@pytest.mark.parametrize("threads", [-1, 0, 2**31 - 1])
def test_any_count_of_threads_works(threads):
    out = np.empty((6, 6))
    _core.kernel_matrix(RBF, X, None, out, (threads, np.inf, None))
    assert_allclose(out, oracle.gram("rbf", X, gamma=0.5))


def test_an_error_in_the_callback_comes_out_of_the_call():
    arguments = solve_arguments(blobs(5000, classes=1)[0])
    (problem,) = arguments[2]
    arguments[2] = (replace(problem, lower=1e9 * problem.lower, upper=1e9 * problem.upper),)
    arguments[-1] = (2, np.inf, lambda *progress: 1 / 0)
    with pytest.raises(ZeroDivisionError):
        _core.solve_duals(*arguments)


EDITS = {
    "shorter": lambda array: array[:-1],
    "narrower": lambda array: array[..., :-1] if array.ndim == 1 else array[:, :-1],
    "empty": lambda array: array[:0],
    "none": lambda array: None,
}


@pytest.mark.parametrize("kernel", ["rbf", "linear", "precomputed"])
@pytest.mark.parametrize("form", [np.asarray, sp.csr_matrix])
@pytest.mark.parametrize("edit", EDITS.values(), ids=EDITS)
def test_fitted_arrays_of_the_wrong_shape_are_refused(kernel, form, edit):
    data, y = blobs(30, classes=3)
    data = form(data @ data.T if kernel == "precomputed" else data)
    fitted = SVC(kernel=kernel).fit(data, y)
    vectors = "support_" if kernel == "precomputed" else "support_vectors_"
    for name in ("dual_coef_", "n_support_", "intercept_", vectors):
        model = deepcopy(fitted)
        setattr(model, name, edit(getattr(model, name)))
        for new in (data[:1], data):
            with pytest.raises((ValueError, TypeError)):
                model.predict(new)


@pytest.mark.parametrize("kernel", ["rbf", "linear"])
@pytest.mark.parametrize("value", [-1, 2**30])
def test_fitted_indices_out_of_range_are_refused(kernel, value):
    data, y = blobs(30, classes=3)
    for spoil in (
        lambda model: model.support_vectors_.indices,
        lambda model: model.support_vectors_.indptr,
        lambda model: model.dual_coef_.indices,
        lambda model: model.n_support_,
    ):
        model = SVC(kernel=kernel).fit(sp.csr_matrix(data), y)
        spoil(model)[1] = value
        with pytest.raises(ValueError, match=r"ind|altered"):
            model.predict(data)
    model = SVC(kernel="precomputed").fit(data @ data.T, y)
    model.support_[0] = value
    with pytest.raises(ValueError, match="support_ holds"):
        model.predict(data @ data.T)
