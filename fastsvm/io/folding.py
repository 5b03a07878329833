"""Restates a model in float64, so that its constants can then be rounded to float32.

A constant with a large offset in it would lose the digits that matter. So an origin is subtracted
from the row first, which float32 does exactly for values near that origin, and the constants are
measured from there. In exact arithmetic the answers stay the same.
"""

import math
from collections.abc import Iterable
from dataclasses import replace
from typing import Any

import numpy as np
import scipy.sparse as sp

from .._model import inputs
from .._model.heads import Regression
from .._model.kernel import KernelModel, translated
from .._model.linear import LinearModel
from .._model.partition import Partition, fixed_projection
from .._model.resolve import Resolved
from .._types import Array
from .._validation import as_dense, as_matrix
from ..kernels.algebra import LINEAR
from ..kernels.steps import Term, parse
from .edges import edges_in_float32, knots_in_float32
from .exchange import with_model

# An offset is folded out if it is this many times what it is added to. A smaller one costs at most
# four of float32's 24 bits, which is not worth a table of origins.
_LARGE = 16.0
# Whether a kernel's median value is this near 1 is judged on so many of the vectors.
_NEAR_ONE, _SAMPLED_VECTORS = 0.7, 32


@np.errstate(over="ignore")
def _nearest(values: Any) -> Array:
    """Return the nearest numbers of float32. Those beyond its range stay, to be refused later."""
    rounded = np.asarray(values, np.float32).astype(float)
    return np.where(np.isfinite(rounded), rounded, values)


def _origin_between(low: Array, high: Array) -> Array:
    """Return the middle of each range that is far from 0 for its width, and 0 for the others."""
    middle = (low + high) / 2
    is_far = (high > low) & (np.abs(middle) > _LARGE * (high - low))
    return _nearest(np.where(is_far, middle, 0.0))


def _is_linear(model: KernelModel | LinearModel) -> bool:
    return isinstance(model, LinearModel) or (model.kernel == LINEAR and model.radius is None)


def _sees_only_differences(model: KernelModel | LinearModel) -> bool:
    if isinstance(model, LinearModel) or not model.has_formula:
        return False
    terms = [each for each in parse(model.kernel.program) if isinstance(each, Term)]
    return all(term.measure in ("squared_distance", "manhattan_distance") for term in terms)


def _origin_of_hyperplanes(model: LinearModel) -> Array:
    """Return the training mean if the terms of w·x cancel there, and otherwise just 0."""
    if model.mean is None:
        return np.zeros(1)
    weights, mean = model.weights[:, model.mean.columns], model.mean.values
    terms, values = abs(weights) @ abs(mean), weights @ mean + model.intercept
    if (terms < _LARGE * (1 + abs(values))).all():
        return np.zeros(1)
    return _nearest(model.mean.as_array(model.weights.shape[1]))


def _origin_of(models: list[Any]) -> Array:
    """Return the origin from which these expansions should measure a row. It is often just 0."""
    if isinstance(models[0], LinearModel):
        return _origin_of_hyperplanes(models[0])
    blocks = [each.support_vectors for each in models if len(each.support)]
    if not blocks or not all(_is_linear(each) or _sees_only_differences(each) for each in models):
        return np.zeros(1)
    if not sp.issparse(blocks[0]):
        vectors = np.vstack(blocks)
        return _origin_between(vectors.min(axis=0), vectors.max(axis=0))
    entries = sp.vstack([*map(sp.csr_array, blocks)])
    low, high = (x.toarray().ravel() for x in (entries.min(axis=0), entries.max(axis=0)))
    return _origin_between(low, high)


def _measured_from(model: Any, origin: Array) -> Any:
    """Return the expansion of the rows less `origin`. Exports read a linear one by its weights."""
    if not origin.any():
        return model
    if _is_linear(model):
        return replace(model, intercept=model.intercept + model.weights @ origin)
    return model.edited("support_vectors", translated(model.support_vectors, -origin))


def _partition_from(partition: Partition, origin: Array) -> Partition:
    """Return the partition of the rows less `origin`."""
    if not origin.any():
        return partition
    point, scores = as_dense(partition.metric.coordinates(origin[None])), partition.scores
    shifts = scores.weights @ point[0] + scores.slopes * fixed_projection(point)
    return replace(partition, scores=replace(scores, intercepts=scores.intercepts + shifts))


def _folded_svm(svm: Resolved) -> tuple[Array, Resolved]:
    """Return an origin, and the SVM of the rows less that origin."""
    local, centre = svm.local, _nearest(svm.target_centre)
    sees_directions = local is not None and local.partition.metric.normalizes
    origin = np.zeros(1) if sees_directions else _origin_of(svm.expansions)

    def moved(model: Any) -> Any:
        model = _measured_from(model, origin)
        if not isinstance(svm.head, Regression):
            return model
        remainder = (svm.target_centre - centre) / svm.target_scale
        return replace(model, intercept=model.intercept + remainder)

    if local is None:
        whole = moved(svm.model)
    else:
        cells = [replace(cell, model=moved(cell.model)) for cell in local.cells]
        whole = replace(local, cells=cells, partition=_partition_from(local.partition, origin))
    return origin, replace(svm, estimator=with_model(svm, whole), target_centre=centre)


