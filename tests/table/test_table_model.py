"""TableModel's categories, scaling, scores, metadata and fitted attributes."""

import pickle
import warnings

import numpy as np
import pandas as pd
import pytest
import scipy.sparse as sp
import sklearn
from numpy.testing import assert_allclose, assert_array_equal
from sklearn import metrics, svm
from sklearn.compose import TransformedTargetRegressor
from sklearn.linear_model import HuberRegressor
from sklearn.model_selection import GridSearchCV, KFold, cross_val_predict, cross_val_score
from sklearn.pipeline import Pipeline

import fastsvm as fs
from fastsvm import SVC, SVR, Kernel, io
from fastsvm.io import TableModel

RANDOM = np.random.default_rng(0)
X, WEIGHT = RANDOM.normal(size=(60, 3)), RANDOM.uniform(0.2, 3, 60)
TARGET = 500 + 40 * X[:, 0] + 9 * RANDOM.normal(size=60)
CODES = np.arange(60) % 2
TYPES = {
    "int": lambda codes: pd.Series(codes),
    "float": lambda codes: pd.Series(codes, dtype=float),
    "float32": lambda codes: pd.Series(codes, dtype="float32"),
    "nullable": lambda codes: pd.Series(codes, dtype="Int64"),
    "bool": lambda codes: pd.Series(codes, dtype=bool),
    "text": lambda codes: pd.Series(codes).astype(str),
    "text of floats": lambda codes: pd.Series(codes, dtype=float).astype(str),
    "mixed": lambda codes: pd.Series(
        [(int, float, str)[row % 3](code) for row, code in enumerate(codes)], dtype=object
    ),
}


def fitted_on(column):
    return TableModel(SVC()).fit(pd.DataFrame({"code": column}), np.arange(len(column)) % 2)


@pytest.mark.filterwarnings("error")
@pytest.mark.parametrize("learnt", TYPES)
def test_a_category_is_found_in_any_type(learnt):
    model = pickle.loads(pickle.dumps(fitted_on(TYPES[learnt](CODES).astype("category"))))
    exported = io.to_sklearn(model)
    for typed in TYPES.values():
        rows = pd.DataFrame({"code": typed(CODES[:6])})
        assert_array_equal(model.prepare(rows), np.eye(2)[CODES[:6]])
        assert_array_equal(exported.predict(rows), CODES[:6])


def test_a_gap_in_a_polars_column_leaves_the_other_codes_as_they_are():
    polars = pytest.importorskip("polars")
    model = fitted_on(pd.Categorical(CODES)).set_params(missing="median")
    assert_array_equal(model.prepare(polars.DataFrame({"code": [0, 1, None]}))[:2], np.eye(2))


def test_texts_that_differ_stay_apart_and_a_number_finds_its_only_match():
    model = fitted_on(["007", "01", "1", "1.0", "2.50", "9007199254740993"])
    rows = pd.DataFrame({"code": pd.Series([7, "01", 1, 1.0, 2.5, 2**53 + 1], dtype=object)})
    assert_array_equal(model.prepare(rows), np.eye(6))
    with pytest.warns(UserWarning, match="Unseen"):
        assert not model.prepare(pd.DataFrame({"code": [float(2**53)]})).any()


def test_an_unseen_category_is_named_in_a_warning_and_a_gap_is_not():
    model = fitted_on(["u", "v"]).set_params(missing="median")
    rows = pd.DataFrame({"code": ["u", None, "w"]})
    with pytest.warns(UserWarning, match=r"'code': \['w'\]"):
        model.predict(rows)
    with warnings.catch_warnings():
        warnings.simplefilter("error")
        model.predict(rows[:2])
    assert rows["code"].isna().tolist() == [False, True, False]


@pytest.mark.parametrize("form", [np.asarray, sp.csr_array])
@pytest.mark.parametrize(
    ("estimator", "kept"),
    [
        (SVC(kernel="tanimoto"), [0, 1, 2]),
        (fs.SVCCV([1.0], [0.5], kernel="chi2"), [0, 1, 2]),
        (fs.LocalSVC(kernel=2 * Kernel("tanimoto")), [0, 1, 2]),
        (SVC(kernel=Kernel("chi2", 1.0, columns=[0, 2]) * Kernel("rbf", 1.0, columns=[1])), [0, 2]),
    ],
)
def test_the_columns_of_a_kernel_of_counts_are_not_standardised(estimator, kept, form):
    counts = np.ceil(3 * np.abs(X))
    expected = (counts - counts.mean(axis=0)) / counts.std(axis=0)
    expected[:, kept] = counts[:, kept]
    prepared = TableModel(estimator).fit(form(counts), CODES).prepare(form(counts))
    assert_allclose(sp.csr_array(prepared).toarray(), expected)


