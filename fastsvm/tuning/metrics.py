"""The commonest scores, for the searches and the command line.

They score many folds at once, as a call of scikit-learn's costs more than a warm fit does.
Each takes the true and the predicted values of some rows, their weights, and the number of each
row's fold among `count`. A fold in which the score is undefined gets NaN.
"""

from collections.abc import Callable
from dataclasses import dataclass
from typing import Any, NamedTuple, TypeAlias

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
    """Return the share of right rows. One with several labels is right only if all of them are."""
    are_right = (truth == found).reshape(len(truth), -1).all(axis=1)
    return _means(are_right, weight, folds, count)[:, 0]


def balanced_accuracy(truth: Any, found: Any, weight: Array, folds: Indices, count: int) -> Array:
    """Return the mean, over the classes that occur, of the share of their rows that is right."""
    if truth.ndim == 2:
        raise ValueError("Balanced accuracy is for classes, and y has several labels.")
    _, cells = np.unique(folds * (truth.max() + 1) + truth, return_inverse=True)
    totals = np.bincount(cells, weight)
    return accuracy(truth, found, weight / np.where(totals, totals, 1)[cells], folds, count)


def _f1_by_class(truth: Any, found: Any, weight: Array, folds: Indices, count: int) -> Array:
    """Return each fold's F1 of each class, or NaN for one that is neither true nor predicted."""
    k = max(truth.max(), found.max(), 1) + 1

    def sums(labels: Indices, values: Any = None) -> Any:
        return np.bincount(folds * k + labels, values, count * k).reshape(count, k)

    sizes = sums(truth, weight) + sums(found, weight)
    scores = 2 * sums(truth, weight * (truth == found)) / np.where(sizes > 0, sizes, 1)
    return np.where(sums(truth) + sums(found) > 0, scores, np.nan)


def f1(truth: Any, found: Any, weight: Array, folds: Indices, count: int) -> Array:
    """Return the F1 of class 1. As in scikit-learn, it is 0 where that class does not occur."""
    scores = _f1_by_class(truth, found, weight, folds, count)
    return np.where(np.isnan(scores).all(axis=1), np.nan, np.nan_to_num(scores[:, 1]))


def f1_macro(truth: Any, found: Any, weight: Array, folds: Indices, count: int) -> Array:
    """Return the mean F1 of the classes that are true or predicted."""
    scores = _f1_by_class(truth, found, weight, folds, count)
    n_classes = np.isfinite(scores).sum(axis=1)
    return np.asarray(np.nansum(scores, axis=1) / np.where(n_classes, n_classes, np.nan))


class _Ranked(NamedTuple):
    """One class's weight at each distinct value of each fold, from the largest value down."""

    weight: Array
    so_far: Array  # within the fold, with this value's own
    totals: Array  # of each fold


def _ranked(
    truth: Any, values: Any, weight: Array, folds: Indices, count: int
) -> tuple[Indices, _Ranked, _Ranked]:
    """Return the fold of each distinct value, and the weights of class 1 and of class 0."""
    order = np.lexsort((-values, folds))
    truth, values, weight, folds = truth[order], values[order], weight[order], folds[order]
    starts_tie = np.append(True, (values[1:] != values[:-1]) | (folds[1:] != folds[:-1]))
    ties, folds = starts_tie.cumsum() - 1, folds[starts_tie]

    def of_class(label: int) -> _Ranked:
        own = np.bincount(ties, weight * (truth == label)).astype(float)
        totals = np.bincount(folds, own, count).astype(float)
        return _Ranked(own, own.cumsum() - (totals.cumsum() - totals)[folds], totals)

    return folds, of_class(1), of_class(0)


def roc_auc(truth: Any, values: Any, weight: Array, folds: Indices, count: int) -> Array:
    """Return the chance that a row of class 1 outranks one of class 0. A tie counts as half."""
    folds, positive, negative = _ranked(truth, values, weight, folds, count)
    in_order = np.bincount(folds, negative.weight * (positive.so_far - positive.weight / 2), count)
    pairs = positive.totals * negative.totals
    return np.asarray(in_order / np.where(pairs, pairs, np.nan))


