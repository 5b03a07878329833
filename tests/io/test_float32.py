"""The float32 exports, to C and to ONNX. The float64 model gives the expected answers."""

import numpy as np
import pandas as pd
import pytest
import scipy.sparse as sp
from compiled import COMPILERS, computed, run
from exchanged_models import COMPOUNDS, NEW, TARGET, THREE, TWO, X, local_models, pipelines
from numpy.testing import assert_allclose, assert_array_equal
from sklearn import preprocessing
from sklearn.base import clone
from sklearn.datasets import load_iris
from sklearn.decomposition import PCA
from sklearn.pipeline import make_pipeline
from sklearn.preprocessing import (
    Binarizer,
    KBinsDiscretizer,
    OneHotEncoder,
    QuantileTransformer,
    StandardScaler,
)

import fastsvm as fs
from fastsvm import SVC, SVR, io
from fastsvm.io.c.export import footprint

pytestmark = pytest.mark.filterwarnings("ignore:The current default behavior", "ignore:Bins whose")
needs_compiler = pytest.mark.skipif(not COMPILERS, reason="needs GCC or Clang")

FAR, NEW_FAR = 1e5 + 5 * X, (1e5 + 5 * NEW).astype(np.float32).astype(float)
# Equal values differ here in their last bits, and a model of ranks tells them apart.
RAGGED = np.round(X, 1) + 1e-11 * (np.arange(90)[:, None] % 3)
SECONDS = X * [1, 100, 1] + [0, 1.7e9, 0]


def in_onnx(model, rows):
    """Return the outputs of the float32 graph, after making sure that it has no double."""
    runtime = pytest.importorskip("onnxruntime")
    onnx = pytest.importorskip("onnx")
    graph = io.to_onnx(model, rows[:1], dtype="float32")
    assert "double" not in onnx.printer.to_text(onnx.shape_inference.infer_shapes(graph))
    session = runtime.InferenceSession(graph.SerializeToString())
    inputs = session.get_inputs()
    columns = [rows] if len(inputs) == 1 else [rows[[name]] for name in rows]
    types = {"tensor(float)": np.float32, "tensor(string)": object}
    pairs = zip(inputs, columns, strict=True)
    return session.run(None, {each.name: np.asarray(x, types[each.type]) for each, x in pairs})


@pytest.fixture(params=[pytest.param("c", marks=needs_compiler), "onnx"])
def errors(request, tmp_path):
    """Return a function that gives each regressor's largest error, as a share of its range."""

    def of_cases(cases):
        if request.param == "c":
            triples = [(model, rows, rows) for model, rows in cases]
            found = [x[:, 0] for x, *_ in computed(tmp_path, triples, COMPILERS[:1], "float32")]
        else:
            found = [in_onnx(model, rows)[0][:, 0] for model, rows in cases]
        wanted = [model.predict(rows) for model, rows in cases]
        return np.array([abs(a - b).max() / np.ptp(b) for a, b in zip(found, wanted, strict=True)])

    return of_cases


@pytest.fixture(params=["c", "onnx"])
def export(request, monkeypatch, tmp_path):
    """Return a float32 export. That to C finds no compiler."""
    if request.param == "onnx":
        pytest.importorskip("onnxruntime")
        return lambda model, rows: io.to_onnx(model, rows[:1], dtype=np.float32)
    monkeypatch.delenv("CC", raising=False)
    monkeypatch.setenv("PATH", str(tmp_path))
    return lambda model, _: io.to_c(model, dtype=np.float32)


def test_offsets_cost_no_digits(errors):
    """Constants that were rounded with their offset of 10⁵ would give errors near 10⁻⁴."""
    scalers = [
        getattr(preprocessing, f"{name}Scaler")()
        for name in ("Standard", "MinMax", "MaxAbs", "Robust")
    ]
    steps = [PCA(2), QuantileTransformer(n_quantiles=9), fs.Nystroem(gamma=0.01, n_components=9)]
    models = [
        *(make_pipeline(step, SVR()) for step in (*scalers, *steps)),
        make_pipeline(StandardScaler(), SVR(kernel="poly")),
        make_pipeline(StandardScaler(with_std=False), SVR()),
        SVR(),
        SVR(kernel="laplacian"),
        SVR(kernel="linear", C=0.01),
        fs.LinearSVR(loss="squared_epsilon_insensitive"),
        fs.LocalSVR(30),
        io.TableModel(SVR()),
    ]
    found = errors([(model.fit(FAR, TARGET), NEW_FAR) for model in models])
    assert (found < 5e-6).all(), found


