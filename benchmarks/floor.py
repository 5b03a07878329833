"""How far each fit is from the floor, and where its time goes.

The floor is one float32 pass over the rows × support vectors kernel entries, on the same threads.
"""

import statistics
from argparse import ArgumentParser, Namespace
from pathlib import Path
from typing import Any
from unittest import mock

import numpy as np

from fastsvm import Kernel, _core

from . import options
from .case import Case
from .libraries import FASTSVM
from .suites import core
from .tables import markdown
from .timing import in_turns, median_seconds, seconds_of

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
    model, solve, phases = case.build(FASTSVM, threads), _core.solve_batch, []

    def solve_and_note(*arguments: Any) -> Any:
        outcomes = solve(*arguments)
        phases.append(outcomes["profile"][2:])
        return outcomes

    with mock.patch.object(_core, "solve_batch", solve_and_note):
        (totals,) = in_turns([lambda: seconds_of(model.fit, X, y)], repeat)
    fit, floor = statistics.median(totals), floor_seconds(model, X, threads, repeat)
    shares = np.sum(phases[1:], axis=0) / sum(totals)
    cells = [f"{share:.0%}" for share in (*shares, 1 - shares.sum())]
    return [case.name, f"{fit:.3g}", f"{floor:.3g}", f"{fit / floor:.1f}", *cells]


def add_arguments(parser: ArgumentParser) -> None:
    options.add_data(parser)
    options.add_repeat(parser, 3)
    options.add_threads(parser)


def run(args: Namespace) -> None:
    rows = [measure(case, args.data, args.threads, args.repeat) for case in core.CASES]
    print(markdown(["case", "fit, s", "floor, s", "fit / floor", *PHASES, "other"], rows))
