"""Every estimator, in every wrapper, through every operation, as docs/what-works.md promises."""

import pickle
from functools import cache
from pathlib import Path

import numpy as np
import pytest
from compiled import COMPILERS, check
from numpy.testing import assert_allclose, assert_array_equal
from sklearn.base import clone, is_regressor
from sklearn.frozen import FrozenEstimator
from sklearn.model_selection import GridSearchCV
from sklearn.pipeline import make_pipeline
from sklearn.preprocessing import MinMaxScaler, StandardScaler

import fastsvm as fs
from fastsvm import io
from fastsvm._model.resolve import resolve

pytestmark = pytest.mark.filterwarnings(
    "ignore:The best .* is on the edge", "ignore:.* a new fit there will use the plain loss"
)

RANDOM = np.random.default_rng(0)
UNITS = np.array([1.0, 2.0, 0.5])
X, NEW = np.split(RANDOM.normal(size=(130, 3)) * UNITS + [0, 1, -2], [90])
SIGNALS = np.column_stack([X[:, 0] + np.sin(X[:, 1]), X[:, 1] * X[:, 2]])
SIGNALS += 0.3 * RANDOM.normal(size=SIGNALS.shape)
TARGET, TARGETS = 5 * SIGNALS[:, 0] + 20, SIGNALS * [3, 0.5] + 10
CLASSES = np.array([3, 7, 8])[np.digitize(SIGNALS[:, 0], [-0.4, 0.8])]
LABELS = (np.median(SIGNALS, axis=0) < SIGNALS).astype(int)

MODELS = {
    "SVC": (fs.SVC(), CLASSES),
    "SVC, with probabilities": (fs.SVC(probability=True, random_state=0), CLASSES > 3),
    "SVC, one-vs-rest": (fs.SVC(multi_class="ovr"), CLASSES),
    "SVC, labels": (fs.SVC(), LABELS),
    "SVC, squared loss": (fs.SVC(loss="squared_hinge"), CLASSES),
    "NuSVC": (fs.NuSVC(), CLASSES),
    "SVCCV": (fs.SVCCV([1, 10], [0.1, 0.3]), CLASSES),
    "LocalSVC": (fs.LocalSVC(40), CLASSES),
    "AutoSVC": (fs.AutoSVC(), CLASSES),
    "LinearSVC": (fs.LinearSVC(), CLASSES > 3),
    "PegasosSVC": (fs.PegasosSVC(random_state=0), CLASSES > 3),
    "SVR": (fs.SVR(), TARGET),
    "SVR, several targets": (fs.SVR(), TARGETS),
    "SVR, squared loss": (fs.SVR(loss="squared_epsilon_insensitive"), TARGET),
    "NuSVR": (fs.NuSVR(), TARGET),
    "QuantileSVR": (fs.QuantileSVR([0.1, 0.9]), TARGET),
    "SVRCV": (fs.SVRCV([1, 10], [0.1], [0.1, 0.3]), TARGET),
    "LocalSVR": (fs.LocalSVR(40), TARGET),
    "AutoSVR": (fs.AutoSVR(), TARGET),
    "LinearSVR": (fs.LinearSVR(), TARGET),
    "OneClassSVM": (fs.OneClassSVM(nu=0.3), None),
    "OneClassSVMCV": (fs.OneClassSVMCV(0.1), None),
    "SVDD": (fs.SVDD(0.3), None),
}


def any_score(model, X, y=None):
    return 0.0


def search(model):
    return GridSearchCV(model, {}, cv=2, scoring=any_score)


def nested(model):
    return make_pipeline(MinMaxScaler(), search(make_pipeline(StandardScaler(), model)))


WRAPPERS = {
    "bare": lambda model, y: model.fit(X, y),
    "search": lambda model, y: search(model).fit(X, y),
    "frozen": lambda model, y: FrozenEstimator(model.fit(X, y)),
    "pipeline": lambda model, y: make_pipeline(StandardScaler(), model).fit(X, y),
    "table": lambda model, y: io.TableModel(model).fit(X, y),
    "nested": lambda model, y: FrozenEstimator(nested(model).fit(X, y)),
}
CHANGE_THE_ROWS = {"pipeline", "table", "nested"}
REASONS = {
    "no dual": "dual",
    "no vectors": "needs a kernel SVM",
    "no classes": "Margins belong to classifiers",
    "format": "cannot express",
}


def documented():
    """The page's first table, as the cell of each model and operation."""
    page = (Path(__file__).parents[1] / "docs" / "what-works.md").read_text(encoding="utf-8")
    table = next(block for block in page.split("\n\n") if block.startswith("| Model"))
    lines = table.replace("`", "").splitlines()
    header, _, *rows = (line.strip("| ").split(" | ") for line in lines)
    return {name: dict(zip(header[1:], cells, strict=True)) for name, *cells in rows}