def test_a_large_target_is_rounded_only_once(errors):
    model = io.TableModel(SVR()).fit(X, 1e5 + 1 / 3 + 20 * TARGET)
    half_step = np.spacing(np.float32(1e5)) / 2
    assert errors([(model, NEW)]) * np.ptp(model.predict(NEW)) < 1.02 * half_step


def test_large_coefficients_may_cancel(errors):
    random = np.random.default_rng(0)
    rows = random.normal(size=(1500, 3))
    noisy = np.sort(rows[:, 0] + random.normal(size=1500))  # so the signs come in long runs
    rows[:, 0] = np.sort(rows[:, 0])[random.permutation(1500)] + noisy
    models = [SVR(C=30), SVR(C=1000, gamma=1e-4)]
    assert (errors([(model.fit(rows, noisy), NEW) for model in models]) < 1e-4).all()


def test_rows_stay_on_their_knots_and_edges(errors):
    rows, y = load_iris(return_X_y=True)
    steps = [
        QuantileTransformer(n_quantiles=150),
        QuantileTransformer(n_quantiles=150, output_distribution="normal"),
        KBinsDiscretizer(10),
        KBinsDiscretizer(6, strategy="uniform"),
        KBinsDiscretizer(10, dtype=np.float32),
        Binarizer(threshold=1.4),
        Binarizer(threshold=3.0),
        OneHotEncoder(),
    ]
    cases = [(make_pipeline(step, SVR()).fit(rows, y), rows) for step in steps]
    for other in (rows / 3, np.round(10 * rows) * 0.1):  # these are no short decimals
        for step in (KBinsDiscretizer(10), QuantileTransformer(n_quantiles=40)):
            cases.append((make_pipeline(step, SVR()).fit(other, y), other))
    found = errors(cases)
    assert (found < 1e-5).all(), found


def test_an_automatic_model_takes_gaps_and_rows_on_its_knots(errors):
    rows = np.round(X, 1)
    rows[::7, 2] = np.nan
    assert errors([(fs.AutoSVR().fit(rows, TARGET), rows)]) < 1e-5


def test_a_graph_of_every_kind_of_model():
    cases = [(clone(model).fit(rows, y), rows) for model, rows, y in COMPOUNDS]
    cases += [*pipelines(), *((model, NEW) for model in local_models())]
    cases += [(SVC(probability=True).fit(X, np.arange(90) % k), NEW) for k in (4, 12)]
    for model, rows in cases:
        predicted, *scores = in_onnx(model, rows)
        wanted = model.predict(rows)
        if not scores:
            assert_allclose(predicted.reshape(wanted.shape), wanted, rtol=1e-5, atol=1e-4)
            continue
        assert_array_equal(predicted, wanted)
        if hasattr(model, "predict_proba"):
            assert_allclose(scores[0], model.predict_proba(rows), atol=1e-4)


def test_a_graph_takes_an_empty_batch():
    runtime = pytest.importorskip("onnxruntime")
    graph = io.to_onnx(SVC(probability=True).fit(X, THREE), X, dtype="float32")
    session = runtime.InferenceSession(graph.SerializeToString())
    assert [x.shape for x in session.run(None, {"X": np.zeros((0, 3), "f4")})] == [(0,), (0, 3)]


def test_a_float64_graph_takes_and_returns_float64():
    runtime = pytest.importorskip("onnxruntime")
    model = SVR().fit(X, TARGET)
    session = runtime.InferenceSession(io.to_onnx(model, X, dtype="float64").SerializeToString())
    assert_allclose(session.run(None, {"X": X})[0][:, 0], model.predict(X), atol=1e-12)


