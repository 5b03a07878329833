"""Models of every kind, and their data, for the converters' tests."""

from dataclasses import replace

import numpy as np
import pandas as pd
from sklearn import preprocessing
from sklearn.calibration import CalibratedClassifierCV
from sklearn.compose import make_column_transformer
from sklearn.decomposition import PCA
from sklearn.impute import SimpleImputer
from sklearn.pipeline import make_pipeline, make_union
from sklearn.preprocessing import StandardScaler

import fastsvm as fs
from fastsvm import io

random = np.random.RandomState(0)
X, NEW = random.normal(size=(90, 3)), random.normal(size=(60, 3)).astype(np.float32).astype(float)
TARGET = X[:, 0] + X[:, 1] ** 2
TWO, THREE = np.where(TARGET > 1, "yes", "no"), np.digitize(TARGET, [0, 1.5])
TABLE = pd.DataFrame(
    {"a": 50 + X[:, 0], "the shade": np.where(X[:, 2] > 0, "x", "y"), "b": X[:, 1]}
)
SVMS = [
    ("SVC", {}, TWO),
    ("SVC", {"kernel": "poly", "degree": 2, "coef0": 1.0}, THREE),
    ("SVC", {"kernel": "linear"}, THREE),
    ("NuSVC", {"kernel": "sigmoid", "gamma": 0.1}, TWO),
    ("SVR", {}, TARGET),
    ("NuSVR", {"kernel": "linear"}, TARGET),
    ("LinearSVC", {}, TWO),
    ("LinearSVC", {"fit_intercept": False, "penalty": "l1"}, THREE),
    ("LinearSVR", {"loss": "squared_epsilon_insensitive"}, TARGET),
    ("LinearSVR", {"loss": "squared_epsilon_insensitive", "fit_intercept": False}, TARGET),
    ("OneClassSVM", {"nu": 0.2}, None),
]
COMPOUNDS = [
    (make_pipeline(StandardScaler(), fs.SVC()), X, THREE),
    (make_pipeline(fs.RBFSampler("scale", 20, random_state=0), fs.SVR()), X, TARGET),
    (make_pipeline(fs.Nystroem(n_components=9, random_state=0), fs.SVR()), X, TARGET),
    (make_pipeline(fs.KernelCenterer(), fs.SVR()), X @ X.T, TARGET),
    (make_pipeline(StandardScaler(), fs.PegasosSVC(random_state=0)), X, THREE),
    (io.TableModel(fs.LinearSVR(fit_intercept=False)), TABLE, 1000 + TARGET),
    (CalibratedClassifierCV(fs.SVC(), cv=2), X, THREE),
    (fs.SVCCV([1, 10], [0.5], cv=2), X, TWO),
    (fs.SVRCV([1, 10], [0.1], [0.5], cv=2), X, TARGET),
    (io.TableModel(fs.SVC()), TABLE, TWO),
    (io.TableModel(fs.SVR()), TABLE, 1000 + 50 * TARGET),
    (io.TableModel(fs.SVR(), missing="median"), TABLE.assign(b=TABLE.b.where(X[:, 0] < 1)), TARGET),
    (io.TableModel(fs.SVR()), X + 3, TARGET),
]

FIVE = np.digitize(TARGET, [-0.5, 0.3, 1, 2.5])
WITH_GAPS = TABLE.assign(
    a=TABLE.a.where(X[:, 1] < 1), code=np.where(X[:, 0] > 1.5, 7.0, 1.0 * (X[:, 1] > 0))
)


def pipelines():
    """Return fitted pipelines that hold every kind of input step, each with rows to predict."""
    quantiles = preprocessing.QuantileTransformer(n_quantiles=20)
    normal = preprocessing.QuantileTransformer(n_quantiles=20, output_distribution="normal")
    numeric = make_union(
        make_pipeline(make_pipeline(StandardScaler()), PCA(2, whiten=True)),
        quantiles,
        normal,
        preprocessing.MinMaxScaler(clip=True),
        preprocessing.Normalizer("l1"),
        preprocessing.PolynomialFeatures(),
        preprocessing.KBinsDiscretizer(3, strategy="uniform", encode="onehot-dense"),
        preprocessing.Binarizer(threshold=0.5),
        fs.RBFSampler(n_components=3, random_state=0),
        fs.Nystroem(n_components=3, random_state=0),
    ).set_params(transformer_weights={"normalizer": 3.0})
    mixed = make_column_transformer(
        (SimpleImputer(add_indicator=True), ["a", "b"]),
        (
            preprocessing.OneHotEncoder(handle_unknown="infrequent_if_exist", min_frequency=15),
            ["code", "the shade"],
        ),
        (
            preprocessing.OrdinalEncoder(handle_unknown="use_encoded_value", unknown_value=-3),
            ["the shade", "code"],
        ),
    )
    ties = np.round(2 * X) / 2  # so that knots repeat
    unseen = WITH_GAPS.assign(code=np.roll(WITH_GAPS.code, 1) + (X[:, 0] < -1) * 4)
    unseen.loc[::9, "the shade"] = "z"
    return [
        (make_pipeline(numeric, fs.SVR()).fit(ties, TARGET), np.vstack([ties, 2 * NEW])),
        (make_pipeline(mixed, make_pipeline(fs.SVC())).fit(WITH_GAPS, THREE), unseen),
    ]


def local_models():
    """Return fitted local models of every kind, whose cells differ in classes and kernels."""
    likely = {"probability": True, "random_state": 0}
    whole = fs.LocalSVC(45, **likely).fit(X, FIVE)
    small = [fs.compress(cell, 5)._fitted.model for cell in whole.estimators_]
    cells = [
        replace(cell, model=replace(model, classes=cell.model.classes))
        for cell, model in zip(whole._fitted.model.cells, small, strict=True)
    ]
    model = replace(whole._fitted.model, cells=cells)
    return [
        whole._with(_fitted=replace(whole._fitted, model=model)),
        fs.LocalSVC(12, break_ties=True, **likely).fit(X, FIVE),
        fs.LocalSVC(12, decision_function_shape="ovo").fit(X, FIVE),
        fs.LocalSVC(20, multi_class="ovr", **likely).fit(X, FIVE),
        fs.LocalSVR(20, kernel="cosine").fit(X, TARGET),
        fs.LocalSVC(20, gamma=[1.0, 0.0, 0.2]).fit(X, TWO),
        fs.LocalSVC(30, **likely).fit(X, 1 * (X[:, :2] > 0)),
        io.TableModel(fs.LocalSVR(30, tune=True)).fit(X, 100 + 9 * X[:, :2] ** 2),
    ]
