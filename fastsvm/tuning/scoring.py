"""The score of a point: that of all its folds' held-out predictions, pooled."""

from collections.abc import Callable
from typing import Any

import numpy as np
from sklearn.base import BaseEstimator, ClassifierMixin, RegressorMixin
from sklearn.metrics import get_scorer

from .._types import Array, Data, Indices
from ..estimators.pairs import one_vs_rest_scores, winners


class HeldOutRegressor(RegressorMixin, BaseEstimator):
    """Stands in for an estimator before a scorer. Its X is places in the pool of predictions."""

    def __init__(self, predictions: Array) -> None:
        self.predictions = predictions

    def predict(self, X: Indices) -> Array:
        return self.predictions[X]

    def score(self, X: Indices, y: Array, sample_weight: Data = None) -> float:
        """r². scikit-learn's checks of its input would cost more than a warm fit does."""
        if y.min() == y.max():
            return float(np.array_equal(self.predict(X), y))
        deviations = y - np.average(y, weights=sample_weight)
        size = np.abs(deviations).max()  # so that no square overflows
        error = np.average(((self.predict(X) - y) / size) ** 2, weights=sample_weight)
        return float(1 - error / np.average((deviations / size) ** 2, weights=sample_weight))


class HeldOutClassifier(ClassifierMixin, BaseEstimator):
    """The same for classes. Probabilities cost five more fits a fold, so they wait to be asked."""

    def __init__(
        self, classes: Any, decisions: Array, break_ties: bool, calibrate: Callable[[], Array]
    ) -> None:
        self.classes, self.decisions = classes, decisions
        self.break_ties, self.calibrate = break_ties, calibrate

    @property
    def classes_(self) -> Any:
        return self.classes

    def predict(self, X: Indices) -> Any:
        return self.classes[winners(self.decisions, len(self.classes), self.break_ties)[X]]

    def decision_function(self, X: Indices) -> Array:
        k = len(self.classes)
        return -self.decisions[X, 0] if k == 2 else one_vs_rest_scores(self.decisions, k)[X]

    def predict_proba(self, X: Indices) -> Array:
        return self.calibrate()[X]

    def score(self, X: Indices, y: Any, sample_weight: Data = None) -> float:
        return float(np.average(self.predict(X) == y, weights=sample_weight))


def apply_scorer(scoring: Any, estimator: Any, X: Data, y: Data, sample_weight: Data) -> float:
    """Weights are passed only if there are any, as some scorers take none."""
    weights = {} if sample_weight is None else {"sample_weight": sample_weight}
    if scoring is None:
        return float(estimator.score(X, y, **weights))
    return float(get_scorer(scoring)(estimator, X, y, **weights))
