"""What each feature map trades against the exact RBF fit, on covtype's largest class.

Run it as ``python -m benchmarks.approximations --data DIR``. Each model is fitted once, with
the same loss, C and γ, and scored on held-out rows.
"""

import argparse
import sys
import time
from collections.abc import Iterator
from pathlib import Path
from typing import Any

import joblib
from sklearn.pipeline import make_pipeline
from threadpoolctl import threadpool_limits

from fastsvm import SVC, LinearSVC, Nystroem, RBFSampler

from .__main__ import positive
from .datasets import Stored, largest_class
from .tables import markdown

C = 10.0
TEST_SHARE = 0.2  # of the training rows, and in addition to them


def models(components: list[int]) -> Iterator[tuple[str, Any]]:
    linear = {"C": C, "loss": "hinge", "penalize_intercept": False, "tol": 1e-3}
    yield "SVC, exact", SVC(C=C)
    yield "LinearSVC, no map", LinearSVC(**linear)
    for mapping in (RBFSampler, Nystroem):
        for count in components:
            features = mapping(gamma="scale", n_components=count, random_state=0)
            yield f"{mapping.__name__}, {count}", make_pipeline(features, LinearSVC(**linear))


def main() -> None:
    parser = argparse.ArgumentParser("python -m benchmarks.approximations", description=__doc__)
    parser.add_argument("--data", type=Path, metavar="DIR", help="the folder of covtype.npz")
    parser.add_argument("--rows", type=positive, default=100_000, help="default: %(default)s")
    parser.add_argument("--components", type=positive, nargs="+", default=[100, 300, 1000])
    parser.add_argument("--threads", type=positive, default=joblib.cpu_count())
    args = parser.parse_args()
    try:
        source = Stored("covtype", "std", round(args.rows * (1 + TEST_SHARE)), largest_class)
        X, y = source.load(args.data)
    except ValueError as error:
        parser.error(str(error))
    n = round(len(y) / (1 + TEST_SHARE))

    table = []
    with threadpool_limits(args.threads):
        for name, model in models(args.components):
            print(name, file=sys.stderr)
            start = time.perf_counter()
            model.fit(X[:n], y[:n])
            fitted = time.perf_counter()
            accuracy = model.score(X[n:], y[n:])
            seconds = fitted - start, time.perf_counter() - fitted
            table.append([name, *(f"{value:.3g}" for value in seconds), f"{accuracy:.2%}"])
    print(markdown(["Model", "Fit, s", "Predict, s", "Accuracy"], table))
    print(f"\n{n:,} training rows, {len(y) - n:,} test rows, {args.threads} threads.")


if __name__ == "__main__":
    main()
