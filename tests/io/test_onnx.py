"""onnxruntime gives the model's answers, to the last digit of float32."""

import sys
import warnings
from importlib import import_module

import numpy as np
import pandas as pd
import pytest
import scipy.sparse as sp
import sklearn.svm
from exchanged_models import (
    COMPOUNDS,
    NEW,
    SVMS,
    TABLE,
    TARGET,
    THREE,
    TWO,
    X,
    local_models,
    pipelines,
)
from sklearn import ensemble, preprocessing
from sklearn.base import clone
from sklearn.calibration import CalibratedClassifierCV
from sklearn.cluster import KMeans
from sklearn.compose import make_column_transformer
from sklearn.decomposition import PCA, KernelPCA, TruncatedSVD
from sklearn.exceptions import NotFittedError
from sklearn.feature_extraction.text import HashingVectorizer, TfidfVectorizer
from sklearn.feature_selection import SelectFromModel
from sklearn.impute import SimpleImputer
from sklearn.kernel_approximation import Nystroem
from sklearn.linear_model import LogisticRegression
from sklearn.model_selection import GridSearchCV
from sklearn.multiclass import OneVsRestClassifier
from sklearn.multioutput import MultiOutputRegressor
from sklearn.pipeline import make_pipeline, make_union

import fastsvm as fs
from fastsvm import io

onnx = pytest.importorskip("onnx")
runtime = pytest.importorskip("onnxruntime")
pytestmark = pytest.mark.filterwarnings("ignore:The best")

# Noise, so that votes tie.
SEVEN = np.random.RandomState(1).randint(7, size=len(X))
EXPRESSION = fs.Kernel("rbf", 0.3) * fs.Kernel("poly", 0.1, 2, 1.0) + 0.3 * fs.Kernel("laplacian")


@pytest.fixture
def without_skl2onnx(monkeypatch):
    monkeypatch.setitem(sys.modules, "skl2onnx", None)


@pytest.fixture
def skl2onnx():
    try:
        import_module("skl2onnx")
    except ImportError as error:
        pytest.skip(f"skl2onnx does not import: {error}")


def session_of(model, rows):
    graph = io.to_onnx(model, rows[:1])
    onnx.checker.check_model(graph, full_check=True)
    options = runtime.SessionOptions()
    options.intra_op_num_threads = 1
    return runtime.InferenceSession(graph.SerializeToString(), options)


def assert_agrees(model, rows=NEW, atol=1e-9):
    if hasattr(rows, "columns"):
        numbers = rows.select_dtypes("number").columns
        rows = rows.astype(dict.fromkeys(numbers, "float32")).astype(dict.fromkeys(numbers, float))
        feed = {
            name.replace(" ", "_"): rows[[name]].to_numpy("float32")
            if name in numbers
            else rows[[name]].fillna("").to_numpy(object)
            for name in rows
        }
    else:
        feed = {"X": rows.astype(np.float32)}
        rows = feed["X"].astype(float)
    session = session_of(model, rows)
    wide = [each.name for each in session.get_inputs() if each.type == "tensor(double)"]
    found = session.run(None, feed | {name: feed[name].astype(float) for name in wide})
    groups = ("predict", "transform"), ("predict_proba", "decision_function")
    for values, group in zip(found, groups, strict=False):
        for method in [name for name in group if hasattr(model, name)][:1]:
            expected = getattr(model, method)(rows)
            values = values.reshape(len(rows), -1)[:, -1] if expected.ndim == 1 else values
            if expected.dtype.kind == "f":
                np.testing.assert_allclose(values, expected, rtol=2**-23, atol=atol)
            else:
                assert values.tolist() == expected.tolist()


