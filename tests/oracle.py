"""What a fitted kernel SVM should say of itself, worked out again from the textbook.

NumPy only, and nothing from fastsvm: a model is read through its parameters and public
attributes. Sparse input is made dense, so keep it small.
"""

from dataclasses import dataclass
from itertools import combinations

import numpy as np

EPSILON = np.finfo(float).eps
CACHED_VALUES = 12_000  # a block of this size stays in the processor's cache


def dense(X):
    return np.asarray(X.toarray() if hasattr(X, "toarray") else X, dtype=float)


TERMS = {
    1: lambda x, z: np.abs(x - z),
    2: lambda x, z: (x - z) ** 2,
    "chi2": lambda x, z: (x - z) ** 2 / np.where(x + z == 0, 1, x + z),
}


def distances(X, Y, power, gamma=1.0):
    """Σ γ·|x − z|^power, or χ². They come from differences, so offsets do no harm."""
    total, gamma = np.zeros((len(X), len(Y))), np.broadcast_to(gamma, X.shape[1])
    used, Z = np.flatnonzero(X.any(axis=0) | Y.any(axis=0)), np.ascontiguousarray(Y.T)
    height = 1 + CACHED_VALUES // (1 + len(Y))
    for top in range(0, len(X), height):
        rows = slice(top, top + height)
        for column in used:
            total[rows] += gamma[column] * TERMS[power](X[rows, column, None], Z[column])
    return total


def matern(X, Y, gamma, nu, **_):
    s = np.sqrt(2 * nu * distances(X, Y, 2, 2 * np.asarray(gamma)))
    return {0.5: 1, 1.5: 1 + s, 2.5: 1 + s + s * s / 3}[nu] * np.exp(-s)


def ratio(above, below, otherwise):
    return np.where(below == 0, otherwise, above / np.where(below == 0, 1, below))


def squares(X):
    return (X * X).sum(axis=1)


FORMULAS = {
    "linear": lambda X, Y, **_: X @ Y.T,
    "poly": lambda X, Y, gamma, degree, coef0, **_: (gamma * (X @ Y.T) + coef0) ** degree,
    "rbf": lambda X, Y, gamma, **_: np.exp(-distances(X, Y, 2, gamma)),
    "sigmoid": lambda X, Y, gamma, coef0, **_: np.tanh(gamma * (X @ Y.T) + coef0),
    "laplacian": lambda X, Y, gamma, **_: np.exp(-distances(X, Y, 1, gamma)),
    "matern": matern,
    "chi2": lambda X, Y, gamma, **_: np.exp(-distances(X, Y, "chi2", gamma)),
    "cosine": lambda X, Y, **_: ratio(X @ Y.T, np.sqrt(np.outer(squares(X), squares(Y))), 0),
    "tanimoto": lambda X, Y, **_: ratio(X @ Y.T, np.add.outer(squares(X), squares(Y)) - X @ Y.T, 1),
}


def gram(name, X, Y=None, gamma=1.0, degree=3, coef0=0.0, nu=1.5, columns=slice(None)):
    """A built-in kernel's matrix."""
    X, Y = dense(X)[:, columns], dense(X if Y is None else Y)[:, columns]
    return FORMULAS[name](X, Y, gamma=gamma, degree=degree, coef0=coef0, nu=nu)


def expression_gram(program, X, Y=None):
    """The matrix of a Kernel, from its postfix `program`."""
    stack = []
    for (name, gamma, coef0, degree), after in zip(program, [*program[1:], ("",)], strict=True):
        if name == "scale":
            stack.append(gamma * stack.pop())
        elif name in ("add", "multiply"):
            stack.append(getattr(np, name)(stack.pop(), stack.pop()))
        elif name != "columns":
            columns = list(after[1]) if after[0] == "columns" else slice(None)
            stack.append(gram(name, X, Y, gamma, degree, coef0, degree + 0.5, columns))
    return stack.pop()


def gamma_of(gamma, X, weight=None):
    if not isinstance(gamma, str):
        return gamma
    X = dense(X)
    if gamma == "auto":
        return 1 / X.shape[1]
    X = X - X[0 if weight is None else np.argmax(weight), 0]
    mean = np.average(X.mean(axis=1), weights=weight)
    variance = np.average(((X - mean) ** 2).mean(axis=1), weights=weight)
    return 1 / (X.shape[1] * variance) if variance else 1.0


