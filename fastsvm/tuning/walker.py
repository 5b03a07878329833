"""What a strategy uses to try points: a path through the grid, along which fits start warm."""

import copy
import threading
from collections.abc import Callable, Sequence
from functools import partial
from queue import SimpleQueue
from typing import Any, Protocol, TypeVar

from .._runtime import Job, thread_count
from .._solvers.grams import Grams
from .._solvers.threads import side_by_side
from .results import Trial
from .tasks import Point
from .trials import Trials
from .validator import Validator

Result = TypeVar("Result")


class OutOfTimeError(Exception):
    """Ends a search, which then chooses among the points that it has."""


class Walker(Protocol):
    def run(self, point: Point, n_points: int) -> Trial:
        """`n_points` is about how many in a row have this one's kernel."""

    def fork(self) -> "Walker":
        """One that goes its own way from here."""

    def branch(
        self, paths: Sequence[tuple["Walker", Callable[["Walker"], Result]]]
    ) -> list[Result]:
        """Calls each function with a fork of its walker, perhaps side by side."""


class FoldWalker:
    """It and its forks list their trials in `tried`, and tell `advance` of each."""

    def __init__(
        self, validator: Validator, trials: Trials, advance: Callable[[Trial], None]
    ) -> None:
        self._validator, self._trials, self._advance = validator, trials, advance
        self.tried: list[Trial] = []
        self._scoring = threading.Lock()  # a user's scorer need not be thread-safe
        self._twins: list[Grams] = []

    def run(self, point: Point, n_points: int) -> Trial:
        job = self._validator.job
        if self.tried and job.seconds_left() <= 0:
            raise OutOfTimeError
        held_out = self._validator.held_out(point, n_points, self._trials.answers)
        if self.tried and held_out.is_cut_short:
            raise OutOfTimeError
        with self._scoring:
            self.tried.append(
                trial := self._trials.score(point, held_out, thread_count(job.n_jobs))
            )
            self._advance(trial)
        return trial

    def fork(self, grams: Grams | None = None, job: Job | None = None) -> "FoldWalker":
        twin = copy.copy(self)
        twin._validator = self._validator.fork(grams, job)
        return twin

    def branch(self, paths: Sequence[tuple[Any, Callable[[Walker], Result]]]) -> list[Result]:
        job, spare = self._validator.job, SimpleQueue[Grams]()
        self._twins = self._twins or self._validator.grams.twins(thread_count(job.n_jobs))
        at_once = min(len(self._twins), len(paths))
        for grams in self._twins[:at_once]:
            spare.put(grams)

        def follow(origin: FoldWalker, path: Callable[[Walker], Result], own: Job) -> Result:
            grams = spare.get()
            try:
                return path(origin.fork(grams, own))
            finally:
                spare.put(grams)

        tasks = [partial(follow, *each) for each in paths]
        if at_once < 2:
            return [task(job) for task in tasks]
        return side_by_side(tasks, [1] * len(tasks), at_once, job)
