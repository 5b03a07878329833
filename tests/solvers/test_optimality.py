"""Every formulation against mathematics and against other solvers."""

import numpy as np
import oracle
import pytest
import scipy.sparse as sp
import sklearn.svm
from numpy.testing import assert_allclose, assert_array_equal
from samples import BLOCKED, blobs, both_sizes, every_estimator, scores, stored, task
from scipy.optimize import minimize
from sklearn.exceptions import ConvergenceWarning
from sklearn.preprocessing import MinMaxScaler

from fastsvm import SVC, SVR, Kernel, NuSVC, NuSVR, OneClassSVM
from fastsvm._runtime import Job
from fastsvm._solvers.kernel import Settings, solve
from fastsvm._solvers.problems import Problems

KERNELS = ["linear", "poly", "rbf", "sigmoid", "laplacian"]
MIXED = Kernel("rbf", gamma=0.3) * Kernel("poly", 0.2, 2, 1.0) + 0.1 * Kernel("laplacian")
PAIR = np.array([[0.0, 1.0], [2.0, 0.5]])


@pytest.mark.parametrize("kernel", KERNELS)
@pytest.mark.parametrize("C", [0.01, 1e3])
def test_two_points_have_their_closed_forms(kernel, C):
    K = oracle.gram(kernel, PAIR, gamma=0.4, coef0=0.3)
    distance = K[0, 0] + K[1, 1] - 2 * K[0, 1]
    shared = {"kernel": kernel, "gamma": 0.4, "coef0": 0.3}
    for model, y, size in [
        (SVC(C=C, **shared), [0, 1], min(2 / distance, C)),
        (NuSVC(nu=0.6, **shared), [0, 1], 2 / distance),
        (SVR(C=C, epsilon=0.25, **shared), [1.0, 4.0], min(2.5 / distance, C)),
        (NuSVR(C=C, nu=0.6, **shared), [1.0, 4.0], min(3 / distance, 0.6 * C)),
    ]:
        assert_allclose(model.fit(PAIR, y).dual_coef_, [[-size, size]], rtol=1e-9)
    first = np.clip((K[1, 1] - K[0, 1]) / distance, 0, 1)
    alpha = OneClassSVM(**shared).fit(PAIR).dual_problem()["alpha"]
    assert_allclose(alpha, [first, 1 - first], atol=1e-9)


@every_estimator
def test_slsqp_finds_the_same_optimum_of_the_textbook_problem(estimator):
    X, y = task(estimator, 14)
    model = estimator(gamma=0.5).fit(X, y, sample_weight=1 + np.arange(14) % 3)
    dual = model.dual_problem()
    signs, p = dual["signs"], dual["linear_term"]
    Q = np.outer(signs, signs) * oracle.gram("rbf", X[dual["indices"]], gamma=0.5)
    constraints = [{"type": "eq", "fun": lambda a: signs @ a - dual["equality_rhs"]}]
    if estimator in (NuSVC, NuSVR):
        kind = "eq" if estimator is NuSVC else "ineq"
        constraints.append({"type": kind, "fun": lambda a: dual["nu_rhs"] - a.sum()})

    def objective(alpha):
        return alpha @ Q @ alpha / 2 + p @ alpha, Q @ alpha + p

    best = minimize(
        objective,
        np.zeros(len(p)),
        jac=True,
        method="SLSQP",
        bounds=[(0, upper) for upper in dual["upper"]],
        constraints=constraints,
        options={"ftol": 1e-12, "maxiter": 500},
    )
    assert objective(dual["alpha"])[0] == pytest.approx(best.fun, rel=1e-8)
    assert model.optimization_report()[0]["dual_objective"] == pytest.approx(-best.fun, rel=1e-8)


