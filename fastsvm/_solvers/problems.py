"""A batch of kernel problems as arrays, and the scales that their tolerances are relative to."""

import math
from dataclasses import dataclass, replace
from typing import Any

import numpy as np

from .._model.pairs import count_pairs
from .._types import Array, Indices

# As in csrc/batch/calibration.c.
N_FOLDS, FOLD_TOL = 5, 0.05


@dataclass(frozen=True)
class Problems:
    """A problem for each pair of classes in each variant, as csrc/batch/problems.h lays them out.

    Each is the dual of csrc/smo/problem.h: minimise ½βᵀKβ − targetᵀβ + ε‖β‖₁ over a box.
    """

    formulation: (
        str  # "c_svc", "nu_svc", "epsilon_svr", "nu_svr", "quantile", "one_class" or "svdd"
    )
    rows: Indices  # of the data, class by class
    class_starts: Indices
    bounds: Array  # the size of each row's box, with a line for each variant if there are several
    # The same, or one line for all variants. A classifier that has them has no classes.
    target: Array | None = None
    epsilon: Any = 0.0  # or one for each variant
    nu: float = 0.0
    unit: Any = 1.0  # or one for each variant
    quantiles: Array | None = None
    normalize: bool = False
    # For probabilities, shaped as the bounds: each row's fold or −1, and its weight in the sigmoid.
    folds: Indices | None = None
    fold_weights: Array | None = None

    @property
    def regresses(self) -> bool:
        return self.formulation in ("epsilon_svr", "nu_svr", "quantile")

    @property
    def adds_to_zero(self) -> bool:
        return self.formulation not in ("one_class", "svdd")

    @property
    def n_variants(self) -> int:
        return 1 if self.bounds.ndim == 1 else len(self.bounds)

    @property
    def coef_shape(self) -> tuple[int, int, int]:
        return self.n_variants, max(len(self.class_starts) - 2, 1), len(self.rows)

    def __len__(self) -> int:
        return self.n_variants * count_pairs(len(self.class_starts) - 1)

    @property
    def targets(self) -> Any:
        target: Any = self.target
        return (
            target
            if target.shape == self.bounds.shape
            else np.broadcast_to(target, self.bounds.shape)
        )

    @property
    def units(self) -> Array:
        return np.full(self.n_variants, self.unit, float)

    @property
    def epsilons(self) -> Array:
        return np.full(self.n_variants, self.epsilon, float)

    def variant(self, number: int) -> "Problems":
        """That one alone."""
        names = "bounds", "target", "folds", "fold_weights"
        parts = {n: v[number] for n in names if np.ndim(v := getattr(self, n)) == 2}
        quantiles = None if self.quantiles is None else self.quantiles[[number]]
        parts |= {"epsilon": self.epsilons[number], "unit": self.units[number]}
        return replace(self, quantiles=quantiles, **parts)

    def restricted(self, places: Indices) -> "Problems":
        """The same problems on the rows at some of their places, which rise."""
        names = "rows", "bounds", "target", "folds", "fold_weights"
        parts = {n: v[..., places] for n in names if (v := getattr(self, n)) is not None}
        return replace(self, class_starts=places.searchsorted(self.class_starts), **parts)


def rows_by_class(
    weight: Array, labels: Indices | None = None, k: int = 1
) -> tuple[Indices, Indices]:
    """The rows that have weight, class by class, and where each class starts among them."""
    (rows,) = weight.nonzero()
    if labels is None:
        return rows, np.array([0, len(rows)])
    rows = rows[labels[rows].argsort(kind="stable")]
    return rows, labels[rows].searchsorted(np.arange(k + 1))


def stratified_folds(labels: Indices, weight: Array, random: np.random.RandomState) -> Indices:
    """Each row's fold, or −1. A class's only row is never held out: no model would know it."""
    folds = np.full(len(labels), -1)
    shuffled = random.permutation(np.flatnonzero(weight > 0))
    by_class = shuffled[np.argsort(labels[shuffled], kind="stable")]
    counts = np.bincount(labels[by_class])
    place = np.arange(len(by_class)) - np.repeat(np.cumsum(counts) - counts, counts)
    folds[by_class] = np.where(counts[labels[by_class]] > 1, place % N_FOLDS, -1)
    return folds


def scaled_weights(factor: float | Array, weight: Array) -> Array:
    """The product, which is 0 just where either part is: never by underflow, nor NaN at C = ∞."""
    if (
        type(factor) is float
        and 1e-100 < factor < 1e100
        and 1e-100 < weight.min(initial=1) <= weight.max(initial=1) < 1e100
    ):
        return factor * weight  # the checks below would slow a small fit by a tenth
    counts = (weight > 0) & (factor > 0)
    with np.errstate(over="ignore"):
        product = np.multiply(factor, weight, out=np.zeros(weight.shape), where=counts)
        if not math.isfinite(product.sum()) and np.isfinite(factor).all():
            raise ValueError(
                f"The weights times {np.max(factor)} (C or a class weight) would overflow "
                "float64. Lower either."
            )
    return np.asarray(np.maximum(product, np.finfo(float).tiny, out=product, where=counts))


def spread_of(y: Array, weight: Array) -> float:
    """The weighted standard deviation, at any scale of y, and exactly 0 if y is constant."""
    least, most = float(y.min()), float(y.max())
    if least == most:
        return 0.0
    size, share = max(-least, most), weight / weight.max()
    scaled, total = y / size, share.sum()
    scaled -= (share * scaled).sum() / total
    return size * math.sqrt((share * scaled * scaled).sum() / total)


def _upper_median(values: Array) -> float:
    return float(np.partition(values, len(values) // 2)[len(values) // 2])


def ordinary_error(y: Array, weight: Array) -> float:
    """Ten times the median distance of y from its median. A few wild targets do not change it."""
    y = y[weight > 0]
    distances = np.abs(y - _upper_median(y))
    distances = distances[distances > 0]
    return 10 * _upper_median(distances) if len(distances) else math.inf


def target_scale(y: Array, weight: Array) -> float:
    """The spread of the ordinary targets. A tolerance is relative to it where it is below 1."""
    spread = spread_of(y, weight) or float(np.abs(y).max()) or 1.0
    return min(spread, ordinary_error(y, weight))


def target_units(targets: Array, weight: Array) -> Array:
    """What the tolerance of each line of targets is relative to."""
    return np.array([min(target_scale(line, weight), 1.0) for line in np.atleast_2d(targets)])
