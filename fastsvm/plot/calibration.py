"""Whether a classifier's probabilities come true."""

from typing import Any

import numpy as np
from sklearn.utils import check_consistent_length

from .._model.heads import Labels
from .._model.resolve import resolve
from .._parameters import is_number
from .._types import Array, Data
from ..analysis.margins import label_indices
from .style import BLUE, GREY, INK, Axes, axes_for, legend, literal

_NORMAL_QUANTILE = 1.959964  # of a 95% interval


def _wilson_interval(shares: Array, counts: Any) -> tuple[Array, Array]:
    """Return the ends of Wilson's (1927) interval, which has a width even at a share of 0 or 1."""
    pull = _NORMAL_QUANTILE**2 / counts
    centre, half = shares + pull / 2, np.sqrt(pull * shares * (1 - shares) + pull**2 / 4)
    return (centre - half) / (1 + pull), (centre + half) / (1 + pull)


def _forecasts(model: Any, X: Data, y: Data, label: Any) -> tuple[Array, Any, str | None]:
    """Return each row's probability of a class, whether the row is of it, and the class's name.

    The name is None if each row's own likeliest class is taken.
    """
    svm = resolve(model)
    if not hasattr(model, "predict_proba") or isinstance(svm.head, Labels):
        raise ValueError(
            "plot.reliability needs a classifier of one target that has probabilities, such as "
            f"AutoSVC or SVC(probability=True). Got {model!r} instead."
        )
    classes, truth = svm.estimator.classes_.tolist(), label_indices(svm.estimator, y)
    if label is not None and label not in classes:
        raise ValueError(f"label must be one of the classes, {classes}. Got {label!r} instead.")
    check_consistent_length(probabilities := model.predict_proba(X), truth)
    if label is None and len(classes) > 2:
        return probabilities.max(axis=1), probabilities.argmax(axis=1) == truth, None
    place = 1 if label is None else classes.index(label)
    return probabilities[:, place], truth == place, str(classes[place])


def reliability(
    model: Any, X: Data, y: Data, ax: Axes | None = None, *, label: Any = None, n_bins: int = 10
) -> Axes:
    """Plot how often a class came true, against the probability that the model gave it.

    The rows are put in bins by that probability. Each bin has a point, with its number of rows and
    a 95% interval. The points of a calibrated model lie on the diagonal, and the title gives
    their mean distance from it, over the rows.

    Parameters
    ----------
    model : classifier, search, TableModel or pipeline
        Fitted, with probabilities.
    X : data frame, array-like or sparse matrix
        Rows that the model did not learn from, as its training rows would flatter it.
    y : array-like of shape (n_samples,)
    ax : matplotlib.axes.Axes, default=None
    label : default=None
        The class to draw. By default it is the second of two, and of more, each row's likeliest.
    n_bins : int, default=10
        The number of bins, which have equal widths.

    Returns
    -------
    matplotlib.axes.Axes

    Examples
    --------
    >>> from sklearn.datasets import make_moons
    >>> from fastsvm import SVC, plot
    >>> X, y = make_moons(400, noise=0.4, random_state=0)
    >>> model = SVC(probability=True).fit(X[:200], y[:200])
    >>> plot.reliability(model, X[200:], y[200:]).get_xlabel()
    'Predicted probability of class 1'
    """
    if not (is_number(n_bins) and n_bins >= 1 and n_bins % 1 == 0):
        raise ValueError(f"n_bins must be a whole number from 1. Got {n_bins!r} instead.")
    chances, came_true, name = _forecasts(model, X, y, label)
    _, bins, counts = np.unique(
        np.minimum(np.floor(chances * n_bins), n_bins - 1), return_inverse=True, return_counts=True
    )
    predicted, observed = (np.bincount(bins, each) / counts for each in (chances, came_true))
    low, high = _wilson_interval(observed, counts)
    ax = axes_for(ax)
    (diagonal,) = ax.plot([0, 1], [0, 1], color=GREY, linewidth=1, linestyle="--")
    (points,) = ax.plot(predicted, observed, "o", color=BLUE)
    bars = ax.vlines(predicted, low, high, color=BLUE, linewidth=1.2)
    above: dict[str, Any] = {"xytext": (0, 5), "textcoords": "offset points"}
    above["bbox"] = {"facecolor": "white", "edgecolor": "none", "pad": 0.5}  # over the diagonal
    for count, *top in zip(counts, predicted, high, strict=True):
        ax.annotate(f"{count:,}", top, fontsize="x-small", ha="center", color=INK, **above)
    which = "the likeliest class" if name is None else f"class {literal(name)}"
    ax.set(xlim=(-0.05, 1.05), ylim=(-0.03, 1.07), xlabel=f"Predicted probability of {which}")
    ax.set_ylabel("Share of rows that are of that class")
    error = np.average(np.abs(observed - predicted), weights=counts)
    ax.set_title(f"{len(chances):,} rows, off the diagonal by {error:.3f} on average")
    entries = [(points, "bin, with its rows"), (bars, "95% interval"), (diagonal, "calibrated")]
    legend(ax, entries, loc="best")
    return ax
