"""The commonest scores, for many folds at once. scikit-learn's cost more than a warm fit does.

Each takes the true and the predicted values of some rows, their weights, and the number of each
row's fold among `count`. A fold in which the score is undefined gets NaN.
"""

from collections.abc import Callable
from typing import Any, TypeAlias

import numpy as np

from .._types import Array, Indices

Metric: TypeAlias = Callable[[Any, Any, Array, Indices, int], Array]


def _means(values: Any, weight: Array, folds: Indices, count: int) -> Array:
    """Return each fold's weighted mean of each column of the values."""
    columns = values.reshape(len(values), -1).T
    sums = np.column_stack([np.bincount(folds, weight * each, count) for each in columns])
    totals = np.bincount(folds, weight, count)
    return np.asarray(sums / np.where(totals, totals, np.nan)[:, None])


def accuracy(truth: Any, found: Any, weight: Array, folds: Indices, count: int) -> Array:
    """A row with several labels is right only if all of them are."""
    are_right = (truth == found).reshape(len(truth), -1).all(axis=1)
    return _means(are_right, weight, folds, count)[:, 0]


def balanced_accuracy(truth: Any, found: Any, weight: Array, folds: Indices, count: int) -> Array:
    if truth.ndim == 2:
        raise ValueError("Balanced accuracy is for classes, and y has several labels.")
    _, cells = np.unique(folds * (truth.max() + 1) + truth, return_inverse=True)
    totals = np.bincount(cells, weight)
    return accuracy(truth, found, weight / np.where(totals, totals, 1)[cells], folds, count)


def r2(truth: Any, found: Any, weight: Array, folds: Indices, count: int) -> Array:
    truth, found = truth.reshape(len(truth), -1), found.reshape(len(truth), -1)
    some = np.zeros((count, truth.shape[1]))
    some[folds] = truth
    shifted = truth - some[folds]  # exactly 0 where a fold's targets are constant
    deviations = shifted - _means(shifted, weight, folds, count)[folds]
    size = np.abs(deviations).max(axis=0)  # so that no square overflows
    size = np.where(size > 0, size, 1.0)
    error = _means(((found - truth) / size) ** 2, weight, folds, count)
    spread = _means((deviations / size) ** 2, weight, folds, count)
    scores = np.where(spread > 0, 1 - error / np.where(spread > 0, spread, 1), error == 0)
    return np.where(np.bincount(folds, minlength=count) > 1, scores.mean(axis=1), np.nan)


def squared_error(truth: Any, found: Any, weight: Array, folds: Indices, count: int) -> Array:
    return np.asarray(-_means((found - truth) ** 2, weight, folds, count).mean(axis=1))


def absolute_error(truth: Any, found: Any, weight: Array, folds: Indices, count: int) -> Array:
    return np.asarray(-_means(np.abs(found - truth), weight, folds, count).mean(axis=1))


# Classes come as their numbers.
OF_CLASSES: dict[Any, Metric] = {
    None: accuracy,
    "accuracy": accuracy,
    "balanced_accuracy": balanced_accuracy,
}
OF_TARGETS: dict[Any, Metric] = {
    None: r2,
    "r2": r2,
    "neg_mean_squared_error": squared_error,
    "neg_mean_absolute_error": absolute_error,
}
