"""Every kernel in the core's registry, against its formula in the oracle."""

import os
import pickle
import subprocess
import sys

import numpy as np
import oracle
import pytest
import scipy.sparse as sp
from numpy.testing import assert_allclose, assert_array_equal
from samples import blobs

from fastsvm import SVC, SVCCV, SVDD, SVR, Kernel, Nystroem, _core, io
from fastsvm.kernels.algebra import embed, terms_of
from fastsvm.kernels.steps import PARAMETERS

GAMMA, DEGREE, COEF0 = 0.11, 3, 0.4
SETTINGS = {"gamma": GAMMA, "degree": DEGREE, "coef0": COEF0}

every_kernel = pytest.mark.parametrize("name", PARAMETERS)
both_forms = pytest.mark.parametrize("form", [np.asarray, sp.csr_matrix])


def kernel_of(name):
    return Kernel(name, **SETTINGS)


def in_an_expression(name):
    return kernel_of(name) * Kernel("poly", 0.1, 2, 1.0) + 0.5 * kernel_of(name) * Kernel(
        "rbf", 0.1
    )


def properties(kernel):
    return terms_of(kernel)[0]


def rows(n, n_features, density=1.0, offset=0.0, seed=0):
    rng = np.random.RandomState(seed)
    return (rng.randn(n, n_features) + offset) * (rng.rand(n, n_features) < density)


def domain(name, X):
    return np.abs(X) if name == "chi2" else X