def _without_offset(step: inputs.InputStep, previous: Any) -> tuple[Any, inputs.InputStep]:
    """Return an origin, and the step that does the same to the rows less that origin."""
    match step:
        case inputs.Branches():
            return 0.0, inputs.Branches(tuple(map(_folded_steps, step.branches)))
        case inputs.Bins():
            return 0.0, replace(step, edges=edges_in_float32(step))
        case inputs.PiecewiseLinear():
            # float32 would lose a reach, and without one a row on an end still gets its height.
            knots = knots_in_float32(step)
            origin = _origin_between(knots[0], knots[-1])
            return origin, inputs.PiecewiseLinear(knots - origin, step.heights)
        case inputs.LinearMap():
            return step.centre, replace(step, centre=0.0)
        case inputs.KernelMap():
            origin = _origin_of([step.model])
            return origin, inputs.KernelMap(_measured_from(step.model, origin))
        case inputs.Waves() if isinstance(previous, inputs.Impute):
            # Waves do not know where their rows lie, but the values that fill gaps show it.
            origin = _nearest(np.nan_to_num(previous.values))
            phases = (step.phases + origin @ step.frequencies) % (2 * np.pi)
            return origin, replace(step, phases=phases)
    return 0.0, step


def _slope(step: inputs.Affine) -> Any:
    return np.divide(step.factor, step.divisor, dtype=float)


def _merged(steps: Iterable[inputs.InputStep]) -> list[inputs.InputStep]:
    """Return the steps with each run of affine ones as one, which subtracts before it scales."""
    merged: list[inputs.InputStep] = []
    for step in steps:
        last = merged[-1] if merged else None
        if isinstance(last, inputs.Affine) and isinstance(step, inputs.Affine):
            slope = _slope(last)
            if np.all(slope):
                merged[-1] = inputs.Affine(last.centre + step.centre / slope, slope * _slope(step))
                continue
        merged.append(step)
    return merged


def _with_nearest_centre(step: inputs.InputStep) -> inputs.InputStep:
    """Return the step, with its centre rounded if it is a scaler whose offsets are all small."""
    if not isinstance(step, inputs.Affine):
        return step
    slope, nearest = _slope(step), _nearest(step.centre)
    # A scaler's output is of the order of 1. That of a mere shift may be of any size.
    is_small = (np.abs(step.centre * slope) < _LARGE) & (slope != 1)
    return replace(step, centre=nearest) if np.all(is_small | (step.centre == nearest)) else step


def _in_two_parts(step: inputs.InputStep) -> list[inputs.InputStep]:
    """Return the step, or two that subtract its centre's nearest float32 and then the rest."""
    if not isinstance(step, inputs.Affine):
        return [step]
    nearest = _nearest(step.centre)
    if np.all(step.centre == nearest):
        return [inputs.Affine(nearest, _slope(step))]
    return [inputs.Affine(nearest), inputs.Affine(step.centre - nearest, _slope(step))]


def _folded_steps(chain: inputs.InputStep, last_origin: Any = 0.0) -> inputs.Chain:
    """Return the steps without offsets, followed by the subtraction of `last_origin`."""
    assert isinstance(chain, inputs.Chain)
    steps: list[inputs.InputStep] = []
    for step in map(_with_nearest_centre, _merged(chain.steps)):
        origin, moved = _without_offset(step, steps[-1] if steps else None)
        steps += [inputs.Affine(origin), moved] if np.any(origin) else [moved]
    if np.any(last_origin):
        steps.append(inputs.Affine(last_origin))
    return inputs.Chain(tuple(part for step in _merged(steps) for part in _in_two_parts(step)))


def near_one(model: KernelModel) -> KernelModel | None:
    """If the kernel is one exponential whose values are mostly near 1, fold that 1 out too.

    Return the model whose intercepts hold the sums of its coefficients, so that an export must
    take expm1 in place of exp. A small γ calls for large coefficients, which would magnify the
    rounding of 1 + a little. For any other kernel, return None.
    """
    if not model.has_formula or model.radius is not None or not len(model.support):
        return None
    term, *others = parse(model.kernel.program)
    if others or not (isinstance(term, Term) and term.is_exponential):
        return None
    vectors = as_matrix(model.support_vectors)
    some = vectors[:: math.ceil(vectors.shape[0] / _SAMPLED_VECTORS)]
    if np.median(model.kernel(some)) < _NEAR_ONE:
        return None
    sums = [math.fsum(model.pair_coef(pair)[1]) for pair in range(model.n_outputs)]
    return replace(model, intercept=model.intercept + sums)


def folded(chain: inputs.Chain, svm: Resolved) -> tuple[inputs.Chain, Resolved]:
    """Return the coded input steps and the SVM behind them, both ready to be rounded to float32."""
    if not svm.expansions:
        return _folded_steps(chain), svm
    origin, svm = _folded_svm(svm)
    return _folded_steps(chain, origin), svm
