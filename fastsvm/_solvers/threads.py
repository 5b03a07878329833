"""Runs independent fits side by side. The core releases the interpreter's lock while it works."""

import math
import threading
from collections.abc import Callable, Sequence
from concurrent.futures import FIRST_EXCEPTION, ThreadPoolExecutor, wait
from typing import TypeVar

from sklearn import config_context, get_config

from .._runtime import Job, thread_count

Result = TypeVar("Result")

_REPORT_SECONDS = 0.05


def run_in_threads(
    tasks: Sequence[Callable[[Job], Result]], works: Sequence[float], at_once: int, job: Job
) -> list[Result]:
    """Return the results of the tasks, which start in order and run `at_once` at a time.

    Each gets its share of the threads, and `works` are their weights in the progress reported. If
    one raises, or the caller is interrupted, the others are told to stop early.
    """
    threads = max(thread_count(job.n_jobs) // at_once, 1)
    stop = threading.Event()
    config = get_config()

    def run(task: Callable[[Job], Result]) -> Result:
        seconds = 0.0 if stop.is_set() else job.seconds_left()
        with config_context(**config):  # scikit-learn keeps its configuration for each thread
            return task(Job(threads, seconds, lambda *_: stop.is_set()))

    pool = ThreadPoolExecutor(at_once)
    try:
        futures = [pool.submit(run, task) for task in tasks]
        while True:
            done, running = wait(futures, _REPORT_SECONDS, FIRST_EXCEPTION)
            if not running or any(future.exception() for future in done):
                break
            finished = sum(w for w, future in zip(works, futures, strict=True) if future in done)
            if job.report(job.n_models * finished / sum(works), 0, math.nan):
                stop.set()
        for future in done:  # first, so that an error does not wait for the other tasks
            future.result()
        return [future.result() for future in futures]
    finally:
        stop.set()
        pool.shutdown(cancel_futures=True)
