"""Solves all the folds at one point after another, each warm-started from the last."""

import copy
from collections.abc import Callable, Iterator, Sequence
from dataclasses import dataclass, replace
from functools import partial
from typing import Any, NamedTuple, TypeAlias

import numpy as np
from sklearn.utils import check_random_state

from .._model.pairs import pair_table
from .._runtime import Job
from .._types import Array, Indices
from ..kernels.algebra import Kernel
from .calibration import solve_and_calibrate, with_calibration_folds
from .fold_gammas import FoldGammas
from .fold_starts import FoldStarts
from .folds import WHOLE, Folds
from .formulation import Formulation
from .grams import Gram, Grams
from .held_out import SolvedFolds, predict_rows, solve_folds
from .kernel import Start, solve
from .problems import target_scale

# "C" and "epsilon" multiply those of the formulation, and "gamma" is a value or the name of a rule.
# Each may be absent. A tuple has a value for each output, or for γ each feature.
Point: TypeAlias = dict[str, Any]


@dataclass
class HeldOut:
    """What the folds say at one point. Each answer has a row for each row of their pool."""

    folds: Folds
    answers: dict[str, Any]
    n_iter: int = 0
    converged: bool = True
    is_cut_short: bool = False
    has_loss: bool = False  # whether any training row does. If none, a larger C changes nothing

    def add_fits(self, solved: SolvedFolds) -> None:
        """Take note of how these folds' fits ended."""
        reports = solved.solutions.reports
        self.n_iter += int(reports.n_iter.sum())
        if not reports.converged:
            self.converged = False
            is_stopped = reports.stopped_by("max_time") | reports.stopped_by("callback")
            self.is_cut_short |= bool(is_stopped.any())
        self.has_loss = self.has_loss or _has_loss(solved)

    def add_answers(self, fold_ids: Any, answers_of: Callable[[str], Any]) -> None:
        """Enter each answer for the held-out rows of these folds, which come in order."""
        places = self.folds.are_held_out_by(fold_ids)
        for answer, known in self.answers.items():
            values = answers_of(answer)
            if known is None:
                self.answers[answer] = np.empty((len(places), *values.shape[1:]), values.dtype)
            self.answers[answer][places] = values


class _Batch(NamedTuple):
    """What the folds that share a kernel at one point are to solve."""

    formulation: Formulation
    C: float  # or its mean over the outputs
    kernel: Kernel | None
    gram: Gram


