"""scikit-learn and onnxruntime predict as we do, and an imported model claims no certificate."""

import pickle

import numpy as np
import pandas as pd
import pytest
import scipy.sparse as sp
import sklearn.svm
from sklearn.base import clone
from sklearn.calibration import CalibratedClassifierCV
from sklearn.exceptions import NotFittedError
from sklearn.kernel_approximation import Nystroem, RBFSampler
from sklearn.multiclass import OneVsRestClassifier
from sklearn.pipeline import make_pipeline
from sklearn.preprocessing import KernelCenterer, StandardScaler

import fastsvm as fs
from fastsvm import io

pytestmark = pytest.mark.filterwarnings("ignore:The best", "ignore:.*`probability`:FutureWarning")

random = np.random.RandomState(0)
X, NEW = random.normal(size=(90, 3)), random.normal(size=(60, 3)).astype(np.float32).astype(float)
TARGET = X[:, 0] + X[:, 1] ** 2
TWO, THREE = np.where(TARGET > 1, "yes", "no"), np.digitize(TARGET, [0, 1.5])
TABLE = pd.DataFrame(
    {"a": 50 + X[:, 0], "the shade": np.where(X[:, 2] > 0, "x", "y"), "b": X[:, 1]}
)
SVMS = [
    ("SVC", {}, TWO),
    ("SVC", {"kernel": "poly", "degree": 2, "coef0": 1.0}, THREE),
    ("SVC", {"kernel": "linear"}, THREE),
    ("NuSVC", {"kernel": "sigmoid", "gamma": 0.1}, TWO),
    ("SVR", {}, TARGET),
    ("NuSVR", {"kernel": "linear"}, TARGET),
    ("LinearSVC", {}, TWO),
    ("LinearSVC", {"fit_intercept": False, "penalty": "l1"}, THREE),
    ("LinearSVR", {"loss": "squared_epsilon_insensitive"}, TARGET),
    ("LinearSVR", {"loss": "squared_epsilon_insensitive", "fit_intercept": False}, TARGET),
    ("OneClassSVM", {"nu": 0.2}, None),
]


def assert_alike(ours, theirs, rows=NEW):
    methods = ("predict", "decision_function", "score_samples", "transform")
    for method in filter(lambda name: hasattr(ours, name), methods):
        expected, found = getattr(ours, method)(rows), getattr(theirs, method)(rows)
        if expected.dtype.kind == "f":
            np.testing.assert_allclose(found, expected, rtol=1e-9, atol=1e-9)
        else:
            np.testing.assert_array_equal(found, expected)


@pytest.mark.parametrize("form", [np.asarray, sp.csr_matrix])
@pytest.mark.parametrize(("name", "parameters", "y"), SVMS)
def test_svms_go_to_and_from_sklearn(name, parameters, y, form):
    ours = getattr(fs, name)(**parameters).fit(form(X), y)
    exported = io.to_sklearn(ours)
    assert type(exported) is getattr(sklearn.svm, name)
    assert b"fastsvm" not in pickle.dumps(exported)
    assert_alike(ours, exported)
    assert_alike(ours, io.from_sklearn(exported))

    theirs = getattr(sklearn.svm, name)(**parameters).fit(form(X), y)
    assert type(io.from_sklearn(theirs)) is type(ours)
    assert_alike(io.from_sklearn(theirs), theirs)


@pytest.mark.parametrize("y", [TWO, THREE])
def test_probabilities_go_to_and_from_sklearn(y):
    for kind, convert in ((fs.SVC, io.to_sklearn), (sklearn.svm.SVC, io.from_sklearn)):
        model = kind(probability=True, random_state=0).fit(X, y)
        # scikit-learn stops coupling at an error of 0.005 / k.
        np.testing.assert_allclose(
            convert(model).predict_proba(NEW), model.predict_proba(NEW), atol=6e-3
        )


def test_precomputed_kernels_and_names_go_to_and_from_sklearn():
    ours = fs.SVC(kernel="precomputed").fit(X @ X.T, THREE)
    assert_alike(ours, io.to_sklearn(ours), NEW @ X.T)
    assert_alike(ours, io.from_sklearn(io.to_sklearn(ours)), NEW @ X.T)
    named = fs.SVR().fit(TABLE[["a", "b"]], TARGET)
    assert io.from_sklearn(io.to_sklearn(named)).feature_names_in_.tolist() == ["a", "b"]


