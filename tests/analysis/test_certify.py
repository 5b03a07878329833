"""certify agrees with honest reports, judges scikit-learn's models, and catches false ones."""

import numpy as np
import pytest
import scipy.sparse as sp
from oracle import audit, gram
from sklearn import svm
from sklearn.base import clone
from sklearn.exceptions import ConvergenceWarning, NotFittedError
from sklearn.pipeline import make_pipeline
from sklearn.preprocessing import StandardScaler

import fastsvm
import fastsvm as fs
from fastsvm import SVC, SVR, Kernel, NuSVC, NuSVR, OneClassSVM, certify, io

rng = np.random.default_rng(0)
X = rng.normal(1.0, size=(330, 4))
y = np.digitize(X[:, 0] + np.sin(3 * X[:, 1]) + 0.3 * rng.normal(size=330), [0.5, 1.5])
WEIGHT = np.arange(330) % 4 / 2
ESTIMATORS = [
    SVC(class_weight="balanced"),
    NuSVC(nu=0.7, class_weight={0: 1.1}),
    SVR(),
    NuSVR(),
    NuSVR(nu=1.0),
    OneClassSVM(nu=0.2),
    OneClassSVM(nu=0.2, normalize=True),
]


def assert_same_reports(actual, expected):
    assert len(actual) == len(expected)
    for found, told in zip(actual, expected, strict=True):
        assert found.keys() == told.keys()
        for name, value in told.items():
            if isinstance(value, float):  # a one-class offset has an allowance, times Σα
                value = pytest.approx(value, rel=1e-7, abs=2e-6)
            assert found[name] == value, name


@pytest.mark.parametrize("estimator", ESTIMATORS, ids=repr)
@pytest.mark.parametrize(
    ("kernel", "data"),
    [
        ("rbf", X),
        ("linear", sp.csr_array(X)),
        (Kernel("laplacian", gamma=0.2) + 0.1 * Kernel("linear"), X),
        ("precomputed", gram("rbf", X, gamma=0.2)),
        (lambda A, B: gram("rbf", A, B, 0.2), X),
    ],
)
@pytest.mark.parametrize("weight", [None, WEIGHT], ids=["plain", "weighted"])
def test_recomputes_the_report(estimator, kernel, data, weight):
    model = clone(estimator).set_params(kernel=kernel).fit(data, y, weight)
    assert_same_reports(certify(model, data, y, weight), model.optimization_report())


@pytest.mark.parametrize("estimator", [SVC, SVR, OneClassSVM])
def test_an_early_stop_is_measured_as_the_oracle_measures_it(estimator):
    with pytest.warns(ConvergenceWarning):
        model = estimator(max_iter=7).fit(X, y)
    for report, truth in zip(certify(model, X, y), audit(model, X, y), strict=True):
        assert (report["converged"], report["stop_reason"]) == (False, "max_iter")
        for name in ("primal_objective", "dual_objective", "kkt_violation"):
            assert report[name] == pytest.approx(getattr(truth, name), rel=1e-8)


def test_hard_margin_a_weightless_class_and_a_pipeline():
    hard = SVC(C=np.inf, gamma=3.0).fit(X, y > 0)
    assert_same_reports(certify(hard, X, y > 0), hard.optimization_report())
    for model in (SVC(), NuSVC()):
        model.fit(X, y, y != 1)
        assert_same_reports(certify(model, X, y, y != 1), model.optimization_report())
    pipeline = make_pipeline(StandardScaler(), SVC()).fit(X, y)
    assert_same_reports(certify(pipeline, X, y), pipeline[-1].optimization_report())


@pytest.mark.parametrize("name", ["SVC", "NuSVC", "SVR", "NuSVR", "OneClassSVM"])
@pytest.mark.parametrize("kernel", ["rbf", "linear", "precomputed"])
@pytest.mark.parametrize("weight", [None, WEIGHT + 0.5, WEIGHT], ids=["plain", "weighted", "zeros"])
def test_scikit_learns_objectives_bracket_the_optimum(name, kernel, weight):
    if kernel == "precomputed" and weight is WEIGHT:
        pytest.skip("scikit-learn's own model is then wrong")
    data = gram("rbf", X, gamma=0.2) if kernel == "precomputed" else X
    options = {"kernel": kernel, "gamma": 0.2, **({"nu": 0.75} if name.startswith("Nu") else {})}
    theirs = getattr(svm, name)(**options).fit(data, y, weight)
    reports = certify(theirs, data, y, weight)
    exact = getattr(fastsvm, name)(**options, tol=1e-9).fit(data, y, weight).optimization_report()
    for report, best in zip(reports, exact, strict=True):
        assert report["converged"], report
        assert 0 <= report["relative_duality_gap"] < 1e-2
        optimum = best["dual_objective"]
        # A ν-SVC's equivalent C moves with its solution.
        slack = abs(optimum) * (1e-2 if name == "NuSVC" else 1e-9)
        assert report["dual_objective"] - slack <= optimum <= report["primal_objective"] + slack


