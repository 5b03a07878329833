"""Time the same call in several libraries, so that none is favoured."""

import gc
import statistics
import sys
import time
import warnings
from collections.abc import Callable, Mapping, Sequence
from dataclasses import dataclass, field
from typing import Any

import numpy as np

from .libraries import FASTSVM, FallbackError, Library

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


def medians_in_turns(calls: Sequence[Callable[[], Any]], repeat: int) -> list[float]:
    """The median seconds of each call after a warm-up, with no looping and no pauses."""
    seconds: list[list[float]] = [[] for _ in calls]
    for _ in range(repeat + 1):
        for call, times in zip(calls, seconds, strict=True):
            start = time.perf_counter()
            call()
            times.append(time.perf_counter() - start)
    return [statistics.median(times[1:]) for times in seconds]


def median_seconds(call: Callable[[], Any], repeat: int) -> float:
    return medians_in_turns([call], repeat)[0]


@dataclass(frozen=True)
class Run:
    seconds: float
    cpu_seconds: float
    calls: int


@dataclass
class Timer:
    call: Callable[[], Any]
    pause: float
    result: Any = None
    runs: list[Run] = field(default_factory=list)
    warned: set[str] = field(default_factory=set)

    def run(self) -> Run:
        gc.collect()
        time.sleep(self.pause)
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
    """Warm up and time each call. A library that falls back is left out."""
    timers: dict[Library, Timer] = {}
    repeated: list[Library] = []
    for library, call in calls.items():
        print(f"  {label}, warm-up: {library.name}", file=sys.stderr)
        timer = Timer(call, PAUSE_SECONDS if threads > 1 else 0.0)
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