@pytest.mark.parametrize(
    ("model", "rows", "y", "cause"),
    [
        (
            SVC(gamma=1e-4),
            SECONDS,
            TWO,
            "column 1 has values near 1.7e.09.* steps of 128.*Subtract",
        ),
        (make_pipeline(StandardScaler(), fs.LinearSVC()), SECONDS, TWO, "column 1"),
        (make_pipeline(KBinsDiscretizer(), SVR()), SECONDS, TARGET, "column 1"),
        (fs.LocalSVR(30), SECONDS, TARGET, "column 1"),
        (io.TableModel(SVC()), pd.DataFrame(SECONDS, columns=[*"atb"]), THREE, "the column 't'"),
        (io.TableModel(SVR()), X * [1, 1, 1e40], TARGET, "column 2 .* range of float32"),
        (fs.AutoSVR(), RAGGED, TARGET, "digits which float32 lacks. Round that column"),
        (SVR(), X * 1e25, TARGET, "the gamma of the kernel"),
        (io.TableModel(SVR()), X, 1e45 * TARGET, "of the target"),
        (io.TableModel(SVR()), X, 1.7e9 + 100 * TARGET, "predictions lie near 1.7e.09"),
        (make_pipeline(OneHotEncoder(), SVR()), 2.0**24 + (X > 0), TARGET, "categories 16777216"),
        (make_pipeline(StandardScaler(), KBinsDiscretizer(), SVR()), X, TARGET, "after a scaler"),
    ],
)
def test_what_float32_cannot_hold_is_refused_with_its_cause(model, rows, y, cause, export):
    with pytest.raises(ValueError, match=f"float32 cannot hold this model: .*{cause}"):
        export(model.fit(rows, y), rows)
    assert footprint(model).constants > 0


def test_a_made_up_sample_hides_nothing():
    pytest.importorskip("onnxruntime")
    model = make_pipeline(StandardScaler(), fs.LinearSVR()).fit(SECONDS, X[:, 1])
    with pytest.raises(ValueError, match="column 1 has values near"):
        io.to_onnx(model, np.zeros((1, 3)), dtype="float32")


def test_times_with_a_wide_spread_are_not_refused(export):
    rows = X * [1, 1e7, 1] + [0, 1.7e9, 0]
    for model in (make_pipeline(StandardScaler(), SVC()), io.TableModel(fs.LinearSVC())):
        assert export(model.fit(rows, TWO), rows)


class Shifted(SVR):
    def predict(self, X):
        return super().predict(X) + 0.05


class Contrary(SVC):
    def predict(self, X):
        return 1 - super().predict(X)


@pytest.mark.parametrize("model", [Shifted(), Contrary()], ids=["numbers", "labels"])
def test_an_export_with_other_answers_is_refused(model, errors):
    with pytest.raises(ValueError, match="answers of its predict on probe rows differ"):
        errors([(model.fit(X, 1 * (TARGET > 1)), NEW)])


@pytest.mark.parametrize("dtype", ["float16", "single precision", int, 32, ("f4", -1)])
def test_other_dtypes_are_refused(dtype):
    model = SVC().fit(X, TWO)
    with pytest.raises(ValueError, match='dtype must be "float32" or "float64"'):
        io.to_c(model, dtype=dtype)
    pytest.importorskip("onnxruntime")
    with pytest.raises(ValueError, match='dtype must be "float32" or "float64"'):
        io.to_onnx(model, X, dtype=dtype)


@needs_compiler
def test_labels_and_names_are_not_rewritten(tmp_path):
    words = ["1.5", "HUGE_VAL", "double", "exp(2e3)"]
    source = io.to_c(SVC().fit(np.eye(4), words), "double", "float32")
    body = 'for (int k = 0; double_classes[k]; k++) printf("%s|", double_classes[k]);'
    assert run(tmp_path, COMPILERS[0], [source], body).decode().split("|") == [*words, ""]


def test_the_footprint_counts_each_number_once():
    model = SVR().fit(np.random.default_rng(0).normal(size=(90, 40)), TARGET)
    numbers = model.support_vectors_.size + model.dual_coef_.size
    assert 4 * numbers < footprint(model).constants < 4 * numbers + 32
    assert 8 * numbers < footprint(model, "float64").constants < 8 * numbers + 64
    sparse = SVR().fit(sp.random(90, 1000, 0.01, "csr", random_state=0), TARGET)
    assert footprint(sparse).constants < 7 * sparse.support_vectors_.nnz
