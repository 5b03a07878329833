"""The most that many cores could gain.

Each task is timed on one thread, and those times are scheduled on imagined workers.
"""

import statistics
from argparse import ArgumentParser, Namespace
from typing import Any

from fastsvm import _core

from . import options
from .libraries import FASTSVM
from .suites import core
from .tables import markdown
from .timing import seconds_of

LEAST_ROWS = 10_000


def ceiling(model: Any, X: Any, y: Any) -> float:
    """Return the speed-up that the model's fit could have on as many workers as its n_jobs."""
    _core.simulate_threads(True)
    try:
        seconds = seconds_of(model.fit, X, y)
    finally:
        saved = _core.simulate_threads(False)
    return seconds / (seconds - saved)


def add_arguments(parser: ArgumentParser) -> None:
    options.add_data(parser)
    options.add_count(parser, "--threads", [8, 16, 64], "imagined workers")
    options.add_repeat(parser, 3)


def run(args: Namespace) -> None:
    table = {}
    for case in core.CASES:
        X, y = case.source.load(args.data)
        if len(y) >= LEAST_ROWS:
            models = [case.build(FASTSVM, threads) for threads in args.threads]
            runs = ([ceiling(model, X, y) for _ in range(args.repeat)] for model in models)
            table[case.name] = [statistics.median(each) for each in runs]
    means = [statistics.geometric_mean(column) for column in zip(*table.values(), strict=True)]
    table["**Geometric mean**"] = means
    rows = [[name, *(f"{value:.1f}" for value in values)] for name, values in table.items()]
    print(markdown(["case", *(f"ceiling on {threads} threads" for threads in args.threads)], rows))