@pytest.mark.parametrize("form", [np.asarray, sp.csr_matrix])
@pytest.mark.parametrize(
    ("name", "parameters", "y"),
    [
        *SVMS,
        ("SVC", {"kernel": EXPRESSION}, SEVEN),
        ("SVC", {"C": 10}, SEVEN),
        ("SVC", {"C": 10, "break_ties": True}, SEVEN),
        ("SVC", {"decision_function_shape": "ovo"}, SEVEN),
        ("SVC", {"probability": True}, TWO),
        ("NuSVC", {"probability": True, "nu": 0.3}, SEVEN),
        ("SVC", {"probability": True, "class_weight": {2: 0}}, SEVEN),
        ("LinearSVC", {"class_weight": {2: 0}}, SEVEN),
        ("PegasosSVC", {}, TWO),
        ("SVR", {"kernel": "laplacian"}, TARGET),
        ("SVR", {"epsilon": 9}, TARGET),
        ("SVR", {"C": 2**15, "gamma": 0.02}, TARGET),
    ],
)
def test_every_svm(name, parameters, y, form, without_skl2onnx):
    assert_agrees(getattr(fs, name)(**parameters).fit(form(X), y))


def test_a_precomputed_kernel():
    assert_agrees(fs.SVC(kernel="precomputed").fit(X @ X.T, THREE), NEW @ X.T)


@pytest.mark.parametrize(
    "shift", [1e6, 1e6 * (np.arange(len(X)) % 2)[:, None]], ids=["all", "half"]
)
def test_distances_survive_offsets(shift):
    rows = X + shift
    model = fs.SVR(gamma=0.5).fit(rows, TARGET)
    found = session_of(model, rows).run(None, {"X": rows})[0][:, 0]
    np.testing.assert_allclose(found, model.predict(rows), rtol=2**-23, atol=1e-9)


def test_tied_votes_go_to_the_first_class_in_a_libsvm_file(tmp_path):
    (tmp_path / "model").write_text(  # 5 beats 1, 3 beats 5 and 1 beats 3
        "svm_type c_svc\nkernel_type rbf\ngamma 1\nnr_class 3\ntotal_sv 0\nrho -1 1 -1\n"
        "label 5 1 3\nnr_sv 0 0 0\nSV\n"
    )
    rows = np.zeros((1, 1), np.float32)
    assert session_of(io.load_libsvm(tmp_path / "model"), rows).run(None, {"X": rows})[0] == [5]


@pytest.mark.parametrize(("model", "rows", "y"), COMPOUNDS)
def test_what_holds_an_svm(model, rows, y, without_skl2onnx):
    assert_agrees(clone(model).fit(rows, y), rows)


def test_a_table_with_gaps_and_new_words(without_skl2onnx):
    model = io.TableModel(fs.SVC(probability=True), missing="median").fit(TABLE, THREE)
    words = np.resize(np.array(["x", None, "y", "new"]), len(X))
    assert_agrees(model, TABLE.assign(**{"the shade": words}, b=TABLE.b.where(X[:, 0] < 1)))


@pytest.mark.parametrize(
    "step",
    [
        *(fs.Nystroem(name, n_components=3) for name in ("linear", "poly", "laplacian")),
        fs.Nystroem("sigmoid", gamma=0.01, n_components=2, random_state=0),
        fs.Nystroem(EXPRESSION, n_components=5),
        fs.RBFSampler(),
        Nystroem(n_components=3),
        preprocessing.StandardScaler(with_mean=False),
        preprocessing.RobustScaler(),
        preprocessing.MinMaxScaler((-1, 1), clip=True),
        preprocessing.MaxAbsScaler(),
        preprocessing.PolynomialFeatures(3),
        preprocessing.KBinsDiscretizer(3, encode="ordinal", strategy="uniform"),
        preprocessing.KBinsDiscretizer([2, 3, 4], encode="onehot-dense", strategy="uniform"),
        PCA(2, whiten=True),
        SelectFromModel(fs.LinearSVC()),
        make_union(fs.RBFSampler(n_components=5), PCA(1)).set_params(
            transformer_weights={"pca": 3}
        ),
        make_column_transformer((fs.RBFSampler(), [True, False, True]), remainder="passthrough"),
    ],
)
def test_steps_alone_and_before_a_linear_svc(step, without_skl2onnx):
    pipeline = make_pipeline(step, "passthrough", fs.LinearSVC()).fit(X, THREE)
    assert_agrees(pipeline, 2 * NEW)
    assert_agrees(pipeline[0], 2 * NEW)