@every_estimator
@both_sizes
@pytest.mark.parametrize("kernel", [*KERNELS, MIXED], ids=[*KERNELS, "mixed"])
def test_every_kernel_is_solved_and_predicted(estimator, n, kernel):
    X, y = task(estimator, n)
    weight = np.arange(n) % 5 / 2
    model = estimator(kernel=kernel, coef0=0.5, gamma=0.05)
    if estimator is NuSVC:
        model.nu = 0.8
    X = X + 2 * (estimator is OneClassSVM and kernel == "linear")  # clear of the origin
    oracle.assert_optimal(model.fit(X, y, sample_weight=weight), X, y, weight)
    for new in (X[:3] + 1, X[:70] + 1):
        assert_allclose(scores(model, new), oracle.decisions(model, X, new)[:, 0], atol=1e-9)


@every_estimator
@both_sizes
def test_decision_values_are_those_of_scikit_learn(estimator, n):
    X, y = task(estimator, n)
    ours = estimator(tol=1e-7).fit(X, y)
    theirs = getattr(sklearn.svm, estimator.__name__)(tol=1e-7).fit(X, y)
    assert_allclose(scores(ours, X + 0.3), scores(theirs, X + 0.3), atol=1e-4)


@pytest.mark.parametrize("estimator", [SVC, NuSVC])
def test_multiclass_attributes_are_those_of_scikit_learn(estimator):
    X, y = blobs(160, classes=4)
    y = np.array(list("dbca"))[y]
    ours = estimator(tol=1e-8).fit(X, y)
    theirs = getattr(sklearn.svm, estimator.__name__)(tol=1e-8).fit(X, y)
    oracle.assert_optimal(ours, X, y)
    for name in ("classes_", "support_", "n_support_", "support_vectors_"):
        assert_array_equal(getattr(ours, name), getattr(theirs, name))
    assert_allclose(ours.intercept_, theirs.intercept_, atol=1e-4)
    assert_allclose(ours.dual_coef_, theirs.dual_coef_, rtol=1e-3, atol=1e-3)
    for shape, ties in (("ovo", False), ("ovr", False), ("ovr", True)):
        for model in (ours, theirs):
            model.set_params(decision_function_shape=shape, break_ties=ties)
        assert_allclose(ours.decision_function(X), theirs.decision_function(X), atol=1e-4)
        assert_array_equal(ours.predict(X), theirs.predict(X))


