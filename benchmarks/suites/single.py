"""Large float32 input, which is read in place. The small cache shows what a fit needs beside it."""

from functools import partial

import numpy as np

from ..case import Case
from ..datasets import Data, Generated


def clouds(n_rows: int, n_features: int) -> Data:
    X = np.random.default_rng(0).standard_normal((n_rows, n_features), np.float32)
    y = np.arange(n_rows) % 2
    X[:, :16] += y[:, None]
    return X, y


CASES = [
    Case(
        "float32", "single", Generated(partial(clouds, 40_000, 400)), "SVC", {"cache_size": 1}, 2000
    ),
    Case("float32-linear", "single-linear", Generated(partial(clouds, 300_000, 200)), "LinearSVC"),
]