def test_every_kind_of_input_step(without_skl2onnx):
    for model, rows in pipelines():
        assert_agrees(model, rows)


def test_every_kind_of_local_model():
    for model in local_models():
        assert_agrees(model)


def test_cells_share_one_loop_over_those_that_have_rows():
    few, many = (io.to_onnx(fs.LocalSVR(size).fit(X, TARGET), X) for size in (45, 8))
    for graph in (few.graph, many.graph):
        (loop,) = (node for node in graph.node if node.op_type == "Loop")
        assert [node.op_type for node in loop.attribute[0].g.node].count("Exp") == 1


def test_a_category_is_found_under_its_other_spellings():
    table = TABLE.assign(**{"the shade": np.where(X[:, 2] > 0, "1", "2")})
    model = io.TableModel(fs.SVR()).fit(table, X[:, 2])
    assert_agrees(model, table.assign(**{"the shade": np.resize(["1.0", "2.0", "True"], len(X))}))


SCALED = make_pipeline(preprocessing.StandardScaler(), fs.SVC())
LIKELY = fs.SVC(probability=True)
RELEASE = tuple(map(int, sklearn.__version__.split(".")[:2]))
METHODS = ["sigmoid", "isotonic", *["temperature"] * (RELEASE >= (1, 8))]


@pytest.mark.parametrize("y", [TWO, THREE])
@pytest.mark.parametrize(
    "model",
    [
        *(CalibratedClassifierCV(m, method=how, cv=2) for m in (SCALED, LIKELY) for how in METHODS),
        ensemble.VotingClassifier([("a", SCALED), ("b", fs.NuSVC()), ("c", fs.LinearSVC())]),
        ensemble.VotingClassifier(
            [("a", LIKELY), ("b", "drop"), ("c", LIKELY)], voting="soft", weights=[1, 2, 3]
        ),
        ensemble.StackingClassifier([("a", SCALED), ("b", LIKELY)], fs.SVC(), passthrough=True),
        GridSearchCV(SCALED, {"svc__C": [1, 2]}, cv=2),
        sklearn.svm.SVC(),
    ],
)
def test_wrapped_classifiers(model, y, without_skl2onnx):
    assert_agrees(clone(model).fit(X, y))


@pytest.mark.parametrize(
    ("model", "y"),
    [
        (ensemble.VotingRegressor([("a", fs.SVR()), ("b", fs.NuSVR())], weights=[1, 2]), TARGET),
        (ensemble.StackingRegressor([("a", fs.SVR())], fs.SVR()), TARGET),
        (ensemble.BaggingRegressor(fs.SVR(), 3, max_features=2), TARGET),
        (MultiOutputRegressor(fs.SVR()), X[:, :2]),
    ],
)
def test_wrapped_regressors(model, y, without_skl2onnx):
    assert_agrees(model.fit(X, y))


ENCODE = make_column_transformer(
    (preprocessing.OneHotEncoder(drop="first"), ["the shade"]),
    (make_pipeline(SimpleImputer(), preprocessing.StandardScaler()), ["a", "b"]),
)


