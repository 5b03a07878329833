"""Heads: what a model makes of the values of its binary models.

A model's expansion gives each row one value for each binary model. Its head says what those values
mean, and holds all that is needed to turn them into classes, probabilities or predictions. Heads
are derived from a model's stored fields, by `Model.head`, and are not stored themselves.
"""

from dataclasses import dataclass
from typing import Any, TypeAlias

import numpy as np
from scipy.special import expit, softmax

from .._types import Array, Indices
from .pairs import Voting, class_pairs, pair_signs, pair_table


@dataclass(frozen=True, eq=False)
class Sigmoids:
    """Platt's calibration, 1 / (1 + exp(a·value + b)), with an a and a b for each binary model."""

    a: Array
    b: Array

    def __call__(self, values: Array) -> Array:
        return np.asarray(expit(-(self.a * values + self.b)))


@dataclass(frozen=True, eq=False)
class Softmax:
    """The calibration softmax(values / temperature + offsets). An absent class's offset is −∞."""

    temperature: float
    offsets: Array

    def __call__(self, values: Array) -> Array:
        return np.asarray(softmax(values / self.temperature + self.offsets, axis=1))


@dataclass(frozen=True, eq=False)
class Vote:
    """Each pair of classes has a value, and the class that wins the most pairs is predicted.

    `absent` marks the classes that had no weight in the fit. `order` lists the classes as they
    settle tied votes, if that is not their own order.
    """

    classes: Any
    absent: Any
    order: Indices | None = None
    calibration: Sigmoids | None = None

    def output_names(self, count: int) -> list[str]:
        return [f"{a} against {b}" for a, b in self.classes[class_pairs(len(self.classes))]]

    def class_margins(self, values: Array) -> Array:
        """Return each row's margin for each class, which is the least of that class's pairs."""
        k = len(self.classes)
        if k == 2:
            return values * [-1.0, 1.0]
        by_class = zip(pair_table(k), pair_signs(k), strict=True)
        return np.column_stack([(values[:, pairs] * own).min(axis=1) for pairs, own in by_class])

    def voting(self, answer: str) -> Voting:
        """Return the instructions by which the core votes or couples, a few rows at a time."""
        k, sigmoids = len(self.classes), self.calibration
        if answer == "probabilities" and sigmoids is not None:
            return Voting(answer, k, None, sigmoids.a, sigmoids.b, ~self.absent)
        return Voting(answer, k, None if self.order is None else self.order.argsort())


@dataclass(frozen=True, eq=False)
class OneVsRest:
    """Each class has a value, and the highest wins. Two classes share one, positive for the second.

    `absent` marks the classes that had no weight in the fit.
    """

    classes: Any
    absent: Any
    calibration: Any = None  # Sigmoids for two classes, and otherwise Softmax

    def output_names(self, count: int) -> list[str]:
        return [str(name) for name in self.classes[-count:]]

    def class_margins(self, values: Array) -> Array:
        """Return each row's margin for each class against the rest. It may overwrite `values`."""
        return values * [-1.0, 1.0] if len(self.classes) == 2 else self.answer(values, "scores")

    def answer(self, values: Array, answer: str) -> Any:
        """Return the classes' "scores", "winners" or "probabilities". It may overwrite `values`."""
        if len(self.classes) == 2:
            if answer == "probabilities":
                second = self.calibration(values)
                return np.hstack([1 - second, second])
            return values[:, 0] if answer == "scores" else (values[:, 0] > 0).astype(np.intp)
        if self.absent.any():
            # Far from the data, every other score can fall below that of an absent class.
            lowest = values[:, ~self.absent].min(axis=1, keepdims=True)
            values[:, self.absent] = lowest - np.maximum(np.abs(lowest), 1.0)
        if answer == "probabilities":
            return self.calibration(values)
        return values if answer == "scores" else values.argmax(axis=1)


@dataclass(frozen=True, eq=False)
class Labels:
    """Each label has a value, and is on where that is positive.

    `off_and_on` is 0 and 1, in the type that y had.
    """

    off_and_on: Any
    calibration: Any = None  # Sigmoids

    def output_names(self, count: int) -> list[str]:
        return _numbered(count)

    def class_margins(self, values: Array) -> Array:
        """Return each row's margin for each label's being on."""
        return values

    def answer(self, values: Array, answer: str) -> Any:
        """Return the labels' "scores" or "probabilities", or as "winners" which of them are on."""
        if answer == "probabilities":
            return self.calibration(values)
        return values if answer == "scores" else (values > 0).astype(np.intp)


@dataclass(frozen=True, eq=False, kw_only=True)
class Regression:
    """Each target is predicted as centre + scale·value. Either may have an entry for each."""

    centre: Any = 0.0
    scale: Any = 1.0

    def output_names(self, count: int) -> list[str]:
        return _numbered(count)


@dataclass(frozen=True, eq=False, kw_only=True)
class Quantiles(Regression):
    """A regression with a value for each of these `levels`, which are a float or an array."""

    levels: Any

    def output_names(self, count: int) -> list[str]:
        return [str(level) for level in np.atleast_1d(self.levels)]

    @property
    def ranks(self) -> Indices:
        """The place of each level among the rising levels."""
        return np.atleast_1d(self.levels).argsort().argsort()

    def uncrossed(self, values: Array) -> Array:
        """Return each row's values, rearranged to rise with the levels.

        That never raises the loss (Chernozhukov, Fernández-Val and Galichon, 2010).
        """
        return np.sort(values, axis=1)[:, self.ranks]


@dataclass(frozen=True, eq=False)
class Threshold:
    """A row is an inlier if its one value is positive."""

    def output_names(self, count: int) -> list[str]:
        return _numbered(count)


@dataclass(frozen=True, eq=False)
class Sphere(Threshold):
    """A row is an inlier if radius² − ‖φ(x) − centre‖², or 2·value − K(x, x), is positive."""

    radius: float


Head: TypeAlias = Vote | OneVsRest | Labels | Regression | Threshold
CLASSIFIERS = (Vote, OneVsRest, Labels)


def value_factor(head: Head | None) -> float:
    """Return what the expansion's value is multiplied by in the decision function."""
    return 2.0 if isinstance(head, Sphere) else 1.0


def _numbered(count: int) -> list[str]:
    return [str(number) for number in range(count)]
