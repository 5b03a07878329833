"""Each kind of kernel SVM as the one dual problem of csrc/smo/problem.h."""

import math
from dataclasses import dataclass

import numpy as np

from .._types import Array, Indices


@dataclass(frozen=True)
class DualProblem:
    """Minimise ½βᵀKβ − targetᵀβ + ε‖β‖₁ over lower ≤ β ≤ upper, on some rows of the data.

    `totals` is what the positive and the negative variables must each add up to, in
    size. Where it is None, they need only cancel.
    """

    rows: Indices
    target: Array
    lower: Array
    upper: Array
    epsilon: float = 0.0
    totals: tuple[float, float] | None = None
    coupling: str = "any_pair"
    budget: float = math.inf
    unit: float = 1.0
    bias_at_top: bool = False


def scaled_weights(factor: float | Array, weight: Array) -> Array:
    """The product, which is 0 just where either part is: never by underflow, nor NaN."""
    counts = (weight > 0) & (factor > 0)
    with np.errstate(over="ignore"):
        product = np.multiply(factor, weight, out=np.zeros(len(weight)), where=counts)
        if not np.isfinite(product.sum()) and np.isfinite(factor).all():
            raise ValueError(
                f"The weights times {np.max(factor)} (C or a class weight) would overflow "
                "float64. Lower either."
            )
    return np.asarray(np.maximum(product, np.finfo(float).tiny, out=product, where=counts))


def row_bounds(C: float, weight: Array) -> Array:
    """C times each weight. A row without weight has no room, even at C = ∞."""
    return scaled_weights(float(C), weight)


def c_classification(rows: Indices, signs: Array, bound: Array) -> DualProblem:
    return DualProblem(
        rows, signs, np.where(signs < 0, -bound, 0.0), np.where(signs > 0, bound, 0.0)
    )


def nu_classification(rows: Indices, signs: Array, weight: Array, nu: float) -> DualProblem:
    """Solved at this scale, and then divided by its margin."""
    half = nu * float(weight.sum()) / 2
    box = c_classification(rows, signs, weight)
    return DualProblem(
        rows,
        np.zeros(len(rows)),
        box.lower,
        box.upper,
        totals=(half, half),
        coupling="norm_fixed",
        unit=0.0,
    )


def spread_of(y: Array, weight: Array) -> float:
    """The weighted standard deviation, at any scale of y, and exactly 0 if y is constant."""
    if y.min() == y.max():
        return 0.0
    size = float(np.abs(y).max())
    scaled, share = y / size, weight / weight.max()
    mean = np.average(scaled, weights=share)
    return size * math.sqrt(np.average((scaled - mean) ** 2, weights=share))


def target_unit(y: Array, weight: Array) -> float:
    """The spread of y, which a tolerance must be relative to if it is below 1."""
    return min(spread_of(y, weight) or float(np.abs(y).max()) or 1.0, 1.0)


def epsilon_regression(
    rows: Indices, y: Array, weight: Array, C: float, epsilon: float
) -> DualProblem:
    bound = row_bounds(C, weight)
    return DualProblem(rows, y, -bound, bound, epsilon, unit=target_unit(y, weight))


def nu_regression(rows: Indices, y: Array, weight: Array, C: float, nu: float) -> DualProblem:
    bound = row_bounds(C, weight)
    return DualProblem(
        rows,
        y,
        -bound,
        bound,
        coupling="norm_bounded",
        budget=C * nu * float(weight.sum()),
        unit=target_unit(y, weight),
    )


def one_class(rows: Indices, weight: Array, nu: float) -> DualProblem:
    zeros = np.zeros(len(rows))
    totals = (nu * float(weight.sum()), 0.0)
    return DualProblem(rows, zeros, zeros, weight, totals=totals, unit=0.0, bias_at_top=True)
