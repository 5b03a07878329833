"""Learns a metric by Adam (Kingma and Ba, 2015), on the leave-one-out loss of small batches."""

import math
from collections.abc import Iterator
from dataclasses import dataclass
from itertools import count

import numpy as np

from .. import _core
from .._runtime import Job
from .._types import Array, Indices
from ..kernels.algebra import Kernel
from . import leave_one_out
from .parameterisation import Parameterisation
from .sample import Sample

_BATCH_ROWS = 256
_STEPS_PER_ROOT = 1.25  # of the number of rows
_RATE, _MEAN_DECAY, _SQUARE_DECAY = 0.12, 0.8, 0.99
# The precisions of the normal priors of the parameters that scale a column, and of the finer ones.
_COARSE_PRECISION, _FINE_PRECISION = 2.0, 1.0
_FIRST_RIDGE, _LEAST_RIDGE = 0.2, 1e-5
# In a local batch, a row's chance falls as this power of its rank by distance from the centre.
_LOCALITY = 2
_REFRESH_STEPS = 16  # after which the coordinates that decide what is near are computed again
_AVERAGED_SHARE = 0.3  # of the steps, at the end
_LOCAL_EVERY = 2


@dataclass(frozen=True)
class Learnt:
    """A learnt metric's increments at the start and the logarithms of their change, and a ridge."""

    start: Array
    change: Array
    log_ridge: float

    def increments(self, share: float = 1.0) -> Array:
        """Return the increments with this share of their change from the mean one."""
        mean = self.change[self.start > 0].mean() if self.start.any() else 0.0
        return np.asarray(self.start * np.exp(mean + share * (self.change - mean)))

    @staticmethod
    def mean(parts: list["Learnt"]) -> "Learnt":
        change = np.mean([part.change for part in parts], axis=0)
        return Learnt(parts[0].start, change, float(np.mean([part.log_ridge for part in parts])))


def _first_increments(family: Parameterisation, kernel: str) -> Array:
    """Return the family's start, scaled to a mean distance of 1 between rows."""
    some = family.coordinates(family.start, np.arange(min(len(family.rows), _BATCH_ROWS)))
    power = 2 if kernel == "rbf" else 1
    distances = (np.abs(some - np.roll(some, len(some) // 2, axis=0)) ** power).sum(axis=1)
    return np.asarray(family.start / (distances.mean() or 1.0) ** (1 / power))


class _Learner:
    """The state of Adam. After the family's parameters come the logarithms of ridge and slope."""

    def __init__(
        self, family: Parameterisation, kernel: str, sample: Sample, rows: Indices
    ) -> None:
        self.family, self.kernel, self.rows = family, kernel, family.places_of(rows)
        self.start = _first_increments(family, kernel)
        self.chances = (weight := sample.balanced_weight_of(rows)) / weight.sum()
        targets = sample.target_columns(rows)
        targets -= np.einsum("i,ij->j", self.chances, targets)
        spread = math.sqrt(np.einsum("i,ij,ij->", self.chances, targets, targets)) or 1.0
        self.targets = targets * (math.sqrt(targets.shape[1]) / spread)
        self.first_slope = None
        if sample.n_classes:
            self.first_slope = 1.5 if sample.n_classes == 2 else 10 / math.sqrt(sample.n_classes)
        self.parameters = np.zeros(family.design.shape[1] + 2)
        self.parameters[-2] = math.log(_FIRST_RIDGE)
        self.transposed_design = family.design.T.tocsr()

    def learnt(self, parameters: Array) -> Learnt:
        log_ridge = math.log(math.exp(parameters[-2]) + _LEAST_RIDGE)
        return Learnt(self.start, self.family.design @ parameters[:-2], log_ridge)

    def batches(self, random: np.random.Generator, job: Job) -> Iterator[Indices]:
        """Yield places in `rows`. Every other batch favours the neighbours of one row.

        Rows lie as densely in such a batch as in the whole, which shows the fine patterns.
        """
        n, program = len(self.rows), Kernel(self.kernel, 1.0).program
        while n <= _BATCH_ROWS:
            yield np.arange(n)
        penalties = (1 + np.arange(n) / _BATCH_ROWS) ** _LOCALITY
        for step in count():
            if step % _REFRESH_STEPS == 0:
                increments = self.learnt(self.parameters).increments()
                points = self.family.coordinates(increments, self.rows)
            # The least of these keys are a weighted sample (Efraimidis and Spirakis, 2006).
            keys = random.exponential(size=n) / self.chances
            if step % _LOCAL_EVERY == 0:
                centre, nearness = points[keys.argmin(), None], np.empty(n)
                _core.kernel_matrix(program, centre, points, nearness, job.execution())
                keys[(-nearness).argsort()] *= penalties
            yield np.sort(keys.argpartition(_BATCH_ROWS)[:_BATCH_ROWS])

    def gradient(self, batch: Indices, job: Job) -> Array:
        """Return the gradient of the batch's loss, with its share of the priors'."""
        family, rows, now = self.family, self.rows[batch], self.learnt(self.parameters)
        increments = now.start * np.exp(now.change)
        slope = self.first_slope and self.first_slope * math.exp(self.parameters[-1])
        points, ridge = family.coordinates(increments, rows), math.exp(now.log_ridge)
        found = leave_one_out.gradient(self.kernel, points, self.targets[batch], ridge, slope, job)
        by_logarithms = increments * family.by_increments(found.coordinates, rows)
        coarse, fine = np.split(self.parameters[:-2], [family.n_coarse])
        # The common scale of the columns is free.
        coarse = coarse - coarse.sum() / max(len(coarse), 1)
        prior = np.append(_COARSE_PRECISION * coarse, _FINE_PRECISION * fine)
        by_family = self.transposed_design @ by_logarithms + prior * len(rows) / len(self.rows)
        return np.append(by_family, [found.ridge, found.slope])


def learn_metric(
    family: Parameterisation, kernel: str, sample: Sample, rows: Indices, seed: int, job: Job
) -> Learnt:
    """Return the metric that these rows teach, or the one so far when the job is to stop."""
    learner, unwatched = _Learner(family, kernel, sample, rows), Job(1)
    n_steps = math.ceil(_STEPS_PER_ROOT * math.sqrt(len(rows)))
    mean, square, last = np.zeros_like(learner.parameters), np.zeros_like(learner.parameters), []
    batches = learner.batches(np.random.default_rng(seed), unwatched)
    for step, batch in zip(range(1, n_steps + 1), batches, strict=False):
        if job.seconds_left() <= 0 or job.report(0, 0, math.nan):
            break
        gradient = learner.gradient(batch, unwatched)
        mean += (1 - _MEAN_DECAY) * (gradient - mean)
        square += (1 - _SQUARE_DECAY) * (gradient**2 - square)
        size = np.sqrt(square / (1 - _SQUARE_DECAY**step)) + 1e-8
        rate = _RATE * min(1, 2.1 - 2 * step / n_steps)
        learner.parameters = learner.parameters - rate * mean / (1 - _MEAN_DECAY**step) / size
        if step > (1 - _AVERAGED_SHARE) * n_steps:
            last.append(learner.parameters)
    return learner.learnt(np.mean(last, axis=0) if last else learner.parameters)
