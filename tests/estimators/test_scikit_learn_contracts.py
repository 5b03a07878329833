"""Metadata routing, callbacks, labels and subclasses behave as with scikit-learn's estimators."""

import pickle
from importlib.util import find_spec

import numpy as np
import pandas as pd
import pytest
import sklearn.svm
from numpy.testing import assert_array_equal
from samples import blobs
from sklearn.base import clone, is_regressor
from sklearn.metrics import accuracy_score
from sklearn.pipeline import make_pipeline
from sklearn.preprocessing import LabelEncoder
from sklearn.utils import metadata_routing
from sklearn.utils.metadata_routing import get_routing_for_object

import fastsvm as fs
from fastsvm import io

IS_RECENT = hasattr(metadata_routing, "AutoRequestMixin")  # scikit-learn 1.10
X, Y = blobs(45, classes=3)
WEIGHT = np.random.default_rng(0).uniform(0.1, 3, len(Y))
CLASSIFIERS = [
    fs.SVC(),
    fs.NuSVC(),
    fs.LinearSVC(),
    fs.PegasosSVC(random_state=0),
    fs.SVCCV([1.0], [0.1], cv=2),
    fs.LocalSVC(),
]
OTHERS = [
    fs.SVR(),
    fs.NuSVR(),
    fs.QuantileSVR(),
    fs.LinearSVR(loss="squared_epsilon_insensitive"),
    fs.SVRCV([1.0], [0.1], [0.1], cv=2),
    fs.LocalSVR(),
    fs.OneClassSVM(),
    fs.SVDD(),
    fs.OneClassSVMCV(0.2),
]


@pytest.fixture
def routing():
    with sklearn.config_context(enable_metadata_routing=True):
        yield


def consumes(model, method, name="sample_weight"):
    return bool(get_routing_for_object(model).consumes(method, [name]))


@pytest.mark.parametrize("model", CLASSIFIERS + OTHERS, ids=lambda model: type(model).__name__)
def test_weights_are_requested_as_by_scikit_learns_svms(model, routing):
    for method in ("fit", "score"):
        if hasattr(model, method):
            assert consumes(model, method) == consumes(sklearn.svm.SVC(), method)
    assert not consumes(clone(model).set_fit_request(sample_weight=False), "fit")
    if consumes(model, "fit"):
        method = "predict" if is_regressor(model) else "decision_function"
        routed = make_pipeline(clone(model)).fit(X, Y, sample_weight=WEIGHT)
        direct = clone(model).fit(X, Y, sample_weight=WEIGHT)
        assert_array_equal(getattr(routed, method)(X), getattr(direct, method)(X))


@pytest.mark.parametrize("is_fitted", [False, True])
def test_converters_keep_requests(is_fitted):
    with sklearn.config_context(enable_metadata_routing=True):
        model = fs.SVC().set_fit_request(sample_weight="w").set_score_request(sample_weight=False)
    theirs = io.to_sklearn(model.fit(X, Y) if is_fitted else model)
    assert b"fastsvm" not in pickle.dumps(theirs)
    for converted in (theirs, io.from_sklearn(theirs)):
        assert consumes(converted, "fit", "w")
        assert not consumes(converted, "fit")
        assert not consumes(converted, "score")


def test_a_converted_search_keeps_its_requests(routing):
    search = fs.SVCCV([1.0], [0.1], cv=2).set_fit_request(sample_weight="w", groups=True)
    assert consumes(io.to_sklearn(search.fit(X, Y)), "fit", "w")


@pytest.mark.skipif(not find_spec("sklearn.callback"), reason="needs scikit-learn 1.9")
def test_callbacks_get_the_weights():
    from sklearn.callback import ScoringMonitor

    monitor = ScoringMonitor(**{"scoring_train" if IS_RECENT else "scoring": "accuracy"})
    model = fs.SVC(C=0.01).set_callbacks(monitor).fit(X, Y, WEIGHT)
    expected = accuracy_score(Y, model.predict(X), sample_weight=WEIGHT)
    assert expected != model.score(X, Y)
    logs = monitor.get_logs()
    (row,) = logs.train_scores if IS_RECENT else logs.data
    assert row["accuracy"] == expected