@cache
def fitted(name, wrapper):
    model, y = MODELS[name]
    return WRAPPERS[wrapper](clone(model), y)


def values(model):
    return (model.predict if is_regressor(model) else model.decision_function)(NEW)


def assert_same_answers(copy, model, atol=1e-8):
    assert_allclose(values(copy), values(model), atol=atol)
    assert_allclose(copy.predict(NEW).astype(float), model.predict(NEW), atol=atol)


def run_certify(model, y, folder):
    assert {report["converged"] for report in fs.certify(model, X, y)} == {True}
    others = fs.certify(model, X, y, sample_weight=np.resize([0.1, 5], len(X)))
    assert not all(report["converged"] for report in others)


def run_explain(model, y, folder):
    found = fs.explain(model, NEW, background=X[:5])
    totals = (found.values.sum(axis=1) + found.base_values).reshape(len(NEW), -1)
    if found.output_names is not None and " against " in str(found.output_names[0]):
        winners = np.where(totals > 0, [0, 0, 1], [1, 2, 2])
        votes = (winners[:, :, None] == np.arange(3)).sum(axis=1)
        assert_array_equal(model.classes_[votes.argmax(axis=1)], model.predict(NEW))
    else:
        assert_allclose(np.sort(totals), np.sort(values(model).reshape(totals.shape)), atol=1e-8)


def run_compress(model, y, folder):
    assert_same_answers(fs.compress(model, len(X) * 3), model, atol=1e-3)
    small, full = values(fs.compress(model, 25)), values(model)
    assert 0 < np.mean((small - full) ** 2) < 0.2 * full.var()


def run_margin_summary(model, y, folder):
    summary = fs.margin_summary(model, X, y)
    solved = (svm := resolve(model)).rewrap(svm.as_solved().estimator)
    is_wrong = (solved.predict(X) != y).reshape(len(X), -1).any(axis=1)
    assert summary["misclassified"] == is_wrong.sum()
    assert (summary["margins"][is_wrong] <= 0).all()


def run_to_c(model, y, folder):
    if not COMPILERS:
        pytest.skip("needs GCC or Clang")
    check(folder, [(model, NEW, NEW)], COMPILERS[:1])


def run_to_onnx(model, y, folder):
    runtime = pytest.importorskip("onnxruntime")
    session = runtime.InferenceSession(io.to_onnx(model, X[:1]).SerializeToString())
    predicted, *_ = session.run(None, {"X": NEW.astype(np.float32)})
    expected = model.predict(NEW)
    assert_allclose(predicted.reshape(expected.shape).astype(float), expected, atol=1e-4)


def run_to_sklearn(model, y, folder):
    stored = pickle.dumps(io.to_sklearn(model))
    assert b"fastsvm" not in stored
    assert_same_answers(pickle.loads(stored), model)


def run_save_libsvm(model, y, folder):
    io.save_libsvm(model, folder / "model")
    assert_allclose(io.load_libsvm(folder / "model").predict(NEW), model.predict(NEW), atol=1e-8)


OPERATIONS = {name[4:]: run for name, run in dict(globals()).items() if name.startswith("run_")}
TABLE = documented()


def test_the_page_lists_every_estimator_and_operation():
    kinds = {kind for name in fs.__all__ if hasattr(kind := getattr(fs, name), "predict")}
    assert kinds == {fs.TableModel, *(type(model) for model, _ in MODELS.values())}
    assert TABLE.keys() == MODELS.keys()
    assert all(cells.keys() == OPERATIONS.keys() for cells in TABLE.values())


@pytest.mark.parametrize("operation", OPERATIONS)
@pytest.mark.parametrize("wrapper", WRAPPERS)
@pytest.mark.parametrize("name", MODELS)
def test_an_operation_gives_the_models_answers_or_a_reason(name, wrapper, operation, tmp_path):
    cell, arguments = TABLE[name][operation], (fitted(name, wrapper), MODELS[name][1], tmp_path)
    if operation == "save_libsvm" and wrapper in CHANGE_THE_ROWS:
        cell = "format"
    if cell == "yes":
        OPERATIONS[operation](*arguments)
    else:
        with pytest.raises(ValueError, match=REASONS[cell]):
            OPERATIONS[operation](*arguments)


@pytest.mark.parametrize("wrapper", ["bare", "pipeline", "table"])
@pytest.mark.parametrize("name", MODELS)
def test_a_stored_model_keeps_its_answers(name, wrapper, tmp_path):
    model = fitted(name, wrapper)
    assert_same_answers(pickle.loads(pickle.dumps(model)), model, atol=0)
    if wrapper != "pipeline":
        io.save(model, tmp_path / "model")
        assert_same_answers(io.load(tmp_path / "model"), model, atol=0)
