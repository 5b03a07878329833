"""The optimality conditions of a kernel SVM's dual problem, at a point that someone claims.

This shares no code with the solvers' own certificates, which is what makes it a check.
"""

import math
from dataclasses import dataclass

import numpy as np
from numpy.typing import NDArray

from .._solvers.formulations import DualProblem
from .._types import Array

# Public coefficients have been rescaled, so one that is this near its bound is on it.
_ON_BOUND = 1e-11
# A constraint that is broken by this share of Σ|β| holds but for rounding.
_FEASIBLE = 1e-9
# A one-class model lowers its offset by up to this share, to keep boundary rows inside.
_OFFSET_ALLOWANCE = 2e-10


@dataclass(frozen=True)
class Claim:
    """A solution of a problem. For a ν-SVR, the problem has the ε that is claimed."""

    problem: DualProblem
    beta: Array
    errors: Array  # target − f, on the problem's rows
    bias: float
    squared_norm: float


@dataclass(frozen=True)
class Findings:
    dual: float
    gap: float
    kkt_violation: float
    equality_residual: float
    box_violation: float

    def is_feasible(self, beta: Array) -> bool:
        broken = max(self.equality_residual, self.box_violation)
        return bool(broken <= _FEASIBLE * np.abs(beta).sum())


def is_free(problem: DualProblem, beta: Array) -> NDArray[np.bool_]:
    inside = (beta > problem.lower * (1 - _ON_BOUND)) & (beta < problem.upper * (1 - _ON_BOUND))
    return np.asarray(inside & (beta != 0))


def _violation(claim: Claim) -> float:
    """The most that a pair of variables, or one against the bias, would gain by moving."""
    problem, beta = claim.problem, claim.beta
    can_rise = beta < problem.upper * (1 - _ON_BOUND)
    can_fall = beta > problem.lower * (1 - _ON_BOUND)
    above, below = claim.errors - problem.epsilon, claim.errors + problem.epsilon
    # For the positive side of 0, and then the negative.
    rises = np.array(
        [
            above[can_rise & (beta >= 0)].max(initial=-math.inf),
            below[beta < 0].max(initial=-math.inf),
        ]
    )
    falls = np.array(
        [
            above[beta > 0].min(initial=math.inf),
            below[can_fall & (beta <= 0)].min(initial=math.inf),
        ]
    )
    keeps_sides = problem.coupling == "norm_fixed" or (
        problem.coupling == "norm_bounded"
        and np.abs(beta).sum() >= problem.budget * (1 - _FEASIBLE)
    )
    pairs = (rises - falls).max() if keeps_sides else rises.max() - falls.min()
    allowance = _OFFSET_ALLOWANCE * abs(claim.bias) * problem.bias_at_top
    return float(max(pairs, rises.max(), -falls.min() - allowance, 0.0))


def _gap(claim: Claim, dual: float, total: float) -> float:
    problem, beta, errors = claim.problem, claim.beta, claim.errors
    price = np.where(errors > 0, problem.upper, -problem.lower)
    loss = np.maximum(np.abs(errors) - problem.epsilon, 0)
    if (shortfall := float(loss[np.isinf(price)].max(initial=0))) > 0:
        # With C = ∞ a loss is not allowed. A classifier can be scaled up until it has none.
        scalable = shortfall < 1 and not np.minimum(problem.upper, -problem.lower).any()
        return claim.squared_norm / (2 * (1 - shortfall) ** 2) - dual if scalable else math.inf
    # No row's share is negative, so this sum does not cancel as the two objectives would.
    shares = np.where(loss > 0, price, 0) * loss + problem.epsilon * np.abs(beta) - beta * errors
    gap = shares.sum() + claim.bias * (total - beta.sum())
    if problem.coupling == "norm_bounded" and problem.epsilon:
        gap += problem.epsilon * (problem.budget - np.abs(beta).sum())
    return float(gap)


def examine(claim: Claim) -> Findings:
    problem, beta = claim.problem, claim.beta
    up, down = problem.totals or (0.0, 0.0)
    norm = float(np.abs(beta).sum())
    dual = float(problem.target @ beta) - claim.squared_norm / 2
    if problem.coupling == "any_pair":
        dual -= problem.epsilon * norm
    outside = np.maximum(beta - problem.upper, problem.lower - beta).max(initial=0)
    return Findings(
        dual=dual,
        gap=_gap(claim, dual, up - down),
        kkt_violation=_violation(claim),
        equality_residual=abs(float(beta.sum()) - (up - down)),
        box_violation=max(float(outside), norm - problem.budget),
    )
