"""The most that many cores could gain.

Each task is timed on one thread, and those times are scheduled on imagined workers.
"""

from argparse import ArgumentParser, Namespace
from typing import Any

import numpy as np

from fastsvm import _core

from . import options
from .libraries import FASTSVM
from .suites import core
from .tables import markdown
from .timing import seconds_of

LEAST_ROWS = 10_000


def ceiling(model: Any, X: Any, y: Any) -> tuple[float, float]:
    """Return the seconds that a fit could take on as many workers as its n_jobs, and that gain."""
    _core.simulate_threads(True)
    try:
        seconds = seconds_of(model.fit, X, y)
    finally:
        saved = _core.simulate_threads(False)
    return seconds - saved, seconds / (seconds - saved)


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
            table[case.name] = [np.median(each, axis=0) for each in runs]
    table["**Geometric mean**"] = np.exp(np.log(list(table.values())).mean(axis=0))
    rows = [
        [name, *(f"{seconds:.3f} s ({gain:.1f}x)" for seconds, gain in values)]
        for name, values in table.items()
    ]
    print(markdown(["case", *(f"ceiling on {threads} threads" for threads in args.threads)], rows))
