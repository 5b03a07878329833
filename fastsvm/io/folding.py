"""Restates a model in float64, so that its constants can then be rounded to float32.

A constant with a large offset in it would lose the digits that matter. So an origin is subtracted
from the row first, which float32 does exactly for values near that origin, and the constants are
measured from there. In exact arithmetic the answers stay the same.
"""

import math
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
from .exchange import with_model
from .jumps import edges_in_float32, knots_in_float32

# An offset is folded out if it is this many times what it is added to. A smaller one costs at most
# four of float32's 24 bits, which is not worth a table of origins.
_LARGE = 16.0
# Whether a kernel's median value is this near 1 is judged on so many of the vectors.
_NEAR_ONE, _SAMPLED_VECTORS = 0.7, 32
_EPSILON = float(np.finfo(np.float32).eps)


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


def _origin_of(models: list[Any]) -> Array:
    """Return the origin from which these expansions should measure a row. It is often just 0."""
    if isinstance(model := models[0], LinearModel):
        if model.mean is None:
            return np.zeros(1)
        weights, mean = model.weights[:, model.mean.columns], model.mean.values
        cancels = abs(weights) @ abs(mean) > _LARGE * (1 + abs(weights @ mean + model.intercept))
        return _nearest(model.mean.as_array(model.weights.shape[1]) * cancels.any())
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
            return 0.0, replace(step, edges=edges_in_float32(step.edges))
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


def _composed(first: inputs.Affine, second: inputs.Affine) -> list[inputs.InputStep]:
    """Return one step that does what these two do, or both if the first has a factor of 0."""
    slope = np.divide(first.factor, first.divisor, dtype=float)
    if not np.all(slope):
        return [first, second]
    return [
        inputs.Affine(first.centre + second.centre / slope, slope * second.factor, second.divisor)
    ]


def _in_two_parts(step: inputs.Affine) -> list[inputs.InputStep]:
    """Return steps that subtract a centre's nearest float32 and then, if it matters, the rest."""
    slope, leading = np.divide(step.factor, step.divisor, dtype=float), _nearest(step.centre)
    rest = step.centre - leading
    # A scaler's output is of the order of 1. That of a mere shift may be of any size.
    is_negligible = np.where(slope == 1, rest == 0, np.abs(rest * slope) < _LARGE * _EPSILON)
    if is_negligible.all():
        return [inputs.Affine(leading, slope)]
    return [inputs.Affine(leading), inputs.Affine(rest, slope)]


def _folded_steps(chain: inputs.InputStep, last_origin: Any = 0.0) -> inputs.Chain:
    """Return the steps without offsets, followed by the subtraction of `last_origin`."""
    assert isinstance(chain, inputs.Chain)
    merged: list[inputs.InputStep] = []

    def append(step: inputs.InputStep) -> None:
        # Scaling a value before its centre is subtracted would round it with its offset.
        if merged and isinstance(last := merged[-1], inputs.Affine):
            merged[-1:] = _composed(last, step) if isinstance(step, inputs.Affine) else [last, step]
        else:
            merged.append(step)

    for step in chain.steps:
        origin, step = _without_offset(step, merged[-1] if merged else None)
        if np.any(origin):
            append(inputs.Affine(origin))
        append(step)
    if np.any(last_origin):
        append(inputs.Affine(last_origin))
    steps: list[inputs.InputStep] = []
    for step in merged:
        steps += _in_two_parts(step) if isinstance(step, inputs.Affine) else [step]
    return inputs.Chain(tuple(steps))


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
