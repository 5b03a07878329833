"""Each kind of model that can be chosen is stored, certified, explained and exported."""

import pickle

import numpy as np
import pandas as pd
import pytest
from automatic import KINDS, fitted, forced, table, target, values
from compiled import COMPILERS, check
from numpy.testing import assert_allclose, assert_array_equal
from sklearn.base import clone

import fastsvm as fs
from fastsvm import io

pytestmark = pytest.mark.filterwarnings("ignore:Unseen categories")
CASES = [(kind, n_classes) for kind in KINDS for n_classes in (0, 2, 3)]
every_case = pytest.mark.parametrize(("kind", "n_classes"), CASES)
# An export treats the head and the expansion apart, so these cover it with fewer compilations.
EXPORTED = [("laplacian", 2), ("rbf", 0), ("linear", 2), ("plain loss", 3), ("cells", 3)]
NEW = table(12, seed=1)[0]
NEW.loc[0, "shade"], NEW.loc[1, "day"], NEW.loc[2, "price"] = "unseen", pd.NaT, None
SECONDS = (NEW["day"] - pd.Timestamp(0)).dt.total_seconds().to_numpy()
PRICES = NEW["price"].str[1:].astype(float).to_numpy()


@every_case
def test_the_kind_is_the_one_that_was_forced(kind, n_classes):
    model = fitted(kind, n_classes)[0]
    assert model.best_params_["loss"].startswith("squared") == (kind != "plain loss")
    assert hasattr(model.estimator_, "support_") == (kind not in ("linear", "cells"))
    assert (len(getattr(model.estimator_, "estimators_", ())) > 1) == (kind == "cells")
    assert model.feature_importances_.sum() == pytest.approx(1)
    assert model.feature_importances_[0] == 0


@every_case
def test_a_stored_model_keeps_its_answers(kind, n_classes, tmp_path):
    model = fitted(kind, n_classes)[0]
    io.save(model, tmp_path / "model")
    for twin in (io.load(tmp_path / "model"), pickle.loads(pickle.dumps(model))):
        for method in ("predict", "predict_proba" if n_classes else "predict_interval"):
            assert_array_equal(getattr(twin, method)(NEW), getattr(model, method)(NEW))
        assert twin.summary() == model.summary()


@every_case
def test_the_certificate_holds_for_the_training_rows_only(kind, n_classes):
    model, X, y = fitted(kind, n_classes)
    found = fs.certify(pickle.loads(pickle.dumps(model)), X, y)
    assert all(report["converged"] for report in found)
    objectives = [[r["dual_objective"] for r in x] for x in (found, model.optimization_report())]
    assert_allclose(*objectives, rtol=model.estimator_.tol)
    others = fs.certify(model, X, y, sample_weight=np.resize([0.1, 5], len(y)))
    assert not all(report["converged"] for report in others)


@pytest.mark.parametrize("n_classes", [2, 3])
@pytest.mark.parametrize("kind", ["laplacian", "linear", "cells"])
def test_margins_are_those_of_the_svm_before_its_calibration(kind, n_classes):
    model, X, y = fitted(kind, n_classes)
    rows = model.prepare(X)
    plain = clone(model.estimator_).set_params(probability=False).fit(rows, y)
    found, expected = fs.margin_summary(model, X, y), fs.margin_summary(plain, rows, y)
    assert_allclose(found["margins"], expected["margins"], atol=1e-8)
    assert found["misclassified"] == (plain.predict(rows) != y).sum()


@every_case
def test_explanations_are_the_shapley_values_of_the_tables_columns(kind, n_classes):
    model, X, _ = fitted(kind, n_classes)
    row, other = NEW.iloc[[3]], X.iloc[[0]]
    members = np.arange(32)[:, None] >> np.arange(5) & 1
    both = pd.concat([other, row], ignore_index=True)
    mixed = {name: both[name].to_numpy()[own] for name, own in zip(X, members.T, strict=True)}
    worth = values(model, pd.DataFrame(mixed)).reshape(32, -1)
    # Of five players, a coalition of s others has the weight s!·(4 − s)! / 5!.
    weights, sizes = np.array([24, 6, 4, 6, 24, 0]) / 120, members.sum(axis=1)[:, None]
    expected = np.where(members, weights[sizes - 1], -weights[sizes]).T @ worth
    found = fs.explain(model, row, background=other)
    assert found.feature_names == list(X)
    assert_allclose(found.values.reshape(5, -1), expected, atol=1e-8)
    assert_allclose(np.ravel(found.base_values), worth[0], atol=1e-8)


