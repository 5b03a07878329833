"""Small synthetic problems on one thread, where fixed costs show."""

from collections.abc import Callable
from functools import partial
from typing import Any

import numpy as np
import scipy.sparse as sp
from sklearn.datasets import make_classification, make_friedman1, make_regression

from ..case import Case
from ..datasets import Data, Generated, standardize


def classes(rows: int, columns: int, informative: int, n_classes: int = 2) -> Data:
    X, y = make_classification(
        rows, columns, n_informative=informative, n_classes=n_classes, random_state=0
    )
    return standardize(X), y


def friedman() -> Data:
    X, y = make_friedman1(1800, 16, noise=1, random_state=0)
    return standardize(X), standardize(y)


def plane() -> Data:
    X, y = make_regression(3000, 32, noise=10, random_state=0)
    return standardize(X), standardize(y)


def sparse_halves() -> Data:
    rng = np.random.default_rng(0)
    X = sp.csr_matrix(rng.random((4500, 1200)) < 0.02, dtype=np.float64)
    X.data = rng.standard_normal(X.nnz)
    return X, np.where(X @ rng.standard_normal(X.shape[1]) > 0, 1, -1)


def rbf(name: str, data: Callable[[], Data], estimator: str, C: float = 1.0) -> Case:
    params = {"C": C, "gamma": "scale", "tol": 1e-3, "cache_size": 200}
    return Case(name, "small-rbf", Generated(data), estimator, params, threads=1)


def linear(name: str, data: Callable[[], Data], estimator: str, **extra: Any) -> Case:
    params = {**extra, "C": 1.0, "tol": 1e-4, "random_state": 0}
    return Case(name, "small-linear", Generated(data), estimator, params, threads=1)


CASES = [
    rbf("rbf-binary", partial(classes, 1800, 16, 8), "SVC"),
    rbf("rbf-multiclass", partial(classes, 1500, 12, 8, n_classes=5), "SVC"),
    rbf("rbf-regression", friedman, "SVR", C=3),
    linear("linear-dense", partial(classes, 3000, 32, 16), "LinearSVC", dual=True),
    linear("linear-sparse", sparse_halves, "LinearSVC", dual=True),
    linear("linear-regression", plane, "LinearSVR"),
]
