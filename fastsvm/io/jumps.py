"""Decides whether an export can follow the input steps whose output jumps, as bins do.

Real rows often lie exactly on a jump, so the last bit of a value decides their answer. The exports
repeat a scaler's float64 arithmetic bit for bit. They cannot do that for float32 arithmetic or for
longer formulas, and a model whose rows depend on those bits is refused.
"""

from dataclasses import dataclass, replace

import numpy as np

from .._model import inputs
from .._types import Array
from .edges import is_continuous, repeats

_IN_FLOAT32 = (
    "An export cannot express bins, quantiles or categories that depend on float32 rounding: rows "
    "lie on their edges, and an export computes in float64. Fit the model on X.astype(float), "
    "with no step that converts to float32."
)
_AFTER_FORMULA = (
    "An export cannot express bins, repeated quantiles or categories after a projection or another "
    "step that it rounds differently ({}): rows lie on their edges, where the last bit decides. "
    "Apply the steps up to there before the model, and export the rest."
)
# These steps often give round numbers, such as ½, which is where even fixed edges lie.
_GIVE_ROUND_NUMBERS = inputs.PiecewiseLinear | inputs.NormalScores | inputs.Normalize


@dataclass(frozen=True)
class Rounding:
    """How the values at some point of a model have been computed, and what jumps they have met."""

    is_computed: bool = False  # and not only copied from the input
    is_float32: bool = False  # whether a scaler was fitted in float32
    inexact_step: inputs.InputStep | None = None  # the last that an export rounds differently
    # Whether rounding the model's input to float32 could move a row across a jump.
    needs_float64: bool = False
    has_exact_jumps: bool = False  # which an export follows even for a value on an edge
    has_inexact_jumps: bool = False
    has_computed_jumps: bool = False  # which only a scaler's own float64 arithmetic can follow

    @property
    def has_only_exact_jumps(self) -> bool:
        """Whether there are jumps, and probes may lie on the edges of all of them."""
        return self.has_exact_jumps and not self.has_inexact_jumps


def rounding_after(step: inputs.InputStep, before: Rounding) -> Rounding:
    """Return the rounding of a step's output. Raise if an export cannot follow one of its jumps."""
    match step:
        case inputs.Chain():
            for each in step.steps:
                before = rounding_after(each, before)
            return before
        case inputs.Branches():
            ends = [rounding_after(branch, before) for branch in step.branches]
            return Rounding(
                is_computed=any(end.is_computed for end in ends),
                is_float32=any(end.is_float32 for end in ends),
                inexact_step=next((end.inexact_step for end in ends if end.inexact_step), None),
                needs_float64=any(end.needs_float64 for end in ends),
                has_exact_jumps=any(end.has_exact_jumps for end in ends),
                has_inexact_jumps=any(end.has_inexact_jumps for end in ends),
                has_computed_jumps=any(end.has_computed_jumps for end in ends),
            )
        case inputs.Select() | inputs.Clip() | inputs.Impute() | inputs.AsText():
            return before
        case inputs.Affine():
            return _after_scaling(step, before)
        case inputs.Monomials() if step.factors.shape[1] <= 2:  # one product has only one order
            return replace(before, is_computed=True)
        case inputs.IsMissing() | inputs.CountWords():
            return _restarted(before)
        case inputs.OneHot() | inputs.Ordinal():
            return _restarted(_at_categories(step, before))
        case inputs.Bins():
            before = replace(before, is_float32=before.is_float32 or _in_float32(step.extremes))
            return _restarted(_at_jumps(before, step.edges, step.are_training_values))
        case inputs.PiecewiseLinear():
            before = _at_knots(step, before)
    return replace(before, is_computed=True, inexact_step=step)


def _restarted(before: Rounding) -> Rounding:
    """Return the rounding of counts or codes, which owe nothing to earlier arithmetic."""
    return replace(before, is_computed=False, is_float32=False, inexact_step=None)


def _after_scaling(step: inputs.Affine, before: Rounding) -> Rounding:
    if not np.any(step.centre) and np.all(np.abs(step.factor) == 1) and np.all(step.divisor == 1):
        return before
    has_float32 = any(np.asarray(field).dtype == np.float32 for field in vars(step).values())
    return replace(before, is_computed=True, is_float32=before.is_float32 or has_float32)


def _at_jumps(before: Rounding, edges: Array, are_training_values: bool) -> Rounding:
    """Return the rounding with these jumps taken into account, or raise."""
    inexact = before.inexact_step
    if inexact and (are_training_values or isinstance(inexact, _GIVE_ROUND_NUMBERS)):
        culprit = inexact.transformer if isinstance(inexact, inputs.Opaque) else inexact
        raise ValueError(_AFTER_FORMULA.format(type(culprit).__name__))
    if before.is_computed and before.is_float32 and not inexact:
        raise ValueError(_IN_FLOAT32)
    return replace(
        before,
        needs_float64=before.needs_float64 or before.is_computed or not _fit_float32(edges),
        has_exact_jumps=before.has_exact_jumps or (inexact is None and edges.size > 0),
        has_inexact_jumps=before.has_inexact_jumps or inexact is not None,
        has_computed_jumps=before.has_computed_jumps or (before.is_computed and inexact is None),
    )


def _at_categories(step: inputs.OneHot | inputs.Ordinal, before: Rounding) -> Rounding:
    """Return the rounding with an encoder's categories taken into account, or raise."""
    # An unknown step before an encoder hands on categories, and not rounded numbers.
    may_round = not isinstance(before.inexact_step, inputs.Opaque)
    if before.is_computed and may_round:
        tables = step.places if isinstance(step, inputs.OneHot) else step.codes
        categories = np.array([key for table in tables for key in table], float)
        before = replace(before, is_float32=before.is_float32 or _in_float32(categories))
    return _at_jumps(before, np.zeros(0), are_training_values=may_round)


def _at_knots(step: inputs.PiecewiseLinear, before: Rounding) -> Rounding:
    """Return the rounding with the jumps at repeated knots taken into account, or raise."""
    knots, ends = step.knots, step.knots[[0, -1]]
    is_repeated = repeats(knots)
    before = replace(before, is_float32=before.is_float32 or _in_float32(ends))
    if step.reach:
        # Normal scores are so steep at the ends that a float32 input would change them.
        is_moved = before.is_computed or not _fit_float32(ends)
        before = replace(before, needs_float64=before.needs_float64 or is_moved)
    if not is_repeated.any():
        return before
    if step.reach and before.is_float32:
        # Where float32 loses the reach, a row on a repeated end gets another height.
        outwards = np.array([[-step.reach], [step.reach]], np.float32)
        if (is_repeated[[0, -1]] & (ends.astype(np.float32) + outwards == ends)).any():
            raise ValueError(_IN_FLOAT32)
    after = _at_jumps(before, knots[1:][is_repeated], are_training_values=True)
    if is_continuous(knots):
        return replace(after, has_computed_jumps=before.has_computed_jumps)
    return after


@np.errstate(over="ignore")
def _fit_float32(values: Array) -> bool:
    return np.array_equal(values.astype(np.float32), values, equal_nan=True)


def _in_float32(values: Array) -> bool:
    """Return whether these training values show that the fit was in float32.

    scikit-learn does not record that. But float64 data fits float32 only if it is as round as
    whole numbers or quarters are.
    """
    finite = values[np.isfinite(values)].astype(float)
    is_round = (finite % 2**-8 == 0) | (np.frexp(finite)[0] % 2**-12 == 0)
    return _fit_float32(finite) and not is_round.all()
