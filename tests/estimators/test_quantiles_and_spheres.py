"""`QuantileSVR` and `SVDD`, against the oracle and against SciPy on their primal problems."""

import numpy as np
import oracle
import pytest
import scipy.sparse as sp
from numpy.testing import assert_allclose, assert_array_equal
from samples import blobs, both_sizes, task
from scipy.optimize import minimize
from sklearn.utils.estimator_checks import parametrize_with_checks

from fastsvm import SVDD, SVR, Kernel, OneClassSVM, QuantileSVR, certify, compress, io

KERNELS = ["rbf", "linear", "tanimoto", Kernel("poly", 0.3, 2, 1.0) + Kernel("cosine")]


@parametrize_with_checks([QuantileSVR(), SVDD()])
def test_scikit_learn_checks(estimator, check):
    check(estimator)


@both_sizes
@pytest.mark.parametrize("kernel", KERNELS, ids=str)
@pytest.mark.parametrize("model", [QuantileSVR(0.9), QuantileSVR([0.5, 0.05]), SVDD(0.2)], ids=repr)
def test_fits_are_optimal(model, kernel, n):
    (X, y), weight = task(SVR, n), np.arange(n) % 3.0
    model.set_params(kernel=kernel).fit(X, y, weight)
    oracle.assert_optimal(model, X, y, weight)
    assert all(report["converged"] for report in certify(model, X, y, weight))
    dual, K = model.dual_problem(), oracle.model_gram(model, X, sample_weight=weight)
    signed, K = dual["signs"] * dual["alpha"], K[np.ix_(dual["indices"], dual["indices"])]
    objective = signed @ K @ signed / 2 + dual["linear_term"] @ dual["alpha"]
    assert -objective == pytest.approx(model.optimization_report()[0]["dual_objective"])
    assert signed.sum() == pytest.approx(dual["equality_rhs"], abs=1e-9)
    assert (dual["alpha"] <= dual["upper"] * (1 + 1e-12)).all()


def with_slacks(objective, excesses, n_variables, n):
    """Minimise objective(v, slacks) where each slack is at least 0 and each of its excesses."""

    def room(point):
        slacks = point[n_variables:]
        return np.concatenate([slacks - excess for excess in excesses(point[:n_variables])])

    result = minimize(
        lambda point: objective(point[:n_variables], point[n_variables:]),
        np.r_[np.zeros(n_variables), np.full(n, 30.0)],
        method="SLSQP",
        constraints={"type": "ineq", "fun": room},
        options={"ftol": 1e-12, "maxiter": 500},
    )
    return result.x[:n_variables]


def test_a_linear_quantile_is_the_one_that_scipy_finds():
    X, y = task(SVR, 27, features=2)

    def losses(v):
        errors = y - X @ v[:2] - v[2]
        return 0.8 * errors, -0.2 * errors

    *w, bias = with_slacks(lambda v, slacks: v[:2] @ v[:2] / 2 + 3 * slacks.sum(), losses, 3, 27)
    assert_allclose(
        QuantileSVR(0.8, 3, kernel="linear").fit(X, y).predict(X), X @ w + bias, atol=1e-4
    )


def test_a_sphere_is_the_one_that_scipy_finds():
    X, _ = blobs(27, features=2)

    def excesses(v):
        return ((X - v[:2]) ** 2).sum(axis=1) - v[2], 0

    *centre, square = with_slacks(
        lambda v, slacks: v[2] + slacks.sum() / (0.2 * 27), excesses, 3, 27
    )
    model = SVDD(0.2, kernel="linear").fit(X)
    assert model.radius_ == pytest.approx(square**0.5, abs=1e-4)
    assert_allclose(-model.score_samples(X + 1), ((X + 1 - centre) ** 2).sum(axis=1), atol=1e-3)


def test_with_a_distance_kernel_the_sphere_is_the_one_class_boundary():
    X, _ = blobs(700)
    sphere, plane = SVDD(0.1, tol=1e-7).fit(X), OneClassSVM(nu=0.1, normalize=True, tol=1e-7).fit(X)
    assert_allclose(sphere.decision_function(X), 2 * plane.decision_function(X), atol=1e-7)
    assert_allclose(sphere.decision_gradient(X), 2 * plane.decision_gradient(X), atol=1e-7)