def test_a_precomputed_kernel_and_the_positions_of_sparse_columns_are_kept():
    rows = sp.csr_array(([1.0, 1, 1, 1], ([0, 1, 2, 3], [5, 9, 5, 9])), shape=(4, 20))
    for estimator, data in [
        (SVC(kernel="precomputed"), X @ X.T),
        (SVC(kernel=Kernel("tanimoto", columns=[5, 9])), rows),
    ]:
        y = CODES[: data.shape[0]]
        table = TableModel(estimator).fit(data, y)
        assert_allclose(
            table.decision_function(data), estimator.fit(data, y).decision_function(data)
        )


def pinball_share(y, predicted, **weights):
    pairs = zip(predicted.T, (0.1, 0.9), strict=True)
    return np.mean([metrics.d2_pinball_score(y, p, alpha=q, **weights) for p, q in pairs])


@pytest.mark.filterwarnings("ignore:.*Extend")
@pytest.mark.parametrize(
    ("estimator", "y", "measure"),
    [
        (SVR(), TARGET, metrics.r2_score),
        (fs.QuantileSVR([0.1, 0.9]), TARGET, pinball_share),
        (
            fs.SVRCV([1.0], [0.1], [0.3], scoring="neg_mean_absolute_error"),
            TARGET,
            lambda *pair, **weights: -metrics.mean_absolute_error(*pair, **weights),
        ),
        (fs.SVCCV([1.0], [0.1], scoring="f1"), TARGET > 510, metrics.f1_score),
    ],
    ids=lambda item: type(item).__name__,
)
def test_the_score_is_the_estimators_own_in_the_units_of_the_target(estimator, y, measure):
    model = TableModel(estimator).fit(X, y)
    predicted = model.predict(X)
    assert model.score(X, y) == pytest.approx(measure(y, predicted))
    assert model.score(X, y, WEIGHT) == pytest.approx(measure(y, predicted, sample_weight=WEIGHT))


def test_metadata_reaches_the_methods_that_request_it():
    plain = TableModel(SVR()).fit(X, TARGET, sample_weight=WEIGHT)
    expected = plain.score(X, TARGET, WEIGHT**2)
    held_out = cross_val_predict(plain, X, TARGET, cv=2, params={"sample_weight": WEIGHT})
    with sklearn.config_context(enable_metadata_routing=True):
        inner = SVR().set_fit_request(sample_weight="w").set_score_request(sample_weight="v")
        model = TableModel(inner).fit(X, TARGET, w=WEIGHT)
        assert model.score(X, TARGET, v=WEIGHT**2) == expected
        routed = cross_val_predict(model, X, TARGET, cv=2, params={"w": WEIGHT})
        assert_array_equal(routed, held_out)
        with pytest.raises(TypeError, match="other"):
            model.fit(X, TARGET, other=WEIGHT)


def test_an_assignment_is_followed_or_refused():
    model = TableModel(SVR()).fit(X, TARGET)
    before = model.predict(X)
    model.target_centre_ += 1
    model.centre_ = model.centre_ + 2
    assert_allclose(model.predict(X + 2), before + 1)
    with pytest.raises(AttributeError, match=r"estimator_\.intercept_"):
        model.intercept_ = 0.0
    with pytest.raises(AttributeError, match="only a regressor"):
        TableModel(SVC()).fit(X, CODES).target_scale_ = 2.0


RAW = X * [1000, 0.01, 1] + [5e4, 3, 0]
FRAME = pd.DataFrame(
    {"a": RAW[:, 0], "kind": np.array(list("uvw"))[np.arange(60) % 3], "b": RAW[:, 1]}
)


def percentage_error(model, rows, y):
    return -np.mean(np.abs(model.predict(rows) / y - 1))