@pytest.mark.skipif(not IS_RECENT, reason="needs scikit-learn 1.10")
def test_callbacks_get_the_validation_rows(routing):
    from sklearn.callback import ScoringMonitor

    monitor = ScoringMonitor(scoring_val="accuracy")
    model = make_pipeline(fs.SVC().set_callbacks(monitor))
    model.fit(X, Y, X_val=X[:20], y_val=Y[10:30])
    (row,) = monitor.get_logs().val_scores
    assert row["accuracy"] == accuracy_score(Y[10:30], model.predict(X[:20]))


@pytest.mark.parametrize("is_routed", [False, True])
def test_an_argument_that_nothing_asks_for_is_refused(is_routed):
    routing = sklearn.config_context(enable_metadata_routing=is_routed)
    with routing, pytest.raises(TypeError, match="sample_wieght"):
        fs.SVC().fit(X, Y, sample_wieght=WEIGHT)


@pytest.mark.parametrize("dtype", ["T", "string", "string[pyarrow]", "category"])
@pytest.mark.parametrize(
    "model", [*CLASSIFIERS, io.TableModel(fs.SVC())], ids=lambda model: type(model).__name__
)
def test_every_type_of_text_serves_as_labels_and_names(model, dtype, tmp_path):
    if dtype == "T" and np.__version__ < "2":
        pytest.skip("needs NumPy 2")
    if "pyarrow" in dtype:
        pytest.importorskip("pyarrow")

    def typed(words):
        return np.array(words, dtype) if dtype == "T" else pd.Series(words, dtype=dtype)

    words, names = np.array(["a", "b é", "c"]), [f"x{j}" for j in range(X.shape[1])]
    frame = pd.DataFrame(X, columns=typed(names))
    expected = words[clone(model).fit(X, Y).predict(X)].tolist()
    fitted = clone(model).fit(frame, typed(words[Y].tolist()))
    io.save(fitted, tmp_path / "model")
    for each in (fitted, pickle.loads(pickle.dumps(fitted)), io.load(tmp_path / "model")):
        assert each.predict(frame).tolist() == expected
        assert each.classes_.dtype == fitted.classes_.dtype
        assert each.feature_names_in_.tolist() == names


@pytest.mark.skipif(np.__version__ < "2", reason="needs NumPy 2")
def test_a_missing_label_of_string_dtype_is_refused():
    y = np.array(["a", None, "b"] * 15, np.dtypes.StringDType(na_object=None))
    with pytest.raises(ValueError, match="missing labels"):
        fs.SVC().fit(X, y)


@pytest.mark.parametrize("model", CLASSIFIERS[:5], ids=lambda model: type(model).__name__)
def test_a_subclass_may_set_classes_before_it_fits(model):
    class Early(type(model)):
        def fit(self, X, y):
            sklearn.utils.validation.validate_data(self, X, y)
            self.classes_ = LabelEncoder().fit(y).classes_
            assert len(self.classes_) == len(set(y))
            return super().fit(X, y)

    early = Early(**model.get_params())
    for y in (Y, Y > 0, Y + 5):  # it is fitted again, with fewer classes and then more
        assert_array_equal(early.fit(X, y).predict(X), clone(model).fit(X, y).predict(X))


@pytest.mark.parametrize("model", CLASSIFIERS[:4], ids=lambda model: type(model).__name__)
def test_classes_may_be_renamed_after_a_fit(model):
    fitted = clone(model).fit(X, Y)
    codes, names = fitted.predict(X), np.array(["x", "y", "z"])
    fitted.classes_ = names
    assert_array_equal(fitted.predict(X), names[codes])