def average_precision(truth: Any, values: Any, weight: Array, folds: Indices, count: int) -> Array:
    """Return the mean, over the rows of class 1, of its share among the rows that rank as high."""
    folds, positive, negative = _ranked(truth, values, weight, folds, count)
    so_far = np.where(positive.weight > 0, positive.so_far + negative.so_far, 1)
    sums = np.bincount(folds, positive.weight * positive.so_far / so_far, count)
    return np.asarray(sums / np.where(positive.totals, positive.totals, np.nan))


def _explained_share(error: Any, spread: Any) -> Array:
    """Return r² from the squared errors and deviations. For a constant target it is 1 or 0."""
    shares = 1 - error / np.where(spread > 0, spread, 1)
    return np.asarray(np.where(spread > 0, shares, error == 0))


def r2(truth: Any, found: Any, weight: Array, folds: Indices, count: int) -> Array:
    """Return the share of the variance that is explained, as a mean over the targets."""
    truth, found = truth.reshape(len(truth), -1), found.reshape(len(truth), -1)
    some = np.zeros((count, truth.shape[1]))
    some[folds] = truth
    shifted = truth - some[folds]  # exactly 0 where a fold's targets are constant
    deviations = shifted - _means(shifted, weight, folds, count)[folds]
    size = np.abs(deviations).max(axis=0)  # so that no square overflows
    size = np.where(size > 0, size, 1.0)
    error = _means(((found - truth) / size) ** 2, weight, folds, count)
    spread = _means((deviations / size) ** 2, weight, folds, count)
    scores = _explained_share(error, spread)
    return np.where(np.bincount(folds, minlength=count) > 1, scores.mean(axis=1), np.nan)


def squared_error(truth: Any, found: Any, weight: Array, folds: Indices, count: int) -> Array:
    """Return minus the mean squared error."""
    return np.asarray(-_means((found - truth) ** 2, weight, folds, count).mean(axis=1))


def absolute_error(truth: Any, found: Any, weight: Array, folds: Indices, count: int) -> Array:
    """Return minus the mean absolute error."""
    return np.asarray(-_means(np.abs(found - truth), weight, folds, count).mean(axis=1))


def overall(metric: Metric, truth: Any, found: Any, weight: Array | None = None) -> float:
    """Return the score of all these rows as one fold."""
    weight = np.ones(len(truth)) if weight is None else weight
    return float(metric(truth, found, weight, np.zeros(len(truth), np.intp), 1)[0])


@dataclass
class RunningAccuracy:
    """The accuracy of rows that come a batch at a time."""

    count: int = 0
    n_right: int = 0

    def add(self, truth: Any, found: Any) -> None:
        self.count += len(truth)
        self.n_right += round(len(truth) * overall(accuracy, truth, found))

    def score(self) -> float:
        return self.n_right / self.count if self.count else np.nan


@dataclass
class RunningR2:
    """The r² of rows that come a batch at a time."""

    count: int = 0
    # For each target: its mean, and the sums of its squared deviations and squared errors.
    mean: Any = 0.0
    spread: Any = 0.0
    error: Any = 0.0

    def add(self, truth: Any, found: Any) -> None:
        """Add a batch by the update of Chan, Golub and LeVeque, in which no large mean cancels."""
        before, self.count = self.count, self.count + len(truth)
        own_mean = truth[0] + (truth - truth[0]).mean(axis=0)  # exact for a constant target
        shift, share = own_mean - self.mean, len(truth) / self.count
        self.spread += ((truth - own_mean) ** 2).sum(axis=0) + shift**2 * before * share
        self.error += ((truth - found) ** 2).sum(axis=0)
        self.mean += shift * share

    def score(self) -> float:
        return float(_explained_share(self.error, self.spread).mean()) if self.count > 1 else np.nan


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


def of_classes(classes: Any) -> dict[Any, Metric]:
    """Return the metrics that suit these classes, which are empty for a matrix of labels."""
    known = OF_CLASSES | ({"f1_macro": f1_macro} if len(classes) else {})
    if len(classes) == 2:
        known["roc_auc"] = roc_auc
    # scikit-learn's scorers of these names take the class whose label is 1 as the positive one.
    if len(classes) == 2 and list(classes)[1] == 1:
        known |= {"f1": f1, "average_precision": average_precision}
    return known
