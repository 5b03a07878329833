"""Solves every fold at one point after another, each warm-started from its last solution."""

import copy
import math
from collections.abc import Callable, Iterator, Sequence
from dataclasses import dataclass, field, replace
from functools import cache
from typing import Any, NamedTuple

import numpy as np

from .._runtime import Job
from .._solvers.backend import LOCAL
from .._solvers.grams import Gram, Grams
from .._solvers.kernel import Start, solve
from .._types import Array, Data, Indices, Matrix
from .._validation import Features, check_training_data
from ..kernels.algebra import Kernel
from .fold_gammas import FoldGammas
from .folds import WHOLE, Folds
from .tasks import Classification, Point, SolvedFold, Task

# A fold that differs from the whole data in at most this share of the rows is nearer to the
# whole's solution than to its own at the last point.
_SMALL_CHANGE = 0.02
# Coefficients of all the folds in one batch.
_MOST_COEFFICIENTS = 2**21
# The step in log γ that measures its effect, and how many times that effect a label must be from
# changing for a fold's own γ not to matter.
_GAMMA_STEP, _SAFETY = 0.02, 10


class _Last(NamedTuple):
    """The solution of a fold, or of the whole data, at some point."""

    C: float
    kernel: Kernel | None
    coef: Array
    products: Any
    drift: Array


def _start(lasts: list[_Last], C: float, kernel: Kernel | None) -> Start | None:
    if not lasts:
        return None
    _, kernels, coef, products, drift = zip(*lasts, strict=True)
    known = np.concatenate(products) if set(kernels) == {kernel} else None
    drifts = np.concatenate(drift)
    growth = 1.0 if lasts[0].C == C else C / lasts[0].C  # C may be infinite
    return Start(np.concatenate(coef), known, np.ones(len(drifts)), drifts, growth)


@dataclass
class HeldOut:
    """What the folds say at one point. Each answer has a line for each row of their pool."""

    answers: dict[str, Any] = field(default_factory=dict)
    n_iter: int = 0
    converged: bool = True
    is_cut_short: bool = False
    at_bound: bool = False  # whether any variable is. If none is, a larger C changes nothing