@pytest.mark.filterwarnings("ignore:.*Extend")
@pytest.mark.parametrize("scoring", ["neg_mean_absolute_percentage_error", percentage_error])
@pytest.mark.parametrize("is_ours", [True, False])
def test_a_search_scores_the_target_in_its_own_units(scoring, is_ours):
    options = {"cv": KFold(3), "scoring": scoring}
    search = GridSearchCV(SVR(gamma=0.3, tol=1e-8), {"C": [0.1, 2.0], "epsilon": [0.1]}, **options)
    if is_ours:
        search = fs.SVRCV([0.1, 2.0], [0.1], [0.3], search="grid", tol=1e-8, **options)
    model = pickle.loads(pickle.dumps(TableModel(search).fit(RAW, TARGET)))
    rows, results = model.prepare(RAW), model.cv_results_
    for point, score in zip(results["params"], results["mean_test_score"], strict=True):
        plain = svm.SVR(**{"gamma": 0.3, **point}, tol=1e-8)
        assert score == pytest.approx(cross_val_score(plain, rows, TARGET, **options).mean())
    assert model.best_params_["C"] == pytest.approx(2 * TARGET.std())
    assert model.best_score_ == pytest.approx(results["mean_test_score"].max())
    assert_allclose(results["param_epsilon"], 0.1 * TARGET.std())


@pytest.mark.parametrize("y", [TARGET, np.column_stack([TARGET, X[:, 1] / 50])], ids=np.ndim)
def test_intervals_and_held_out_predictions_are_in_the_units_of_the_target(y):
    model = TableModel(fs.SVRCV([1.0], [0.1], [0.3], tol=1e-8)).fit(RAW, y)
    errors = np.sort(np.abs(model.cv_predictions_ - y), axis=0)
    assert metrics.r2_score(y, model.cv_predictions_) > 0.7
    ends = model.predict_interval(RAW, confidence_level=0.8)
    assert_allclose(ends.mean(axis=-1), model.predict(RAW))
    # The conformal rank is ⌈0.8 · 61⌉, and the stored errors are rounded up to 16 bits.
    assert_allclose(np.diff(ends[0]).squeeze() / 2, errors[48], rtol=2**-15)
    assert_allclose(model.best_params_["epsilon"], 0.1 * y.std(axis=0))


@pytest.mark.parametrize("form", [np.asarray, sp.csr_array])
@pytest.mark.parametrize(
    ("estimator", "y"),
    [
        (SVR(kernel="linear"), TARGET),
        (fs.LinearSVR(), np.column_stack([TARGET, X[:, 1]])),
        (fs.LinearSVC(), np.arange(60) % 3),
    ],
    ids=["kernel", "targets", "classes"],
)
def test_the_weights_of_a_linear_model_apply_to_the_raw_columns(estimator, y, form):
    model = TableModel(estimator).fit(form(RAW), y)
    expected = getattr(model, "decision_function", model.predict)(form(RAW))
    assert_allclose((RAW @ model.coef_.T + model.intercept_).squeeze(), expected, atol=1e-8)


def test_derivatives_and_importances_are_by_the_tables_own_columns():
    model = TableModel(SVR()).fit(FRAME, TARGET)
    gradient, hessian = model.decision_gradient(FRAME), model.decision_hessian(FRAME)
    for place, name, step in [(0, "a", 0.01), (2, "b", 1e-7)]:
        up, down = (FRAME.assign(**{name: FRAME[name] + each}) for each in (step, -step))
        slopes = (model.predict(up) - model.predict(down)) / (2 * step)
        assert_allclose(gradient[:, place], slopes, rtol=1e-4)
        bends = (model.decision_gradient(up) - model.decision_gradient(down)) / (2 * step)
        assert_allclose(hessian[:, place], bends, rtol=1e-4)
    assert np.isnan(gradient[:, 1]).all()
    a, b, *kinds = model.estimator_.feature_importances_
    assert_allclose(model.feature_importances_, [a, sum(kinds), b])


def test_what_has_no_meaning_in_the_table_is_refused_with_the_reason():
    model = TableModel(fs.OneClassSVMCV(0.1)).fit(FRAME)
    assert_array_equal(model.p_values(FRAME) > 0.1, model.fit_predict(FRAME) > 0)
    assert_allclose(model.score_samples(FRAME) - model.offset_, model.decision_function(FRAME))
    assert {"p_values", "converged_"} <= set(dir(model))
    assert not hasattr(model, "predict_proba")
    with pytest.raises(AttributeError, match="prepared rows"):
        _ = model.support_vectors_
    with pytest.raises(AttributeError, match="'kind' has a weight for each"):
        _ = TableModel(fs.LinearSVC()).fit(FRAME, CODES).coef_


SQUARED = "squared_epsilon_insensitive"


