"""Solves every fold at one point after another, each from where it last stood."""

from collections.abc import Callable, Iterator
from itertools import tee
from typing import Any, TypeAlias

from .._runtime import Job
from .._solvers.smo import solve
from ..kernels.algebra import Kernel
from ..kernels.gamma import resolve_gamma
from .folds import WHOLE, Fold
from .grams import Gram, Grams
from .tasks import Models, Point, Task
from .trail import Foothold, Step, step_from

Footing: TypeAlias = dict[int, Foothold]  # by the number of the binary model

# A fold that differs from the whole data in at most this share of the rows is nearer to the
# whole's solution than to its own at the last point.
_SMALL_CHANGE = 0.02


class Validator:
    """Folds walk the grid side by side, and never see each other's solutions.

    Many small folds, as of leave-one-out, would need n² numbers for that. There the whole
    data walks, and each fold branches off it: the optimum is the same.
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
        self._branches = all(len(f.changed) <= _SMALL_CHANGE * len(task.y) for f in folds)
        self._footings: list[Footing] = [{} for _ in folds]
        self._trunk: Footing = {}
        self._fold_gammas: dict[str, list[float]] = {}

    def mark(self) -> tuple[list[Footing], Footing]:
        """Where all stand now, to `return_to`."""
        return list(self._footings), self._trunk

    def return_to(self, mark: tuple[list[Footing], Footing]) -> None:
        self._footings, self._trunk = list(mark[0]), mark[1]

    def solve(self, point: Point, n_points: int) -> Iterator[tuple[Fold, Models, Gram]]:
        """Each fold's models in turn. `n_points` is how many points have this one's kernel."""
        gamma = point.get("gamma")
        if not isinstance(gamma, str):
            kernel = self._kernel_at(gamma)
            gram = self._grams.at(kernel, n_points * len(self.folds))
            yield from self._solve_folds(range(len(self.folds)), point, kernel, gram)
            return
        for number, value in enumerate(self._gammas_by_fold(gamma)):
            kernel = self._kernel_at(value)
            yield from self._solve_folds(
                range(number, number + 1), point, kernel, self._grams.at(kernel, 1)
            )

    def _gammas_by_fold(self, rule: str) -> list[float]:
        """A rule sees only a fold's training rows, as it would in a fit of their own."""
        if rule not in self._fold_gammas:
            weights = (fold.training_weight(self.task.weight) for fold in self.folds)
            X = self._grams.X
            self._fold_gammas[rule] = [resolve_gamma(rule, X, w, self._job) for w in weights]
        return self._fold_gammas[rule]

    def _solve_folds(
        self, numbers: range, point: Point, kernel: Kernel | None, gram: Gram
    ) -> Iterator[tuple[Fold, Models, Gram]]:
        if kernel and not kernel.is_psd:  # the start would decide which local optimum is found
            self.return_to(([{} for _ in self.folds], {}))
        # A fit that is cut short keeps some of its start, which must then know no held-out row.
        elif self._branches and gram.settings.max_iter < 0:
            ((_, self._trunk),) = self._advance([(WHOLE, self._trunk)], point, kernel, gram)
        origins = [
            (self.folds[number], self._trunk if self._branches else self._footings[number])
            for number in numbers
        ]
        arrivals = self._advance(origins, point, kernel, gram)
        for number, (models, footing) in zip(numbers, arrivals, strict=True):
            if not self._branches:
                self._footings[number] = footing
            yield self.folds[number], models, gram

    def _advance(
        self, origins: list[tuple[Fold, Footing]], point: Point, kernel: Kernel | None, gram: Gram
    ) -> Iterator[tuple[Models, Footing]]:
        """All folds and pairs go to the solver together, and are set up as it asks for them."""

        def steps_of(fold: Fold, footing: Footing) -> dict[int, Step]:
            return {
                model: step_from(footing.get(model), problem, point["C"], kernel, gram.settings.tol)
                for model, problem in self.task.problems(fold, point).items()
            }

        sent, awaited = tee(steps_of(*origin) for origin in origins)
        tasks = ((step.problem, step.state) for steps in sent for step in steps.values())
        solved = solve(gram.data, gram.kernel, tasks, gram.settings, self._job)
        for steps in awaited:
            models = {model: (step.problem, next(solved)) for model, step in steps.items()}
            yield models, {model: step.arrive(models[model][1]) for model, step in steps.items()}