class Validator:
    """Folds go through the grid side by side, and never see each other's solutions.

    Many small folds, as of leave-one-out, would need n² numbers for that. There only the whole
    data keeps its solution, and each fold starts from it: the optimum is the same.
    """

    def __init__(
        self,
        task: Task,
        folds: Folds,
        grams: Grams,
        kernel_at: Callable[[Any], Kernel | None],
        job: Job,
    ) -> None:
        self.task, self.folds, self.grams, self.job = task, folds, grams, job
        self._kernel_at = kernel_at
        n_changed = folds.sum_changed(np.ones(len(task.y))).max()
        self._from_whole = n_changed <= _SMALL_CHANGE * len(task.y)
        self._lasts: dict[int | None, _Last] = {}  # by the number of the fold. None is the whole
        self._gammas = FoldGammas(grams.X, task.weight, folds, kernel_at)

    def fork(self, grams: Grams | None = None, job: Job | None = None) -> "Validator":
        """One that goes its own way from the present solutions."""
        twin = copy.copy(self)
        twin._lasts, twin.grams, twin.job = dict(self._lasts), grams or self.grams, job or self.job
        return twin

    def held_out(self, point: Point, n_points: int, answers: Sequence[str]) -> HeldOut:
        """`n_points` is how many points have this one's kernel."""
        numbers: Indices = np.flatnonzero(self.folds.sizes)
        gamma, result = point.get("gamma"), HeldOut(dict.fromkeys(answers))
        if not isinstance(gamma, str):
            self._solve_folds(numbers, point, n_points * len(numbers), result)
            return result
        gammas = self._gammas.by_fold(gamma, self.job)
        if self._from_whole and self._reads_labels(result) and self._is_convex(point):
            numbers = self._solve_at_common_gamma(numbers, point, gammas, result)
        for value in np.unique(gammas[numbers]).tolist():
            own = numbers[gammas[numbers] == value]
            self._solve_folds(own, point | {"gamma": value}, len(own), result)
        return result

    def _reads_labels(self, result: HeldOut) -> bool:
        return isinstance(self.task, Classification) and list(result.answers) == ["winners"]

    def _is_convex(self, point: Point) -> bool:
        kernel = self._kernel_at(1.0 if "gamma" in point else None)
        return kernel is None or kernel.is_psd

    def _gamma_slope(self, point: Point, result: HeldOut) -> float:
        """The most that any decision value of the whole data changes with log γ."""
        everyone, values = replace(WHOLE, test=self.task.rows), []
        for gamma in (point["gamma"] * math.exp(_GAMMA_STEP), point["gamma"]):
            gram = self.grams.at(self._kernel_at(gamma), 1, self.job)
            (whole,) = self._solve_batch([None], point | {"gamma": gamma}, gram, result)
            values.append(self.task.held_out(whole._replace(fold=everyone), "decisions", self.job))
        return float(np.abs(values[1] - values[0]).max() / _GAMMA_STEP)

    def _solve_at_common_gamma(
        self, numbers: Indices, point: Point, gammas: Array, result: HeldOut
    ) -> Indices:
        """Returns the folds in which their own γ, which is much the same, might change a label."""
        point = point | {"gamma": float(np.median(gammas))}
        effects = self._gamma_slope(point, result) * np.abs(np.log(gammas / point["gamma"]))
        self._solve_folds(numbers, point, len(numbers), result, "decisions")
        nearest = np.abs(result.answers.pop("decisions")).min(axis=1)
        return np.unique(self.folds.fold_of[nearest < _SAFETY * effects[self.folds.fold_of]])

    def _solve_folds(
        self, numbers: Indices, point: Point, n_solves: int, result: HeldOut, *extra: str
    ) -> None:
        gram = self.grams.at(self._kernel_at(point.get("gamma")), n_solves, self.job)
        answers = [*result.answers, *extra]
        for places, solved in self._solved_folds(numbers, point, gram, result):
            for answer in answers:
                values = self.task.held_out(solved, answer, self.job)
                if result.answers.get(answer) is None:
                    shape = len(self.folds.pool), *values.shape[1:]
                    result.answers[answer] = np.empty(shape, values.dtype)
                result.answers[answer][places] = values

    def _solved_folds(
        self, numbers: Indices, point: Point, gram: Gram, result: HeldOut
    ) -> Iterator[tuple[Any, SolvedFold]]:
        """Each with the places of its held-out rows in the pool."""
        if not self._is_convex(point):  # the start would decide which local optimum is found
            self._lasts = {}
        # A fit that is cut short keeps some of its start, which must then know no held-out row.
        elif self._from_whole and gram.settings.max_iter < 0:
            (whole,) = self._solve_batch([None], point, gram, result)
            settled = np.intersect1d(numbers, self._settled_by(whole, result))
            if len(places := np.flatnonzero(np.isin(self.folds.fold_of, settled))):
                yield places, whole._replace(fold=replace(WHOLE, test=self.folds.pool[places]))
            numbers = np.setdiff1d(numbers, settled)
        size = len(self.task.y) * max(len(self.task.classes) - 1, self.task.n_outputs)
        step = max(_MOST_COEFFICIENTS // size, 1)
        for first in range(0, len(numbers), step):
            batch = numbers[first : first + step].tolist()
            solved = self._solve_batch(batch, point, gram, result)
            yield from zip(map(self.folds.places, batch), solved, strict=True)

    def _settled_by(self, whole: SolvedFold, result: HeldOut) -> Indices:
        """The folds whose answers are those of the whole data, and need no solve."""
        task, coef = self.task, np.abs(whole.solutions.coef)
        # With no free variable the bias has a range, whose ends depend on the other rows too.
        has_free = ((coef > 0) & (coef < whole.problems.bounds[:, None])).any(axis=(1, 2)).all()
        if not (has_free and task.has_fixed_weights) or "probabilities" in result.answers:
            return np.zeros(0, np.intp)
        is_support = np.zeros(len(task.y))
        is_support[task.rows] = coef.any(axis=(0, 1))
        is_settled = self.folds.sum_changed(is_support) == 0
        if (
            isinstance(task, Classification)
            and len(task.classes) == 2
            and self._reads_labels(result)
        ):
            # A row that is misclassified stays so when it alone is left out.
            rows = self.folds.single_rows
            alone = whole._replace(fold=replace(WHOLE, test=rows))
            is_wrong = task.held_out(alone, "winners", self.job) != task.labels[rows]
            is_settled |= is_wrong & (rows >= 0)
        return np.flatnonzero(is_settled)

    def _solve_batch(
        self, numbers: list[Any], point: Point, gram: Gram, result: HeldOut
    ) -> list[SolvedFold]:
        folds = [WHOLE if number is None else self.folds[number] for number in numbers]
        origins = [None] if self._from_whole else numbers
        kernel, span = self._kernel_at(point.get("gamma")), self.task.n_outputs
        known = [self._lasts[n] for n in origins if n in self._lasts]
        start = _start(known if len(known) == len(origins) else [], point["C"], kernel)
        calibrates = "probabilities" in result.answers and numbers != [None]
        problems = self.task.problems(folds, point, calibrates)
        solutions = solve(gram.data, gram.kernel, problems, start, gram.settings, self.job)

        reports, coef, products = solutions.reports, solutions.coef, solutions.products
        assert products is not None
        result.n_iter += int(reports.n_iter.sum())
        result.converged &= reports.converged
        if not reports.converged:
            result.is_cut_short |= any(
                reports.stopped_by(r).any() for r in ("max_time", "callback")
            )
        if not result.at_bound:
            sizes = np.abs(coef)
            result.at_bound = bool(((sizes > 0) & (sizes >= problems.bounds[:, None])).any())
        spans = [slice(v * span, (v + 1) * span) for v in range(len(folds))]
        drifts = solutions.drift.reshape(len(folds), -1)
        if numbers == origins:
            for number, own, drift in zip(numbers, spans, drifts, strict=True):
                self._lasts[number] = _Last(point["C"], kernel, coef[own], products[own], drift)
        return [
            SolvedFold(fold, gram, problems, solutions, own)
            for fold, own in zip(folds, spans, strict=True)
        ]


def read_rows(model: Any, X: Data) -> tuple[Data, Features]:
    """In float64 and C order, as the folds take rows of them again and again."""
    return model._read(replace(LOCAL, read=check_training_data), X)  # type: ignore[no-any-return]


def kernels_of(
    model: Any, rows: Data, weight: Array, varies: bool, job: Job
) -> tuple[Matrix, Callable[[Any], Kernel | None]]:
    """What the solver reads, and the kernel at any γ, or at None if γ never `varies`."""
    data, own, _ = (model._with(gamma=1.0) if varies else model)._settle_kernel(
        LOCAL, rows, weight, job
    )

    @cache
    def kernel_at(gamma: float | None) -> Any:
        return own if gamma is None else Kernel(model.kernel, gamma, model.degree, model.coef0)

    return data, kernel_at


def validator_for(
    model: Any, rows: Data, task: Task, folds: Folds, gammas: list[Any] | None, job: Job
) -> Validator:
    """With the estimator's kernel and settings. `gammas` are those of the points to come."""
    data, kernel_at = kernels_of(model, rows, task.weight, bool(gammas), job)
    numbers = {gamma for gamma in gammas or () if not isinstance(gamma, str)}
    largest = kernel_at(max(numbers)) if len(numbers) > 1 else None
    grams = Grams(data, replace(model._settings(), products=True, history=False), largest)
    return Validator(task, folds, grams, kernel_at, job)
