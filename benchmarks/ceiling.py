"""The most that many cores could gain: ``python -m benchmarks.ceiling``.

Each task is timed on one thread, and those times are scheduled on imagined workers.
"""

import argparse
import statistics
import time
from pathlib import Path
from typing import Any

from fastsvm import _core

from .__main__ import positive
from .libraries import FASTSVM
from .suites import core
from .tables import markdown

LEAST_ROWS = 10_000


def ceiling(model: Any, X: Any, y: Any) -> float:
    """For the model's n_jobs."""
    _core.simulate_threads(True)
    try:
        start = time.perf_counter()
        model.fit(X, y)
        seconds = time.perf_counter() - start
    finally:
        saved = _core.simulate_threads(False)
    return seconds / (seconds - saved)


def main() -> None:
    parser = argparse.ArgumentParser("python -m benchmarks.ceiling", description=__doc__)
    parser.add_argument("--data", type=Path, required=True, metavar="DIR")
    parser.add_argument("--threads", type=positive, nargs="+", default=[8, 16, 64], metavar="N")
    parser.add_argument("--repeat", type=positive, default=3, metavar="N")
    args = parser.parse_args()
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


if __name__ == "__main__":
    main()
