"""Probabilities are true to the classes' shares, and predictions follow them."""

import numpy as np
import pytest
from automatic import forced, quick
from numpy.testing import assert_allclose, assert_array_equal
from scipy.optimize import minimize
from scipy.special import log_softmax, softmax

from fastsvm import AutoSVC
from fastsvm._solvers.softmax import fit_softmax


def logistic(n, n_classes, seed):
    """Return rows, their classes, of which the last is rare, and the true probabilities."""
    random = np.random.default_rng(seed)
    X = random.normal(size=(n, 2))
    truth = softmax((X @ [[0, 1.5, 0], [0, 0, 1.5]] + [0, -2, -2.5])[:, :n_classes], axis=1)
    return X, (random.random((n, 1)) > truth.cumsum(axis=1)).sum(axis=1), truth


@pytest.mark.parametrize("n_classes", [2, 3])
@pytest.mark.parametrize("kind", ["rbf", "linear", "cells"])
def test_prices_move_the_predictions_and_not_the_probabilities(kind, n_classes):
    X, y, _ = logistic(1000, n_classes, 0)
    new, _, truth = logistic(4000, n_classes, 1)
    prices = np.array([0.5, 4.0, 9.0])[:n_classes]
    model = forced(kind, AutoSVC(class_weight=dict(enumerate(prices))), X, y)
    chances = model.predict_proba(new)
    assert_allclose(chances.sum(axis=1), 1)
    # The shares of 1,000 rows have standard errors of up to 0.014.
    assert_allclose(chances.mean(axis=0), truth.mean(axis=0), atol=0.04)
    assert np.abs(chances - truth).mean() < np.abs(truth.mean(axis=0) - truth).mean() / 2
    assert_array_equal(model.predict(new), (chances * prices).argmax(axis=1))
    scores = model.decision_function(new)
    assert_array_equal(model.predict(new), scores.argmax(axis=1) if n_classes > 2 else scores > 0)


@pytest.mark.parametrize("prices", [[1, 1, 1], [1, 1e6, 30]])
def test_cells_that_lack_classes_predict_by_their_probabilities(prices):
    random = np.random.default_rng(0)
    y = np.repeat([0, 1, 2], [90, 30, 30])
    X = random.normal(size=(150, 2)) + 20 * (y[:, None] > 0)
    model = forced("cells", AutoSVC(class_weight=dict(enumerate(prices))), X, y)
    assert min(len(cell.classes_) for cell in model.estimator_.estimators_) < 3
    new = random.uniform(-3, 23, (3000, 2))
    chances = model.predict_proba(new)
    assert chances.min() > 0
    assert_array_equal(model.predict(new), (chances * prices).argmax(axis=1))


def test_balanced_prices_are_the_inverse_shares():
    X, y, _ = logistic(80, 3, 0)
    plain, balanced = (quick(AutoSVC(class_weight=each), X, y) for each in (None, "balanced"))
    chances = plain.predict_proba(X)
    assert_allclose(balanced.predict_proba(X), chances, atol=1e-12)
    assert_array_equal(plain.predict(X), chances.argmax(axis=1))
    assert_array_equal(balanced.predict(X), (chances / np.bincount(y)).argmax(axis=1))


@pytest.mark.parametrize("slope", [-1.0, 1.0, 50.0])
def test_the_softmax_of_two_classes_has_the_least_smoothed_log_loss(slope):
    random = np.random.default_rng(0)
    y, weight = (random.random(60) < 0.3).astype(int), random.uniform(0.5, 2, 60)
    scores = (slope * (y - 0.5) + random.normal(size=60))[:, None] * [-1, 1]
    smoothed = np.eye(2)[y] * 61 / 62 + 1 / 124

    def loss(logits):
        return -np.average((smoothed * log_softmax(logits, axis=1)).sum(axis=1), weights=weight)

    def of_parameters(parameters):
        return loss(parameters[0] * scores / scores.std() + [0, parameters[1]])

    best = minimize(of_parameters, [1, 0], bounds=[(1e-3, None), (None, None)], method="Powell")
    temperature, offsets = fit_softmax(scores, y, weight)
    assert temperature > 0
    assert loss(scores / temperature + offsets) == pytest.approx(best.fun, abs=1e-4)