@both_sizes
def test_the_solvers_own_gradient_is_exact_even_on_fixed_rows(n):
    X, y = blobs(n)
    problem = Problems("c_svc", y.argsort(), np.array([0, n // 2, n]), 5.0 * (np.arange(n) % 7 > 0))
    solved = solve(X, Kernel("rbf", 0.5), problem, None, Settings(products=True), Job())
    K = oracle.gram("rbf", X[problem.rows], gamma=0.5)
    assert_allclose(solved.products.ravel(), K @ solved.coef.ravel(), atol=1e-11)


@every_estimator
@pytest.mark.parametrize(
    "settings", [{"cache_size": 1e-3}, {"cache_size": 0.05}, {"shrinking": False}, {"tol": 1e-10}]
)
def test_settings_do_not_change_the_optimum(estimator, settings):
    X, y = task(estimator, BLOCKED, features=40)  # deep enough to be cached
    K = oracle.gram("linear", X) / 40 + 1
    for data, kernel in ((X, Kernel("poly", 1 / 40, 2, 1.0)), (K**2, "precomputed")):
        oracle.assert_optimal(estimator(kernel=kernel, **settings).fit(data, y), data, y)


@every_estimator
@pytest.mark.parametrize(("features", "density"), [(30, 0.2), (400, 0.01)])
def test_sparse_and_dense_rows_give_the_same_bits(estimator, features, density):
    X, y = task(estimator, BLOCKED, features)
    X *= np.random.RandomState(5).rand(*X.shape) < density
    dense, sparse = estimator().fit(X, y), estimator().fit(sp.csr_array(X), y)
    assert_array_equal(sparse.dual_coef_.toarray(), dense.dual_coef_)
    K = np.exp(-dense.gamma_ * ((X**2).sum(1)[:, None] + (X**2).sum(1) - 2 * X @ X.T))
    assert_allclose(scores(sparse, X), scores(dense, sp.csc_array(X)), atol=1e-10)
    oracle.assert_optimal(dense.set_params(kernel="precomputed"), K, y)


@every_estimator
def test_results_are_bit_equal_on_any_number_of_threads(estimator):
    X, y = task(estimator, 1500, features=50)
    one, *others = (estimator(n_jobs=threads).fit(X, y) for threads in (1, 2, 4))
    for model in others:
        assert_array_equal(model.dual_coef_, one.dual_coef_)
        assert_array_equal(scores(model, X), scores(one, X))
        assert model.optimization_report() == one.optimization_report()


def test_pairs_and_folds_are_bit_equal_on_any_number_of_threads():
    X, y = blobs(1200, features=50, classes=4)
    one, *others = (
        SVC(n_jobs=threads, probability=True, random_state=0, cache_size=1).fit(X, y)
        for threads in (1, 2, 4)
    )
    for model in others:
        assert_array_equal(model.predict_proba(X), one.predict_proba(X))


@every_estimator
@both_sizes
@pytest.mark.parametrize("max_iter", [0, 3, 20])
def test_an_early_stop_warns_and_reports_its_true_state(estimator, n, max_iter):
    X, y = task(estimator, n)
    with pytest.warns(ConvergenceWarning, match=rf"terminated early \(max_iter={max_iter}\)"):
        model = estimator(max_iter=max_iter).fit(X, y)
    oracle.assert_report_is_true(model, X, y)
    assert (model.n_iter_, model.fit_status_, model.converged_) == (max_iter, 1, False)


@every_estimator
@both_sizes
def test_history_climbs_to_the_report(estimator, n):
    X, y = task(estimator, n)
    model = estimator(history=True).fit(X, y)
    (history,), (report,) = model.optimization_history_, model.optimization_report()
    expected = [report["n_iter"], report["dual_objective"], report["kkt_violation"], n]
    assert_allclose(history[-1, :4], expected, atol=1e-12)
    assert np.diff(history[:, [0, 4]], axis=0).min() >= 0
    assert np.diff(history[:, 1]).min() >= -1e-5 * np.ptp(history[:, 1])
    assert not hasattr(model.set_params(history=False).fit(X, y), "optimization_history_")


def test_the_oracle_notices_a_model_that_is_slightly_off():
    X, y = blobs(60)
    model = SVC().fit(X, y)
    model.dual_coef_ = model.dual_coef_ * (1 - 1e-6)
    with pytest.raises(AssertionError):
        oracle.assert_report_is_true(model, X, y)


@pytest.mark.parametrize(
    ("name", "scaled", "C", "gamma", "percent"),
    [
        ("svmguide1", False, 1, "auto", 66.925),
        ("svmguide1", True, 1, "auto", 96.15),
        ("svmguide1", True, 2, 2, 96.875),
        ("svmguide3", False, 1, "auto", 2.43902),
        ("svmguide3", True, 1, "auto", 12.1951),
        ("svmguide3", True, 128, 0.125, 87.8049),
    ],
)
def test_accuracies_of_the_practical_guide(name, scaled, C, gamma, percent):
    """Hsu, Chang and Lin, "A Practical Guide to Support Vector Classification", Appendix A."""
    data = stored(name)
    X, X_test = data["X"], data["X_test"]
    if scaled:
        scaler = MinMaxScaler((-1, 1)).fit(X)
        X, X_test = scaler.transform(X), scaler.transform(X_test)
    model = SVC(C=C, gamma=gamma).fit(X, data["y"])
    # The guide's fits stop at a tolerance of 1e-3, which leaves a row nearer than that undecided.
    margins = model.decision_function(X_test) * np.where(data["y_test"] > 0, 1, -1)
    published = round(percent / 100 * len(margins))
    assert (margins > 1e-3).sum() <= published <= (margins > -1e-3).sum()
    assert (np.abs(margins) <= 1e-3).sum() <= 1
