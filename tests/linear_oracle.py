"""Objectives and optima of the linear SVMs from NumPy and SciPy alone."""

import numpy as np
import scipy.sparse as sp
from scipy.optimize import minimize


def dense(X):
    return X.toarray() if sp.issparse(X) else np.asarray(X, dtype=float)


def sample(n=300, d=6, noise=0.5, seed=0):
    """Rows, and a noisy linear target of about unit size."""
    rng = np.random.default_rng(seed)
    X = rng.normal(size=(n, d))
    signal = X @ rng.normal(size=d)
    return X, signal / signal.std() + noise * rng.normal(size=n) + 0.3


def _scale(model):
    if not model.fit_intercept:
        return 0.0
    return model.intercept_scaling if model.penalize_intercept else np.inf


def _costs(model, n, weight):
    return model.C * (np.ones(n) if weight is None else np.asarray(weight, dtype=float))


def _excess(model, f, y):
    if hasattr(model, "epsilon"):
        return np.maximum(np.abs(y - f) - model.epsilon, 0)
    return np.maximum(1 - np.where(y, 1, -1) * f, 0)


def primal(model, X, y, weight=None, index=0):
    """For a classifier, y says which rows are positive."""
    w = np.atleast_2d(dense(model.coef_))[index].astype(np.longdouble)
    b = np.atleast_1d(model.intercept_)[index if model.fit_intercept else 0]
    loss = _excess(model, dense(X) @ w + b, y) ** (2 if "squared" in model.loss else 1)
    weights = np.append(w, b / (_scale(model) or 1))
    penalty = (
        np.abs(weights).sum() if getattr(model, "penalty", "") == "l1" else weights @ weights / 2
    )
    return float(penalty + _costs(model, len(y), weight) @ loss)


def dual(model, X, y, weight=None, index=0):
    """A lower bound on the optimum. Only α is taken from the model, and it must be feasible."""
    n, alpha, scale = len(y), model.dual_problem(index)["alpha"], _scale(model)
    cost = _costs(model, n, weight)
    if hasattr(model, "epsilon"):
        beta, value = alpha[:n] - alpha[n:], -model.epsilon * alpha.sum()
        value, cost = value + beta @ y, np.tile(cost, 2)
    else:
        beta, value = np.where(y, alpha, -alpha), alpha.sum()
    assert alpha.min() >= 0
    assert not alpha[cost == 0].any()
    if "squared" in model.loss:
        value -= (alpha[cost > 0] ** 2 / (4 * cost[cost > 0])).sum()
    else:
        assert (alpha <= cost).all()
    if scale == np.inf:
        assert abs(beta.sum()) <= 1e-11 * alpha.sum()
    else:
        value -= (scale * beta.sum()) ** 2 / 2
    w = dense(X).T.astype(np.longdouble) @ beta
    return float(value - w @ w / 2)


def assert_certified(model, X, y, weight=None, index=0):
    """The model is within tol of the optimum, and its report says what is so."""
    upper, lower = primal(model, X, y, weight, index), dual(model, X, y, weight, index)
    report = model.optimization_report()[index]
    assert report["converged"]
    assert -1e-10 * upper <= upper - lower <= (model.tol + 1e-9) * upper
    np.testing.assert_allclose(report["primal_objective"], upper, rtol=1e-8)
    np.testing.assert_allclose(report["dual_objective"], lower, rtol=1e-8)


def optimum(model, X, y):
    """By SLSQP on whitened features, with a slack for each row. Never below the true optimum."""
    n, d = X.shape
    scale, is_l1 = _scale(model), getattr(model, "penalty", "") == "l1"
    centre, spread = X.mean(axis=0) * (scale > 0), X.std(axis=0)
    spread[spread == 0] = 1
    A = np.c_[(X - centre) / spread, np.full(n, float(scale > 0))]
    to_weights = np.diag(np.r_[1 / spread, 0.0])
    to_weights[d] = np.r_[-centre / spread, 1] / scale if scale else 0
    power = 2 if "squared" in model.loss else 1
    if hasattr(model, "epsilon"):
        rows, floor = np.block([[A, np.eye(n)], [-A, np.eye(n)]]), np.r_[y, -y] - model.epsilon
    else:
        rows, floor = np.c_[np.where(y, 1, -1)[:, None] * A, np.eye(n)], np.ones(n)
    # An L1 penalty has a slack for each weight too.
    rows = np.c_[rows, np.zeros((len(rows), d + 1))]
    for sign in (1, -1) if is_l1 else ():
        rows = np.r_[rows, np.c_[sign * to_weights, np.zeros((d + 1, n)), np.eye(d + 1)]]
        floor = np.r_[floor, np.zeros(d + 1)]

    def objective(v):
        weights, slack = to_weights @ v[: d + 1], v[d + 1 : d + 1 + n]
        penalty = v[d + 1 + n :].sum() if is_l1 else weights @ weights / 2
        by_weights = np.zeros(d + 1) if is_l1 else to_weights.T @ weights
        gradient = np.r_[
            by_weights / model.C, power * slack ** (power - 1), np.full(d + 1, is_l1 / model.C)
        ]
        return penalty / model.C + (slack**power).sum(), gradient

    v = minimize(
        objective,
        np.r_[np.zeros(d + 1), np.abs(floor).max() * np.ones(n), np.zeros(d + 1)],
        jac=True,
        method="SLSQP",
        bounds=[(None, None)] * (d + 1) + [(0, None)] * (n + d + 1),
        constraints={"type": "ineq", "fun": lambda v: rows @ v - floor, "jac": lambda v: rows},
        options={"ftol": 1e-13, "maxiter": 1000},
    ).x[: d + 1]
    weights = to_weights @ v
    penalty = np.abs(weights).sum() if is_l1 else weights @ weights / 2
    return penalty + model.C * (_excess(model, A @ v, y) ** power).sum()


def text_with_times(n, d, density):
    rng = np.random.default_rng(0)
    words = sp.csr_array(sp.random(n, d, density, random_state=0))
    X = sp.hstack([words, 1.7e9 + rng.uniform(0, 3e7, (n, 1))], format="csr")
    signal = words @ rng.normal(size=d)
    return words, X, signal > np.median(signal)
