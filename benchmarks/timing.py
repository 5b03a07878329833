"""Every clock that the benchmarks read. Calls that are compared take turns, so none is favoured."""

import gc
import statistics
import sys
import time
import timeit
import warnings
from collections.abc import Callable, Mapping, Sequence
from dataclasses import dataclass, field
from functools import partial
from typing import Any, TypeVar

import numpy as np

from .libraries import FASTSVM, FallbackError, Library

Result = TypeVar("Result")

# Beyond this, a peer's noise is small next to the cost of running it again.
SINGLE_RUN_SECONDS = 10.0
# A shorter call is looped for this long, so that one preemption cannot decide it.
LOOP_SECONDS = 0.05
# Idle OpenMP and BLAS workers spin for up to 0.2 s before they sleep.
PAUSE_SECONDS = 0.25
SETTINGS = {
    "single_run_seconds": SINGLE_RUN_SECONDS,
    "loop_seconds": LOOP_SECONDS,
    "pause_seconds": PAUSE_SECONDS,
}


def timed(call: Callable[..., Result], *arguments: Any) -> tuple[float, Result]:
    """Make one call, and return its seconds and its result."""
    start = time.perf_counter()
    result = call(*arguments)
    return time.perf_counter() - start, result


def seconds_of(call: Callable[..., Any], *arguments: Any) -> float:
    return timed(call, *arguments)[0]


def least_seconds(
    call: Callable[..., Any], *arguments: Any, repeat: int = 1, **named: Any
) -> float:
    """Return the least seconds of several calls, with no warm-up and no garbage collection."""
    return min(timeit.repeat(partial(call, *arguments, **named), number=1, repeat=repeat))


def in_turns(measurements: Sequence[Callable[[], Result]], repeat: int) -> list[list[Result]]:
    """Return `repeat` results of each measurement, taken in turns after a round of warm-up."""
    rounds = [[measure() for measure in measurements] for _ in range(repeat + 1)]
    return [list(results) for results in zip(*rounds[1:], strict=True)]


def medians_in_turns(calls: Sequence[Callable[[], Any]], repeat: int) -> list[float]:
    """Return the median seconds of each call after a warm-up, with no looping and no pauses."""
    measurements = [partial(seconds_of, call) for call in calls]
    return [statistics.median(seconds) for seconds in in_turns(measurements, repeat)]


def median_seconds(call: Callable[[], Any], repeat: int) -> float:
    return medians_in_turns([call], repeat)[0]


@dataclass(frozen=True)
class Run:
    seconds: float
    cpu_seconds: float
    calls: int


@dataclass
class Timer:
    """Times a call in a loop after a pause, and keeps its last result and its warnings."""

    call: Callable[[], Any]
    threads: int
    result: Any = None
    runs: list[Run] = field(default_factory=list)
    warned: set[str] = field(default_factory=set)

    def run(self) -> Run:
        gc.collect()
        time.sleep(PAUSE_SECONDS if self.threads > 1 else 0.0)
        with warnings.catch_warnings(record=True) as caught:
            warnings.simplefilter("always")
            calls, elapsed = 0, 0.0
            cpu_start, start = time.process_time(), time.perf_counter()
            while elapsed < LOOP_SECONDS:
                self.result = self.call()
                calls += 1
                elapsed = time.perf_counter() - start
            cpu = time.process_time() - cpu_start
        self.warned.update(f"{w.category.__name__}: {w.message}" for w in caught)
        return Run(elapsed / calls, cpu / calls, calls)

    def summary(self) -> dict[str, Any]:
        seconds = [run.seconds for run in self.runs]
        q1, median, q3 = np.percentile(seconds, [25, 50, 75]).tolist()
        return {
            "seconds": seconds,
            "calls": [run.calls for run in self.runs],
            "q1": q1,
            "median": median,
            "q3": q3,
            "busy_cores": sum(run.cpu_seconds for run in self.runs) / sum(seconds),
            "warnings": sorted(self.warned),
        }


def time_in_turns(
    label: str, calls: Mapping[Library, Callable[[], Any]], threads: int, repeat: int
) -> dict[Library, Timer]:
    """Warm up and time each call, and return its timer. A library that falls back is left out."""
    timers: dict[Library, Timer] = {}
    repeated: list[Library] = []
    for library, call in calls.items():
        print(f"  {label}, warm-up: {library.name}", file=sys.stderr)
        timer = Timer(call, threads)
        try:
            with library.own_code_only():
                first = timer.run()
        except FallbackError as error:
            print(f"  {label}: {library.name} {error}", file=sys.stderr)
            continue
        timers[library] = timer
        if library != FASTSVM and first.seconds > SINGLE_RUN_SECONDS:
            timer.runs.append(first)
        else:
            repeated.append(library)

    for turn in range(repeat):
        repeated.reverse()
        names = ", ".join(library.name for library in repeated)
        print(f"  {label}, run {turn + 1}/{repeat}: {names}", file=sys.stderr)
        for library in repeated:
            timers[library].runs.append(timers[library].run())
    return timers
