"""Models of every kind, and their data, for the converters' tests."""

import numpy as np
import pandas as pd
from sklearn.calibration import CalibratedClassifierCV
from sklearn.pipeline import make_pipeline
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
