"""The optimality conditions of a kernel SVM's dual problem, at a point that someone claims.

This shares no code with the solvers' own certificates, which is what makes it a check.
"""

import math
from dataclasses import dataclass, replace

import numpy as np
from numpy.typing import NDArray

from .._types import Array, Indices

# Public coefficients have been rescaled, so one that is this near its bound is on it.
_ON_BOUND = 1e-11
# A constraint that is broken by this share of Σ|β| holds but for rounding.
_FEASIBLE = 1e-9


@dataclass(frozen=True)
class DualProblem:
    """Minimise ½βᵀKβ − targetᵀβ + ε‖β‖₁ over lower ≤ β ≤ upper, with Σβ = total, ‖β‖₁ ≤ budget.

    Under a squared loss the objective also has ½βᵀDβ, where D is `diagonal`.
    """

    formulation: str
    rows: Indices
    target: Array
    lower: Array
    upper: Array
    epsilon: float = 0.0
    total: float = 0.0
    budget: float = math.inf
    diagonal: Array | None = None

    def with_squared_loss(self) -> "DualProblem":
        """Return the problem in which a row pays its cost, now its bound, for its squared loss."""
        cost = np.maximum(self.upper, -self.lower)
        if np.isinf(cost).any():  # no row may then have a loss to square
            return self
        return replace(
            self,
            lower=np.where(self.lower < 0, -math.inf, 0.0),
            upper=np.where(self.upper > 0, math.inf, 0.0),
            diagonal=np.divide(0.5, cost, out=np.zeros(len(cost)), where=cost > 0),
        )


@dataclass(frozen=True)
class Claim:
    """A solution of a problem. For a ν-SVR, the problem has the ε that is claimed."""

    problem: DualProblem
    beta: Array
    errors: Array  # target − f, on the problem's rows
    bias: float
    squared_norm: float
    rounding: float  # a regressor's loss up to this size counts as 0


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
    """Return the most that a pair of variables, or one against the bias, would gain by moving."""
    problem, beta = claim.problem, claim.beta
    in_up = beta < problem.upper * (1 - _ON_BOUND)
    in_low = beta > problem.lower * (1 - _ON_BOUND)
    slopes = claim.errors if problem.diagonal is None else claim.errors - problem.diagonal * beta
    above, below = slopes - problem.epsilon, slopes + problem.epsilon
    # LIBSVM's m(α) and M(α), for the positive side of 0 and then the negative.
    up = np.array(
        [each.max(initial=-math.inf) for each in (above[in_up & (beta >= 0)], below[beta < 0])]
    )
    low = np.array(
        [each.min(initial=math.inf) for each in (above[beta > 0], below[in_low & (beta <= 0)])]
    )
    keeps_sides = problem.formulation == "nu_svc" or (
        problem.formulation == "nu_svr" and np.abs(beta).sum() >= problem.budget * (1 - _FEASIBLE)
    )
    pairs = (up - low).max() if keeps_sides else up.max() - low.min()
    return float(max(pairs, up.max(), -low.min(), 0.0))


def _hinge_gap(claim: Claim) -> float:
    """Return a classifier's duality gap, for the primal point (1 + s)·f with the best s ≥ 0."""
    problem, q = claim.problem, claim.squared_norm
    cost, lack = problem.upper - problem.lower, problem.target * claim.errors
    gap = -np.abs(claim.beta) @ lack
    cost, lack = (values[(lack > 0) & (cost > 0)] for values in (cost, lack))
    ends = np.divide(lack, 1 - lack, out=np.full(len(lack), math.inf), where=lack < 1)
    if np.isinf(cost[lack >= 1]).any():
        return math.inf
    s = 0.0
    if q > 0:
        # Up to the k-th end of a loss, the slope is (1 + s)·q less the k-th of these sums.
        order = np.argsort(ends)
        sums = np.cumsum((cost * (1 - lack))[order][::-1])[::-1]
        s = np.minimum(sums / q - 1, ends[order]).max(initial=0)
    losses = cost[ends > s] @ (lack - s * (1 - lack))[ends > s]
    return float(gap + losses + s * (1 + s / 2) * q)


def _tube_gap(claim: Claim) -> float:
    """Return the duality gap of a regressor or a one-class model."""
    problem, beta, errors = claim.problem, claim.beta, claim.errors
    price = np.where(errors > 0, problem.upper, -problem.lower)
    loss = np.maximum(np.abs(errors) - problem.epsilon, 0)
    price = np.where(loss > claim.rounding, price, np.minimum(price, np.abs(beta)))
    # No row's term is negative, so this sum does not cancel as the two objectives would.
    gap = (price * loss + problem.epsilon * np.abs(beta) - beta * errors).sum()
    if problem.formulation == "nu_svr" and problem.epsilon:
        gap += problem.epsilon * (problem.budget - np.abs(beta).sum())
    return float(gap)


def _squared_gap(claim: Claim, diagonal: Array) -> float:
    """Return the duality gap under a squared loss, at which a row pays its excess² / 2D."""
    problem, beta, errors = claim.problem, claim.beta, claim.errors
    is_priced = np.where(errors > 0, problem.upper, problem.lower) != 0
    excess = np.where(is_priced, np.maximum(np.abs(errors) - problem.epsilon, 0), 0.0)
    # The square is completed, so that no row's term is negative and the sum does not cancel.
    mismatch = excess - diagonal * np.abs(beta)
    slopes = np.divide(mismatch, diagonal, out=np.zeros(len(beta)), where=diagonal > 0)
    return float(
        (slopes * mismatch / 2 + (excess + problem.epsilon) * np.abs(beta) - beta * errors).sum()
    )


def examine(claim: Claim) -> Findings:
    """Return the dual objective of a claimed solution, and how far from optimal it is."""
    problem, beta = claim.problem, claim.beta
    norm = float(np.abs(beta).sum())
    dual = float(problem.target @ beta) - claim.squared_norm / 2
    if problem.formulation == "epsilon_svr":
        dual -= problem.epsilon * norm
    outside = np.maximum(beta - problem.upper, problem.lower - beta).max(initial=0)
    if problem.diagonal is not None:
        dual -= float(problem.diagonal * beta @ beta) / 2
        gap = _squared_gap(claim, problem.diagonal)
    else:
        gap = _hinge_gap(claim) if problem.formulation.endswith("svc") else _tube_gap(claim)
    return Findings(
        dual=dual,
        gap=max(gap + claim.bias * (problem.total - float(beta.sum())), 0.0),
        kkt_violation=_violation(claim),
        equality_residual=abs(float(beta.sum()) - problem.total),
        box_violation=max(float(outside), norm - problem.budget),
    )
