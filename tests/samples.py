"""Seeded data for the tests of the kernel estimators."""

import os
from pathlib import Path

import numpy as np
import pytest
from sklearn.base import is_classifier

from fastsvm import SVC, SVR, NuSVC, NuSVR, OneClassSVM

ESTIMATORS = [SVC, NuSVC, SVR, NuSVR, OneClassSVM]
ONE_BLOCK, BLOCKED = 120, 600  # rows: the two take different paths through the solver

every_estimator = pytest.mark.parametrize("estimator", ESTIMATORS)
both_sizes = pytest.mark.parametrize("n", [ONE_BLOCK, BLOCKED])


def blobs(n, features=4, classes=2, seed=0):
    """Gaussian classes that overlap."""
    y = np.arange(n) % classes
    return np.random.RandomState(seed).randn(n, features) + 0.7 * y[:, None], y


def task(estimator, n, features=4, seed=0):
    """Data with labels or with a noisy target, whichever the estimator's class takes."""
    X, y = blobs(n, features, seed=seed)
    noise = 0.2 * np.random.RandomState(seed + 1).randn(n)
    return X, y if is_classifier(estimator()) else np.sin(X[:, 0]) + X[:, -1] + noise


def scores(model, X):
    return getattr(model, "decision_function", model.predict)(X)


def updates(model):
    return int(np.sum(model.n_iter_))


def stored(name):
    """A real data set, or a skip."""
    if "FASTSVM_DATA" not in os.environ:
        pytest.skip("FASTSVM_DATA names no folder of data sets")
    with np.load(Path(os.environ["FASTSVM_DATA"], f"{name}.npz"), allow_pickle=False) as file:
        return {key: file[key].astype(float) for key in file if file[key].dtype.kind != "U"}
