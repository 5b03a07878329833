"""Shapley values against their definition, by enumerating every coalition."""

import math
import pickle
from importlib import import_module
from itertools import permutations, product

import numpy as np
import pandas as pd
import pytest
import scipy.sparse as sp
from numpy.testing import assert_allclose, assert_array_equal
from samples import blobs
from sklearn import svm
from sklearn.base import clone
from sklearn.compose import make_column_transformer
from sklearn.decomposition import PCA
from sklearn.feature_extraction.text import TfidfVectorizer
from sklearn.feature_selection import RFE, SelectFromModel, SelectKBest
from sklearn.impute import SimpleImputer
from sklearn.pipeline import make_pipeline
from sklearn.preprocessing import OneHotEncoder, StandardScaler

import fastsvm as fs
from fastsvm import SVC, SVR, Kernel, explain, io


def enumerated(function, X, background):
    """Of shape (rows, features) or (rows, features, outputs)."""
    d, is_frame = X.shape[1], hasattr(X, "columns")
    masks = np.array([*product([False, True], repeat=d)])
    hybrids = np.where(
        masks[:, None, None], np.asarray(X)[:, None], np.asarray(background)
    ).reshape(-1, d)
    values = function(
        pd.DataFrame(hybrids, columns=X.columns).astype(X.dtypes) if is_frame else hybrids
    )
    worth = values.reshape(len(masks), len(X), len(background), *values.shape[1:]).mean(axis=2)
    sizes = masks.sum(axis=1)[:, None] - masks
    weights = np.where(masks, 1, -1) / d / np.vectorize(math.comb)(d - 1, sizes)
    return np.einsum("mj,mi...->ij...", weights, worth)


def output_of(model):
    return getattr(model, "decision_function", model.predict)


def check(model, X, background, form=lambda X: X):
    found = explain(model, form(X), form(background))
    assert_allclose(found.values, enumerated(output_of(model), X, background), atol=1e-10)
    assert_allclose(found.values.sum(axis=1) + found.base_values, output_of(model)(X), atol=1e-10)
    return found


def counts(n, d=6):
    X, y = blobs(n, d, classes=3)
    return np.abs(X) * (np.random.default_rng(n).random(X.shape) < 0.6), y


KERNELS = [
    "rbf",
    "laplacian",
    "chi2",
    "linear",
    Kernel("rbf", 30.0),
    Kernel("rbf", [0.1, 0, 0.3, 0.4, 0.5, 2]) * Kernel("chi2", 0.3, columns=[4, 1]),
    (Kernel("rbf", 0.2) + 3 * Kernel("laplacian", 0.1, columns=[0, 0, 2])) * Kernel("rbf", 0.1)
    + 0.5 * Kernel("linear", columns=[1, 5]),
]


@pytest.mark.parametrize("form", [np.asarray, sp.csr_array])
@pytest.mark.parametrize("kernel", KERNELS, ids=lambda kernel: str(kernel)[:20])
def test_every_exact_kernel(kernel, form):
    X, y = counts(90)
    check(SVC(kernel=kernel).fit(form(X), y > 0), X[:2], X[5:7], form)
    check(SVR(kernel=kernel).fit(form(X), y), X[:40], X[38:41], form)


@pytest.mark.parametrize(
    ("model", "target"),
    [
        (SVC(decision_function_shape="ovo"), lambda X, y: y),
        (SVC(kernel="linear", decision_function_shape="ovo"), lambda X, y: y),
        (SVC(multi_class="ovr"), lambda X, y: y),
        (SVC(), lambda X, y: X[:, :2] > 1),
        (fs.NuSVR(), lambda X, y: X[:, :2] ** 2),
        (fs.QuantileSVR(0.8), lambda X, y: y),
        (fs.OneClassSVM(), lambda X, y: None),
        (fs.OneClassSVMCV(0.1), lambda X, y: None),
        (fs.SVDD(), lambda X, y: None),
        (fs.LinearSVC(), lambda X, y: y),
        (fs.LinearSVR(), lambda X, y: y),
        (fs.PegasosSVC(), lambda X, y: y > 0),
        (fs.SVCCV([1.0], [0.1]), lambda X, y: y > 0),
    ],
    ids=lambda item: type(item).__name__,
)
def test_every_kind_of_model(model, target):
    X, y = counts(70)
    found = check(clone(model).fit(X, target(X, y)), X[:3], X[5:9])
    assert len(found.output_names or [0]) == np.atleast_3d(found.values).shape[2]