@pytest.mark.parametrize(("kind", "n_classes"), [case for case in CASES if "linear" not in case])
def test_a_compressed_model_stays_within_its_bound(kind, n_classes, tmp_path):
    model = fitted(kind, n_classes)[0]
    io.save(fs.compress(model, 20), tmp_path / "model")
    small = io.load(tmp_path / "model")
    assert type(small) is type(model)
    assert "20 support vectors, compressed" in small.summary()
    assert not hasattr(small, "predict_interval")
    if kind != "cells" or not n_classes:  # class scores may jump there
        assert 0 < np.abs(values(small, NEW) - values(model, NEW)).max() <= small.error_bound_


@pytest.mark.parametrize("n_classes", [0, 2, 3])
def test_a_linear_choice_meets_any_budget_of_vectors(n_classes, tmp_path):
    model = fitted("linear", n_classes)[0]
    io.save(fs.compress(model, 1), tmp_path / "model")
    small = io.load(tmp_path / "model")
    assert_array_equal(values(small, NEW), values(model, NEW))
    assert small.error_bound_ == 0
    assert "linear" in small.summary()


@pytest.mark.skipif(not COMPILERS, reason="needs GCC or Clang")
def test_c_takes_dates_as_seconds_and_categories_as_places(tmp_path):
    shades = [{"dark": 0, "grey": 1, "pale": 2, "unseen": -1}.get(x, np.nan) for x in NEW["shade"]]
    rows = np.column_stack([np.zeros(len(NEW)), NEW["size"], shades, SECONDS, PRICES])
    check(tmp_path, [(fitted(*case)[0], NEW, rows) for case in EXPORTED], COMPILERS[:1])


@pytest.mark.parametrize(("kind", "n_classes"), EXPORTED)
def test_onnx_takes_dates_as_seconds_and_text_of_numbers_as_numbers(kind, n_classes):
    runtime = pytest.importorskip("onnxruntime")
    model, X, _ = fitted(kind, n_classes)
    sample = X.drop(columns="id") if kind == "rbf" else X
    session = runtime.InferenceSession(io.to_onnx(model, sample).SerializeToString())
    columns = NEW.assign(shade=NEW["shade"].fillna(""), day=SECONDS, price=PRICES)
    columns = columns.assign(id=0.0) if kind == "rbf" else columns
    types = {"tensor(string)": object, "tensor(float)": np.float32, "tensor(double)": float}
    feed = {x.name: columns[[x.name]].to_numpy(types[x.type]) for x in session.get_inputs()}
    found = session.run(None, feed)
    if n_classes:
        assert_array_equal(found[0], model.predict(NEW))
        assert_allclose(found[1], model.predict_proba(NEW), atol=1e-4)
    else:
        assert_allclose(found[0].ravel(), model.predict(NEW), rtol=1e-5)


@every_case
def test_formats_without_the_input_steps_refuse(kind, n_classes, tmp_path):
    model = fitted(kind, n_classes)[0]
    with pytest.raises(ValueError, match="no transformers for the steps"):
        io.to_sklearn(model)
    with pytest.raises(ValueError, match="cannot express"):
        io.save_libsvm(model, tmp_path / "model")


@pytest.mark.parametrize("kind", ["laplacian", "linear", "cells"])
def test_weights_are_certified_with_the_rows_that_have_none(kind):
    X, signal = table(80)
    y, weight = target(signal, 3), np.resize([0, 1, 2.5, 40], 80)
    model = forced(kind, fs.AutoSVC(), X, y, sample_weight=weight)
    assert all(report["converged"] for report in fs.certify(model, X, y, weight))
