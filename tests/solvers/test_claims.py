"""Every claim of a fit, held to the oracles on random problems. `pytest --draws 5000` runs long."""

import warnings
from dataclasses import dataclass

import numpy as np
import oracle
import pytest
import scipy.sparse as sp
from samples import ESTIMATORS
from sklearn.base import is_classifier
from sklearn.exceptions import ConvergenceWarning

from fastsvm import Kernel, LinearSVC, LinearSVR, NuSVC, OneClassSVM, certify

# On either side of the sizes at which a fit is polished, goes by working sets, and starts by cells.
ROWS = {5: 2, 30: 4, 120: 5, 256: 3, 300: 4, 512: 2, 530: 4, 900: 3, 2000: 0.7, 4200: 0.15}
REFUSALS = "no margin|nu is infeasible|same class|would overflow"


def pytest_generate_tests(metafunc):
    metafunc.parametrize("seed", range(metafunc.config.getoption("draws")))


@dataclass
class Problem:
    model: object
    X: object
    y: np.ndarray
    weight: np.ndarray | None
    is_tame: bool  # whether float64 has digits to spare


def pick(random, *choices):
    return choices[random.integers(len(choices))]


def draw_features(random, signal, form):
    n, d = signal.shape
    if form == "scaled":
        return signal * 10 ** random.uniform(-4, 4)
    if form == "raw":
        return (signal + random.uniform(0, 5, d)) * 10 ** random.uniform(-2, pick(random, 3, 9), d)
    if form == "skewed":
        return np.exp(signal * random.uniform(0.5, 2.5, d))
    if form == "counts":
        return random.poisson(np.exp(signal - 1)).astype(float)
    if form == "offset":
        return signal + 10 ** random.uniform(0, 8, d) * (random.random(d) < 0.5)
    if form == "repeated":
        noise = 10 ** random.uniform(-12, -3) * random.normal(size=(n, d))
        return signal[random.integers(n // 2 + 1, size=n)] + noise
    return signal


def draw_labels(random, score):
    shares = random.dirichlet(np.full(pick(random, 2, 2, 2, 3, 5), pick(random, 0.5, 20)))
    labels = np.searchsorted(np.quantile(score, np.cumsum(shares)[:-1]), score)
    labels[[score.argmin(), score.argmax()]] = 0, len(shares) - 1
    return labels


def draw_targets(random, score):
    wild = (random.random(len(score)) < pick(random, 0, 0, 0.03)) * 10 ** random.uniform(2, 7)
    return (score + wild + pick(random, 0, 0, 1e4)) * pick(random, 1, 1, 1e-4, 1e3)


def draw_parameters(random, estimator, y):
    drawn = {
        "C": 10 ** random.uniform(-4, 4) if random.random() < 0.7 else 1.0,
        "nu": random.uniform(0.02, 0.9),
        "epsilon": pick(random, 0, 0.1, 0.5) * np.median(np.abs(y - np.median(y))),
        "kernel": pick(
            random,
            *("rbf", "rbf", "linear", "linear", "poly", "poly", "laplacian", "sigmoid"),
            Kernel("rbf", gamma=0.1) + 0.1 * Kernel("linear"),
        ),
        "gamma": pick(random, "scale", "scale", "scale", 10 ** random.uniform(-6, 1)),
        "degree": pick(random, 2, 3),
        "coef0": pick(random, 0.0, 1.0),
        "class_weight": pick(random, None, None, "balanced"),
        "probability": random.random() < 0.4,
        "normalize": random.random() < 0.3,
        "penalize_intercept": random.random() < 0.5,
        "random_state": 0,
    }
    if estimator is NuSVC:
        counts = np.unique(y, return_counts=True)[1]
        drawn["nu"] *= 2 * counts.min() / (counts.min() + counts.max())
    if estimator is LinearSVC:
        drawn["loss"] = pick(random, "hinge", "squared_hinge")
    if random.random() < 0.2:
        drawn["tol"] = pick(random, 1e-2, 1e-6)
    return {name: drawn[name] for name in drawn.keys() & estimator().get_params().keys()}


def draw(seed):
    random = np.random.default_rng(seed)
    estimator = pick(random, *ESTIMATORS, LinearSVC, LinearSVR)
    n = random.choice(list(ROWS), p=np.array(list(ROWS.values())) / sum(ROWS.values()))
    signal = random.normal(size=(n, pick(random, 1, 2, 5, 20, 80)))
    score = (
        signal[:, 0] + np.sin(2 * signal[:, -1]) + pick(random, 0, 0.3, 2) * random.normal(size=n)
    )
    y = (draw_labels if is_classifier(estimator()) else draw_targets)(random, score)
    form = pick(random, "plain", "plain", "scaled", "raw", "skewed", "counts", "offset", "repeated")
    X = draw_features(random, signal, form)
    X = pick(random, np.asarray, np.asarray, sp.csr_array, np.float32)(X)
    weight = pick(random, None, None, random.integers(0, 4, n) * 1.0, random.lognormal(0, 2, n))
    model = estimator(**draw_parameters(random, estimator, y))
    return Problem(model, X, y, weight, form == "plain" and estimator not in (NuSVC, OneClassSVM))


def assert_about_nu_is_flagged(model, X, weight):
    """Rows on the boundary are inliers, so it is the others at their bound that must be flagged."""
    weight = np.ones(X.shape[0]) if weight is None else weight
    flagged = weight[model.predict(X) < 0].sum() / weight.sum()
    assert flagged <= model.nu * (1 + 1e-12)
    scores = oracle.decisions(model, X, sample_weight=weight)[:, 0]
    alpha = model.dual_problem()["alpha"] / model.dual_problem()["upper"].clip(min=1e-300)
    free = (alpha > 0) & (alpha < 1)
    on_boundary = np.isin(scores, scores[free]) | (np.abs(scores) <= 1e-6 * scores.std())
    at_stake = weight[on_boundary].sum() + np.sort(weight)[-3:].sum()
    assert flagged >= 0.8 * model.nu - at_stake / weight.sum()


def assert_probabilities_follow_decisions(model, X):
    probabilities = model.predict_proba(X)
    assert np.allclose(probabilities.sum(axis=1), 1)
    assert (getattr(model, "probA_", np.zeros(1)) <= 0).all()
    if len(model.classes_) == 2:
        assert (np.diff(probabilities[np.argsort(model.decision_function(X)), 1]) >= 0).all()


def test_every_claim_holds(seed):
    p = draw(seed)
    with warnings.catch_warnings(record=True) as caught:
        warnings.simplefilter("always", ConvergenceWarning)
        try:
            model = p.model.fit(p.X, p.y, p.weight)
        except ValueError as error:
            refusal = error
        else:
            refusal = None
    if refusal:
        with pytest.raises(ValueError, match=REFUSALS):
            raise refusal
        return
    assert bool(caught) != model.converged_
    assert model.converged_ or not p.is_tame
    checks = certify(model, p.X, p.y, p.weight)
    for report, check in zip(model.optimization_report(), checks, strict=True):
        if report["converged"]:
            assert check["converged"], f"{report}\n{check}"
            assert report["relative_duality_gap"] <= max(10 * model.tol, 0.01)
            assert check["relative_duality_gap"] <= 1.1 * max(10 * model.tol, 0.01)
    if hasattr(model, "support_"):
        oracle.assert_report_is_true(model, p.X, p.y, p.weight)
    if isinstance(model, OneClassSVM) and model.converged_:
        assert_about_nu_is_flagged(model, p.X, p.weight)
    if hasattr(model, "predict_proba"):
        assert_probabilities_follow_decisions(model, p.X)