def model_gram(model, X_train, X=None, sample_weight=None):
    """The kernel that the model's parameters name, between X and the training rows."""
    kernel, X = model.kernel, X_train if X is None else X
    if hasattr(kernel, "program"):
        return expression_gram(kernel.program, X, X_train)
    if callable(kernel):
        return dense(kernel(X, X_train))
    if kernel == "precomputed":
        return dense(X)
    gamma = gamma_of(model.gamma, X_train, sample_weight)
    if kernel == "laplacian" and isinstance(model.gamma, str) and model.gamma == "scale":
        entries = np.average((dense(X_train) != 0).sum(axis=1), weights=sample_weight)
        gamma = np.sqrt(gamma / min(2 * entries, X_train.shape[1]))
    return gram(kernel, X, X_train, gamma, model.degree, model.coef0)


def expansions(model, n_rows):
    """Each binary model's coefficient of every training row, and its bias.

    The signs are those of `decision_function` with a column for each pair.
    """
    coef = dense(model.dual_coef_)
    beta = np.zeros((len(model.intercept_), n_rows))
    if len(model.n_support_) == 1 or len(model.intercept_) == 1:
        beta[:, model.support_] = coef
        return beta, model.intercept_
    owner = np.repeat(np.arange(len(model.classes_)), model.n_support_)
    for pair, (i, j) in enumerate(combinations(range(len(model.classes_)), 2)):
        beta[pair, model.support_[owner == i]] = coef[j - 1, owner == i]
        beta[pair, model.support_[owner == j]] = coef[i, owner == j]
    return beta, model.intercept_


def decisions(model, X_train, X=None, sample_weight=None):
    """A column for each binary model."""
    K = model_gram(model, X_train, X, sample_weight)
    beta, bias = expansions(model, K.shape[1])
    return K @ beta.T + bias


@dataclass
class Audit:
    """One binary model's true state."""

    primal_objective: float
    dual_objective: float
    kkt_violation: float
    equality_residual: float
    box_violation: float
    bias_error: float  # how far the bias lies outside what the KKT conditions suggest
    rounding: float  # what float64 leaves uncertain in a decision value
    mass: float  # what an error in all decision values is multiplied by in an objective


def _extremes(score, can_rise, can_fall):
    return score[can_rise].max(initial=-np.inf), score[can_fall].min(initial=np.inf)


def _priced(bound, loss):
    return float(bound[loss > 0] @ loss[loss > 0])


def _best_scaled_primal(quadratic, margins, cost):
    """The least ½s²‖w‖² + Σ cost·max(0, 1 − s·margin) over s ≥ 1, by ternary search on log s."""

    def primal(log_s):
        s = np.exp(log_s)
        return s * s * quadratic / 2 + _priced(cost, 1 - s * margins)

    low, high = 0.0, 100.0 * (quadratic > 0)
    for _ in range(110):
        left, right = (2 * low + high) / 3, (low + 2 * high) / 3
        low, high = (low, right) if primal(left) <= primal(right) else (left, high)
    return min(primal(low), primal(high))


def audit_squared(K, beta, bias, target, lower, upper, epsilon=0.0):
    """Audit a point under a squared loss, where `lower` and `upper` are each side's cost.

    Its dual is the plain one at an infinite cost, with 1 / 2C added to the diagonal of K.
    """
    cost = np.maximum(upper, -lower)
    signs = np.where(lower < 0, -np.inf, 0.0), np.where(upper > 0, np.inf, 0.0)
    ridge, f = ratio(0.5, cost, 0.0), K @ beta
    truth = audit_dual(K + np.diag(ridge), beta, bias, target, *signs, epsilon)
    above, below = ((side * (target - f - bias) - epsilon).clip(min=0) for side in (1, -1))
    truth.primal_objective = beta @ f / 2 + _priced(upper, above**2) + _priced(-lower, below**2)
    # The ridge multiplies only its own variable, and a loss's slope is twice its excess.
    sizes = np.abs(K).max() * np.abs(beta).sum() + np.abs(ridge * beta).max()
    truth.rounding = EPSILON * (sizes + np.abs(target).max() + abs(bias))
    truth.mass += 2 * _priced(cost, above + below + 1e3 * truth.rounding)
    return truth


def _is_squared(model):
    """At C = ∞ there is no loss to square."""
    return getattr(model, "loss", "").startswith("squared") and np.isfinite(model.C).all()


