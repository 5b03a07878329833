"""What a strategy uses to try points: a path through the grid, along which fits start warm."""

import copy
import threading
from collections.abc import Callable, Sequence
from functools import partial
from queue import SimpleQueue
from typing import NamedTuple

import numpy as np

from .._runtime import Job, thread_count
from .._solvers.cross_validator import CrossValidator, HeldOut, Point
from .._solvers.folds import Fold
from .._solvers.grams import Grams
from .._solvers.threads import run_in_threads
from .fold_scores import FoldScorer, ModelAndRows
from .results import Trial
from .task import Task


class OutOfTimeError(Exception):
    """Ends a search, which then chooses among the points that it has."""


class Peak(NamedTuple):
    """The best trial of a line, and a walker that stands there."""

    trial: Trial
    walker: "Walker"


class Walker:
    """Cross-validates points. It and its forks list their trials in `tried`.

    `advance` is told of each trial. `fit_fold(point, threads, fold)` fits a real model, for a
    scorer that needs one.
    """

    def __init__(
        self,
        task: Task,
        validator: CrossValidator,
        scorer: FoldScorer,
        advance: Callable[[Trial], None] = lambda trial: None,
        fit_fold: Callable[[Point, int, Fold], ModelAndRows] | None = None,
    ) -> None:
        self._task, self._validator, self._scorer = task, validator, scorer
        self._advance, self._fit_fold = advance, fit_fold
        self.tried: list[Trial] = []
        self._scoring = threading.Lock()  # a user's scorer need not be thread-safe
        self._thread_grams: list[Grams] = []

    def run(self, point: Point, n_kernel_uses: int) -> Trial:
        """Return a point's trial. About `n_kernel_uses` points in a row have its kernel.

        Once the time is up it raises OutOfTimeError, except at the first point of all.
        """
        if self.tried and self._validator.job.seconds_left() <= 0:
            raise OutOfTimeError
        held_out = self._validator.held_out(point, self._scorer.answer_names, n_kernel_uses)
        if self.tried and held_out.is_cut_short:
            raise OutOfTimeError
        with self._scoring:
            self.tried.append(trial := self._trial(point, held_out))
            self._advance(trial)
        return trial

    def _trial(self, point: Point, held_out: HeldOut) -> Trial:
        task, pool = self._task, held_out.folds.pool
        threads = thread_count(self._validator.job.n_jobs)
        fit_fold = partial(self._fit_fold, point, threads) if self._fit_fold else None
        scores = self._scorer.scores(held_out.answers, fit_fold)
        predictions, in_tube = task.predictions(held_out.answers), 0.0
        if "epsilon" in point:
            inside = np.abs(predictions - task.truth[pool]) <= point["epsilon"]
            in_tube = float(np.average(inside, axis=0, weights=task.weight[pool]).mean())
        return Trial(
            point,
            scores.overall,
            scores.by_fold,
            n_iter=held_out.n_iter,
            converged=held_out.converged,
            has_loss=held_out.has_loss,
            in_tube=in_tube,
            failure=scores.failure,
            predictions=predictions,
        )

    def fork(self, grams: Grams | None = None, job: Job | None = None) -> "Walker":
        """Return a walker that goes on by itself from here."""
        twin = copy.copy(self)
        twin._validator = self._validator.fork(grams, job)
        return twin

    def branch(self, paths: Sequence[tuple["Walker", Callable[["Walker"], Peak]]]) -> list[Peak]:
        """Call each function with a fork of its walker, side by side where memory allows."""
        job, spare = self._validator.job, SimpleQueue[Grams]()
        self._thread_grams = self._thread_grams or self._validator.grams.for_threads(
            thread_count(job.n_jobs)
        )
        at_once = min(len(self._thread_grams), len(paths))
        for grams in self._thread_grams[:at_once]:
            spare.put(grams)

        def follow(origin: Walker, path: Callable[[Walker], Peak], own: Job) -> Peak:
            grams = spare.get()
            try:
                trial, walker = path(origin.fork(grams, own))
                # A thread's job ends with the branch, and its matrix goes to the next one.
                return Peak(trial, walker.fork(self._validator.grams, job))
            finally:
                spare.put(grams)

        tasks = [partial(follow, *each) for each in paths]
        if at_once < 2:
            return [task(job) for task in tasks]
        return run_in_threads(tasks, [1] * len(tasks), at_once, job)
