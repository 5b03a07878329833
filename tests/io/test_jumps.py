"""Exports of steps that jump, on rows that lie on the jumps. scikit-learn gives the answers."""

import numpy as np
import pytest
from compiled import COMPILERS, check
from sklearn.base import clone
from sklearn.datasets import load_iris
from sklearn.decomposition import PCA
from sklearn.ensemble import VotingRegressor
from sklearn.impute import SimpleImputer
from sklearn.pipeline import make_pipeline
from sklearn.preprocessing import (
    Binarizer,
    KBinsDiscretizer,
    MaxAbsScaler,
    MinMaxScaler,
    OneHotEncoder,
    QuantileTransformer,
    RobustScaler,
    StandardScaler,
)

from fastsvm import SVR, io

pytestmark = pytest.mark.filterwarnings("ignore:The current default behavior", "ignore:Bins whose")

X, Y = load_iris(return_X_y=True)
NARROW = X.astype(np.float32)
WITH_GAPS = np.where(np.arange(X.size).reshape(X.shape) % 7, NARROW, np.nan)
UNIFORM = QuantileTransformer(n_quantiles=150)
NORMAL = QuantileTransformer(n_quantiles=150, output_distribution="normal")


def fitted(rows, *steps):
    return make_pipeline(*map(clone, steps), SVR()).fit(rows, Y)


@pytest.fixture(scope="module")
def cases():
    # A value within 10⁻⁷ of the greatest gets the highest normal score.
    near_ends = np.vstack([X, X.max(axis=0) - 5e-8, X.min(axis=0) + 5e-8])
    return [
        (fitted(X, UNIFORM), X),
        (fitted(X, NORMAL), near_ends),
        (fitted(X, RobustScaler(), UNIFORM), X),
        (fitted(X, KBinsDiscretizer(6, strategy="uniform")), X),
        (fitted(X, KBinsDiscretizer(10, dtype=np.float32)), X),
        (fitted(X, StandardScaler(), KBinsDiscretizer(10)), X),
        (fitted(X, MinMaxScaler(), KBinsDiscretizer(strategy="uniform")), X),
        (fitted(X, MinMaxScaler(), Binarizer(threshold=0.5)), X),
        (fitted(X, MaxAbsScaler(), Binarizer(threshold=0.6)), X),
        (fitted(X, PCA(2), KBinsDiscretizer(strategy="uniform")), X),
        (fitted(WITH_GAPS, SimpleImputer(), KBinsDiscretizer(10)), WITH_GAPS.astype(float)),
    ]


def onnx_predictions(model, rows):
    runtime = pytest.importorskip("onnxruntime")
    session = runtime.InferenceSession(io.to_onnx(model, rows[:1]).SerializeToString())
    dtype = float if session.get_inputs()[0].type == "tensor(double)" else np.float32
    return session.run(None, {"X": rows.astype(dtype)})[0][:, 0]


@pytest.mark.skipif(not COMPILERS, reason="needs GCC or Clang")
def test_c_puts_each_row_on_the_models_side_of_a_jump(cases, tmp_path):
    check(tmp_path, [(model, rows, rows) for model, rows in cases], COMPILERS[:1])


def test_onnx_puts_each_row_on_the_models_side_of_a_jump(cases):
    quantiles_of_float32 = fitted(WITH_GAPS, SimpleImputer(), UNIFORM), WITH_GAPS.astype(float)
    for model, rows in [*cases, quantiles_of_float32]:
        np.testing.assert_allclose(onnx_predictions(model, rows), model.predict(rows), atol=1e-6)


def test_a_scaler_reaches_the_bins_of_an_ensembles_member():
    member = make_pipeline(Binarizer(threshold=0.5), SVR())
    model = make_pipeline(MinMaxScaler(), VotingRegressor([("only", member)])).fit(X, Y)
    np.testing.assert_allclose(onnx_predictions(model, X), model.predict(X), atol=1e-9)


@pytest.mark.parametrize(
    ("rows", "steps", "cause"),
    [
        (NARROW, (StandardScaler(), KBinsDiscretizer(10)), "float32 rounding"),
        (NARROW, (StandardScaler(), UNIFORM), "float32 rounding"),
        (NARROW, (MinMaxScaler(), Binarizer(threshold=0.5)), "float32 rounding"),
        (NARROW, (StandardScaler(), OneHotEncoder()), "float32 rounding"),
        (NARROW, (NORMAL,), "float32 rounding"),
        (X, (PCA(2), KBinsDiscretizer()), "after a projection"),
        (X, (UNIFORM, Binarizer(threshold=0.5)), "rounds differently"),
    ],
)
def test_a_jump_that_no_export_can_follow_is_refused(rows, steps, cause):
    model = fitted(rows, *steps)
    with pytest.raises(ValueError, match=cause):
        io.to_c(model)
    with pytest.raises(ValueError, match=cause):
        onnx_predictions(model, rows)