@pytest.mark.parametrize("form", [np.asarray, sp.csr_array])
def test_tanimoto_on_bits(form):
    X = (np.random.default_rng(0).random((80, 9)) < 0.4).astype(float)
    X[[0, 5]] = 0
    y = X[:, :2] * X[:, 2:4] + (X.sum(axis=1) == 0)[:, None]
    for kernel in ("tanimoto", Kernel("tanimoto", columns=[1, 2, 3, 7]) + Kernel("rbf", 0.1)):
        check(SVR(kernel=kernel).fit(form(X), y), X[:4], X[3:7], form)


@pytest.mark.parametrize("gamma", [0.01, 0.3, 3.0])
def test_many_features_need_no_more_than_the_rules_that_are_chosen(gamma):
    """With one vector, and rows that are alike in each feature, the values are all equal."""
    d = 301
    model = fs.OneClassSVM(gamma=gamma).fit(np.zeros((1, d)))
    for row, other in ((0.0, 0.9), (0.05, 0.0), (0.0, 40.0)):
        expected = 0.5 * (np.exp(-gamma * d * row**2) - np.exp(-gamma * d * other**2)) / d
        values = explain(model, np.full((1, d), row), np.full((1, d), other)).values
        assert_allclose(values, expected, rtol=1e-10)


def test_threads_and_batches_change_no_bit():
    X, y = blobs(300, 12)
    first, second = (explain(SVC(n_jobs=n).fit(X, y), X).values for n in (1, 3))
    assert_array_equal(first, second)


def table(n=120):
    X, y = blobs(n, 3)
    frame = pd.DataFrame(X * [1, 100, 0.01], columns=["a", "b", "c"])
    frame.insert(1, "kind", np.array(["u", "v", "w"])[y + (np.arange(n) % 3 == 0)])
    frame.loc[::9, "a"] = np.nan
    return frame, 20 * y + 15 + 9 * X[:, 0]


def test_it_sees_through_tables_and_pipelines():
    X, y = table()
    numbers = make_pipeline(SimpleImputer(add_indicator=True), StandardScaler())
    columns = make_column_transformer(
        (OneHotEncoder(drop="first"), ["kind"]), (numbers, ["b", "a"]), remainder="passthrough"
    )
    for model in (
        io.TableModel(SVR(), missing="median"),
        make_pipeline(columns, SelectKBest(k=4), SVC()),
        make_pipeline(columns, "passthrough", fs.LinearSVC()),
    ):
        found = check(
            model.fit(X, y if isinstance(model, io.TableModel) else y > 25), X[:3], X[8:11]
        )
        assert found.feature_names == ["a", "kind", "b", "c"]
    model = io.TableModel(SVR(), missing="median").fit(X, y)
    check(model, X[["c", "kind", "a", "b"]][:2], X[["c", "kind", "a", "b"]][5:8])