@pytest.mark.parametrize(
    ("estimator", "grid"),
    [
        (fs.LinearSVR(loss=SQUARED), {"C": [0.03], "epsilon": [0.1]}),
        (fs.LinearSVR(), {"C": [0.03], "loss": ["epsilon_insensitive", SQUARED]}),
        (
            Pipeline([("m", SVR())]),
            {"m": [fs.LinearSVR(loss=SQUARED), SVR(epsilon=0)], "m__C": [0.03]},
        ),
    ],
    ids=["squared", "searched loss", "searched step"],
)
def test_each_point_gives_its_score_again_on_the_unscaled_target(estimator, grid):
    model = TableModel(GridSearchCV(estimator, grid, cv=3)).fit(X, TARGET)
    rows, results = model.prepare(X), model.cv_results_
    for point, score in zip(results["params"], results["mean_test_score"], strict=True):
        plain = sklearn.clone(estimator).set_params(**point)
        again = cross_val_score(plain, rows, TARGET - TARGET.mean(), cv=3).mean()
        assert again == pytest.approx(score, abs=2e-3)
    assert model.best_params_ == results["params"][model.best_index_]
    for name in grid:
        assert list(results[f"param_{name}"]) == [point[name] for point in results["params"]]


@pytest.mark.parametrize(
    ("estimator", "name"),
    [
        (HuberRegressor(), "epsilon"),
        (TransformedTargetRegressor(SVR(), func=np.arcsinh, inverse_func=np.sinh), "regressor__C"),
        (TableModel(SVR()), "estimator__C"),
    ],
)
def test_a_parameter_that_is_not_known_to_follow_the_target_stays_as_given(estimator, name):
    model = TableModel(GridSearchCV(estimator, {name: [1.5]}, cv=2)).fit(X, TARGET)
    assert model.best_params_ == {name: 1.5}


@pytest.mark.parametrize("name", ["predict_interval", "best_params_"])
def test_a_compressed_search_says_why_it_lacks_its_held_out_results(name):
    model = TableModel(fs.SVRCV([1.0], [0.1], [0.3])).fit(X, TARGET)
    with pytest.raises(AttributeError, match=f"no {name}, as it was compressed"):
        getattr(fs.compress(model, 3), name)


def test_what_only_the_best_estimator_has_is_pointed_to():
    model = TableModel(GridSearchCV(fs.LinearSVR(), {"C": [1.0]}, cv=2)).fit(X, TARGET)
    with pytest.raises(AttributeError, match=r"See estimator_\.best_estimator_\.coef_"):
        _ = model.coef_
    with pytest.raises(AttributeError, match=r"prepared rows.*See estimator_\.best_estimator_"):
        _ = model.best_estimator_


@pytest.mark.parametrize(
    "search",
    [
        lambda gamma: fs.SVCCV([1.0], [gamma]),
        lambda gamma: GridSearchCV(SVC(), {"gamma": [gamma]}, cv=2),
        lambda gamma: GridSearchCV(SVC(), [{"kernel": [Kernel("rbf", gamma=gamma)]}], cv=2),
    ],
    ids=["ours", "gamma", "kernel"],
)
def test_a_searched_gamma_for_each_feature_keeps_the_empty_columns(search):
    wide = sp.hstack([sp.csr_array((60, 400)), sp.csr_array(X)], format="csr")
    gamma = np.linspace(0.1, 1, 403)
    model = TableModel(search(gamma), scale=False).fit(wide, CODES)
    stretched = X * np.sqrt(gamma[400:])
    expected = svm.SVC(gamma=1).fit(stretched, CODES).decision_function(stretched)
    assert_allclose(model.decision_function(wide), expected, atol=5e-3)


def test_a_gamma_of_the_wrong_length_is_told_of_the_prepared_columns():
    table = pd.DataFrame(X).assign(kind=np.where(CODES, "a", "b"))
    with pytest.raises(ValueError, match=r"sees 5 prepared columns: first the 3 .*'kind': 2"):
        TableModel(SVC(gamma=[0.1] * 4)).fit(table, CODES)


def test_counts_stay_unscaled_for_a_kernel_that_only_a_grid_names():
    counts = np.random.default_rng(0).poisson(3, (40, 3)).astype(float)
    search = GridSearchCV(fs.SVC(), {"kernel": ["chi2", "tanimoto"]}, error_score="raise")
    model = TableModel(search).fit(counts, counts[:, 0] > 3)
    assert (model.prepare(counts) == counts).all()


@pytest.mark.parametrize("columns", [["a"], ["a", "word"]])
def test_dates_in_place_of_numbers_are_refused(columns):
    frame = pd.DataFrame({"a": np.arange(40.0), "word": ["u", "v"] * 20})[columns]
    model = TableModel(SVC()).fit(frame, frame["a"] > 20)
    with pytest.raises(ValueError, match="'a' holds dates"):
        model.predict(frame.assign(a=pd.date_range("2020", periods=40)))
