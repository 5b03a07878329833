"""Makes the class scores of a local model comparable from one cell to another.

A cell's decision values say little beyond the cell. Wherever a class is rare they lie near −1, be
its share a tenth or a millionth, and only their small differences rank the rows. So a row's
evidence for a class is the sum of two parts:

- the log odds of the class in the row's cell, and
- the row's margin for the class, in standard deviations from the mean of the cell.

That is the form which the row's log odds would have if the margins were normal, and the class's
mean lay one deviation above the rest. The evidence is then mapped to the side of 0 that the cell's
own prediction names, so no prediction changes.
"""

from collections.abc import Sequence
from dataclasses import dataclass
from typing import Annotated

import numpy as np
from scipy.special import logit

from .._state.fields import floats
from .._state.values import Value
from .._types import Array

_LEAST_SHARE = 1e-12  # keeps the log odds finite for a class that has no weight anywhere
_LEAST_DEVIATION = 1e-9  # margins that differ by less are constant up to rounding


@dataclass(frozen=True, eq=False, kw_only=True)
class ClassStatistics(Value):
    """For each of a cell's own classes: its share of the weight, and how its margin is spread."""

    shares: Annotated[Array, floats("classes")]
    means: Annotated[Array, floats("classes")]
    deviations: Annotated[Array, floats("classes")]

    def standardized(self, margins: Array) -> Array:
        """Return margins in standard deviations from their mean, and 0 for those that are fixed."""
        varies = self.deviations > _LEAST_DEVIATION
        return (margins - self.means) / np.where(varies, self.deviations, np.inf)


def prior_strengths(shares: Sequence[Array], sizes: Array, priors: Array) -> Array:
    """Return, for each class, how many rows of a cell its overall share is worth.

    That is many if the cells' shares differ by no more than chance, and as few as one if the class
    keeps to some cells. It is the moment estimate for a beta-binomial distribution.
    """
    variances = (priors * (1 - priors)).clip(min=_LEAST_SHARE)
    chi_squared = (sizes[:, None] * (np.array(shares) - priors) ** 2).sum(axis=0) / variances
    by_chance = len(sizes) - 1
    if_pure = sizes.sum() - (sizes**2).sum() / sizes.sum()  # if no cell mixed the class with others
    correlations = (chi_squared - by_chance) / max(if_pure - by_chance, 1.0)
    return np.asarray(1 / correlations.clip(_LEAST_SHARE, 0.5) - 1)


def log_odds(shares: Array) -> Array:
    """Return the part of the evidence that the classes' shares of a cell give."""
    return np.asarray(logit(shares.clip(_LEAST_SHARE, 1 - _LEAST_SHARE)))


def comparable_scores(shares: Array, standardized: Array, is_predicted: Array) -> Array:
    """Return scores that rise with the evidence, and are positive just where `is_predicted`."""
    evidence = log_odds(shares) + standardized
    signs = np.where(is_predicted, 1.0, -1.0)
    # The two branches of a hyperbola. Each nears 0 so slowly that no ranks are lost to rounding.
    return np.asarray(signs * np.exp(np.arcsinh(signs * evidence / 2)))
