"""The losses by which a few vectors are fitted. Values have a row for each output."""

from dataclasses import dataclass, replace
from typing import Any, NamedTuple, TypeAlias

import numpy as np

from .._types import Array, Indices


class Evaluation(NamedTuple):
    losses: Array  # of each row
    gradient: Array  # by each value
    curvature: Array  # for each row, a mean second derivative over its outputs


@dataclass(frozen=True)
class TubeLoss:
    """Huber's loss of how far each value lies outside its interval, which may be open at one end.

    Without a knee, that is the squared hinge or the squared ε-insensitive loss. A small knee gives
    the plain ε-insensitive loss, and with weights for the two sides the pinball loss.
    """

    lower: Array
    upper: Array
    weight: Array
    knee: Any = np.inf
    share_below: Any = 0.5  # of the weight, for a value below its interval

    def take(self, rows: Indices) -> "TubeLoss":
        parts = {name: getattr(self, name)[..., rows] for name in ("lower", "upper", "weight")}
        return replace(self, **parts)

    def __call__(self, values: Array) -> Evaluation:
        excess = values - values.clip(self.lower, self.upper)
        slope = excess.clip(-self.knee, self.knee)
        weight = 2 * self.weight * np.where(excess < 0, self.share_below, 1 - self.share_below)
        # Beyond the knee, this is the curvature of the least parabola that bounds the loss.
        curvature = np.divide(slope, excess, out=np.zeros(excess.shape), where=excess != 0)
        losses = (weight * slope * (excess - slope / 2)).sum(axis=0)
        return Evaluation(losses, weight * slope, (weight * curvature).mean(axis=0))


@dataclass(frozen=True)
class LogLoss:
    """The log loss of the values' softmax. On few vectors it beats a hinge for each class."""

    targets: Array  # each row's shares of the classes
    weight: Array

    def take(self, rows: Indices) -> "LogLoss":
        return LogLoss(self.targets[:, rows], self.weight[rows])

    def __call__(self, values: Array) -> Evaluation:
        logits = values - values.max(axis=0)
        chances = np.exp(logits)
        chances /= (totals := chances.sum(axis=0))
        losses = np.log(totals) - np.einsum("ij,ij->j", self.targets, logits)
        curvature = (1 - np.einsum("ij,ij->j", chances, chances)) / len(values)
        chances -= self.targets
        return Evaluation(self.weight * losses, self.weight * chances, self.weight * curvature)


Loss: TypeAlias = TubeLoss | LogLoss
