"""Tables, and fits whose kind of model is forced, so that no test depends on which would win."""

from functools import cache

import numpy as np
import pandas as pd
import pytest

from fastsvm import AutoSVC, AutoSVR
from fastsvm.auto import selection, trials

KINDS = ["laplacian", "rbf", "linear", "plain loss", "cells"]
NAMES = np.array(["high", "low", "middle"])


def forced(kind, model, X, y, **options):
    """Return the model, fitted with one candidate of this kind."""
    kernel = kind if kind in ("rbf", "linear") else "laplacian"

    def best(self, starts, judge, job):
        point = next(each for each in starts if each.kernel == kernel)
        point = point._replace(is_squared=kind != "plain loss")
        return self._trial(point, self._small, None, job)

    with pytest.MonkeyPatch.context() as patch:
        patch.setattr(selection.Selection, "best", best)
        patch.setattr(selection, "_LEARNT_KERNELS", (kernel,))
        if kind == "linear":
            patch.setattr(selection, "_MOST_LEARNT_COLUMNS", -1)
        if kind == "cells":
            patch.setattr(trials, "_MOST_EXACT_ROWS", len(y) // 4)
            patch.setattr(trials, "_CELL_ROWS", len(y) // 3)
        return model.fit(X, y, **options)


def quick(model, X, y, **options):
    """Return a fit without a search, for tests of what comes before and after that."""
    return forced("laplacian", model, X, y, **options)


def table(n, seed=0):
    """Return a frame with each kind of column that exports take, and a noisy signal in it."""
    random = np.random.default_rng(seed)
    size, days = random.normal(size=n), random.integers(1000, size=n)
    shade, price = random.choice(["dark", "grey", "pale"], n), random.integers(100, 999, n)
    signal = size + (shade == "dark") + days / 1000 + 0.3 * random.normal(size=n)
    frame = {
        "id": [f"A{seed}-{row}" for row in range(n)],
        "size": np.where(random.random(n) < 0.1, np.nan, 1e4 * size),
        "shade": pd.Series(shade, dtype=object).mask(random.random(n) < 0.1),
        "day": pd.Timestamp("2020-01-01") + pd.to_timedelta(days, "D"),
        "price": [f"${each / 10}" for each in price],
    }
    return pd.DataFrame(frame), signal


def target(signal, n_classes):
    """Return a quantity, or classes of unequal shares."""
    if n_classes == 0:
        return 50 * signal + 1000
    return NAMES[np.digitize(signal, [1.5] if n_classes == 2 else [0.5, 2.0])]


@cache
def fitted(kind, n_classes):
    X, signal = table(100)
    y = target(signal, n_classes)
    model = AutoSVC(class_weight={"low": 3}) if n_classes else AutoSVR()
    return forced(kind, model, X, y), X, y


def values(model, X):
    return getattr(model, "decision_function", model.predict)(X)