@pytest.mark.parametrize(
    ("model", "rows", "y"),
    [
        (make_pipeline(ENCODE, KernelPCA(2), fs.SVC()), TABLE, TWO),
        (make_pipeline(preprocessing.PowerTransformer(), fs.SVC(kernel="laplacian")), X, THREE),
        (make_pipeline(KernelPCA(2), fs.SVR()), X, TARGET),
        (make_pipeline(fs.RBFSampler(), LogisticRegression()), X, TWO),
        (make_pipeline(fs.RBFSampler(n_components=5, random_state=0), KMeans(2)), X, None),
    ],
)
def test_other_steps_go_through_skl2onnx(model, rows, y, skl2onnx):
    assert_agrees(model.fit(rows, y), rows, atol=1e-5)  # those steps are float32


def test_rows_on_the_edge_of_a_bin_are_no_fault():
    rows = np.round(X, 1)
    model = make_pipeline(preprocessing.Binarizer(threshold=0.1), fs.SVR()).fit(rows, TARGET)
    session = runtime.InferenceSession(io.to_onnx(model, rows).SerializeToString())
    found = session.run(None, {"X": rows})[0][:, 0]
    np.testing.assert_allclose(found, model.predict(rows), rtol=2**-23)


def test_the_errors_of_skl2onnx_are_passed_on(skl2onnx):
    model = make_pipeline(preprocessing.FunctionTransformer(np.sin), fs.SVC()).fit(X, TWO)
    with pytest.raises(ValueError, match=r"step FunctionTransformer\. skl2onnx says: \w+Error"):
        io.to_onnx(model, X)


def test_the_reason_that_skl2onnx_does_not_import_is_passed_on(without_skl2onnx):
    model = make_pipeline(preprocessing.PowerTransformer(), fs.SVC()).fit(X, TWO)
    with pytest.raises(ImportError, match=r"PowerTransformer needs skl2onnx.*None in sys\.modules"):
        io.to_onnx(model, X)


@pytest.mark.parametrize(
    ("model", "y", "outputs"),
    [
        (fs.SVC(), TWO, [("label", "string"), ("probabilities", "float", 2)]),
        (fs.SVC(), 1.0 * THREE, [("label", "int64"), ("probabilities", "float", 3)]),
        (fs.LinearSVC(), TWO == "no", [("label", "int64"), ("probabilities", "float", 1)]),
        (fs.SVR(), TARGET, [("variable", "float", 1)]),
        (fs.OneClassSVM(), None, [("label", "int64", 1), ("scores", "float", 1)]),
        (fs.RBFSampler(), None, [("variable", "float", 100)]),
    ],
)
def test_the_names_types_and_shapes_at_the_ends(model, y, outputs):
    session = session_of(model.fit(X, y), X)
    ends = session.get_inputs() + session.get_outputs()
    assert [(end.name, end.type, end.shape) for end in ends] == [
        (name, f"tensor({kind})", [None, *width])
        for name, kind, *width in [("X", "float", 3), *outputs]
    ]


def test_columns_get_distinct_plain_names():
    table = pd.DataFrame(X, columns=["1 a/b", "1 a-b", "label"])
    session = session_of(io.TableModel(fs.SVC()).fit(table, TWO), table)
    names = [end.name for end in session.get_inputs() + session.get_outputs()]
    assert names == ["_1_a_b", "_1_a_b1", "label", "label1", "probabilities"]


@pytest.mark.parametrize(
    ("model", "named"),
    [
        (fs.SVC(kernel=lambda a, b: a @ b.T), "callable kernel"),
        (OneVsRestClassifier(fs.SVC()), "OneVsRestClassifier"),
        (make_pipeline(PCA(), ensemble.BaggingClassifier(SCALED, 2)), "BaggingClassifier"),
    ],
)
def test_what_onnx_cannot_express_is_named(model, named, without_skl2onnx):
    with pytest.raises(ValueError, match=f"ONNX cannot express.*{named}"):
        io.to_onnx(model.fit(X, THREE), X)
    with pytest.raises(NotFittedError):
        io.to_onnx(clone(model), X)


