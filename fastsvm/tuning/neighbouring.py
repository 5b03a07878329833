"""Tunes one cell of a local model, among the values of C and γ around those that it was given."""

import copy
from collections.abc import Callable, Sequence
from contextlib import suppress
from dataclasses import replace
from typing import Any

import numpy as np

from .._runtime import Job
from .._solvers.backend import LOCAL
from .._solvers.formulation import Formulation
from .._types import Matrix
from .._validation import Features
from .pruning import pruned_search
from .results import Trial
from .tasks import Point
from .walker import OutOfTimeError, Result, Walker

_FOLDS = 3
_FACTORS = [4.0**power for power in range(-4, 5)]


class _CellWalker:
    """Its points are factors of the model's own C and γ. It fits whatever the model can."""

    def __init__(self, model: Any, X: Matrix, stated: Formulation, job: Job) -> None:
        self._model, self._X, self._job = model._with(warm_start=True, history=False), X, job
        self._stated = stated._replace(
            problems=replace(stated.problems, folds=None, fold_weights=None)
        )
        self._lasts: list[Any] = [None] * _FOLDS
        self.tried: list[Trial] = []
        # The problems list their rows class by class, so these folds are stratified.
        self._folds = np.arange(len(stated.problems.rows)) % _FOLDS

    def _score(self, model: Any, places: Any) -> float:
        stated = self._stated
        rows = stated.problems.rows[places]
        weight = stated.bounds.reshape(len(stated.bounds), -1)[rows]
        if stated.labels is not None:
            gains = model.predict(self._X[rows], self._job, "winners") == stated.labels[rows]
        else:
            values = model.predict(self._X[rows], self._job)
            targets = stated.problems.targets.T[places]
            targets = targets.reshape(values.shape)
            gains = (
                -((values - targets) ** 2) if stated.problems.regresses else values * targets > 0
            )
        gains, weight = np.broadcast_arrays(gains.reshape(len(rows), -1), weight)
        return float(np.average(gains, weights=weight))

    def run(self, point: Point, n_points: int) -> Trial:
        model, scores = self._model._with(**_scaled(self._model, point)), np.zeros(_FOLDS)
        for fold in range(_FOLDS):
            places = np.flatnonzero(self._folds != fold)
            rows = np.sort(self._stated.problems.rows[places])
            stated, X = self._stated.restricted(rows, places).scaled(point["C"]), self._X[rows]
            fitted = model._solve(
                LOCAL, X, Features(X.shape[1]), stated, self._lasts[fold], self._job
            )
            if self._job.seconds_left() <= 0 or self._job.report(0, 0, np.nan):
                raise OutOfTimeError
            self._lasts[fold], scores[fold] = fitted, self._score(fitted.model, self._folds == fold)
        self.tried.append(Trial(point, float(scores.mean()), scores))
        return self.tried[-1]

    def fork(self) -> "_CellWalker":
        twin = copy.copy(self)
        twin._lasts = list(self._lasts)
        return twin

    def branch(self, paths: Sequence[tuple[Walker, Callable[[Walker], Result]]]) -> list[Result]:
        return [path(origin.fork()) for origin, path in paths]


def _scaled(model: Any, factors: Point) -> Point:
    return {name: factor * getattr(model, name) for name, factor in factors.items()}


def best_neighbouring_point(model: Any, X: Matrix, stated: Formulation, job: Job) -> Point:
    """The model's γ must be a number or an array. Ties go to the point that was tried first."""
    grid = dict.fromkeys(["C", "gamma"] if np.any(model.gamma) else ["C"], _FACTORS)
    start, walker = dict.fromkeys(grid, 1.0), _CellWalker(model, X, stated, job)
    has_choice = stated.labels is None or np.ptp(stated.labels[stated.problems.rows]) > 0
    if has_choice and len(stated.problems.rows) >= 2 * _FOLDS and np.isfinite(model.C):
        with suppress(OutOfTimeError):
            pruned_search(grid, start, walker)
    return _scaled(
        model, max(walker.tried, key=lambda trial: trial.score).point if walker.tried else start
    )
