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

    Each is the dual of csrc/smo/problem.h: minimise ½βᵀKβ − targetᵀβ + ε‖β‖₁ over a box. A
    squared loss trades the box for ½βᵀDβ, where D is 1 / (2·bounds). A variant is one of several
    sets of problems on the same rows, such as a fold or an output.
    """

    # "c_svc", "nu_svc", "epsilon_svr", "nu_svr", "quantile", "one_class" or "svdd".
    formulation: str
    rows: Indices  # of the data, class by class
    class_starts: Indices
    bounds: Array  # the size of each row's box, or a matrix with one such row for each variant
    # Shaped as the bounds, or one vector for all variants. A classifier with targets has its
    # signs here, and its rows are not grouped by class.
    target: Array | None = None
    epsilon: Any = 0.0  # or one for each variant
    nu: float = 0.0
    squared: bool = False  # whether the loss is. The bounds are then the rows' costs
    unit: Any = 1.0  # what the tolerance is relative to, or one for each variant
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
        """Return whether the equality constraint is Σβ = 0."""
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
        """Return the targets in the shape of the bounds."""
        target: Any = self.target
        return (
            target
            if target.shape == self.bounds.shape
            else np.broadcast_to(target, self.bounds.shape)
        )

    @property
    def boxes(self) -> Array:
        """Return the size of each row's box, which under a squared loss is infinite or 0."""
        return np.where(self.bounds > 0, np.inf, 0.0) if self.squared else self.bounds

    @property
    def units(self) -> Array:
        return np.full(self.n_variants, self.unit, float)

    @property
    def epsilons(self) -> Array:
        return np.full(self.n_variants, self.epsilon, float)

    def variant(self, number: int) -> "Problems":
        """Return the problems of one variant alone."""
        arrays = self._arrays("bounds", "target", "folds", "fold_weights")
        parts = {name: array[number] for name, array in arrays.items() if array.ndim == 2}
        parts |= {"epsilon": self.epsilons[number], "unit": self.units[number]}
        quantiles = None if self.quantiles is None else self.quantiles[[number]]
        return replace(self, quantiles=quantiles, **parts)

    def restricted(self, places: Indices) -> "Problems":
        """Return the same problems on `rows[places]` only. The places must be in rising order."""
        arrays = self._arrays("rows", "bounds", "target", "folds", "fold_weights")
        parts = {name: array[..., places] for name, array in arrays.items()}
        return replace(self, class_starts=places.searchsorted(self.class_starts), **parts)

    def _arrays(self, *names: str) -> dict[str, Any]:
        """Return those of the named fields that are not None."""
        fields = vars(self)
        return {name: fields[name] for name in names if fields[name] is not None}


def rows_by_class(
    weight: Array, labels: Indices | None = None, k: int = 1
) -> tuple[Indices, Indices]:
    """Return the rows that have weight, class by class, and where each class starts among them."""
    (rows,) = weight.nonzero()
    if labels is None:
        return rows, np.array([0, len(rows)])
    rows = rows[labels[rows].argsort(kind="stable")]
    return rows, labels[rows].searchsorted(np.arange(k + 1))


def stratified_folds(labels: Indices, weight: Array, random: np.random.RandomState) -> Indices:
    """Return each row's fold for calibration, or −1 if it is never held out.

    That goes for rows without weight, and for a class's only row, which every model needs.
    """
    folds = np.full(len(labels), -1)
    shuffled = random.permutation(np.flatnonzero(weight > 0))
    by_class = shuffled[np.argsort(labels[shuffled], kind="stable")]
    counts = np.bincount(labels[by_class])
    place = np.arange(len(by_class)) - np.repeat(np.cumsum(counts) - counts, counts)
    folds[by_class] = np.where(counts[labels[by_class]] > 1, place % N_FOLDS, -1)
    return folds


def scaled_weights(factor: float | Array, weight: Array) -> Array:
    """Return factor · weight, which is 0 exactly where one of the two is.

    It never underflows to 0, and a weight of 0 at C = ∞ gives 0 and not NaN.
    """
    if (
        type(factor) is float
        and 1e-100 < factor < 1e100
        and 1e-100 < weight.min(initial=1) <= weight.max(initial=1) < 1e100
    ):
        return factor * weight  # the checks below would slow a small fit by a tenth
    is_positive = (weight > 0) & (factor > 0)
    with np.errstate(over="ignore"):
        product = np.multiply(factor, weight, out=np.zeros(weight.shape), where=is_positive)
        if not math.isfinite(product.sum()) and np.isfinite(factor).all():
            raise ValueError(
                f"The weights times {np.max(factor)} (C or a class weight) would overflow "
                "float64. Lower either."
            )
    return np.asarray(np.maximum(product, np.finfo(float).tiny, out=product, where=is_positive))


def spread_of(y: Array, weight: Array) -> float:
    """Return the weighted standard deviation of y, without overflow, and 0 if y is constant."""
    least, most = float(y.min()), float(y.max())
    if least == most:
        return 0.0
    size = max(-least, most)
    scaled = y / size
    share = weight / weight.max()
    total = share.sum()
    scaled -= (share * scaled).sum() / total
    return size * math.sqrt((share * scaled * scaled).sum() / total)


def _upper_median(values: Array) -> float:
    return float(np.partition(values, len(values) // 2)[len(values) // 2])


def ordinary_error(y: Array, weight: Array) -> float:
    """Return ten times the median distance of y from its median, which outliers do not change."""
    y = y[weight > 0]
    distances = np.abs(y - _upper_median(y))
    distances = distances[distances > 0]
    return 10 * _upper_median(distances) if len(distances) else math.inf


def target_scale(y: Array, weight: Array) -> float:
    """Return the spread of the targets, capped so that a few outliers cannot inflate it."""
    spread = spread_of(y, weight) or float(np.abs(y).max()) or 1.0
    return min(spread, ordinary_error(y, weight))


def target_units(targets: Array, weight: Array) -> Array:
    """Return what each row of targets' tolerance is relative to: its scale, up to 1."""
    return np.array([min(target_scale(row, weight), 1.0) for row in np.atleast_2d(targets)])
