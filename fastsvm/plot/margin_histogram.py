"""Where a classifier's rows lie against its margin."""

from typing import Any

import numpy as np

from .._model.heads import Labels
from .._model.resolve import resolve
from .._types import Array, Data
from ..analysis.margins import label_indices, margin_summary
from .style import COLOURS, INK, Axes, axes_for, colour, legend

_BINS = 40


def shares_by_class(ax: Axes, groups: dict[str, Array], edges: Array) -> list[tuple[Any, str]]:
    """Draw a histogram for each group, and return their entries for a legend."""
    entries = []
    for index, (name, group) in enumerate(groups.items()):
        shares, look = np.histogram(group, edges)[0] / max(len(group), 1), {"color": colour(index)}
        ax.bar(edges[:-1], shares, np.diff(edges), align="edge", alpha=0.25, **look)
        entries.append(
            (ax.stairs(shares, edges, linewidth=1.5, **look), f"{name} ({len(group):,})")
        )
    ax.set(ylabel="Share of the class's rows", ylim=(0, None))
    return entries


def margins(model: Any, X: Data, y: Data, ax: Axes | None = None) -> Axes:
    """Plot a histogram of the margins that :func:`fastsvm.margin_summary` finds, by class.

    Each class's bars add up to 1, so a rare one shows as well as any.

    Parameters
    ----------
    model : classifier, search, TableModel or pipeline
        Fitted.
    X : {array-like, sparse matrix} of shape (n_samples, n_features)
    y : array-like of shape (n_samples,)
    ax : matplotlib.axes.Axes, default=None

    Returns
    -------
    matplotlib.axes.Axes

    Examples
    --------
    >>> from fastsvm import SVC, plot
    >>> X, y = [[-2.0], [-1.0], [1.0], [3.0]], [0, 0, 1, 1]
    >>> plot.margins(SVC(kernel="linear").fit(X, y), X, y).get_title()
    '0 wrong, 0 inside, 2 on, 2 outside'
    """
    summary = margin_summary(model, X, y)
    svm, values = resolve(model), summary["margins"]
    classes, ax = svm.estimator.classes_, axes_for(ax)
    if isinstance(svm.head, Labels) or len(classes) > len(COLOURS):
        groups = {"all classes": values}
    else:
        labels = label_indices(svm.estimator, y)
        groups = {str(name): values[labels == index] for index, name in enumerate(classes)}

    # One bin is centred on 1, so that rounding does not split the rows on the margin.
    low, high = min(values.min(), 0), max(values.max(), 1)
    width = (high - low) / _BINS
    centres = 1 + width * np.arange(np.floor((low - 1) / width), np.ceil((high - 1) / width) + 1)
    edges = np.append(centres - width / 2, centres[-1] + width / 2)
    entries = shares_by_class(ax, groups, edges)
    entries.append((ax.axvline(0, color=INK, linewidth=1.2), "boundary"))
    entries.append((ax.axvline(1, color=INK, linewidth=1, linestyle="--"), "margin"))
    ax.set_xlabel("Margin, y·f(x)")
    title = "{misclassified} wrong, {inside} inside, {on} on, {outside} outside"
    ax.set_title(title.format(**summary))
    legend(ax, entries, loc="best")
    return ax