def on_some_features(name, d):
    """Terms with columns that overlap, and where they can, with a γ for each feature."""
    gamma = GAMMA * np.arange(d) / d if properties(kernel_of(name)).is_distance else GAMMA
    first = Kernel(name, **SETTINGS, columns=range(d - 1, d // 3, -1))
    second = Kernel("rbf", 0.2, columns=range(0, d, 2))
    return first * second + Kernel("linear", columns=[0]) + Kernel(name, gamma, DEGREE, COEF0)


def kernels(name, layout):
    """Products of far rows would drown the other terms."""
    plain = [
        kernel_of(name),
        *(Kernel(name, GAMMA, nu=nu) for nu in (0.5, 2.5) if name == "matern"),
    ]
    return (
        plain if layout[2] else [*plain, in_an_expression(name), on_some_features(name, layout[0])]
    )


# Features, density and offset of dense, sparse and very thin rows, then of far ones.
NEAR = [(5, 1.0, 0.0), (30, 0.15, 0.0), (600, 0.005, 0.0)]
FAR = [(4, 1.0, 1e7), (2, 0.6, 1e5)]  # one cluster, and several


def layouts(name):
    """For models. χ² is constant to many digits on far rows, so a model of them is all rounding."""
    return NEAR + FAR if properties(kernel_of(name)).is_distance and name != "chi2" else NEAR


def assert_close(found, expected, tolerance):
    assert_allclose(found, expected, rtol=0, atol=tolerance * np.abs(expected).max())


def central_differences(function, X, step=2.0**-17):
    """The derivatives in each feature, along a new last axis."""
    moves = step * np.eye(X.shape[1])
    return np.stack([function(X + move) - function(X - move) for move in moves], -1) / (2 * step)


def test_the_oracle_has_a_formula_for_each_kernel_and_no_other():
    assert set(oracle.FORMULAS) == set(PARAMETERS)


def check_values(name):
    for layout in NEAR + FAR if properties(kernel_of(name)).is_distance else NEAR:
        X, Y, weights = rows(70, *layout), rows(37, *layout, seed=1), rows(1, 70)[0]
        X, Y = domain(name, X), domain(name, Y)
        for kernel in kernels(name, layout):
            square, across = (oracle.expression_gram(kernel.program, X, Z) for Z in (X, Y))
            for form in (np.asarray, sp.csr_matrix):
                assert_close(kernel(form(X)), square, 1e-11)
                assert_close(kernel(form(X), form(Y)), across, 1e-11)
                sums, one_thread = np.zeros(70), (1, np.inf, None)
                embedding = embed(kernel, X.shape[1])
                data = embedding.program, embedding.rows(form(X))
                _core.kernel_products(*data, range(70), weights, sums, one_thread)
                # Single precision rounds each centred coordinate, and γ scales that error.
                assert_close(sums, square @ weights, 1e-5 + GAMMA * np.ptp(X) * 2.0**-22)


@every_kernel
def test_values_match_the_formula_in_both_precisions(name):
    check_values(name)


@pytest.mark.parametrize("simd", [simd for simd in _core.available_simd() if simd != _core.SIMD])
@pytest.mark.slow
def test_values_match_on_the_other_instruction_sets(simd):
    path = os.pathsep.join(sys.path)
    environment = {**os.environ, "FASTSVM_SIMD": simd, "PYTHONPATH": path}
    subprocess.run([sys.executable, __file__], env=environment, check=True)


@every_kernel
@pytest.mark.parametrize("coef0", [COEF0, -1.5])
def test_the_descriptor_tells_the_truth(name, coef0):
    X, settings = domain(name, rows(60, 3)), SETTINGS | {"coef0": coef0}
    K, claims = oracle.gram(name, X, **settings), properties(Kernel(name, **settings))
    for key, value in settings.items():
        changed = oracle.gram(name, X, **settings | {key: value + 1})
        assert (key in PARAMETERS[name]) == (not np.array_equal(changed, K))
    if claims.is_psd:
        assert np.linalg.eigvalsh(K)[0] >= -1e-12 * np.abs(K).max()
    if claims.is_exponential:
        power = {"squared_distance": 2, "manhattan_distance": 1, "chi2_distance": "chi2"}[
            claims.measure
        ]
        assert_allclose(K, np.exp(-GAMMA * oracle.distances(X, X, power)))
    if claims.is_smooth:  # at a kink, second differences would grow as 1 / step

        def curvature(step):
            ahead, behind = (oracle.gram(name, X + move, X, **settings) for move in (step, -step))
            return (ahead - 2 * K + behind) / step**2

        assert_allclose(curvature(1e-3), curvature(2e-3), rtol=1e-2, atol=1e-2)


@every_kernel
@both_forms
@pytest.mark.parametrize("n", [120, 600])
def test_fits_are_optimal(name, form, n):
    X, y = blobs(n)
    X = domain(name, X) * (rows(n, 4, 0.7) != 0) + layouts(name)[-1][2]
    model = SVC(kernel=name, **SETTINGS).fit(form(X), y)
    oracle.assert_optimal(model, X, y)
    assert_close(model.decision_function(form(X)), oracle.decisions(model, X).ravel(), 1e-9)


@every_kernel
@pytest.mark.filterwarnings("ignore:The best")
def test_a_search_scores_as_separate_fits_do(name):
    X, y = domain(name, rows(90, 60)) / 3, np.arange(90) % 2
    X[:, 0] += y
    folds = [(np.arange(60), np.arange(60, 90)), (np.arange(30, 90), np.arange(30))]
    fixed = {"kernel": name, "degree": DEGREE, "coef0": COEF0, "tol": 1e-8}
    grid = {"Cs": [0.3, 1.0, 3.0], "gammas": [0.03, 0.1]}
    search = SVCCV(cv=folds, scoring="accuracy", **grid, **fixed).fit(X, y)
    results = search.cv_results_
    for point, score in zip(results["params"], results["score"], strict=True):
        model = SVC(**fixed, **point)
        scores = [model.fit(X[train], y[train]).score(X[test], y[test]) for train, test in folds]
        assert score == pytest.approx(np.mean(scores))


@every_kernel
@both_forms
@pytest.mark.parametrize("n_rows", [2, 40])  # few rows skip the preparation of the vectors
def test_gradients_match_differences_of_the_formula(name, form, n_rows):
    for layout in layouts(name):
        X, new = domain(name, rows(50, *layout)), domain(name, rows(n_rows, *layout, seed=1))
        some = np.argsort(-np.count_nonzero(new, axis=0))[:4]
        if not properties(kernel_of(name)).is_smooth:  # away from empty rows and the edge of χ²
            new[:, some] += 0.3
        for kernel in kernels(name, layout):
            model = SVR(kernel=kernel).fit(form(X), rows(1, 50, seed=2)[0])

            def decide(columns, model=model, X=X, new=new, some=some):
                moved = new.copy()
                moved[:, some] = columns
                return oracle.decisions(model, X, moved).ravel()

            expected = central_differences(decide, new[:, some])
            assert_close(model.decision_gradient(form(new))[:, some], expected, 1e-5)


@every_kernel
@both_forms
def test_hessians_match_differences_of_gradients_or_are_refused(name, form):
    X, new = domain(name, rows(50, 4, 0.7)), rows(9, 4, seed=1)
    gamma = [0.1, 0.3] if properties(kernel_of(name)).is_distance else GAMMA
    on_two = Kernel(name, gamma, DEGREE, COEF0, nu=2.5, columns=[3, 1])
    for kernel in (kernel_of(name), in_an_expression(name), on_two):
        model = SVR(kernel=kernel).fit(form(X), np.sin(X[:, 0]))
        if properties(kernel).is_smooth:
            expected = central_differences(model.decision_gradient, new)
            assert_close(model.decision_hessian(form(new)), expected, 1e-7)
        else:
            with pytest.raises(ValueError, match=f"(?i){name} kernel has no Hessian"):
                model.decision_hessian(new)


@every_kernel
def test_model_files_and_pickles_keep_the_kernel(name, tmp_path):
    X, y = blobs(60, classes=3)
    model = SVC(kernel=kernel_of(name) + on_some_features(name, 4)).fit(X := domain(name, X), y)
    io.save(model, tmp_path / "model")
    for copy in (io.load(tmp_path / "model"), pickle.loads(pickle.dumps(model))):
        assert_array_equal(copy.decision_function(X), model.decision_function(X))


def through_libsvm(model, X, folder):
    io.save_libsvm(model, folder / "model")
    return io.load_libsvm(folder / "model", n_features=X.shape[1]).predict(X)


def through_sklearn(model, X, _):
    copy = io.to_sklearn(model)
    return copy.predict(X) if hasattr(copy, "predict") else copy.transform(X)


def through_onnx(model, X, _):
    pytest.importorskip("onnx")
    runtime = pytest.importorskip("onnxruntime")
    session = runtime.InferenceSession(io.to_onnx(model, X[:1]).SerializeToString())
    return session.run(None, {"X": X.astype(np.float32)})[0]


@every_kernel
@pytest.mark.parametrize(
    ("estimator", "export"),
    [
        (SVR, through_libsvm),
        (SVR, through_sklearn),
        (SVR, through_onnx),
        (Nystroem, through_sklearn),
    ],
)
def test_an_export_agrees_or_refuses_the_kernel_by_name(name, estimator, export, tmp_path):
    X = domain(name, rows(120, 4)).astype(np.float32).astype(float)
    if estimator is Nystroem and not kernel_of(name).is_psd:
        pytest.skip("Nystroem needs a semidefinite kernel")
    model = estimator(kernel=name, **SETTINGS).fit(X, np.sin(X[:, 0]))
    expected = (model.transform if estimator is Nystroem else model.predict)(X)
    try:
        found = export(model, X, tmp_path)
    except ValueError as error:
        refusal = str(error)
    else:
        assert_close(found.reshape(expected.shape), expected, 1e-6)
        return
    assert "cannot express" in refusal
    assert repr(name) in refusal


@every_kernel
@pytest.mark.parametrize("estimator", [SVR, SVDD])
def test_onnx_has_every_kernel_on_any_columns(name, estimator):
    X = domain(name, rows(60, 5, 0.6)).astype(np.float32).astype(float)
    for kernel in kernels(name, (5, 1.0, 0.0)):
        model = estimator(kernel=kernel).fit(X, np.sin(X[:, 0]))
        new = (X[:, ::-1] * 0.5).copy()
        assert_close(through_onnx(model, new, None).ravel(), model.predict(new), 1e-6)


if __name__ == "__main__":
    for registered in PARAMETERS:
        check_values(registered)