def audit_dual(K, beta, bias, target, lower, upper, epsilon=0.0, total=0.0, nu=None):
    """Audit a point of: minimise ½βᵀKβ − targetᵀβ + ε‖β‖₁, lower ≤ β ≤ upper, Σβ = total.

    `nu` is the limit on ‖β‖₁ of a ν-SVR, whose multiplier is then `epsilon`, or "fixed" for
    a ν-SVC, whose variables move only within their class.
    """
    f, norm = K @ beta, np.abs(beta).sum()
    residual, quadratic = target - f, beta @ f
    can_rise, can_fall = beta < upper * (1 - 1e-13), beta > lower * (1 - 1e-13)
    # Each variable as two non-negative ones, for the part above 0 and the part below.
    top_up, low_up = _extremes(residual - epsilon, can_rise & (beta >= 0), beta > 0)
    top_down, low_down = _extremes(residual + epsilon, beta < 0, can_fall & (beta <= 0))
    top, low = max(top_up, top_down), min(low_up, low_down)
    error = residual - bias
    loss = _priced(upper, error - epsilon) + _priced(-lower, -error - epsilon)
    primal = quadratic / 2 + loss + bias * total
    dual = target @ beta - quadratic / 2
    violation = max(top_up - low_up, top_down - low_down)
    if nu is None:
        dual, violation = dual - epsilon * norm, top - low
    elif nu != "fixed":
        primal += epsilon * nu if epsilon else 0.0
        violation = max(violation, top_down - low_up - 2 * epsilon)
        if norm < nu * (1 - 1e-11):
            violation = max(violation, top_up - low_down + 2 * epsilon)
    finite = np.maximum(upper, -lower)
    return Audit(
        primal_objective=primal,
        dual_objective=dual,
        kkt_violation=max(violation, 0.0),
        equality_residual=abs(beta.sum() - total),
        box_violation=max((beta - upper).max(), (lower - beta).max(), 0.0),
        bias_error=max(top - bias, bias - low, 0.0),
        rounding=EPSILON * (np.abs(K).max() * norm + np.abs(target).max() + abs(bias)),
        mass=norm + finite[np.isfinite(finite)].sum(),
    )


def _times(C, weight):
    return np.where(weight > 0, C, 0.0) * np.where(weight > 0, weight, 1.0)


def _class_weights(model, labels, weight):
    if model.class_weight == "balanced":
        totals = np.bincount(labels, weight)
        return totals.sum() / (np.count_nonzero(totals) * np.where(totals > 0, totals, 1))
    return np.array([(model.class_weight or {}).get(c, 1.0) for c in model.classes_.tolist()])


def _audit_pairs(model, K, y, weight):
    labels = np.searchsorted(model.classes_, y)
    weight = weight * _class_weights(model, labels, weight)[labels]
    pairs = combinations(range(len(model.classes_)), 2)
    for (i, j), beta, bias in zip(pairs, *expansions(model, len(K)), strict=True):
        rows = np.flatnonzero(np.isin(labels, (i, j)) & (weight > 0))
        assert not np.delete(beta, rows).any(), "a row without weight is a support vector"
        signs = np.where(labels[rows] == (j if len(model.classes_) == 2 else i), 1.0, -1.0)
        if len(set(signs)) < 2:
            yield Audit(*[0.0] * 8)
            continue
        is_nu = hasattr(model, "nu")
        # A ν-SVC is the C-SVC whose C makes Σα = νCΣw.
        C = np.abs(beta).sum() / (model.nu * weight[rows].sum()) if is_nu else model.C
        largest = (np.abs(beta[rows]) / weight[rows]).max()
        if is_nu and abs(largest - C) < 1e-11 * C:  # a variable at its bound has C unrounded
            C = largest
        bound = _times(C, weight[rows])
        box = np.where(signs < 0, -bound, 0.0), np.where(signs > 0, bound, 0.0)
        own = K if len(rows) == len(K) else K[np.ix_(rows, rows)]
        if _is_squared(model):
            yield audit_squared(own, beta[rows], bias, signs, *box)
            continue
        truth = audit_dual(own, beta[rows], bias, signs, *box, nu="fixed" if is_nu else None)
        f = own @ beta[rows]
        if np.isfinite(C):
            truth.primal_objective = _best_scaled_primal(beta[rows] @ f, signs * (f + bias), bound)
        yield truth


