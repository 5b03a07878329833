"""The duality gap of a linear SVM with a squared penalty, from `coef_` and `dual_problem()`.

With errors e = t − Xw − b, any w and any feasible β bracket the optimum, and

    primal − dual = ½‖w − Xᵀβ‖² + Σ (C·loss(e) − βe + ε|β| + β²/4C),

where the last term is for squared losses only. A penalised intercept is one more feature.
"""

import math
from collections.abc import Iterator
from dataclasses import dataclass
from typing import Any

import numpy as np
from sklearn.base import is_classifier

from .._solvers.problems import scaled_weights
from .._types import Array, Data, Matrix
from .._validation import as_dense, check_outputs
from .margins import signs_and_weights
from .optimality import Findings

# What a sum may be off by, relative to its terms. On unscaled data, or with a large C, that
# alone can outweigh the objective, so the model is held only to data that differ by as much.
_ROUNDING = 1024 * float(np.finfo(float).eps)


@dataclass(frozen=True)
class _Loss:
    """The loss function, with the targets and costs of the rows that have weight."""

    target: Array
    cost: Array
    epsilon: float
    one_sided: bool
    squared: bool

    def box(self) -> tuple[Array, Array]:
        size = np.full(len(self.cost), math.inf) if self.squared else self.cost
        if not self.one_sided:
            return -size, size
        return np.where(self.target < 0, -size, 0.0), np.where(self.target > 0, size, 0.0)

    def values(self, errors: Array) -> Array:
        excess = self.target * errors if self.one_sided else np.abs(errors)
        return np.asarray(self.cost * np.maximum(excess - self.epsilon, 0) ** (1 + self.squared))

    def conjugates(self, beta: Array) -> Array:
        return self.epsilon * np.abs(beta) + self.squared * beta * beta / (4 * self.cost)

    def scores(self, errors: Array, beta: Array) -> tuple[Array, Array]:
        """Return the dual's slope as each variable goes up, and as it goes down."""
        lower, upper = self.box()
        slope = errors - self.squared * beta / (2 * self.cost)
        up = slope - np.where(beta < 0, -self.epsilon, self.epsilon)
        low = slope - np.where(beta > 0, self.epsilon, -self.epsilon)
        return np.where(beta < upper, up, -math.inf), np.where(beta > lower, low, math.inf)


def _mismatch(X: Matrix, beta: Array, w: Array, bias: float, scale: float) -> float:
    """Return ‖w − Xᵀβ‖², beyond what rounding explains."""
    distance, rounding = w - X.T @ beta, abs(X).T @ np.abs(beta)
    if 0 < scale < math.inf:
        distance = np.append(distance, bias / scale - scale * beta.sum())
        rounding = np.append(rounding, scale * np.abs(beta).sum())
    return float(np.square(np.maximum(np.abs(distance) - _ROUNDING * rounding, 0)).sum())


def _examine(X: Matrix, loss: _Loss, beta: Array, w: Array, bias: float, scale: float) -> Findings:
    errors = loss.target - X @ w - bias
    up, low = loss.scores(errors, beta)
    rounding = _ROUNDING * ((abs(X) @ np.abs(w)).max() + np.abs(loss.target).max() + abs(bias))
    errors -= np.clip(np.maximum(up, 0) + np.minimum(low, 0), -rounding, rounding)
    losses = loss.values(errors)
    primal = float(w @ w + (bias / scale if scale else 0) ** 2) / 2 + float(losses.sum())
    rows_gap = max(float((losses - beta * errors + loss.conjugates(beta)).sum()), 0.0)
    gap = rows_gap + _mismatch(X, beta, w, bias, scale) / 2
    free = scale == math.inf
    violation = up.max() - low.min() if free else max(up.max(), -low.min())
    lower, upper = loss.box()
    return Findings(
        dual=primal - gap,
        gap=gap,
        kkt_violation=max(float(violation), 0.0),
        equality_residual=abs(float(beta.sum())) if free else 0.0,
        box_violation=float(np.maximum(beta - upper, lower - beta).max(initial=0)),
    )


def _targets_and_weights(svm: Any, y: Data, weight: Array) -> Iterator[tuple[Array, Array]]:
    if is_classifier(svm):
        return signs_and_weights(svm, y, weight)
    return ((line, weight) for line in np.atleast_2d(check_outputs(svm, weight, y).T))


def examine_linear(svm: Any, X: Data, y: Data, weight: Array) -> Iterator[tuple[Findings, Array]]:
    """Yield the findings on each binary model, and its β."""
    X = svm._check_new_data(X)
    planes = np.atleast_2d(as_dense(svm.coef_))
    biases = np.broadcast_to(svm.intercept_, len(planes))
    scale = svm.intercept_scaling if svm.penalize_intercept else math.inf
    epsilon = 0.0 if is_classifier(svm) else svm.epsilon
    form = epsilon, is_classifier(svm), svm.loss.startswith("squared")
    for model, (target, own) in enumerate(_targets_and_weights(svm, y, weight)):
        kept, cost = own > 0, scaled_weights(float(svm.C), own)
        dual = svm.dual_problem(model)
        signed = np.bincount(dual["indices"], dual["signs"] * dual["alpha"], len(kept))
        beta = signed[kept].astype(np.float64)
        loss = _Loss(target[kept], cost[kept], *form)
        plane = planes[model], float(biases[model]), scale if svm.fit_intercept else 0.0
        yield _examine(X if kept.all() else X[kept], loss, beta, *plane), beta