@pytest.mark.parametrize("store", [np.asarray, sp.csr_matrix])
def test_scikit_learns_default_gamma_is_recomputed(store):
    assert certify(svm.SVC().fit(store(X), y > 0), store(X), y > 0)[0]["converged"]


@pytest.mark.parametrize("estimator", ESTIMATORS, ids=repr)
@pytest.mark.parametrize("attribute", ["dual_coef_", "intercept_"])
def test_an_edited_model_is_refuted(estimator, attribute):
    model = clone(estimator).fit(X, y > 0)
    values = getattr(model, attribute)
    setattr(model, attribute, 1.2 * values + (0.1 if attribute == "intercept_" else 0))
    (report,) = certify(model, X, y > 0)
    assert (report["converged"], report["stop_reason"]) == (False, "refuted")


@pytest.mark.parametrize(
    "theirs", [svm.SVC(class_weight={0: 2}), svm.NuSVC(), svm.NuSVR(), svm.OneClassSVM()], ids=repr
)
def test_a_converted_model_has_its_originals_certificate(theirs):
    theirs = clone(theirs).fit(X, y, WEIGHT)
    converted = io.from_sklearn(theirs)
    assert_same_reports(certify(converted, X, y, WEIGHT), certify(theirs, X, y, WEIGHT))


def test_a_libsvm_file_holds_too_little(tmp_path):
    io.save_libsvm(SVC().fit(X, y), tmp_path / "model")
    with pytest.raises(ValueError, match="certify needs the record of a fit"):
        certify(io.load_libsvm(tmp_path / "model"), X, y)


@pytest.mark.filterwarnings("ignore:.*Extend")
@pytest.mark.parametrize(
    ("estimator", "target"),
    [
        (fs.SVRCV([1.0], [0.1], [0.3]), 500 + 40 * X[:, 0]),
        (fs.SVR(), X[:, :2] * [1, 1e4]),
        (fs.LinearSVR(), 500 + 40 * X[:, 0]),
        (fs.QuantileSVR([0.2, 0.8]), 500 + 40 * X[:, 0]),
        (fs.LocalSVR(cell_size=40), 500 + 40 * X[:, 0]),
        (fs.SVCCV([1.0], [0.3]), y),
        (fs.OneClassSVMCV(0.1), None),
    ],
    ids=lambda item: type(item).__name__,
)
def test_a_stored_table_model_has_its_estimators_certificate(estimator, target, tmp_path):
    io.save(io.TableModel(estimator).fit(100 * X, target), tmp_path / "model")
    model = io.load(tmp_path / "model")
    reports = certify(model, 100 * X, target)
    assert all(report["converged"] for report in reports)
    assert [report["dual_objective"] for report in reports] == pytest.approx(
        [report["dual_objective"] for report in model.estimator_.optimization_report()], rel=1e-3
    )


def test_each_output_is_judged_by_its_own_c_and_epsilon():
    targets = np.sin(3 * X[:, :2])
    model = fs.SVR().fit(X, targets)
    for changed in ({"C": [1.0, 0.1]}, {"C": 1.0, "epsilon": [0.1, 0.5]}):
        reports = certify(model.set_params(**changed), X, targets)
        assert [report["converged"] for report in reports] == [True, False]


def test_other_data_is_refused():
    model = SVC().fit(X, y)
    for rows in (X[::-1], X + 1):
        with pytest.raises(ValueError, match="not the data"):
            certify(model, rows, y)
    with pytest.raises(ValueError, match="not the data"):
        certify(model, X[:9], y[:9])
    with pytest.raises(ValueError, match="training y"):
        certify(model, X, 2 - y)
    with pytest.raises(ValueError, match="Pass y"):
        certify(model, X)
    with pytest.raises(NotFittedError):
        certify(SVC(), X, y)
    with pytest.raises(ValueError, match="keeps no dual"):
        certify(svm.LinearSVC().fit(X, y), X, y)


@pytest.mark.parametrize("rows", [slice(None, None, -1), slice(1)], ids=["reversed", "one"])
def test_a_local_model_on_other_rows_is_named_rather_than_its_cell(rows):
    X = np.random.default_rng(0).normal(size=(90, 2))
    model = fs.LocalSVC(cell_size=30).fit(X, X[:, 0] > 0)
    with pytest.raises(ValueError, match="not the data that this LocalSVC"):
        certify(model, X[rows], X[rows, 0] > 0)