COMPOUNDS = [
    (make_pipeline(StandardScaler(), fs.SVC()), X, THREE),
    (make_pipeline(fs.RBFSampler("scale", 20, random_state=0), fs.SVR()), X, TARGET),
    (make_pipeline(fs.Nystroem(n_components=9, random_state=0), fs.SVR()), X, TARGET),
    (make_pipeline(fs.KernelCenterer(), fs.SVR()), X @ X.T, TARGET),
    (make_pipeline(StandardScaler(), fs.PegasosSVC(random_state=0)), X, THREE),
    (io.TableModel(fs.LinearSVR(fit_intercept=False)), TABLE, 1000 + TARGET),
    (CalibratedClassifierCV(fs.SVC(), cv=2), X, THREE),
    (fs.SVCCV([1, 10], [0.5], cv=2), X, TWO),
    (fs.SVRCV([1, 10], [0.1], [0.5], cv=2), X, TARGET),
    (io.TableModel(fs.SVC()), TABLE, TWO),
    (io.TableModel(fs.SVR()), TABLE, 1000 + 50 * TARGET),
    (io.TableModel(fs.SVR(), missing="median"), TABLE.assign(b=TABLE.b.where(X[:, 0] < 1)), TARGET),
    (io.TableModel(fs.SVR()), X + 3, TARGET),
]


@pytest.mark.parametrize(("model", "rows", "y"), COMPOUNDS)
def test_what_holds_an_svm_goes_to_sklearn_and_is_left_alone(model, rows, y):
    model = clone(model).fit(rows, y)
    before = pickle.dumps(model)
    exported = io.to_sklearn(model)
    assert b"fastsvm" not in pickle.dumps(exported)
    assert_alike(model, exported, rows)
    assert pickle.dumps(model) == before


@pytest.mark.parametrize(
    "theirs",
    [
        RBFSampler(gamma="scale", n_components=7),
        Nystroem(n_components=7),
        Nystroem("polynomial", n_components=7),
        Nystroem("laplacian", gamma=0.3, n_components=7),
        KernelCenterer(),
    ],
)
def test_transformers_come_from_sklearn_and_go_back(theirs, tmp_path):
    rows = X[:9] @ X[:9].T
    io.save(io.from_sklearn(theirs.fit(rows)), tmp_path / "model")
    ours = io.load(tmp_path / "model")
    assert_alike(ours, theirs, rows + 0.1)
    assert_alike(ours, io.to_sklearn(ours), rows + 0.1)


@pytest.mark.parametrize("y", [TWO, THREE, TARGET])
def test_a_linear_kernel_on_unscaled_data_survives_the_export(y):
    rows = X + np.array([1.7e9, 0, 0])  # a Unix time
    model = (fs.SVR if y is TARGET else fs.SVC)(kernel="linear").fit(rows, y)
    method = "predict" if y is TARGET else "decision_function"
    found = getattr(io.to_sklearn(model), method)(rows)
    np.testing.assert_allclose(found, getattr(model, method)(rows), atol=1e-5)


@pytest.mark.parametrize("name", ["SVC", "LinearSVC"])
def test_an_imported_model_claims_nothing_until_it_is_refitted(name):
    model = io.from_sklearn(getattr(sklearn.svm, name)(C=3).fit(X, THREE))
    assert (model.converged_, model.C) == (None, 3)
    for method in (model.optimization_report, model.dual_problem):
        with pytest.raises(ValueError, match="imported from scikit-learn"):
            method()
    model.set_params(warm_start=True).fit(X, THREE)
    assert model.converged_
    assert model.optimization_report() == type(model)(C=3).fit(X, THREE).optimization_report()


