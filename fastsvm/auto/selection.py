"""Chooses the kernel, the metric, the loss, C and γ, by their results on held-out rows."""

import math
from collections.abc import Callable, Iterator
from functools import partial

import numpy as np
from sklearn.utils.extmath import row_norms

from .._runtime import Job, thread_count
from .._solvers.threads import run_in_threads
from .._types import Matrix
from .._validation import as_dense
from .encoding import Encoding
from .learning import Learnt, learn_metric
from .metric import Metric, plain_metric
from .parameterisation import MOST_INDICATORS, Parameterisation
from .sample import Sample, Split
from .trials import Judge, Point, Trial, run_trial

_LEARNT_KERNELS = ("laplacian", "rbf")
# With more numeric columns than the first figure, no metric is learnt. From the second on, or with
# fewer rows than the third for each, the plain metric is tried as well.
_MOST_LEARNT_COLUMNS, _MANY_COLUMNS, _FEW_ROWS_A_COLUMN = 1000, 100, 20
# The most rows that teach a metric, that train a candidate, and that score it.
_MOST_TEACHING_ROWS, _MOST_TRAINING_ROWS, _MOST_SCORED_ROWS = 20_000, 5000, 4000
_C_FACTOR, _GAMMA_FACTOR, _SHARE_STEP, _MOST_MOVES = 3.0, 2.0, 0.5, 8

Move = Callable[[Point], Point | None]


def _scaled(name: str, factor: float, point: Point) -> Point | None:
    if name == "C":
        return point._replace(C=point.C * factor)
    # A small γ acts as a linear kernel at C·γ (Keerthi and Lin, 2003), which stays as it is.
    moved = point._replace(C=point.C / factor, gamma=point.gamma * factor)
    return None if point.kernel == "linear" else moved


def _less_learnt(point: Point) -> Point | None:
    return point._replace(share=point.share - _SHARE_STEP) if point.share else None


# The lines of the descent, each with its directions.
_ALONG_SHARE: list[Move] = [_less_learnt]
_ALONG_C: list[Move] = [partial(_scaled, "C", _C_FACTOR**power) for power in (1, -1)]
_ALONG_GAMMA: list[Move] = [partial(_scaled, "gamma", _GAMMA_FACTOR**power) for power in (-1, 1)]


