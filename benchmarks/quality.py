"""The quality of a fitted model, recomputed from its public attributes alone.

Nothing here calls a library under test, so a solver that stops early without saying
so is still seen. Every kernel model is read as one or more problems of the form

    minimise    1/2 b'Kb - t'b + epsilon |b|_1
    subject to  lower <= b <= upper  and  sum(b) = total,

with b the signed dual coefficients. Sample and class weights are not covered.
"""

from collections.abc import Iterator
from dataclasses import dataclass
from itertools import combinations
from typing import Any

import numpy as np
import scipy.sparse as sp

from .datasets import Matrix, Vector

# Kernel entries held at once: 32 MiB keeps BLAS efficient and memory flat.
BLOCK_ENTRIES = 1 << 22
# A coefficient within this share of the box from a bound is on it, as rescaling
# by a solver can leave it a few units in the last place short.
BOUND_SLACK = 1e-12


@dataclass(frozen=True)
class Solution:
    """One binary problem, with the coefficients and intercept claimed to solve it."""

    X: Matrix
    coef: Vector
    intercept: float
    target: Vector
    lower: Vector | float
    upper: Vector | float
    epsilon: float = 0.0
    total: float = 0.0


def dense(matrix: Matrix) -> Vector:
    return np.asarray(matrix.toarray() if sp.issparse(matrix) else matrix, np.float64)


def squared_norms(X: Matrix) -> Vector:
    if sp.issparse(X):
        return dense(X.multiply(X).sum(axis=1)).ravel()
    return dense(np.einsum("ij,ij->i", X, X))


def resolve_gamma(gamma: float | str, X: Matrix) -> float:
    if gamma != "scale":
        return float(1 / X.shape[1] if gamma == "auto" else gamma)
    entries = X.shape[0] * X.shape[1]
    variance = squared_norms(X).sum() / entries - (X.sum() / entries) ** 2
    return float(1 / (X.shape[1] * variance))


def kernel_times(X: Matrix, coef: Vector, kernel: str, gamma: float) -> Vector:
    """Return K(X, X) @ coef, computed a block of rows at a time."""
    if kernel == "linear":
        return dense(X @ (X.T @ coef))
    if kernel != "rbf":
        raise ValueError(f"can assess the linear and rbf kernels only, got {kernel!r}")
    support = np.flatnonzero(coef)
    columns = X[support].T.tocsr() if sp.issparse(X) else X[support].T
    norms = squared_norms(X)
    product = np.empty(X.shape[0])
    step = max(1, BLOCK_ENTRIES // max(1, len(support)))
    for start in range(0, X.shape[0], step):
        rows = slice(start, start + step)
        distances = norms[rows, None] + norms[support] - 2 * dense(X[rows] @ columns)
        product[rows] = np.exp(-gamma * distances) @ coef[support]
    return product


def solutions(model: Any, X: Matrix, y: Vector) -> Iterator[Solution]:
    n = X.shape[0]
    coef = np.zeros((model.dual_coef_.shape[0], n))
    coef[:, model.support_] = dense(model.dual_coef_)
    intercepts = dense(model.intercept_)
    if hasattr(model, "classes_"):
        codes = np.searchsorted(model.classes_, y)
        pairs = list(combinations(range(len(model.classes_)), 2))
        for (i, j), intercept in zip(pairs, intercepts, strict=True):
            rows = np.flatnonzero((codes == i) | (codes == j))
            first = codes[rows] == i
            # scikit-learn makes a pair's first class positive, unless there are two.
            sign = np.where(first, 1.0, -1.0) * (-1 if len(pairs) == 1 else 1)
            pair_coef = np.where(first, coef[j - 1, rows], coef[i, rows])
            lower, upper = model.C * (sign - 1) / 2, model.C * (sign + 1) / 2
            yield Solution(X[rows], pair_coef, intercept, sign, lower, upper)
    elif hasattr(model, "offset_"):
        yield Solution(X, coef[0], intercepts[0], np.zeros(n), 0, 1, total=model.nu * n)
    else:
        yield Solution(X, coef[0], intercepts[0], y, -model.C, model.C, model.epsilon)


def measure(s: Solution, kernel: str, gamma: float) -> dict[str, float]:
    product = kernel_times(s.X, s.coef, kernel, gamma)
    residual = s.target - product
    half_norm = s.coef @ product / 2

    # LIBSVM's measure, which `tol` bounds: the slope along the steepest feasible pair.
    slack = BOUND_SLACK * (s.upper - s.lower)
    rising = residual - np.where(s.coef < -slack, -s.epsilon, s.epsilon)
    falling = residual - np.where(s.coef > slack, s.epsilon, -s.epsilon)
    highest = np.max(rising, where=s.coef < s.upper - slack, initial=-np.inf)
    lowest = np.min(falling, where=s.coef > s.lower + slack, initial=np.inf)

    # Only the primal depends on the intercept, so only the gap shows a wrong one.
    error = residual - s.intercept
    loss = s.upper * np.maximum(error - s.epsilon, 0)
    loss -= s.lower * np.maximum(-error - s.epsilon, 0)
    primal = half_norm + loss.sum() + s.intercept * s.total
    objective = half_norm - s.target @ s.coef + s.epsilon * np.abs(s.coef).sum()
    outside = np.maximum(s.lower - s.coef, s.coef - s.upper)
    return {
        "objective": objective,
        "duality_gap": primal + objective,
        "kkt_violation": np.maximum(highest - lowest, 0),
        "equality_residual": abs(s.coef.sum() - s.total),
        "box_violation": np.max(outside, initial=0),
    }


def kernel_quality(model: Any, X: Matrix, y: Vector) -> dict[str, float]:
    """Assess an SVC, SVR or OneClassSVM on its training data.

    Over one-vs-one pairs, objectives and gaps add up and the worst violation counts.
    """
    gamma = resolve_gamma(model.gamma, X)
    parts = [measure(s, model.kernel, gamma) for s in solutions(model, X, y)]
    quality = {}
    for key in parts[0]:
        values = np.array([part[key] for part in parts])
        additive = key in ("objective", "duality_gap")
        quality[key] = float(values.sum() if additive else values.max())
    return quality


def linear_quality(model: Any, X: Matrix, y: Vector) -> dict[str, float]:
    """Return the primal objective of a LinearSVC or LinearSVR, summed over its classes."""
    coef = np.atleast_2d(dense(model.coef_))
    intercept = dense(model.intercept_)
    values = X @ coef.T + intercept
    if hasattr(model, "classes_"):
        positive = model.classes_[1:] if len(coef) == 1 else model.classes_
        loss = np.maximum(1 - np.where(y[:, None] == positive, values, -values), 0)
    else:
        loss = np.maximum(np.abs(y[:, None] - values) - model.epsilon, 0)
    if model.loss.startswith("squared"):
        loss **= 2
    norm = np.sum(coef**2) + np.sum((intercept / model.intercept_scaling) ** 2)
    return {"objective": float(norm / 2 + model.C * loss.sum())}