def _audit_one_vs_rest(model, K, y, weight):
    columns = y.T if np.ndim(y) == 2 else (y == model.classes_[:, None])
    for on, beta, bias in zip(columns, *expansions(model, len(K)), strict=True):
        signs = np.where(on, 1.0, -1.0)
        if np.ptp(signs[weight > 0]) == 0:
            assert (not beta.any(), bias) == (True, signs[weight > 0][0])
            yield Audit(*[0.0] * 8)
            continue
        labels = on.astype(int) if np.ndim(y) == 2 else np.searchsorted(model.classes_, y)
        bound = _times(model.C, weight * _class_weights(model, labels, weight)[labels])
        box = -bound * (signs < 0), bound * (signs > 0)
        if _is_squared(model):
            yield audit_squared(K, beta, bias, signs, *box)
            continue
        truth = audit_dual(K, beta, bias, signs, *box)
        truth.primal_objective = _best_scaled_primal(
            beta @ K @ beta, signs * (K @ beta + bias), bound
        )
        yield truth


def _audit_regressions(model, K, y, weight):
    bound, (betas, biases) = _times(model.C, weight), expansions(model, len(K))
    targets = np.broadcast_to(dense(y).T, betas.shape)
    for output, problem in enumerate(zip(betas, biases, targets, strict=True)):
        if hasattr(model, "quantile"):
            quantile = np.atleast_1d(model.quantile)[output]
            yield audit_dual(K, *problem, (quantile - 1) * bound, quantile * bound)
        elif hasattr(model, "nu"):
            epsilon, budget = (
                np.atleast_1d(model.epsilon_)[output],
                model.C * model.nu * weight.sum(),
            )
            yield audit_dual(K, *problem, -bound, bound, epsilon, nu=budget)
        else:
            audit_one = audit_squared if _is_squared(model) else audit_dual
            yield audit_one(K, *problem, -bound, bound, model.epsilon)


def audit(model, X, y=None, sample_weight=None):
    """An Audit of each binary model of a kernel SVM."""
    n = X.shape[0] if hasattr(X, "shape") else len(X)
    weight = np.ones(n) if sample_weight is None else np.maximum(sample_weight, 0.0)
    K = model_gram(model, X, sample_weight=weight)
    if hasattr(model, "classes_"):
        has_pairs = len(model.n_support_) > 1
        return list((_audit_pairs if has_pairs else _audit_one_vs_rest)(model, K, y, weight))
    if hasattr(model, "C"):
        return list(_audit_regressions(model, K, y, weight))
    (beta,), (bias,) = expansions(model, n)
    total, zeros, is_sphere = model.nu * weight.sum(), np.zeros(n), hasattr(model, "radius_")
    scale = total if is_sphere or getattr(model, "normalize", False) else 1.0
    target = K.diagonal() / 2 if is_sphere else zeros
    return [audit_dual(K, beta, bias, target, zeros, weight / scale, total=total / scale)]


def assert_report_is_true(model, X, y=None, sample_weight=None):
    """Hold the report, converged or not, to the audit. Returns the audits."""
    audits = audit(model, X, y, sample_weight)
    for report, truth in zip(model.optimization_report(), audits, strict=True):
        if report["stop_reason"] == "no_margin":  # it claims nothing
            continue
        noise = 1e3 * truth.rounding  # kernel values have errors of their own
        context = f"\n{report}\n{truth}"
        assert abs(report["kkt_violation"] - truth.kkt_violation) <= noise, context
        if report["converged"]:
            # A one-class bias is raised by a bound on rounding, which is counted within tol.
            most = model.tol if hasattr(model, "offset_") else truth.kkt_violation
            assert truth.bias_error <= most + noise, context
            assert truth.kkt_violation <= model.tol + noise, context
        assert truth.box_violation <= 1e-12 * truth.mass, context
        assert truth.equality_residual <= 1e-12 * truth.mass, context
        assert report["converged"] == (report["stop_reason"] == "converged"), context
        finite_C = np.isfinite(getattr(model, "C", 1.0))
        for name in ("dual_objective", "primal_objective")[: 1 + finite_C]:
            error = abs(report[name] - getattr(truth, name))
            assert error <= noise * truth.mass, name + context
    assert model.converged_ == all(report["converged"] for report in model.optimization_report())
    return audits


def assert_optimal(model, X, y=None, sample_weight=None):
    """The model has converged, and truly."""
    assert model.converged_, model.optimization_report()
    return assert_report_is_true(model, X, y, sample_weight)