@pytest.mark.filterwarnings("ignore::FutureWarning")  # scikit-learn 1.6, on remainders
@pytest.mark.parametrize("library", ["pandas", "polars"])
def test_columns_are_matched_by_name(library):
    X, y = table()
    X = X.fillna(0.0).assign(extra=1.5)
    frame = pytest.importorskip(library).DataFrame
    picker = make_column_transformer(
        (StandardScaler(), ["c", "a"]), ("drop", ["kind"]), remainder="passthrough"
    )
    for model, names in [
        (make_pipeline("passthrough", make_pipeline(picker, SVR())), ["a", "kind", "b", "c"]),
        (io.TableModel(SVR()), ["a", "kind", "b", "c"]),
        (SVR(), ["a", "b", "c"]),
    ]:
        model.fit(X[names], y)
        expected = enumerated(model.predict, X[names][:2], X[names][5:8])
        rows = frame(X[["extra", *names[::-1]]][:2].to_dict("list"))
        background = frame(X[[*names[1:], names[0]]][5:8].to_dict("list"))
        found = explain(model, rows, background)
        assert found.feature_names == list(rows.columns)
        assert_allclose(found.values[:, :0:-1], expected, atol=1e-10)
        assert not found.values[:, 0].any()


@pytest.mark.parametrize("form", [np.asarray, sp.csr_array])
def test_the_default_background_is_the_support_vectors_whatever_is_explained(form):
    X, y = counts(40)
    model = SVC().fit(form(X), y > 0)
    expected = enumerated(model.decision_function, X[:3], X[model.support_])
    assert_allclose(explain(model, X[:1]).values, expected[:1], atol=1e-10)
    assert_allclose(explain(model, form(X)).values[:3], expected, atol=1e-10)


def streamed(X, y, sample_weight):
    model = fs.PegasosSVC()
    for rows in (slice(30), slice(30, None)):
        model.partial_fit(X[rows], y[rows], [False, True], sample_weight[rows])
    return model


def on_dask(X, y, sample_weight):
    pytest.importorskip("distributed")
    chunks = pytest.importorskip("dask.array").from_array(X, (30, -1), asarray=False)
    return import_module("fastsvm.distributed").fit(
        fs.LinearSVC(), chunks, y, sample_weight=sample_weight
    )


@pytest.mark.parametrize("form", [np.asfortranarray, sp.csr_matrix])
@pytest.mark.parametrize(
    "fit",
    [
        fs.LinearSVC(class_weight="balanced").fit,
        fs.LinearSVR().fit,
        fs.PegasosSVC().fit,
        streamed,
        on_dask,
    ],
)
def test_a_linear_model_is_explained_from_its_weighted_training_mean(fit, form):
    X, y = blobs(70, 4)
    X, weight = X + 3, np.arange(70.0) % 4
    model = pickle.loads(pickle.dumps(fit(form(X), y > 0, weight)))
    expected = model.coef_ * (X[:1] - np.average(X, axis=0, weights=weight))
    assert_allclose(explain(model, X[:1]).values, expected)


@pytest.mark.parametrize("model", [fs.LinearSVC(loss="hinge", C=100), fs.PegasosSVC(0.1, 1)])
def test_the_mean_leaves_out_the_words_that_have_no_weight(model):
    y = np.arange(40) % 2
    X = sp.hstack([np.geomspace(1, 1e3, 40)[:, None] * (2 * y[:, None] - 1), sp.eye(40)], "csr")
    model.fit(X, y)
    assert not model.coef_.all()
    assert_array_equal(model._fitted.model.mean.columns, np.flatnonzero(model.coef_))


def test_a_model_with_no_mean_and_no_vectors_is_explained_from_the_origin():
    X, y = blobs(40, 3)
    imported = io.from_sklearn(svm.LinearSVC().fit(X, y))
    assert_allclose(explain(imported, X[:1]).values, imported.coef_ * X[:1])
    for kernel in ("rbf", "linear"):
        constant = SVR(kernel=kernel, epsilon=10).fit(X, y)
        found = explain(constant, X[:1])
        assert not found.values.any()
        assert_allclose(found.base_values, constant.predict(X[:1]))


def test_documents_are_explained_word_by_word():
    texts = ["win a prize now", "claim your prize", "lunch at noon", "see you at lunch"]
    words = TfidfVectorizer(sublinear_tf=True)
    model = make_pipeline(words, fs.LinearSVC()).fit(texts, ["spam", "spam", "ham", "ham"])
    new = ["a prize for you"]
    found = explain(model, new)
    moved = words.transform(new).toarray() - words.transform(texts).toarray().mean(axis=0)
    assert_allclose(found.values, model[-1].coef_ * moved)
    assert found.feature_names[found.values.argmax()] == "prize"
    assert_allclose(explain(model, pd.Series(new), background=texts).values, found.values)


