"""How large a regression's errors are, as a function of the row.

The logarithm of the typical error is a sum of piecewise linear functions: of the prediction, and of
the coordinates that vary most. Conformal intervals of errors in units of that size then follow the
noise (Lei et al., 2018, section 5.2).
"""

from dataclasses import dataclass
from typing import Annotated

import numpy as np

from .. import _core
from .._model.conformal import error_fields, intervals
from .._runtime import Job
from .._state.fields import Sizes, floats, integers, require, within
from .._state.values import Value
from .._types import Array, Indices, Matrix
from .._validation import as_dense, take_columns
from ..kernels.matrices import product, row_products
from .metric import Warps, padded_knots
from .sample import Sample, Split
from .trials import Trial, run_trial

_MOST_COLUMNS = 12
_KNOT_SHARES = np.array([0.02, 0.1, 0.25, 0.42, 0.58, 0.75, 0.9, 0.98])
# The prior standard deviation of a change from knot to knot, for the prediction and for a column.
_PREDICTION_PRIOR, _COLUMN_PRIOR = 0.5, 0.12
# An error counts as at most this many times its typical size, which keeps the iteration stable.
_LARGEST_RATIO, _ITERATIONS = 4.0, 12
_MOST_ROWS = 8000


def _predictors(predicted: Array, coordinates: Matrix, columns: Indices) -> Array:
    return np.column_stack([predicted, as_dense(take_columns(coordinates, columns))])


def _sizes(warps: Warps, predictors: Array) -> Array:
    return np.asarray(np.exp(warps.apply(predictors).sum(axis=1)))


@dataclass(frozen=True, eq=False, kw_only=True)
class Noise(Value):
    """The terms of the errors' typical size, and the table of held-out errors in those units."""

    columns: Annotated[Indices, integers("noise columns")]
    warps: Warps
    errors: Annotated[Array, floats("held-out rows", 1)]
    error_weights: Annotated[Array, floats("held-out rows", 1)]

    def intervals(self, predicted: Array, coordinates: Matrix, level: float) -> Array:
        """Return the lower and the upper end for each row."""
        sizes = _sizes(self.warps, _predictors(predicted, coordinates, self.columns))
        ends = intervals(np.zeros(1), self.errors, self.error_weights, level)
        return np.asarray(predicted[:, None] + sizes[:, None] * ends)

    def check(self, sizes: Sizes) -> None:
        super().check({"encoded columns": len(self.columns) + 1})
        require(within(self.columns, sizes["coordinates"]), "the noise has an unknown column")


def _fit_warps(predictors: Array, errors: Array, weight: Array, job: Job) -> Warps:
    """Return the terms of a gamma regression of absolute errors, by Fisher scoring."""
    (n, width), count = predictors.shape, len(_KNOT_SHARES)
    quantiles = np.quantile(predictors, _KNOT_SHARES, axis=0)
    knots = padded_knots([np.unique(column) for column in quantiles.T], count)
    ramps = ((predictors[:, None] - knots[:-1]) / np.diff(knots, axis=0)).clip(0, 1)
    design = np.column_stack([np.ones(n), ramps.reshape(n, -1)])
    priors = np.tile(np.append(_PREDICTION_PRIOR, np.full(width - 1, _COLUMN_PRIOR)), count - 1)
    precisions = np.append(0.0, priors**-2)
    weighted = np.ascontiguousarray(design.T * weight)
    inverse = np.empty((len(precisions),) * 2)
    information = product(weighted, design, job) + np.diag(precisions)
    _core.invert(information, inverse, job.execution())
    terms = np.zeros((1, len(precisions)))
    terms[0, 0] = np.log(np.average(errors, weights=weight) or 1.0)
    for _ in range(_ITERATIONS):
        ratios = (errors / np.exp(row_products(terms, design, job))).clip(max=_LARGEST_RATIO)
        terms += product(row_products(ratios - 1, weighted, job) - precisions * terms, inverse, job)
    heights = np.vstack([np.zeros(width), terms[0, 1:].reshape(-1, width).cumsum(axis=0)])
    heights[:, 0] += terms[0, 0]
    return Warps(columns=np.arange(width), knots=knots, heights=heights)


def fit_noise(
    best: Trial, coordinates: Matrix, spreads: Array, encoded: Matrix, sample: Sample, job: Job
) -> Noise:
    """Return the noise of the model that a trial has chosen, which sees these coordinates.

    The held-out rows are too few to show where the noise is, so they only set its scale. Its shape
    comes from the errors of two quick models, each on the half of the rows that it did not see.
    """
    rows = np.concatenate(best.splits[0])[:_MOST_ROWS]
    halves = [Split(rows[0::2], rows[1::2]), Split(rows[1::2], rows[0::2])]
    quick = run_trial(best.point, best.metrics[:1] * 2, encoded, sample, halves, None, job)
    columns = np.sort((-spreads).argsort(kind="stable")[:_MOST_COLUMNS])
    known, held = (_predictors(t.answers, coordinates[t.rows], columns) for t in (quick, best))

    def without(test: Indices) -> Warps:
        kept = ~np.isin(quick.rows, test)
        kept |= not kept.any()  # one row, or one group, cannot be held out
        return _fit_warps(known[kept], np.sqrt(quick.losses[kept]), quick.weight[kept], job)

    sizes = np.empty(len(best.rows))
    for test in best.tests:
        is_own = np.isin(best.rows, test)
        sizes[is_own] = _sizes(without(test), held[is_own])
    table = error_fields(np.sqrt(best.losses) / sizes, np.zeros(len(sizes)), best.weight)
    return Noise(columns=columns, warps=without(rows[:0]), **table)
