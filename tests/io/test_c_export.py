"""`to_c`, compiled with every compiler at hand, against the model's own answers."""

import numpy as np
import pandas as pd
import pytest
import scipy.sparse as sp
from compiled import COMPILERS, check, run
from exchanged_models import NEW, local_models, pipelines
from samples import blobs
from sklearn import preprocessing
from sklearn.ensemble import BaggingClassifier
from sklearn.feature_selection import SelectKBest
from sklearn.impute import SimpleImputer
from sklearn.pipeline import make_pipeline

import fastsvm as fs
from fastsvm import SVC, SVR, Kernel, io
from fastsvm.kernels.steps import PARAMETERS

pytestmark = pytest.mark.skipif(not COMPILERS, reason="needs GCC or Clang")
every_compiler = pytest.mark.parametrize("compiler", COMPILERS)
every_dtype = pytest.mark.parametrize("dtype", ["float64", "float32"])


@every_dtype
def test_every_kernel_on_dense_and_sparse_vectors(dtype, tmp_path):
    mixed = Kernel("rbf", [0.1, 0.5], columns=[3, 1]) * Kernel("matern", 0.2, nu=2.5)
    mixed += 0.5 * Kernel("tanimoto", columns=[0, 0, 2]) + Kernel(
        "laplacian", [0.1] * 5 + [0.4] * 7
    )
    cases = []
    for density in (1.0, 0.15):
        X, y = blobs(100, 12)
        X = np.abs(X) * (np.random.default_rng(0).random(X.shape) < density)
        train = X[:60] if density == 1 else sp.csr_array(X[:60])
        for kernel in (*PARAMETERS, mixed):
            cases.append((SVR(kernel=kernel, coef0=-0.5).fit(train, y[:60]), X[50:], X[50:]))
        for kernel in ("linear", mixed):
            cases.append((fs.SVDD(kernel=kernel).fit(train), X[60:] + 0.1, X[60:] + 0.1))
    check(tmp_path, cases, dtype=dtype)


@every_dtype
def test_every_kind_of_model(dtype, tmp_path):
    X, y = blobs(120, 4, classes=4)
    new, weight, bits = np.random.default_rng(0).normal(size=(60, 4)) * 2, y != 1, X[:, :2] > 0
    calibrated = {"probability": True, "random_state": 0}
    models = [
        SVC(**calibrated).fit(X, y),
        SVC(**calibrated).fit(X, y, weight),
        SVC(**calibrated).fit(X, y > 1),
        SVC(**calibrated).fit(X, bits),
        SVC(multi_class="ovr", **calibrated).fit(X, y, weight),
        SVC(break_ties=True).fit(X, y),
        SVC(kernel="linear", decision_function_shape="ovo").fit(X, y),
        fs.compress(fs.NuSVC(**calibrated).fit(X, y), 9),
        fs.LinearSVC(probability=True).fit(X, y),
        fs.LinearSVC(probability=True).fit(X, y > 1),
        fs.LinearSVC(fit_intercept=False, penalty="l1", C=1e-3).fit(X, y > 1),
        fs.PegasosSVC().fit(X, y),
        fs.LinearSVR().fit(X, X[:, :2] ** 2),
        fs.NuSVR().fit(X, X[:, :2] ** 2),
        fs.QuantileSVR([0.6, 0.4, 0.5]).fit(X, y),
        SVR(epsilon=100).fit(X, y),
        fs.OneClassSVMCV(0.1).fit(X),
        fs.SVCCV([1.0], [0.1]).fit(X, y),
    ]
    check(tmp_path, [(model, new, new) for model in models], dtype=dtype)


def test_the_steps_before_a_model_are_folded_in(tmp_path):
    X, y = blobs(80, 4)
    X = X * [1, 1e3, 1e-3, 1] + 50
    scalers = [
        getattr(preprocessing, f"{name}Scaler")()
        for name in ("Standard", "MinMax", "MaxAbs", "Robust")
    ]
    cases = [(make_pipeline(scaler, SVC()).fit(X, y), X, X) for scaler in scalers]
    gaps = np.where(np.arange(X.size).reshape(X.shape) % 7, X, np.nan)
    steps = (
        preprocessing.StandardScaler(),
        SimpleImputer(),
        SelectKBest(k=2),
        preprocessing.MinMaxScaler(),
    )
    cases.append((make_pipeline(*steps, SVR()).fit(gaps, y), gaps, gaps))
    codes = np.where(np.arange(80) % 9, y + (np.arange(80) % 3 == 0), np.nan)
    frame = pd.DataFrame(gaps, columns=[*"abcd"])
    frame.insert(2, "kind", pd.Series(codes).map({0: "u", 1: "v", 2: "w"}))
    model = io.TableModel(SVR(), missing="median").fit(frame, 1e3 * y + 7)
    frame.loc[1, "kind"], codes[1] = "new", -1
    check(tmp_path, [*cases, (model, frame, np.insert(gaps, 2, codes, axis=1))])


