"""How far each fit is from the floor, and where its time goes: ``python -m benchmarks.floor``.

The floor is one float32 pass over the rows × support vectors kernel entries, on the same threads.
"""

import argparse
import statistics
import time
from pathlib import Path
from typing import Any
from unittest import mock

import joblib
import numpy as np

from fastsvm import Kernel, _core

from .__main__ import positive
from .case import Case
from .libraries import FASTSVM
from .suites import core
from .tables import markdown
from .timing import median_seconds

PHASES = ["start", "selection", "subproblem values", "pair updates", "gradient updates", "checks"]


def floor_seconds(model: Any, X: Any, threads: int, repeat: int) -> float:
    program, support = Kernel("rbf", gamma=model.gamma_).program, np.sort(model.support_)

    def sweep(columns: Any) -> None:
        ones, sums = np.ones(len(columns)), np.zeros(X.shape[0])
        _core.kernel_products(program, X, columns, ones, sums, (threads, np.inf, None))

    preparation = median_seconds(lambda: sweep(support[:0]), repeat)
    return median_seconds(lambda: sweep(support), repeat) - preparation


def measure(case: Case, folder: Path, threads: int, repeat: int) -> list[str]:
    X, y = case.source.load(folder)
    model, solve, phases, totals = case.build(FASTSVM, threads), _core.solve_batch, [], []

    def solve_and_note(*arguments: Any) -> Any:
        outcomes = solve(*arguments)
        phases.append(outcomes["profile"][2:])
        return outcomes

    with mock.patch.object(_core, "solve_batch", solve_and_note):
        for _ in range(repeat + 1):
            start = time.perf_counter()
            model.fit(X, y)
            totals.append(time.perf_counter() - start)
    fit, floor = statistics.median(totals[1:]), floor_seconds(model, X, threads, repeat)
    shares = np.sum(phases[1:], axis=0) / sum(totals[1:])
    cells = [f"{share:.0%}" for share in (*shares, 1 - shares.sum())]
    return [case.name, f"{fit:.3g}", f"{floor:.3g}", f"{fit / floor:.1f}", *cells]


def main() -> None:
    parser = argparse.ArgumentParser("python -m benchmarks.floor", description=__doc__)
    parser.add_argument("--data", type=Path, required=True, metavar="DIR")
    parser.add_argument("--repeat", type=positive, default=3, metavar="N")
    parser.add_argument("--threads", type=positive, default=joblib.cpu_count(), metavar="N")
    args = parser.parse_args()
    rows = [measure(case, args.data, args.threads, args.repeat) for case in core.CASES]
    print(markdown(["case", "fit, s", "floor, s", "fit / floor", *PHASES, "other"], rows))


if __name__ == "__main__":
    main()