class Selection:
    """The candidates of one table. Each split has metrics that never saw its held-out rows."""

    def __init__(
        self, encoding: Encoding, encoded: Matrix, sample: Sample, random: np.random.Generator
    ) -> None:
        self.encoded, self.sample, self.splits = encoded, sample, sample.splits(random)
        self._small = [
            Split(
                sample.thinned(train, _MOST_TRAINING_ROWS), sample.thinned(test, _MOST_SCORED_ROWS)
            )
            for train, test in self.splits
        ]
        self._encoding, self._seed = encoding, int(random.integers(2**32))
        self._learnt: dict[str, list[Learnt]] = {}

    def _learn(self, job: Job) -> Iterator[Point]:
        """Learn a metric for each kernel and split, and yield the first point of each kernel."""
        teachers = [self.sample.thinned(split.train, _MOST_TEACHING_ROWS) for split in self.splits]
        # Where there are several splits, the rows are so few that these are all of them.
        rows = np.concatenate([teachers[0], self._small[0].test])
        self._family = Parameterisation(self._encoding, self.encoded, rows)
        tasks = [
            partial(learn_metric, self._family, kernel, self.sample, own, self._seed + number)
            for kernel in _LEARNT_KERNELS
            for number, own in enumerate(teachers)
        ]
        at_once = min(thread_count(job.n_jobs), len(tasks))
        found = iter(run_in_threads(tasks, [1.0] * len(tasks), at_once, job))
        for kernel in _LEARNT_KERNELS:
            self._learnt[kernel] = [next(found) for _ in teachers]
            yield Point(kernel, 1.0, 0.5 / math.exp(Learnt.mean(self._learnt[kernel]).log_ridge))

    def _plain_points(self, n_numbers: int) -> Iterator[Point]:
        self._plain = plain_metric(self.encoded[self.sample.rows], n_numbers)
        rows = self._plain.apply(self.encoded[self._small[0].train])
        mean_square = float(row_norms(rows, squared=True).mean())
        variance = mean_square - float(np.square(rows.mean(axis=0)).sum())
        yield Point("linear", None, 1 / (mean_square or 1.0))
        yield Point("rbf", None, _C_FACTOR, 1 / (variance if variance > 0 else 1.0))

    def _has_many_indicators(self) -> bool:
        """Return whether there are words, or more categories than a learnt metric weighs."""
        n_indicators = self.encoded.shape[1] - self._encoding.n_numbers
        return n_indicators > MOST_INDICATORS or bool(self._encoding.preparation.vocabularies)

    def starts(self, has_sparse_numbers: bool, job: Job) -> list[Point]:
        """Return a first point for each kernel and metric that suits the table."""
        n_numbers = self._encoding.n_numbers
        can_learn = n_numbers <= _MOST_LEARNT_COLUMNS and not has_sparse_numbers
        is_wide = n_numbers >= min(_MANY_COLUMNS, len(self.sample.rows) / _FEW_ROWS_A_COLUMN)
        points = [*self._learn(job)] if can_learn else []
        if is_wide or not can_learn or self._has_many_indicators():
            points += self._plain_points(0 if has_sparse_numbers else n_numbers)
        return points

    def metric(self, point: Point, split: int | None = None) -> Metric:
        """Return a point's metric in one split, or the mean of all splits'."""
        if point.share is None:
            return self._plain
        parts = self._learnt[point.kernel]
        learnt = Learnt.mean(parts) if split is None else parts[split]
        return self._family.metric(learnt.increments(point.share))

    def _trial(self, point: Point, splits: list[Split], earlier: Trial | None, job: Job) -> Trial:
        metrics = [self.metric(point, number) for number in range(len(splits))]
        return run_trial(point, metrics, self.encoded, self.sample, splits, earlier, job)

    def _descend(self, origin: Trial, directions: list[Move], judge: Judge, job: Job) -> Trial:
        """Return the last trial that was better, in the first direction in which any was."""
        best = origin
        for move in directions:
            for _ in range(_MOST_MOVES):
                if (point := move(best.point)) is None or job.seconds_left() <= 0:
                    break
                if not judge(trial := self._trial(point, self._small, best, job), best):
                    break
                best = trial
            if best is not origin:
                break
        return best

    def _with_plain_loss(self, best: Trial, judge: Judge, job: Job) -> Trial:
        """Return the better of a trial and that of the plain loss, whose C suits its β."""
        if best.point.kernel == "linear" or job.seconds_left() <= 0:
            return best
        sizes = np.abs(as_dense(best.svms[0].dual_coef_))
        if not sizes.any():
            return best
        point = best.point._replace(C=2 * float(sizes[sizes > 0].mean()), is_squared=False)
        trial = self._trial(point, self._small, best, job)
        return trial if judge(trial, best) else best

    def best(self, starts: list[Point], judge: Judge, job: Job) -> Trial:
        """Return the best trial that a descent from the best of these starts finds."""
        best = None
        for point in starts:
            if best is not None and job.seconds_left() <= 0:
                break
            trial = self._trial(point, self._small, None, job)
            if point.share is None:  # learning suggests a C, and here it is only a guess
                trial = self._descend(trial, _ALONG_C, judge, job)
            best = trial if best is None or judge(trial, best) else best
        assert best is not None
        is_plain = best.point.share is None
        for line in [_ALONG_GAMMA] if is_plain else [_ALONG_SHARE, _ALONG_C, _ALONG_GAMMA]:
            best = self._descend(best, line, judge, job)
        return self._with_plain_loss(best, judge, job)

    def in_full(self, best: Trial, job: Job) -> Trial:
        """Return the trial with all the rows that its splits do not hold out.

        More rows make a model surer and more accurate, which its calibration must show.
        """
        (train, held), (some, test) = self.splits[0], self._small[0]
        if len(some) == len(train):
            return best
        split = Split(np.append(train, held[~np.isin(held, test)]), test)
        return self._trial(best.point, [split], None, job)
