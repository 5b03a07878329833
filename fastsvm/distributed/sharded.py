"""The few steps of an estimator's fit that read X, redone for shards.

All else, from the checks of y to the fitted attributes, is the estimator's own code.
"""

import uuid
from collections.abc import Iterable, Iterator
from functools import cache
from typing import Any

import numpy as np

from .._runtime import Job
from .._solvers.linear import LinearProblem, LinearSolution, LinearState
from .._solvers.routing import Task
from .._solvers.smo import Settings, Solution
from .._types import Array
from ..estimators.kernel_base import KernelSVM
from ..estimators.linear_base import LinearSVM
from ..estimators.offsets import large_offsets
from ..kernels.algebra import LINEAR
from ..kernels.gamma import resolve_gamma
from . import kernel_rounds, linear_rounds
from .shards import Shards


class _KernelSteps:
    def _check_training_data(self, X: Shards) -> Shards:
        return X

    def _resolve_gamma(self: Any, X: Shards, sample_weight: Array, job: Job) -> float:
        if self.gamma != "scale":
            return resolve_gamma(self.gamma, X, sample_weight, job)
        weights, means, variances = X.moments(sample_weight / sample_weight.max()).T
        # Two numbers can stand for a chunk: they have its mean and its variance.
        values = (means - means[0] + np.sqrt(variances) * [[-1], [1]]).reshape(-1, 1)
        gamma = resolve_gamma("scale", values, np.tile(weights, 2), job)
        return gamma / X.shape[1] if values.any() else gamma

    def _without_offsets(self: Any, X: Shards) -> Shards:
        if self._balanced and self._kernel == LINEAR:
            shift = large_offsets(X.extremes())
            if shift is not None:
                self._shift = shift
                X.shift(-shift)
        return X

    def _fingerprint_of(self, data: Shards) -> str:
        """One that matches no other, so that a warm start trusts no old kernel sums."""
        return uuid.uuid4().hex

    def _solve_tasks(
        self: Any,
        data: Shards,
        tasks: Iterable[Task],
        settings: Settings,
        job: Job,
        scale: float = 1.0,
    ) -> Iterator[Solution]:
        return kernel_rounds.solve(data, self._kernel, tasks, settings, job, scale)


class _LinearSteps:
    def _check_training_data(self, X: Shards) -> Shards:
        return X

    def _solve(
        self: Any, X: Shards, tasks: Iterable[tuple[LinearProblem, LinearState]], job: Job
    ) -> Iterator[LinearSolution]:
        settings = self._settings()
        return (linear_rounds.solve(X, *task, settings, job) for task in tasks)


@cache
def _sharded_class(kind: type) -> type:
    steps = _KernelSteps if issubclass(kind, KernelSVM) else _LinearSteps
    return type(kind.__name__, (steps, kind), {})


def sharded_view(estimator: KernelSVM | LinearSVM) -> Any:
    """An estimator that fits on shards, and shares all attributes with the one given."""
    kind: type = type(estimator)
    view: Any = object.__new__(_sharded_class(kind))
    view.__dict__ = estimator.__dict__
    return view