@every_dtype
def test_every_kind_of_input_step(dtype, tmp_path):
    (numeric, rows), (mixed, frame) = pipelines()
    codes = frame.assign(**{"the shade": frame["the shade"].map({"x": 0, "y": 1, "z": -1})})
    check(tmp_path, [(numeric, rows, rows), (mixed, frame, codes.to_numpy(float))], dtype=dtype)


@every_dtype
def test_every_kind_of_local_model(dtype, tmp_path):
    check(tmp_path, [(model, NEW, NEW) for model in local_models()], dtype=dtype)


def test_cells_share_their_functions():
    X, y = blobs(300, 3)
    few, many = (io.to_c(fs.LocalSVR(size).fit(X, y + X[:, 0])) for size in (100, 10))
    assert many.count("static void") == few.count("static void")


def test_whole_numbers_on_the_borders_of_a_local_model_are_no_fault():
    random = np.random.default_rng(0)
    X, y = random.integers(3, size=(150, 3)), random.integers(4, size=150)
    assert io.to_c(fs.LocalSVC(20).fit(X, y))


@every_compiler
def test_labels_and_names_stay_text(compiler, tmp_path):
    words = sorted(["*/ int x; /*", 'a"b\\', "two\nlines", "??/", "$1 é日本", "%s", "y" * 5000])
    frame = pd.DataFrame(np.eye(len(words)), columns=words).assign(text=words)
    source = io.to_c(io.TableModel(SVC()).fit(frame, words), "m")
    loop = 'for (int k = 0; m_{0}[k]; k++) printf("%s|", m_{0}[k]);'
    body = "".join(loop.format(name) for name in ("classes", "features", "categories_7"))
    shown = run(tmp_path, compiler, [source], body).decode().split("|")
    assert shown == [*words, *words, "text", *words, ""]


def test_the_size_is_linear_in_a_sparse_model():
    X = sp.random(60, 100_000, 2e-4, "csr", random_state=0)
    for model in (SVC(), fs.LinearSVC()):
        assert len(io.to_c(model.fit(X, np.arange(60) % 2))) < 60 * X.nnz


@pytest.mark.parametrize("name", ["", "1a", "a b", "a\n", "é", "a;", None])
def test_a_name_must_be_an_identifier(name):
    with pytest.raises(ValueError, match="C identifier"):
        io.to_c(SVC().fit(*blobs(20)), name)


@pytest.mark.parametrize(
    "model",
    [
        make_pipeline(preprocessing.FunctionTransformer(np.sin), SVC()),
        BaggingClassifier(SVC(), 2),
        SVC(kernel=lambda a, b: a @ b.T),
    ],
    ids=lambda m: type(m).__name__,
)
def test_what_it_cannot_express_is_refused(model):
    with pytest.raises(ValueError, match="to_c cannot express"):
        io.to_c(model.fit(*blobs(20)))


def test_offset_columns_of_sparse_vectors_do_not_cancel(tmp_path):
    X = sp.random(60, 30, 0.1, random_state=0).toarray()
    y = np.random.default_rng(0).normal(size=60)
    X[:, 7] = 1.7e9 + y
    X[::6, 20] = 1e15 + y[::6]
    cases = [
        (SVR(kernel=kernel, gamma=0.5).fit(sp.csr_array(X[:40]), y[:40]), X, X)
        for kernel in ("rbf", "laplacian")
    ]
    check(tmp_path, cases)


class Shifted(SVR):
    def predict(self, X):
        return super().predict(X) + 0.01


@pytest.mark.parametrize("n_features", [2, 200], ids=["compiled tables", "tables that are read"])
def test_a_file_with_other_answers_is_refused(n_features, monkeypatch):
    monkeypatch.setenv("CC", "false")  # a compiler that does not work is passed over
    X, y = blobs(40, n_features)
    assert io.to_c(SVR().fit(X, y))
    with pytest.raises(ValueError, match="its predict differs there"):
        io.to_c(Shifted().fit(X, y))


def test_a_file_that_does_not_compile_is_refused(monkeypatch):
    monkeypatch.setattr("fastsvm.io.c.export._HEADER", "#error no good\n")
    with pytest.raises(ValueError, match="no good"):
        io.to_c(SVC().fit(*blobs(20)))


def test_the_file_is_the_same_without_a_compiler(monkeypatch, tmp_path):
    model = SVC().fit(*blobs(20))
    checked = io.to_c(model)
    monkeypatch.delenv("CC", raising=False)
    monkeypatch.setenv("PATH", str(tmp_path))
    assert io.to_c(model) == checked
