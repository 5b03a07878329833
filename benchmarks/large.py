"""Half a million rows and more.

The unit of time on covtype is one recipe: k-means with 64 centres on 20,000 rows, and an SVC in
each of its cells, one after another. Each model is fitted once.
"""

import resource
import sys
from argparse import ArgumentParser, Namespace
from functools import partial
from pathlib import Path

import numpy as np
from sklearn.cluster import KMeans
from sklearn.ensemble import HistGradientBoostingClassifier
from sklearn.preprocessing import minmax_scale

from fastsvm import SVC, LocalSVC, certify

from . import options
from .datasets import Data, Matrix, Stored, Vector
from .tables import markdown
from .timing import seconds_of, timed

TUNED = {"C": 32.0, "gamma": 32.0}
TRAINING_SHARE = 0.8
# The predictor skips no tiles in a batch this small.
UNSORTED_ROWS = 500


def covtype(folder: Path | None, rows: int | None) -> tuple[Data, Data]:
    """Return the training rows and the test rows."""
    X, y = Stored("covtype_full", "raw", rows, lambda y: y == 2, minmax_scale).load(folder)
    n = round(TRAINING_SHARE * len(y))
    return (X[:n], y[:n]), (X[n:], y[n:])


def smooth(rows: int, seed: int) -> Data:
    """Return rows of eight features, and noisy labels of a smooth function of them."""
    random = np.random.default_rng(seed)
    X = random.standard_normal((rows, 8))
    signal = np.sin(2 * X[:, 0]) * X[:, 1] + X[:, 2] * X[:, 3] + np.cos(X[:, 4] + X[:, 5])
    return X, signal + 0.5 * random.standard_normal(rows) > 0.3


def lifetime_peak_bytes() -> int:
    """Return the most resident memory that this process has ever had."""
    unit = 1 if sys.platform == "darwin" else 1024
    return unit * resource.getrusage(resource.RUSAGE_SELF).ru_maxrss


def recipe(X: Matrix, y: Vector) -> None:
    cells = KMeans(64, n_init=1, max_iter=15, random_state=0).fit(X[:20_000]).predict(X)
    for cell in np.unique(cells):
        if len(set(y[cells == cell])) > 1:
            SVC(**TUNED).fit(X[cells == cell], y[cells == cell])


def on_covtype(args: Namespace) -> None:
    (X, y), (X_test, y_test) = covtype(args.data, args.rows)
    unit, exact = seconds_of(recipe, X, y), SVC(**TUNED)
    boosting = partial(HistGradientBoostingClassifier, early_stopping=False, random_state=0)
    entrants = {
        "SVC": (exact, len(y)),
        "LocalSVC": (LocalSVC(**TUNED), len(y)),
        "SVC, a quarter of the rows": (SVC(**TUNED), len(y) // 4),
        "HistGradientBoostingClassifier": (boosting(), len(y)),
        "The same, 300 trees of 255 leaves": (boosting(max_iter=300, max_leaf_nodes=255), len(y)),
    }
    table = []
    for name, (model, n) in entrants.items():
        fit = seconds_of(model.fit, X[:n], y[:n])
        predict, accuracy = timed(model.score, X_test, y_test)
        table.append([name, f"{fit:.3g}", f"{fit / unit:.2f}", f"{predict:.2g}", f"{accuracy:.2%}"])
    print(markdown(["Model", "Fit, s", "Recipes", "Predict, s", "Accuracy"], table))

    batches = np.array_split(X_test, len(X_test) // UNSORTED_ROWS + 1)
    fast, values = timed(exact.decision_function, X_test)
    slow, parts = timed(list, map(exact.decision_function, batches))
    (report,) = certify(exact, X, y)
    print(
        f"\nOne recipe is {unit:.3g} s. certify says {report['stop_reason']!r} of the exact fit, "
        f"with {len(exact.support_):,} vectors. Skipping predicts {slow / fast:.1f} times as fast, "
        f"and changes a value by up to {np.abs(values - np.concatenate(parts)).max():.1g}."
    )


def on_smooth_data(args: Namespace) -> None:
    """Print the scores of LocalSVC, and of SVC on as many rows as it fits in the same time."""
    (X, y), test = smooth(args.rows or 300_000, 0), smooth(min(args.rows or 50_000, 50_000), 1)
    allowed, local = timed(LocalSVC().fit, X, y)
    n = len(y) // 8
    for _ in range(2):  # its time grows as the square of the rows
        n = int(np.clip(n * (allowed / seconds_of(SVC().fit, X[:n], y[:n])) ** 0.5, 50, len(y)))
    seconds, exact = timed(SVC().fit, X[:n], y[:n])
    print(
        f"LocalSVC on {len(y):,} smooth, noisy rows: {local.score(*test):.2%} in {allowed:.2g} s. "
        f"SVC on {n:,} of them: {exact.score(*test):.2%} in {seconds:.2g} s."
    )


def on_growing_data(args: Namespace) -> None:
    X, y = smooth(args.rows or 5_000_000, 0)
    before = lifetime_peak_bytes()
    tenth, whole = (seconds_of(LocalSVC().fit, X[:n], y[:n]) for n in (len(y) // 10, len(y)))
    added = lifetime_peak_bytes() - before
    print(
        f"LocalSVC on {len(y):,} rows: {whole:.3g} s, {whole / tenth:.1f} times its time on a "
        f"tenth. The peak memory grew by {added / X.nbytes:.2f} times X, the model included."
    )


# The first measures the process's peak memory, so nothing may run before it.
PARTS = {"growth": on_growing_data, "smooth": on_smooth_data, "covtype": on_covtype}


def add_arguments(parser: ArgumentParser) -> None:
    options.add_data(parser)
    options.add_cases(parser, PARTS)
    options.add_rows(parser)


def run(args: Namespace) -> None:
    for name in options.chosen(PARTS, args.case):
        PARTS[name](args)