def test_vectors_beyond_the_limit_are_refused_before_they_are_made_dense():
    rows = sp.hstack([sp.csr_matrix(X), sp.csr_matrix((len(X), 2**22))]).tocsr()
    with pytest.raises(ValueError, match="its limit is 2 GiB"):
        io.to_onnx(fs.SVC(gamma=50.0).fit(rows, TWO), rows[:1])


def answers_in_the_graphs_type(model, sample, rows):
    session = runtime.InferenceSession(io.to_onnx(model, sample).SerializeToString())
    dtype = {"tensor(float)": np.float32, "tensor(double)": float}[session.get_inputs()[0].type]
    found = session.run(None, {"X": rows.astype(dtype)})[-1]
    assert found.dtype == dtype
    return found


def scaled(*steps):
    return make_pipeline(*steps[:-1], preprocessing.StandardScaler(), steps[-1])


def squared_loss(**parameters):
    return fs.LinearSVR(loss="squared_epsilon_insensitive", penalize_intercept=False, **parameters)


OFFSET_MODELS = [
    fs.SVR(gamma=0.3),
    squared_loss(),
    scaled(fs.SVR()),
    scaled(SimpleImputer(add_indicator=True), squared_loss()),
    make_pipeline(fs.RBFSampler(0.3, 20, random_state=0), squared_loss()),
    make_pipeline(make_column_transformer((preprocessing.RobustScaler(), [0, 1])), squared_loss()),
    io.TableModel(squared_loss(), scale=False),
]


@pytest.mark.parametrize("model", OFFSET_MODELS)
@pytest.mark.parametrize(("column", "target"), [(0, 0), (1.7e9, 0), (0, 1.7e9), (1.7e9, 1.7e9)])
def test_the_ends_are_float64_only_where_float32_is_wrong(model, column, target):
    rows = np.vstack([np.ones(3), X[1:]]) + np.array([column, 0, 0])
    expected = model.fit(rows, target + TARGET).predict(rows)
    for sample in (rows, rows[:1] - [1, 0, 0]):  # float32 holds this one row exactly
        found = answers_in_the_graphs_type(model, sample, rows)
        assert found.dtype == (float if column or target else np.float32)
        assert np.abs(found[:, 0] - expected).max() < 1e-4 * np.ptp(expected)


@pytest.mark.parametrize("sample", [np.zeros((1, 3)), NEW], ids=["zeros", "noise"])
@pytest.mark.parametrize("offset", [0, 1.7e9])
def test_a_linear_model_needs_no_real_rows_to_choose_its_type(sample, offset):
    rows = X + np.array([offset, 0, 0])
    model = squared_loss().fit(rows, TARGET)
    found = answers_in_the_graphs_type(model, sample, rows)
    assert found.dtype == (float if offset else np.float32)
    assert np.abs(found[:, 0] - model.predict(rows)).max() < 1e-4


@pytest.mark.parametrize("model", [fs.SVC(), scaled(fs.LinearSVC())])
@pytest.mark.parametrize(("unit", "dtype"), [(1e-9, "float32"), (1e9, "float32"), (1e60, float)])
def test_only_units_beyond_its_range_rule_out_float32(model, unit, dtype):
    rows = unit * (X + 5)
    assert answers_in_the_graphs_type(model.fit(rows, THREE), rows[:1], rows).dtype == dtype


def test_categories_that_float32_cannot_tell_apart_need_float64():
    rows = np.append(np.arange(300.0) * 1e6, 299e6 + 1)[:, None]
    encoder = preprocessing.OrdinalEncoder()
    model = make_pipeline(encoder, squared_loss()).fit(rows, np.arange(301.0))
    found = answers_in_the_graphs_type(model, rows[:1], rows)
    assert np.abs(found[:, 0] - model.predict(rows)).max() < 1e-9


