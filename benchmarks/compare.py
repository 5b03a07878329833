"""Run one case in every library, and relate the results."""

import sys
from collections import defaultdict
from collections.abc import Sequence
from functools import partial
from pathlib import Path
from statistics import geometric_mean
from typing import Any

import numpy as np
from threadpoolctl import threadpool_limits

from .case import Case
from .libraries import FASTSVM, Library
from .timing import time_in_turns

PHASES = ("fit", "predict")
# The operating system's accounting of CPU time is coarse on short runs.
SPARE_CORES = 0.5


def compare(
    case: Case,
    folder: Path | None,
    threads: int,
    libraries: Sequence[Library],
    repeat: int,
) -> dict[str, Any]:
    """Time and assess one case in each library that can run it, and return all the figures."""
    X, y = case.source.load(folder)
    # Training rows, repeated if need be: most of the sets have no test part.
    queries = X[np.arange(case.predict_rows or len(y)) % len(y)]
    invited = [peer for peer in libraries if peer.name in case.peers]
    entrants = [FASTSVM, *filter(case.runs_on, invited)]

    def fit(library: Library, *data: Any) -> Any:
        return case.build(library, threads).fit(*data)

    for library in entrants:
        # This imports the library, and threadpoolctl limits only what is loaded.
        case.build(library, threads)
        library.limit_threads(threads)
    with threadpool_limits(threads):
        calls = {each: partial(fit, each, *each.fit_arguments(X, y)) for each in entrants}
        fits = time_in_turns("fit", calls, threads, repeat)
        calls = {
            library: partial(timer.result.predict, queries)
            for library, timer in fits.items()
            if library.has_own_predict
        }
        predictions = time_in_turns("predict", calls, threads, repeat)

        print("  recomputing quality", file=sys.stderr)
        reference = case.decision_values(fits[FASTSVM].result, queries)
        sides: dict[str, dict[str, Any]] = {}
        for library, timer in fits.items():
            model = timer.result
            side = sides[library.name] = {"fit": timer.summary()}
            if library in predictions:
                side["predict"] = predictions[library].summary()
            side["quality"] = case.assess(model, X, y)
            if library == FASTSVM:
                side["converged"] = bool(getattr(model, "converged_", True))
            else:
                difference = np.abs(case.decision_values(model, queries) - reference)
                side["max_decision_difference"] = float(difference.max())

    check_threads(sides, threads)
    relate(sides)
    return {
        "name": case.name,
        "group": case.group,
        "estimator": case.estimator,
        "params": dict(case.params),
        "shape": X.shape,
        "predict_rows": queries.shape[0],
        "threads": threads,
        "libraries": sides,
        "skipped": {
            peer.name: "fell back to scikit-learn"
            if peer in entrants
            else f"has no {case.estimator} of its own"
            for peer in invited
            if peer not in fits
        },
    }


def check_threads(sides: dict[str, dict[str, Any]], threads: int) -> None:
    for name, side in sides.items():
        for phase in PHASES:
            if phase in side and side[phase]["busy_cores"] > threads + SPARE_CORES:
                busy = side[phase]["busy_cores"]
                message = f"kept {busy:.1f} cores busy, over the limit of {threads}"
                side[phase]["warnings"].append(message)
                print(f"  {phase}: {name} {message}", file=sys.stderr)


def relate(sides: dict[str, dict[str, Any]]) -> None:
    """Add fastsvm's speed-up over each peer, and each objective's excess."""
    if len(sides) == 1:
        return
    ours = sides[FASTSVM.name]
    objectives = [side["quality"].get("objective") for side in sides.values()]
    for side, objective in zip(sides.values(), objectives, strict=True):
        if objective is not None:
            best = min(objectives)
            side["quality"]["excess"] = (objective - best) / (abs(best) or 1.0)
        if side is not ours:
            side["speedup"] = {
                phase: side[phase]["median"] / ours[phase]["median"]
                for phase in PHASES
                if phase in side
            }


def geometric_means(results: Sequence[dict[str, Any]]) -> list[dict[str, Any]]:
    """Return the mean speed-up per group, peer and phase, over the cases that have one."""
    speedups = defaultdict(list)
    for result in results:
        for peer, side in result.get("libraries", {}).items():
            for phase, speedup in side.get("speedup", {}).items():
                speedups[result["group"], peer, phase].append(speedup)
    return [
        {
            "group": group,
            "peer": peer,
            "phase": phase,
            "speedup": geometric_mean(values),
            "cases": len(values),
        }
        for (group, peer, phase), values in speedups.items()
    ]