class CrossValidator:
    """Gives the held-out answers of a formulation at any point.

    `kernel_at` makes the kernel of a γ. If `tol_follows_spread`, a regression's tolerance is
    relative to the spread of its targets, however large that is. `random_state` shuffles the inner
    folds on which probabilities are calibrated.
    """

    def __init__(
        self,
        formulation: Formulation,
        folds: Folds,
        grams: Grams,
        kernel_at: Callable[[Any], Kernel | None],
        job: Job,
        *,
        tol_follows_spread: bool = False,
        random_state: Any = None,
    ) -> None:
        self.folds, self.grams, self.job = folds, grams, job
        self._kernel_at, self._random_state = kernel_at, random_state
        self._formulation = formulation
        if formulation.problems.regresses:
            self._formulation, self._centres, self._scales = standardised(
                formulation, tol_follows_spread
            )
        weight = formulation.sample_weight
        self._starts = FoldStarts(folds, len(weight), grams.settings.max_iter >= 0)
        tolerance = grams.settings.tol * float(np.min(self._formulation.problems.units))
        self._gammas = FoldGammas(grams.X, weight, folds, kernel_at, tolerance)

    def fork(self, grams: Grams | None = None, job: Job | None = None) -> "CrossValidator":
        """Return a copy that goes on by itself from the present solutions."""
        twin = copy.copy(self)
        twin._starts = self._starts.fork()
        twin.grams, twin.job = grams or self.grams, job or self.job
        return twin

    def held_out(self, point: Point, answers: Sequence[str], n_kernel_uses: int = 1) -> HeldOut:
        """Solve every fold at a point. About `n_kernel_uses` points in a row have its kernel."""
        C, result = point.get("C", 1.0), HeldOut(self.folds, dict.fromkeys(answers))
        formulation = self._formulation.scaled(C, point.get("epsilon", 1.0))
        groups = self._gammas.groups(point.get("gamma"), self.job)
        solves_per_fold = formulation.problems.n_variants * (
            n_kernel_uses if len(groups) == 1 else 1
        )
        for place, (gamma, fold_ids) in enumerate(groups):
            kernel = self._kernel_at(gamma)
            gram = self.grams.at(kernel, len(fold_ids) * solves_per_fold, self.job)
            batch = _Batch(formulation, float(np.mean(C)), kernel, gram)
            # The first solution of the whole data is every fold's start. At another γ that only
            # one fold has, solving it again would save no fit.
            whole_pays = place == 0 or len(fold_ids) > 1
            if self._starts.from_whole and whole_pays and (kernel is None or kernel.is_psd):
                fold_ids = self._settle_by_whole(batch, fold_ids, result)
            if "probabilities" in answers:
                for fold_id in fold_ids.tolist():
                    self._solve_and_calibrate(batch, fold_id, result)
            else:
                for some, solved in self._solve(batch, fold_ids.tolist(), result):
                    result.add_answers(some, partial(solved.answers, job=self.job))
        if formulation.problems.regresses:
            result.answers["decisions"] = self._centres + self._scales * result.answers["decisions"]
        return result

    def _solve(
        self, batch: _Batch, fold_ids: list[Any], result: HeldOut
    ) -> Iterator[tuple[list[Any], SolvedFolds]]:
        """Yield the solutions of these folds, some at a time. None stands for the whole data."""
        folds = [WHOLE if fold_id is None else self.folds[fold_id] for fold_id in fold_ids]

        def start_of(places: slice) -> Start | None:
            return self._starts.start_of(fold_ids[places], batch.C, batch.kernel)

        for places, solved in solve_folds(batch.formulation, folds, batch.gram, start_of, self.job):
            self._starts.keep(fold_ids[places], solved, batch.C, batch.kernel)
            result.add_fits(solved)
            yield fold_ids[places], solved

    def _solve_and_calibrate(self, batch: _Batch, fold_id: int, result: HeldOut) -> None:
        """Solve one fold, and calibrate it on inner folds as a fit of its own would be."""
        fold, random = self.folds[fold_id], check_random_state(copy.deepcopy(self._random_state))
        own = with_calibration_folds(batch.formulation.in_fold(fold), random)
        start = self._starts.start_of([fold_id], batch.C, batch.kernel)
        solutions, calibration = solve_and_calibrate(solve, batch.gram, own, start, self.job)
        solved = SolvedFolds(batch.formulation, [fold], batch.gram, own.problems, solutions)
        self._starts.keep([fold_id], solved, batch.C, batch.kernel)
        result.add_fits(solved)
        model = solved.model(0, **calibration)
        result.add_answers(
            fold_id, partial(predict_rows, model, batch.gram.data, fold.test, self.job)
        )

    def _settle_by_whole(self, batch: _Batch, fold_ids: Indices, result: HeldOut) -> Indices:
        """Solve the whole data, and answer for the folds that it settles. Return the others."""
        ((_, whole),) = self._solve(batch, [None], result)
        settled = fold_ids[self._are_settled_by(whole, [*result.answers])[fold_ids]]
        if len(settled):
            tests = self.folds.pool[self.folds.are_held_out_by(settled)]
            together = whole._replace(folds=[WHOLE._replace(test=tests)])
            result.add_answers(settled, partial(together.answers, job=self.job))
        return np.setdiff1d(fold_ids, settled)

    def _are_settled_by(self, whole: SolvedFolds, answers: list[str]) -> Any:
        """Return for each fold whether its answers are provably those of the whole data."""
        formulation, folds = whole.formulation, self.folds
        if formulation.is_balanced or "probabilities" in answers or not _fixes_biases(whole):
            return np.zeros(len(folds), bool)
        is_support = np.zeros(len(formulation.sample_weight))
        is_support[formulation.problems.rows] = whole.solutions.coef.any(axis=(0, 1))
        are_settled = folds.sum_changed(is_support) == 0
        if formulation.labels is not None and len(whole.problems) == 1 and answers == ["winners"]:
            # Of two classes, a row that is misclassified stays so when it alone is left out.
            (alone,) = (folds.single_rows >= 0).nonzero()
            rows = folds.single_rows[alone]
            values = whole.decisions(np.zeros_like(rows), rows, self.job)[:, 0]
            are_settled[alone] |= np.where(formulation.labels[rows], values < 0, values > 0)
        return are_settled


def standardised(
    formulation: Formulation, tol_follows_spread: bool
) -> tuple[Formulation, Array, Array]:
    """Return a regression in units taken from its targets, and their centres and scales."""
    problems = formulation.problems
    targets, weight = np.atleast_2d(problems.targets), formulation.sample_weight[problems.rows]
    centres = np.median(targets, axis=1)
    scales = np.array([target_scale(each, weight) for each in targets])
    # A squared loss grows with the targets as ½‖w‖² does, so its costs have no units.
    cost_units = np.ones(len(scales)) if problems.squared else scales
    problems = replace(
        problems,
        target=(targets - centres[:, None]) / scales[:, None],
        bounds=problems.bounds / cost_units[:, None],
        epsilon=problems.epsilons / scales,
        unit=1.0 if tol_follows_spread else problems.units / scales,
    )
    return formulation._replace(problems=problems), centres, scales


def _has_loss(solved: SolvedFolds) -> bool:
    """Return whether any training row may lie beyond its margin or tube.

    Under a plain loss its variable is then at its bound. Under a squared loss it lies |β| / 2C
    beyond, which counts only where that exceeds the tolerance.
    """
    sizes, problems = np.abs(solved.solutions.coef), solved.problems
    limits = problems.bounds
    if problems.squared:
        limits = limits * (2 * solved.gram.settings.tol * problems.units[:, None])
    return bool(((sizes > 0) & (sizes >= limits[..., None, :])).any())


def _fixes_biases(whole: SolvedFolds) -> bool:
    """Return whether every binary model has a free variable, which determines its bias.

    Without one the bias has a range, whose ends depend on rows that are no support vectors.
    """
    sizes, problems = np.abs(whole.solutions.coef), whole.problems
    variants, coef_rows, places = ((sizes > 0) & (sizes < problems.boxes[:, None])).nonzero()
    k = len(problems.class_starts) - 1
    pairs = pair_table(k)[problems.class_starts.searchsorted(places, "right") - 1, coef_rows]
    return len(np.unique(pairs if k > 1 else variants)) == len(problems)
