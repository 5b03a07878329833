"""scikit-learn predicts as we do, and an imported model claims no certificate."""

import pickle
from functools import partial

import numpy as np
import pandas as pd
import pytest
import scipy.sparse as sp
import sklearn.svm
from exchanged_models import COMPOUNDS, NEW, SVMS, TABLE, TARGET, THREE, TWO, X
from sklearn.base import clone
from sklearn.calibration import CalibratedClassifierCV
from sklearn.ensemble import BaggingClassifier, StackingClassifier
from sklearn.kernel_approximation import Nystroem, RBFSampler
from sklearn.model_selection import GridSearchCV, KFold, RandomizedSearchCV
from sklearn.multiclass import OneVsRestClassifier
from sklearn.pipeline import make_pipeline
from sklearn.preprocessing import FunctionTransformer, KernelCenterer, StandardScaler

import fastsvm as fs
from fastsvm import io

pytestmark = pytest.mark.filterwarnings("ignore:The best", "ignore:.*`probability`:FutureWarning")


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


RBF = fs.Kernel("rbf", gamma=0.3)
USELESS = 0 * RBF  # a candidate that loses, and that scikit-learn has no equal of


def with_spare(model):
    model.spare = {
        "deep": np.array([fs.SVC, partial(fs.SVR().fit(X, TARGET).predict)], dtype=object)
    }
    return model


@pytest.mark.parametrize(
    "model",
    [
        GridSearchCV(fs.SVC(), {"C": [1, 2]}, cv=2),
        GridSearchCV(fs.SVC(kernel=RBF), {"kernel": [RBF, USELESS]}, cv=2),
        RandomizedSearchCV(
            make_pipeline(fs.Nystroem(RBF, n_components=9), fs.SVC()),
            {"svc": [fs.LinearSVC(), fs.SVC(kernel=USELESS)]},
            n_iter=2,
            cv=2,
        ),
        GridSearchCV(io.TableModel(fs.SVC()), {"estimator__C": [1, 2]}, cv=2),
        CalibratedClassifierCV(GridSearchCV(fs.NuSVC(), {"nu": [0.3]}, cv=2), cv=2),
        CalibratedClassifierCV(fs.SVCCV([1], [0.5], cv=2), cv=2),
        StackingClassifier([("a", BaggingClassifier(fs.SVC(), 2))], fs.LinearSVC(), cv=2),
        OneVsRestClassifier(fs.SVC()),
        with_spare(make_pipeline(fs.SVC())),
    ],
)
def test_no_reference_to_fastsvm_is_left(model):
    exported = io.to_sklearn(model.fit(X, TWO))
    assert type(exported) is type(model)
    assert b"fastsvm" not in pickle.dumps(exported)
    assert_alike(model, exported)


def test_what_pickle_cannot_hold_is_passed_on():
    pipeline = make_pipeline(FunctionTransformer(lambda rows: 2 * rows), fs.SVC())
    search = GridSearchCV(pipeline, {"svc__C": [1, 2]}, cv=KFold(2).split(X)).fit(X, TWO)
    exported = io.to_sklearn(search)
    assert (exported.best_params_, exported.cv) == (search.best_params_, search.cv)
    assert_alike(search, exported)


@pytest.mark.parametrize(
    "model",
    [
        make_pipeline(FunctionTransformer(partial(RBF, Y=X[:5])), fs.SVC()),
        sklearn.svm.SVC(kernel=RBF),
    ],
)
def test_a_kernel_that_prediction_needs_is_refused(model):
    with pytest.raises(ValueError, match=r"express Kernel\('rbf'.*needs fastsvm"):
        io.to_sklearn(model.fit(X, TWO))


@pytest.mark.parametrize("kind", ["category", object])
def test_a_table_keeps_its_gaps_and_its_words_that_are_not_strings(kind):
    codes = pd.Series([None if x > 1 else int(x > 0) for x in X[:, 0]], dtype=object)
    table = TABLE.assign(a=codes.astype(kind), empty=None)
    model = io.TableModel(fs.SVR(), missing="median").fit(table, TARGET)
    assert_alike(model, io.to_sklearn(model), table)


@pytest.mark.parametrize("inner", [make_pipeline(StandardScaler(), fs.SVR()), sklearn.svm.SVR()])
def test_a_table_keeps_the_units_of_its_target_around_any_regressor(inner):
    model = io.TableModel(inner).fit(TABLE, 1000 + 50 * TARGET)
    assert_alike(model, io.to_sklearn(model), TABLE)


def test_a_table_keeps_its_free_text():
    table = TABLE.assign(note=np.where(TWO == "yes", "red fox fox", "blue hen"))
    model = io.TableModel(fs.SVR(), free_text=["note"]).fit(table, TARGET)
    exported = io.to_sklearn(model)
    assert b"fastsvm" not in pickle.dumps(exported)
    assert_alike(model, exported, table.assign(note="Red hen"))


def test_a_squared_loss_is_not_silently_dropped_from_what_is_yet_to_be_fitted():
    template = fs.SVC(loss="squared_hinge")
    with pytest.raises(ValueError, match="Fit it first"):
        io.to_sklearn(template)
    with pytest.warns(UserWarning, match="a new fit there will use the plain loss"):
        io.to_sklearn(make_pipeline(template))