@pytest.mark.parametrize(
    ("convert", "model", "message"),
    [
        (io.to_sklearn, fs.SVC(kernel="laplacian"), "scikit-learn cannot express.*laplacian"),
        (io.to_sklearn, fs.SVC(kernel=2 * fs.Kernel("rbf")), "cannot express the kernel 2.0 "),
        (io.from_sklearn, sklearn.svm.SVC(kernel=lambda a, b: a @ b.T), "callable"),
        (io.to_sklearn, fs.LinearSVC(class_weight={2: 0}), r"classes \[2\] had no weight"),
        (io.from_sklearn, StandardScaler(), "no equal of StandardScaler"),
    ],
)
def test_what_cannot_be_converted_is_named(convert, model, message):
    with pytest.raises(ValueError, match=message):
        convert(model.fit(X, THREE))


def test_a_table_model_takes_no_dates_for_words():
    with pytest.raises(ValueError, match="'day' holds dates"):
        io.TableModel(fs.SVC()).fit(TABLE.assign(day=pd.Timestamp("2024-01-05")), TWO)


def run_onnx(model, rows):
    pytest.importorskip("skl2onnx")
    runtime = pytest.importorskip("onnxruntime")
    options = runtime.SessionOptions()
    options.intra_op_num_threads = 1
    session = runtime.InferenceSession(io.to_onnx(model, rows).SerializeToString(), options)
    if not hasattr(rows, "columns"):
        return session.run(None, {"X": rows.astype(np.float32)})
    types = {name: np.float32 if rows[name].dtype.kind == "f" else object for name in rows}
    inputs = {name.replace(" ", "_"): rows[[name]].to_numpy(types[name]) for name in rows}
    return session.run(None, inputs)


def assert_onnx_agrees(model, rows):
    expected, found = model.predict(rows), run_onnx(model, rows)[0].ravel()
    if expected.dtype.kind == "f":  # the graph is float32
        np.testing.assert_allclose(found, expected, atol=1e-4 * np.ptp(expected))
    else:
        assert found.tolist() == expected.tolist()


@pytest.mark.parametrize("form", [np.asarray, sp.csr_matrix])
@pytest.mark.parametrize(("name", "parameters", "y"), SVMS)
def test_onnxruntime_agrees(name, parameters, y, form):
    assert_onnx_agrees(getattr(fs, name)(**parameters).fit(form(X), y), NEW)


@pytest.mark.parametrize(("model", "rows", "y"), COMPOUNDS)
def test_onnxruntime_agrees_on_what_holds_an_svm(model, rows, y):
    assert_onnx_agrees(clone(model).fit(rows, y), rows)


@pytest.mark.parametrize(
    "features",
    [
        *(fs.Nystroem(name, n_components=3) for name in ("linear", "poly", "laplacian")),
        fs.Nystroem("sigmoid", gamma=0.01, n_components=2),
        Nystroem(n_components=3),
    ],
)
def test_onnxruntime_gives_the_features_of_each_kernel(features):
    expected = features.set_params(random_state=0).fit(X).transform(NEW)
    np.testing.assert_allclose(run_onnx(features, NEW)[0], expected, atol=1e-4)


@pytest.mark.parametrize("shape", ["ovr", "ovo"])
def test_onnxruntime_settles_tied_votes_as_we_do(shape):
    noise = np.random.RandomState(1).randint(5, size=len(X))
    assert_onnx_agrees(fs.SVC(C=10, decision_function_shape=shape).fit(X, noise), NEW)


@pytest.mark.parametrize("y", [TWO, THREE])
def test_onnxruntime_gives_our_probabilities(y):
    model = fs.SVC(probability=True, random_state=0).fit(X, y)
    assert_onnx_agrees(model, NEW)
    np.testing.assert_allclose(run_onnx(model, NEW)[1], model.predict_proba(NEW), atol=6e-3)


def test_what_onnx_cannot_express_is_named():
    pytest.importorskip("skl2onnx")
    for model, rows, named in [
        (fs.SVC(kernel="laplacian"), X, "laplacian"),
        (fs.SVC(kernel="precomputed"), X @ X.T, "precomputed"),
        (OneVsRestClassifier(fs.SVC()), X, "OneVsRestClassifier"),
        (fs.SVR(epsilon=9), X, "no support vectors"),
    ]:
        with pytest.raises(ValueError, match=f"ONNX cannot express.*{named}"):
            io.to_onnx(model.fit(rows, THREE), rows)
    with pytest.raises(NotFittedError):
        io.to_onnx(fs.SVC(), X)