@pytest.mark.parametrize(
    "model",
    [
        SVC(kernel="poly"),
        SVC(kernel="matern"),
        SVC(kernel="tanimoto"),
        SVC(kernel=Kernel("linear") * Kernel("rbf")),
        SVC(kernel=lambda a, b: a @ b.T),
        fs.SVDD(kernel="linear"),
        make_pipeline(PCA(2), SVC()),
    ],
    ids=lambda model: str(model)[:24],
)
def test_a_model_with_no_exact_method_is_refused(model):
    X, y = blobs(40)
    with pytest.raises(ValueError, match=r"shap\.KernelExplainer"):
        explain(model.fit(X, y), X)


@pytest.mark.parametrize("form", [np.asarray, sp.csr_array])
@pytest.mark.parametrize(
    ("model", "classes"),
    [(fs.LocalSVR(), 3), (fs.LocalSVC(), 2), (fs.LocalSVC(decision_function_shape="ovo"), 4)],
    ids=["regression", "scores", "pairs"],
)
def test_a_local_models_values_are_the_mean_gains_over_all_orders(model, classes, form):
    X, y = blobs(90, 3, classes=classes)
    model = model.set_params(cell_size=30).fit(form(X), y)
    function, background = getattr(model, "decision_function", model.predict), X[5:9]
    expected = np.zeros((3, *function(X[:1]).shape[1:]))
    for order in permutations(range(3)):
        mixed = background.copy()
        for feature in order:
            before = function(mixed).mean(axis=0)
            mixed[:, feature] = X[0, feature]
            expected[feature] += (function(mixed).mean(axis=0) - before) / 6
    assert_allclose(explain(model, form(X[:2]), background).values[0], expected, atol=1e-9)
    found = explain(model, form(X[:2]))
    assert_allclose(found.values.sum(axis=1) + found.base_values, function(X[:2]), atol=1e-9)


def test_a_local_model_of_many_features_is_refused_for_the_cost():
    X, y = blobs(60, 11)
    with pytest.raises(ValueError, match=r"#P-hard.*has 11"):
        explain(fs.LocalSVC(cell_size=20).fit(X, y), X[:1])


def test_a_local_model_of_one_cell_is_explained_as_the_exact_model():
    X, y = blobs(40, classes=3)
    found, exact = (explain(kind().fit(X, y), X[:3]) for kind in (fs.LocalSVC, SVC))
    assert_allclose(found.values, exact.values, atol=1e-9)
    assert found.output_names == exact.output_names


@pytest.mark.parametrize("kernel", ["rbf", "laplacian", "matern", "poly", "chi2", "tanimoto"])
def test_feature_selection_finds_the_features_that_matter(kernel):
    X = np.random.default_rng(0).uniform(0, 2, (300, 8))
    y = np.sin(2 * X[:, 5]) + (X[:, 2] - 1) ** 2
    model = SVR(kernel=kernel, C=3, coef0=1)
    assert_array_equal(RFE(model, n_features_to_select=2).fit(X, y).get_support(True), [2, 5])
    assert SelectFromModel(model).fit(X, y).get_support()[5]
    assert model.fit(sp.csr_array(X), y).feature_importances_.sum() == pytest.approx(1)
    assert not hasattr(SVR(kernel="precomputed").fit(X @ X.T, y), "feature_importances_")


def test_one_text_must_come_in_a_list():
    model = make_pipeline(TfidfVectorizer(), fs.LinearSVC()).fit(["good day", "bad day"], [0, 1])
    with pytest.raises(ValueError, match="X is one text"):
        explain(model, "good day")
    with pytest.raises(ValueError, match="background is one text"):
        explain(model, ["good day"], "bad day")
