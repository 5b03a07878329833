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
from fastsvm._model.pairs import Voting
from fastsvm._solvers.kernel import Settings, Start
from fastsvm._solvers.problems import Problems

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
    problems = Problems("c_svc", np.arange(n), np.array([0, n // 2, n]), np.ones(n))
    start = Start(np.zeros(n), None, np.ones(1), np.zeros(1))
    return [data, RBF, problems, start, 1.0, Settings(), EXECUTION]


def predictor_arguments():
    return [4, RBF, X, np.ones((1, 6)), np.array([3, 3]), np.zeros(1), EXECUTION]


CALLS = {
    _core.variance: lambda: [X, np.ones(6), EXECUTION],
    _core.kernel_matrix: lambda: [RBF, X, X, np.empty((6, 6)), EXECUTION],
    _core.asymmetry: lambda: [np.eye(3), EXECUTION],
    _core.invert: lambda: [np.eye(3), np.empty((3, 3)), EXECUTION],
    _core.distance_gradients: lambda: [False, X, np.ones((6, 6)), np.empty((6, 4)), EXECUTION],
    _core.interpolate: lambda: [X, np.arange(4), X, *np.zeros((2, 6, 4)), EXECUTION],
    _core.solve_batch: solve_arguments,
    _core.evaluate: lambda: [solve_arguments()[2], *np.zeros((2, 6)), 0.1, 0.1, 0.0, EXECUTION],
    _core.fit_sigmoid: lambda: [*np.ones((3, 6)), np.arange(6), np.ones((5, 6)), 0.0],
    _core.kernel_predictor: predictor_arguments,
    _core.linear_predictor: lambda: [6, X, False, None, np.zeros(4)],
    _core.predict: lambda: [
        _core.kernel_predictor(*predictor_arguments()),
        X,
        Voting("winners", 2),
        EXECUTION,
    ],
    _core.vote: lambda: [np.ones((2, 3)), Voting("scores", 3)],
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
    [("unknown", 1.0, 0.0, 0)],
    [("rbf", 1.0)],
    [["rbf", 1.0, 0.0, 0]],
    [("poly", 1.0, 0.0, 2**40)],
]


def test_the_calls_that_learn_a_metric_take_only_dense_rows_and_outputs_that_can_be_written():
    sparse, square = sp.csr_array(np.eye(3)), np.eye(3)
    for matrix, out in (sparse, np.empty((3, 3))), (square, read_only(np.empty((3, 3)))):
        with pytest.raises(REFUSALS):
            _core.invert(matrix, out, EXECUTION)
        with pytest.raises(REFUSALS):
            _core.distance_gradients(True, matrix, square, out, EXECUTION)
    with pytest.raises(ValueError, match="square"):
        _core.invert(X, np.empty(X.shape), EXECUTION)


@pytest.mark.parametrize("function", CALLS, ids=lambda function: function.__name__)
def test_nonsense_in_any_place_is_refused_and_no_reference_leaks(function):
    function(*CALLS[function]())
    for place, good in enumerate(CALLS[function]()):
        bad_values = (
            [] if good is None or good is False else [object(), "text", (1, 2), np.ones((5, 7))]
        )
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


@pytest.mark.parametrize("n_support", [[7, 0], [-1, 7], [3, 2], [], [2, 2, 2]])
def test_the_classes_must_match_the_vectors_and_the_intercepts(n_support):
    arguments = predictor_arguments()
    arguments[4] = np.array(n_support, dtype=int)
    with pytest.raises(ValueError, match="n_support_"):
        _core.kernel_predictor(*arguments)


@pytest.mark.parametrize(
    ("place", "change", "message"),
    [
        (2, {"rows": np.arange(1, 7)}, "outside"),
        (2, {"rows": np.zeros(6, int)}, "twice"),
        (2, {"class_starts": np.array([0, 4, 2, 6])}, "must rise"),
        (2, {"class_starts": np.array([0, 6])}, "at least two"),
        (2, {"bounds": np.ones(7)}, "a bound of 0 or more"),
        (2, {"bounds": np.full(6, np.nan)}, "a bound of 0 or more"),
        (2, {"formulation": "loose"}, "name"),
        (2, {"formulation": "nu_svc", "nu": 0.5, "squared": True}, "have a squared loss"),
        (2, {"folds": np.full(6, 5), "fold_weights": np.ones(6)}, "it has five"),
        (2, {"folds": np.zeros(6, int), "fold_weights": np.ones(5)}, "fold_weights has 5"),
        (3, {"coef": np.zeros(5)}, "does not match"),
        (3, {"products": np.empty(5)}, "products has 5"),
        (3, {"scale": np.empty(0)}, "scale has 0"),
        (5, {"solver": "newton"}, "kernel solver"),
        (5, {"cache_size": -1}, "negative"),
    ],
)
def test_a_malformed_problem_is_refused(place, change, message):
    arguments = solve_arguments()
    arguments[place] = replace(arguments[place], **change)
    with pytest.raises(ValueError, match=message):
        _core.solve_batch(*arguments)


def test_a_textbook_solver_is_refused_a_squared_loss():
    arguments = solve_arguments()
    arguments[2], arguments[5] = replace(arguments[2], squared=True), Settings(solver="platt")
    with pytest.raises(ValueError, match="plain hinge"):
        _core.solve_batch(*arguments)


@both_sizes
@pytest.mark.parametrize("value", [np.nan, np.inf, -1e308, 1e308])
@pytest.mark.parametrize(
    "field", ["X", "gram", "target", "start", "growth", "epsilon", "nu", "unit", "tol", "gamma"]
)
def test_wild_numbers_end_in_an_error_or_inside_the_box(field, value, n):
    data, program, problems, start, growth, settings, _ = solve_arguments(blobs(n)[0])
    if field in ("target", "epsilon", "nu"):
        name = "one_class" if field == "nu" else "epsilon_svr"
        problems = Problems(name, np.arange(n), np.array([0, n]), np.ones(n), data[:, 0].copy())
    if field == "gram":
        data, program = np.eye(n), []
    if field in ("X", "gram", "target", "start"):
        {"target": problems.target, "start": start.coef}.get(field, data)[::7] = value
    elif field == "growth":
        growth = value
    elif field == "tol":
        settings = Settings(tol=value)
    elif field == "gamma":
        program = [("rbf", value, 0.0, 0)]
    else:
        problems = replace(problems, **{field: value})
    with suppress(ValueError):
        results = _core.solve_batch(data, program, problems, start, growth, settings, EXECUTION)
        assert np.abs(results["coef"]).max() <= 1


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
    arguments[2] = replace(arguments[2], bounds=np.full(5000, 1e9))
    arguments[-1] = (2, np.inf, lambda *progress: 1 / 0)
    with pytest.raises(ZeroDivisionError):
        _core.solve_batch(*arguments)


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
        for new in (data[:1], data):
            with pytest.raises((ValueError, TypeError)):  # noqa: PT012
                setattr(model, name, edit(getattr(fitted, name)))
                model.predict(new)


@pytest.mark.parametrize("kernel", ["rbf", "linear"])
@pytest.mark.parametrize("value", [-1, 2**30])
def test_fitted_indices_out_of_range_are_refused(kernel, value):
    data, y = blobs(30, classes=3)
    for name, part in [
        ("support_vectors_", "indices"),
        ("support_vectors_", "indptr"),
        ("dual_coef_", "indices"),
        ("n_support_", None),
    ]:
        model = SVC(kernel=kernel).fit(sp.csr_matrix(data), y)
        spoilt = getattr(model, name).copy()
        (getattr(spoilt, part) if part else spoilt)[1] = value
        with pytest.raises(ValueError, match=r"ind|altered|outside"):  # noqa: PT012
            setattr(model, name, spoilt)
            model.predict(data)
    model = SVC(kernel="precomputed").fit(data @ data.T, y)
    model.support_ = np.append(model.support_[1:], value)
    with pytest.raises(ValueError, match="support_ holds"):
        model.predict(data @ data.T)
