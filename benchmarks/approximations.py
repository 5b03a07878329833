"""What each feature map trades against the exact RBF fit, on covtype's largest class.

Each model is fitted once, with the same loss, C and γ, and scored on held-out rows.
"""

import sys
from argparse import ArgumentParser, Namespace
from collections.abc import Iterator
from typing import Any

from sklearn.pipeline import make_pipeline
from threadpoolctl import threadpool_limits

from fastsvm import SVC, LinearSVC, Nystroem, RBFSampler

from . import options
from .datasets import Stored, largest_class
from .tables import markdown
from .timing import seconds_of, timed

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


def add_arguments(parser: ArgumentParser) -> None:
    options.add_data(parser)
    options.add_rows(parser, 100_000)
    options.add_count(parser, "--components", [100, 300, 1000], "features of a map")
    options.add_threads(parser)


def run(args: Namespace) -> None:
    source = Stored("covtype", "std", round(args.rows * (1 + TEST_SHARE)), largest_class)
    X, y = source.load(args.data)
    n = round(len(y) / (1 + TEST_SHARE))

    table = []
    with threadpool_limits(args.threads):
        for name, model in models(args.components):
            print(name, file=sys.stderr)
            fit = seconds_of(model.fit, X[:n], y[:n])
            predict, accuracy = timed(model.score, X[n:], y[n:])
            table.append([name, f"{fit:.3g}", f"{predict:.3g}", f"{accuracy:.2%}"])
    print(markdown(["Model", "Fit, s", "Predict, s", "Accuracy"], table))
    print(f"\n{n:,} training rows, {len(y) - n:,} test rows, {args.threads} threads.")
