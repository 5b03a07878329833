"""A conversion that would give other answers raises. Subclasses stand in for faulty converters."""

import copy

import numpy as np
import pytest
import scipy.sparse as sp
import sklearn.svm
from exchanged_models import TABLE, TARGET, THREE, TWO, X
from sklearn.pipeline import Pipeline, make_pipeline
from sklearn.preprocessing import StandardScaler

import fastsvm as fs
from fastsvm import io
from fastsvm._model.translation import TRANSLATORS

# Far from the origin, where a kernel model is constant.
RAW = 1e4 + X * [1, 30, 1e3]


def off(kind, method, attribute):
    """A subclass whose method acts as if the attribute were 1% larger."""

    def answer(self, rows):
        twin = copy.copy(self)
        setattr(twin, attribute, 1.01 * getattr(self, attribute))
        return getattr(kind, method)(twin, rows)

    return type(f"Off{kind.__name__}", (kind,), {method: answer})


def mistranslate(step, monkeypatch):
    """Have a subclass translated as if it were its parent."""
    if parent := TRANSLATORS.get(type(step).__base__):
        monkeypatch.setitem(TRANSLATORS, type(step), parent)


class LastOfTies(fs.SVC):
    def predict(self, rows):
        votes = np.round(self.decision_function(rows))
        return self.classes_[::-1][votes[:, ::-1].argmax(axis=1)]


@pytest.fixture(params=["onnx", "sklearn", "libsvm"])
def export(request, tmp_path):
    if request.param == "onnx":
        pytest.importorskip("onnxruntime")
        return lambda model: io.to_onnx(model, np.zeros((1, model.n_features_in_)))
    if request.param == "sklearn":
        return io.to_sklearn
    return lambda model: io.save_libsvm(model, tmp_path / "model")


@pytest.mark.parametrize(
    ("model", "rows", "y"),
    [
        (off(fs.SVR, "predict", "dual_coef_")(gamma=100.0), RAW, TARGET),
        (off(fs.SVC, "decision_function", "dual_coef_")(), RAW, TWO == "no"),
        (off(fs.SVC, "decision_function", "dual_coef_")(C=0.01), sp.csr_matrix(RAW), TWO == "no"),
        (
            off(fs.SVC, "decision_function", "intercept_")(kernel="precomputed"),
            X @ X.T,
            TWO == "no",
        ),
        (off(fs.OneClassSVM, "decision_function", "intercept_")(), RAW, None),
        (off(fs.LinearSVR, "predict", "coef_")(), 1e-6 * X, 1e-6 * TARGET),
        (off(fs.LinearSVC, "decision_function", "intercept_")(), X, TWO == "no"),
        (LastOfTies(C=10), X, np.random.RandomState(1).randint(7, size=len(X))),
    ],
)
def test_a_small_fault_in_a_model_shows(model, rows, y, export, tmp_path):
    with pytest.raises(ValueError, match=f"{type(model).__name__}: its .* differs there"):
        export(model.fit(rows, y))
    assert not list(tmp_path.iterdir())


@pytest.mark.parametrize("export", ["onnx", "sklearn"], indirect=True)
@pytest.mark.parametrize(
    "model",
    [
        make_pipeline(off(fs.Nystroem, "transform", "projection_")(n_components=9), fs.SVR()),
        make_pipeline(off(fs.RBFSampler, "transform", "random_weights_")("scale"), fs.SVR()),
        make_pipeline(fs.RBFSampler(), off(fs.SVR, "predict", "dual_coef_")(gamma=1e3)),
        off(io.TableModel, "prepare", "scale_")(fs.SVR(gamma=30.0)),
    ],
)
def test_a_small_fault_in_a_step_shows(model, export, monkeypatch):
    if export is not io.to_sklearn and isinstance(model, Pipeline):
        mistranslate(model[0], monkeypatch)
    with pytest.raises(ValueError, match="differs there"):
        export(model.fit(RAW, TARGET))


def test_a_fault_in_another_librarys_step_shows(monkeypatch):
    pytest.importorskip("onnxruntime")
    model = make_pipeline(off(StandardScaler, "transform", "scale_")(), fs.SVC(gamma=30.0))
    mistranslate(model[0], monkeypatch)
    with pytest.raises(ValueError, match="differs there"):
        io.to_onnx(model.fit(RAW, THREE), np.zeros((1, 3)))


def test_a_fault_in_a_tables_words_shows():
    class Swapped(io.TableModel):
        def prepare(self, rows):
            return super().prepare(rows.replace({"x": "y", "y": "x"}))

    with pytest.raises(ValueError, match="differs there"):
        io.to_sklearn(Swapped(fs.SVR()).fit(TABLE, TARGET + X[:, 2]))


def test_an_import_checks_itself():
    theirs = sklearn.svm.SVR().fit(RAW, TARGET)
    theirs.predict = lambda rows: 1.01 * sklearn.svm.SVR.predict(theirs, rows)
    with pytest.raises(ValueError, match="fastsvm cannot express this SVR"):
        io.from_sklearn(theirs)


def test_rows_on_a_boundary_are_no_fault():
    """Rounding decides the rows with x + y + z = 0, and whole numbers often have that."""
    pytest.importorskip("onnxruntime")
    rows = np.round(2 * X)
    model = fs.LinearSVC(fit_intercept=False).fit(rows, TWO)
    model.coef_ = np.full((1, 3), 0.1)
    graph = io.to_onnx(make_pipeline(StandardScaler().fit([[-3] * 3, [3] * 3]), model), rows)
    assert graph.graph.output[0].name == "label"
