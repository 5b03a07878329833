"""Finds the coordinates in which a kernel's rows are divided into cells.

Between nearby points, a kernel falls by about Σⱼ (sⱼ·Δxⱼ)², so sⱼ is the factor that feature j
needs. Each term has its own s, and those of an expression follow from the rules for the derivatives
of sums and products.
"""

import math
from typing import NamedTuple

import numpy as np
from sklearn.utils.extmath import row_norms

from .._model.partition import Metric
from .._types import Array, Indices, Matrix
from .._validation import take_columns
from ..kernels.algebra import Kernel, embed, kernel_diagonal, terms_of
from ..kernels.steps import Term, evaluate


class _Decay(NamedTuple):
    """How a part of an expression behaves between nearby points."""

    height: float  # a typical K(x, x)
    scales: Array  # s, for each column that the whole kernel reads


def _sum(first: _Decay, second: _Decay) -> _Decay:
    return _Decay(first.height + second.height, np.hypot(first.scales, second.scales))


def _multiple(part: _Decay, factor: float) -> _Decay:
    return _Decay(factor * part.height, math.sqrt(factor) * part.scales)


def _product(first: _Decay, second: _Decay) -> _Decay:
    left, right = _multiple(first, second.height), _multiple(second, first.height)
    return _Decay(left.height, np.hypot(left.scales, right.scales))


def _term_decay(term: Term, sample: Matrix, columns: Indices) -> _Decay:
    """Return one term's height and scales on the sample. `columns` are the whole kernel's."""
    own = np.array(term.columns) if term.columns else columns
    rows = take_columns(sample, np.unique(own))
    mean_square = float(row_norms(rows, squared=True).mean()) or 1.0
    gamma = np.asarray(term.step.gamma)
    height = 1.0
    if term.measure == "squared_distance":
        own_scales = np.sqrt(gamma)
    elif term.measure == "manhattan_distance":
        own_scales = gamma
    elif term.measure == "chi2_distance":
        # The distance divides Δx² by x + z, for which twice a typical entry stands.
        typical = mean_square / (float(abs(rows).sum()) / rows.shape[0] or 1.0)
        own_scales = np.sqrt(gamma / (2 * typical))
    else:
        # A term of x·z changes only over the length of the rows themselves. Large values do not
        # make it any more local, so they must not outweigh a narrow term beside it.
        diagonal = kernel_diagonal(Kernel.from_program([term.step]), rows)
        height = min(float(np.abs(diagonal).mean()), 1.0)
        own_scales = np.sqrt(height / mean_square)
    scales = np.zeros(len(columns))
    np.hypot.at(scales, columns.searchsorted(own), own_scales)
    return _Decay(height, scales)


def metric_of(kernel: Kernel | None, sample: Matrix) -> Metric:
    """Return the metric that a kernel follows on rows like these. None stands for a callable."""
    if kernel is None:
        return Metric()
    terms = terms_of(kernel)
    normalizes = all(term.measure == "cosine" for term in terms)
    if embed(kernel, sample.shape[1]).sources is None:  # it treats all features alike
        return Metric(normalizes=normalizes)
    columns = np.unique(np.concatenate([term.columns or range(sample.shape[1]) for term in terms]))
    decay = evaluate(
        kernel.program, lambda term: _term_decay(term, sample, columns), _sum, _product, _multiple
    )
    is_used = decay.scales > 0
    if not is_used.any():  # the kernel is constant, so any cells will do
        return Metric()
    scales = decay.scales[is_used] / decay.scales.max()
    return Metric(columns=columns[is_used], scales=scales, normalizes=normalizes)