@pytest.mark.parametrize("scale", [1e-4, 1.0, 1e5])
@pytest.mark.parametrize("n", [100, 1500])
def test_a_sphere_leaves_out_about_nu_at_any_scale(scale, n):
    X = scale * (blobs(n)[0] + 20)
    model = SVDD(0.2, kernel="linear").fit(X)
    assert 0.15 <= (model.predict(X) < 0).mean() <= 0.2
    assert certify(model, X)[0]["converged"]


def test_spheres_of_identical_rows_and_of_callables():
    assert_array_equal(
        SVDD(kernel="linear").fit(np.ones((9, 2))).predict([[1, 1], [1, 2]]), [1, -1]
    )
    X, _ = blobs(150)
    expected = SVDD(kernel="linear").fit(X).decision_function(X)
    assert_allclose(
        SVDD(kernel=lambda a, b: a @ b.T).fit(X).decision_function(X), expected, atol=1e-8
    )
    with pytest.raises(ValueError, match=r"needs K\(x, x\)"):
        SVDD(kernel="precomputed").fit(X @ X.T)


def test_quantiles_cover_their_shares_and_never_cross(tmp_path):
    random, quantiles = np.random.default_rng(0), [0.9, 0.1, 0.5, 0.52]
    X = random.uniform(-3, 3, (3000, 1))
    y = np.sin(X[:, 0]) + (1.1 + X[:, 0] / 3) * random.normal(size=3000)
    io.save(QuantileSVR(quantiles, C=3).fit(X[:1500], y[:1500]), tmp_path / "model")
    model = io.load(tmp_path / "model")
    assert_allclose((y[1500:, None] < model.predict(X[1500:])).mean(axis=0), quantiles, atol=0.04)
    far = np.linspace(-9, 9, 500)[:, None]
    assert (np.diff(model.predict(far)[:, [1, 2, 3, 0]]) >= 0).all()
    assert model.score(X, y) > 0.1
    assert QuantileSVR([0.3]).fit(X[:9], y[:9]).predict(X).shape == (3000, 1)
    pytest.importorskip("onnxruntime")
    io.to_onnx(model, far)  # which checks itself


@pytest.mark.parametrize("quantile", [0, 1, 1.5, [0.5, 1.0], [], np.nan])
def test_a_quantile_must_lie_between_0_and_1(quantile):
    with pytest.raises(ValueError, match="'quantile' parameter"):
        QuantileSVR(quantile).fit([[0.0], [1.0]], [0, 1])


@pytest.mark.parametrize("form", [np.asarray, sp.csr_array])
@pytest.mark.parametrize(
    "kernel",
    ["linear", Kernel("poly", 0.5, 1, 1.0), 0.3 * Kernel("linear", columns=[0]) + Kernel("rbf")],
    ids=str,
)
def test_a_sphere_does_not_depend_on_the_offset_of_a_column(kernel, form, tmp_path):
    near = np.random.default_rng(0).integers(-64, 64, (80, 2)) / 16
    far = form(near + np.array([1.7e9, 0]))
    expected = SVDD(0.2, kernel=kernel, tol=1e-8).fit(near)
    io.save(SVDD(0.2, kernel=kernel, tol=1e-8).fit(far), tmp_path / "model")
    model = io.load(tmp_path / "model")
    assert_allclose(model.decision_function(far), expected.decision_function(near), atol=1e-5)
    assert model.radius_ == pytest.approx(expected.radius_)
    assert abs(model.support_vectors_ - far[model.support_]).max() == 0
    assert certify(model, far)[0]["converged"]
    assert np.mean(compress(model, 15).predict(far) == model.predict(far)) > 0.85


def test_a_row_without_weight_does_not_hide_the_offset_of_a_sphere():
    X = np.array([[0.0], [1.7e9 + 1], [1.7e9 + 2], [1.7e9 + 5]])
    assert SVDD(0.1, kernel="linear").fit(X, sample_weight=[0, 1, 1, 1]).radius_ == pytest.approx(2)


def test_the_attributes_of_a_far_sphere_are_those_of_the_raw_rows():
    X = 500 + blobs(60, features=2)[0]
    model = SVDD(0.2, kernel="linear").fit(X)
    centre, before = model.coef_[0], model.decision_function(X)
    assert_allclose(before, model.radius_**2 - ((X - centre) ** 2).sum(axis=1), atol=1e-7)
    assert model.intercept_ == pytest.approx((model.radius_**2 - centre @ centre) / 2, abs=1e-7)
    model.intercept_ = model.intercept_ + 1
    assert_allclose(model.decision_function(X), before + 2)
