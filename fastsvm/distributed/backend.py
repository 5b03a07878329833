"""The few steps of a fit that read X, for shards. All else is the estimator's own code."""

import uuid
from functools import partial
from typing import Any

import numpy as np

from .._runtime import Job
from .._solvers.backend import Backend
from .._solvers.grams import Gram
from .._solvers.offsets import large_offsets
from .._types import Array
from .._validation import Features, as_dense
from ..kernels.gamma import resolve_gamma, scale_gamma
from . import cells, kernel_rounds, linear_rounds
from .shards import Shards


def _resolve_gamma(gamma: Any, X: Shards, weight: Array, job: Job, kernel: str) -> Any:
    """Return the value of a `gamma` parameter, with "scale" from the chunks' moments."""
    if not (isinstance(gamma, str) and gamma == "scale"):
        return resolve_gamma(gamma, X, weight, job, kernel)
    weights, means, variances, densities = X.moments(weight / weight.max()).T
    average = partial(np.average, weights=weights)
    offsets = means - means[0]  # exactly 0 if X is constant
    variance = float(average(variances + (offsets - average(offsets)) ** 2))
    return scale_gamma(kernel, X.shape[1], variance, lambda: (average(means), average(densities)))


def _column_means(X: Shards, weight: Array) -> Array:
    """Return the weighted mean of the rows, as the sum of one group that holds them all."""
    no_rows, one_group = np.empty(0, np.intp), np.zeros(len(X), np.int8)
    return as_dense(X.take_and_pool(no_rows, one_group, weight / weight.sum(), 1)).ravel()


def dask_backend(features: Features) -> Backend:
    """Return the backend for an X that is Shards, whose features have been checked."""
    return Backend(
        read=lambda estimator, X: (X, features),
        resolve_gamma=_resolve_gamma,
        large_offsets=lambda X: large_offsets(X.column_ranges()),
        shifted=Shards.shifted,
        column_means=_column_means,
        digest=lambda X: uuid.uuid4().hex,  # so that a warm start trusts no old kernel sums
        shared_gram=lambda X, kernel, n_outputs, settings, job: Gram(X, kernel, settings),
        solve=kernel_rounds.solve,
        solve_linear=linear_rounds.solve,
        cells_of=cells.cells_of,
        map_cells=cells.map_cells,
    )
