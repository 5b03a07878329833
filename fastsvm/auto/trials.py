"""Fits a candidate model without the held-out rows, and finds its answers for them."""

import math
from collections.abc import Callable
from dataclasses import dataclass
from typing import Any, NamedTuple

import numpy as np
from scipy.special import log_softmax

from .._model.heads import Softmax
from .._runtime import Job
from .._solvers.backend import LOCAL
from .._types import Array, Indices, Matrix
from ..estimators.classifiers import SVC
from ..estimators.linear_classifier import LinearSVC
from ..estimators.linear_regressor import LinearSVR
from ..estimators.regressors import SVR
from ..local.estimators import LocalSVC, LocalSVR
from .calibration import fit_calibration
from .metric import Metric
from .sample import Sample, Split

# With more rows than this, a kernel model is divided into cells of about this size.
_MOST_EXACT_ROWS, _CELL_ROWS = 40_000, 12_000
_TRIAL_TOL = 0.03  # a tighter one makes the same choices, and takes longer
_LOSSES = {
    (True, True): "squared_hinge",
    (True, False): "hinge",
    (False, True): "squared_epsilon_insensitive",
    (False, False): "epsilon_insensitive",
}


class Point(NamedTuple):
    """A candidate. `share` is how much of the learnt metric it takes, or None for the plain one."""

    kernel: str
    share: float | None
    C: float
    gamma: float = 1.0
    is_squared: bool = True


def svm_at(point: Point, sample: Sample, n_rows: int) -> Any:
    """Return the unfitted estimator of a point, for weights with a mean of 1."""
    classifies = sample.n_classes > 0
    options: dict[str, Any] = {"C": point.C, "loss": _LOSSES[classifies, point.is_squared]}
    if classifies:
        options |= {
            "multi_class": "ovr",
            "class_weight": dict(enumerate(sample.class_factors.tolist())),
        }
    else:
        options["epsilon"] = 0.0
    if point.kernel == "linear":
        return (LinearSVC if classifies else LinearSVR)(**options, random_state=0)
    options |= {"kernel": point.kernel, "gamma": point.gamma}
    if n_rows > _MOST_EXACT_ROWS:
        return (LocalSVC if classifies else LocalSVR)(cell_size=_CELL_ROWS, **options)
    return (SVC if classifies else SVR)(**options)


def fitted(svm: Any, rows: Matrix, y: Any, weight: Array, earlier: Any, job: Job) -> Any:
    """Return a fitted copy, which starts from an earlier estimator of its class if one is given."""
    start = earlier._fitted if type(earlier) is type(svm) else None
    return svm._with(_fitted=svm._fit(LOCAL, rows, y, weight, start, job))


def answers(svm: Any, rows: Matrix, job: Job) -> Array:
    """Return a regression's predictions as a column, or each class's margin."""
    values = svm._fitted.model.predict(rows, job)
    is_binary = len(getattr(svm, "classes_", ())) == 2
    return np.asarray(values * [-1.0, 1.0] if is_binary else values)


@dataclass(frozen=True, eq=False)
class Trial:
    """A point's models and metrics, one for each split, and the pooled results of held-out rows.

    A row's loss is its log loss after calibration, or its squared error.
    """

    point: Point
    splits: list[Split]
    svms: list[Any]
    metrics: list[Metric]
    rows: Indices
    weight: Array
    answers: Array
    calibration: Softmax | None
    losses: Array

    @property
    def tests(self) -> list[Indices]:
        return [split.test for split in self.splits]

    def lead_over(self, other: "Trial") -> float:
        """Return how much smaller the loss is than the other's, in paired standard errors."""
        gains, shares = other.losses - self.losses, self.weight / self.weight.sum()
        mean = float((shares * gains).sum())
        error = math.sqrt(np.square(shares * (gains - mean)).sum())
        return mean / error if error else 0.0


def run_trial(
    point: Point,
    metrics: list[Metric],
    encoded: Matrix,
    sample: Sample,
    splits: list[Split],
    earlier: Trial | None,
    job: Job,
) -> Trial:
    """Return a point's trial. Each split's fit starts from that of an earlier trial, if given."""
    svms, found = [], []
    for number, (split, metric) in enumerate(zip(splits, metrics, strict=True)):
        svm = svm_at(point, sample, len(split.train))._with(tol=_TRIAL_TOL)
        train, weight = sample.for_training(split.train)
        training = metric.apply(encoded[train]), sample.y[train], weight
        start = earlier and earlier.svms[number]
        part = job.part(1 / (len(splits) - number))
        svms.append(fitted(svm, *training, start, part))
        found.append(answers(svms[-1], metric.apply(encoded[split.test]), job))
    rows, values = np.concatenate([split.test for split in splits]), np.vstack(found)
    y, weight, calibration = sample.y[rows], sample.weight_of(rows), None
    if sample.n_classes:
        calibration = fit_calibration(values, y, weight, sample.class_shares)
        logits = values / calibration.temperature + calibration.offsets
        losses = -log_softmax(logits, axis=1)[np.arange(len(y)), y]
    else:
        losses = np.square(values[:, 0] - y)
    return Trial(point, splits, svms, metrics, rows, weight, values, calibration, losses)


Judge = Callable[[Trial, Trial], bool]
"""Says whether the first trial is better than the second."""
