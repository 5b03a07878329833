"""Solves every fold at one point after another, each warm-started from its last solution."""

from collections.abc import Callable, Iterator
from dataclasses import replace
from typing import Any, NamedTuple, TypeAlias

import numpy as np

from .._runtime import Job
from .._solvers.kernel import Start, solve
from .._types import Array
from ..kernels.algebra import Kernel
from ..kernels.gamma import resolve_gamma
from .folds import WHOLE, Fold
from .grams import Gram, Grams
from .tasks import Point, SolvedFold, Task

# A fold that differs from the whole data in at most this share of the rows is nearer to the
# whole's solution than to its own at the last point.
_SMALL_CHANGE = 0.02
# Coefficients of all the folds in one batch.
_MOST_COEFFICIENTS = 2**21


class _Last(NamedTuple):
    """The solution of a fold, or of the whole data, at some point."""

    C: float
    kernel: Kernel | None
    coef: Array
    products: Any
    drift: Array


Mark: TypeAlias = dict[int | None, _Last]  # by the number of the fold, or None for the whole


def _start(lasts: list[_Last], C: float, kernel: Kernel | None) -> Start | None:
    if not lasts:
        return None
    _, kernels, coef, products, drift = zip(*lasts, strict=True)
    known = np.array(products) if set(kernels) == {kernel} else None
    drifts = np.concatenate(drift)
    return Start(np.array(coef), known, np.ones(len(drifts)), drifts, C / lasts[0].C)


class Validator:
    """Folds go through the grid side by side, and never see each other's solutions.

    Many small folds, as of leave-one-out, would need n² numbers for that. There only the whole
    data keeps its solution, and each fold starts from it: the optimum is the same.
    """

    def __init__(
        self,
        task: Task,
        folds: list[Fold],
        grams: Grams,
        kernel_at: Callable[[Any], Kernel | None],
        job: Job,
    ) -> None:
        self.task, self.folds, self._grams = task, folds, grams
        self._kernel_at, self._job = kernel_at, job
        self._from_whole = all(len(f.changed) <= _SMALL_CHANGE * len(task.y) for f in folds)
        self._lasts: Mark = {}
        self._fold_gammas: dict[str, list[float]] = {}

    def mark(self) -> Mark:
        """The present solutions, to `return_to`."""
        return dict(self._lasts)

    def return_to(self, mark: Mark) -> None:
        self._lasts = dict(mark)

    def solve(self, point: Point, n_points: int, answer: str) -> Iterator[SolvedFold]:
        """Each fold in turn. `n_points` is how many points have this one's kernel."""
        gamma, numbers = point.get("gamma"), list(range(len(self.folds)))
        if not isinstance(gamma, str):
            yield from self._solve_folds(numbers, point, gamma, n_points * len(numbers), answer)
            return
        for number, value in enumerate(self._gammas_by_fold(gamma)):
            yield from self._solve_folds([number], point, value, 1, answer)

    def _gammas_by_fold(self, rule: str) -> list[float]:
        """A rule sees only a fold's training rows, as it would in a fit of their own."""
        if rule not in self._fold_gammas:
            weights = (fold.training_weight(self.task.weight) for fold in self.folds)
            X = self._grams.X
            self._fold_gammas[rule] = [resolve_gamma(rule, X, w, self._job) for w in weights]
        return self._fold_gammas[rule]

    def _solve_folds(
        self, numbers: list[int], point: Point, gamma: float | None, n_solves: int, answer: str
    ) -> Iterator[SolvedFold]:
        kernel = self._kernel_at(gamma)
        gram = self._grams.at(kernel, n_solves)
        if kernel and not kernel.is_psd:  # the start would decide which local optimum is found
            self._lasts = {}
        # A fit that is cut short keeps some of its start, which must then know no held-out row.
        elif self._from_whole and gram.settings.max_iter < 0:
            self._solve_batch([None], point, kernel, gram, "decisions")
        size = len(self.task.y) * max(len(getattr(self.task, "classes", ())) - 1, 1)
        step = max(_MOST_COEFFICIENTS // size, 1)
        for first in range(0, len(numbers), step):
            yield from self._solve_batch(numbers[first : first + step], point, kernel, gram, answer)

    def _solve_batch(
        self, numbers: list[Any], point: Point, kernel: Kernel | None, gram: Gram, answer: str
    ) -> list[SolvedFold]:
        folds = [WHOLE if number is None else self.folds[number] for number in numbers]
        origins = [None] if self._from_whole else numbers
        start = _start([self._lasts[n] for n in origins if n in self._lasts], point["C"], kernel)
        problems, settings = (
            self.task.problems(folds, point, answer),
            replace(gram.settings, products=True),
        )
        solutions = solve(gram.data, gram.kernel, problems, start, settings, self._job)
        assert solutions.products is not None
        for v, number in enumerate(numbers if numbers == origins else ()):
            arrays = (
                solutions.coef[v],
                solutions.products[v],
                solutions.drift[solutions.pairs_of(v)],
            )
            self._lasts[number] = _Last(point["C"], kernel, *arrays)
        return [SolvedFold(fold, gram, problems, solutions, v) for v, fold in enumerate(folds)]