def test_a_threshold_on_a_unix_time_needs_float64():
    rows = 1.7e9 + 1000 * X
    model = make_pipeline(preprocessing.KBinsDiscretizer(strategy="uniform"), fs.SVR())
    found = answers_in_the_graphs_type(model.fit(rows, TARGET), rows[:1], rows)
    assert np.abs(found[:, 0] - model.predict(rows)).max() < 1e-9


@pytest.mark.parametrize("marker", [np.nan, -1.0])
def test_an_imputer_with_indicators_and_an_empty_column(marker, without_skl2onnx):
    rows = np.column_stack([np.where(X > 1, marker, X), np.full(len(X), marker)])
    imputer = SimpleImputer(missing_values=marker, add_indicator=True)
    with warnings.catch_warnings():
        warnings.filterwarnings("ignore", "Skipping features")
        assert_agrees(make_pipeline(imputer, fs.SVR()).fit(rows, TARGET), rows)


def test_each_target_is_judged_by_its_own_spread():
    model = fs.SVR().fit(X, np.column_stack([TARGET, 1.7e9 + TARGET]))
    assert np.abs(answers_in_the_graphs_type(model, X[:1], X) - model.predict(X)).max() < 1e-4


def test_a_projection_of_offset_data_is_computed_in_float64():
    rows = X + 1.7e9
    model = scaled(TruncatedSVD(3), fs.SVR()).fit(rows, TARGET)
    found = answers_in_the_graphs_type(model, rows[:1], rows)
    assert np.abs(found[:, 0] - model.predict(rows)).max() < 1e-4


@pytest.mark.parametrize(
    ("model", "y"),
    [
        (fs.SVR(kernel="laplacian"), TARGET),
        (fs.SVC(kernel="chi2"), TWO),
        (fs.SVC(probability=True), THREE),
        (fs.SVC(kernel=EXPRESSION, break_ties=True), THREE),
        (fs.LinearSVC(probability=True, class_weight={2: 0}), SEVEN),
        (fs.QuantileSVR([0.2, 0.8]), TARGET),
        (fs.SVDD(kernel="cosine"), None),
        (fs.LocalSVC(30, probability=True), THREE),
        (CalibratedClassifierCV(fs.SVC(), method="isotonic", cv=2), THREE),
    ],
)
def test_an_empty_batch_gives_empty_answers(model, y):
    rows = np.abs(X).astype(np.float32)
    session = session_of(model.fit(rows, y), rows)
    empty, whole = (session.run(None, {"X": batch}) for batch in (rows[:0], rows))
    assert [each.shape for each in empty] == [each[:0].shape for each in whole]


def test_an_empty_batch_passes_a_step_of_skl2onnx_that_loops(skl2onnx):
    model = make_pipeline(KernelPCA(2, kernel="rbf"), fs.SVR()).fit(X, TARGET)
    assert session_of(model, X).run(None, {"X": np.zeros((0, 3), np.float32)})[0].shape == (0, 1)


@pytest.mark.parametrize("dtype", [object, "string", "category"])
def test_an_unused_text_column_is_text_even_if_the_sample_has_a_gap_there(dtype):
    cabins = np.resize(np.array([np.nan, "B5"], object), len(TABLE))
    table = TABLE[["a"]].assign(cabin=cabins).astype({"cabin": dtype})
    model = make_pipeline(make_column_transformer(("passthrough", ["a"])), fs.SVR())
    session = session_of(model.fit(table, TARGET), table)
    assert [each.type for each in session.get_inputs()] == ["tensor(float)", "tensor(string)"]


@pytest.mark.parametrize("vectorizer", [TfidfVectorizer(), HashingVectorizer(n_features=8)])
def test_a_model_of_documents_is_refused_as_free_text(vectorizer):
    documents = ["cheap pills", "dear friend", "cheap watches", "dear colleague"]
    model = make_pipeline(vectorizer, fs.SVC()).fit(documents, [1, 0, 1, 0])
    with pytest.raises(ValueError, match="takes free text"):
        io.to_onnx(model, documents)
