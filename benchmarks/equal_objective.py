"""LinearSVC beside multi-core LIBLINEAR, at the same quality.

The two read `tol` differently. So each of LIBLINEAR's solvers gets ever smaller tolerances, until
its objective is within our `tol` of ours, and the quickest such run counts.
"""

import statistics
from argparse import ArgumentParser, Namespace
from collections.abc import Iterator
from pathlib import Path

from . import options
from .case import Case
from .libraries import FASTSVM, PEERS
from .options import UsageError
from .suites import linear
from .tables import markdown
from .timing import least_seconds

CASES = {case.name: case for case in linear.CASES if case.estimator == "LinearSVC"}
TOLERANCES = [10.0**-power for power in range(9)]
# A solver whose run takes longer gets no smaller tolerance.
MOST_SECONDS = 2.0


def their_runs(
    case: Case, folder: Path, threads: int, goal: float
) -> Iterator[tuple[float, float]]:
    """Yield the seconds and the objective of the last run of each of LIBLINEAR's solvers."""
    X, y = case.source.load(folder)
    peer = PEERS["liblinear"]
    arguments = peer.fit_arguments(X, y)
    for dual in (True, False) if case.params["loss"] == "squared_hinge" else (True,):
        for tol in TOLERANCES:
            model = peer.build("LinearSVC", {**case.params, "tol": tol, "dual": dual}, threads)
            seconds = least_seconds(model.fit, *arguments)
            objective = case.assess(model, X, y)["objective"]
            if objective <= goal or seconds > MOST_SECONDS:
                break
        if seconds <= MOST_SECONDS:
            seconds = least_seconds(model.fit, *arguments, repeat=3)
        yield seconds, objective


def add_arguments(parser: ArgumentParser) -> None:
    options.add_data(parser)
    options.add_threads(parser)
    options.add_cases(parser, CASES)


def run(args: Namespace) -> None:
    if not PEERS["liblinear"].version():
        raise UsageError("liblinear is not installed; run pip install liblinear-multicore")
    rows, speed_ups = [], []
    for name in options.chosen(CASES, args.case):
        case = CASES[name]
        X, y = case.source.load(args.data)
        model = case.build(FASTSVM, args.threads)
        ours = least_seconds(model.fit, X, y, repeat=3)
        objective = case.assess(model, X, y)["objective"]
        goal = objective * (1 + case.params["tol"])
        runs = their_runs(case, args.data, args.threads, goal)
        theirs, reached = min(runs, key=lambda run: (max(run[1], goal), run[0]))
        if reached <= goal:
            speed_ups.append(theirs / ours)
        result = (
            f"{theirs / ours:.1f}x" if reached <= goal else f"{reached / objective - 1:.2%} short"
        )
        rows.append([name, f"{ours:.3g}", f"{theirs:.3g}", result])
    if speed_ups:
        mean = f"**{statistics.geometric_mean(speed_ups):.1f}x** ({len(speed_ups)} of {len(rows)})"
        rows.append(["**Geometric mean**", "", "", mean])
    print(markdown(["Case", "fastsvm", "LIBLINEAR", "Speed-up"], rows))
