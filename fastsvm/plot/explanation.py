"""Shapley values: each feature's importance, and its contribution to one row."""

from typing import Any

import numpy as np

from .._parameters import is_number
from .._types import Array
from .style import BLUE, GREY, INK, ORANGE, Axes, axes_for, literal

_MOST_CHARACTERS = 32


def _short(value: Any) -> str:
    text = f"{value:.3g}" if is_number(value) else " ".join(str(value).split())
    return literal(text if len(text) <= _MOST_CHARACTERS else text[: _MOST_CHARACTERS - 1] + "…")


def _bars(ax: Axes, values: Array, names: list[str], max_features: int, colours: Any) -> None:
    """Draw a bar for each of the largest values, in order, and one for the sum of the rest."""
    order = np.argsort(-np.abs(values), kind="stable")
    shown, rest = np.split(order, [max_features if len(order) > max_features + 1 else len(order)])
    lengths, texts = values[shown].tolist(), [names[j] for j in shown]
    colours = np.broadcast_to(colours, len(values))[shown].tolist()
    if len(rest):
        lengths = [*lengths, values[rest].sum()]
        texts = [*texts, f"{len(rest):,} others"]
        colours = [*colours, GREY]
    bars = ax.barh(range(len(lengths)), lengths, color=colours)
    ax.bar_label(bars, fmt="%.2g", padding=2, fontsize="small")
    ax.set_yticks(range(len(texts)), texts)
    ax.margins(x=0.15)
    ax.yaxis.set_inverted(True)


def importance(explanation: Any, ax: Axes | None = None, *, max_features: int = 15) -> Axes:
    """Plot each feature's mean absolute Shapley value, over the rows and the outputs.

    Parameters
    ----------
    explanation : Explanation
        From :func:`fastsvm.explain`.
    ax : matplotlib.axes.Axes, default=None
    max_features : int, default=15
        The others share one bar.

    Returns
    -------
    matplotlib.axes.Axes

    Examples
    --------
    >>> from fastsvm import SVC, explain, plot
    >>> X = [[0.0, 1.0], [1.0, 1.0]]
    >>> plot.importance(explain(SVC().fit(X, [0, 1]), X)).get_yticklabels()[0].get_text()
    'x0'
    """
    ax, sizes = axes_for(ax), np.abs(np.atleast_3d(explanation.values)).mean(axis=(0, 2))
    _bars(ax, sizes, [_short(name) for name in explanation.feature_names], max_features, BLUE)
    ax.set_xlabel("Mean |Shapley value|")
    return ax


def contributions(
    explanation: Any,
    row: int,
    ax: Axes | None = None,
    *,
    output: int | None = None,
    max_features: int = 15,
) -> Axes:
    """Plot how far each feature moves one row's output from the background's mean.

    Parameters
    ----------
    explanation : Explanation
        From :func:`fastsvm.explain`.
    row : int
        Its position there.
    ax : matplotlib.axes.Axes, default=None
    output : int, default=None
        Which of several. By default, the one that the row has moved up furthest.
    max_features : int, default=15
        The others share one bar.

    Returns
    -------
    matplotlib.axes.Axes

    Examples
    --------
    >>> from fastsvm import SVC, explain, plot
    >>> X = [[0.0, 1.0], [1.0, 1.0]]
    >>> plot.contributions(explain(SVC(C=10).fit(X, [0, 1]), X), 1).get_yticklabels()[0].get_text()
    'x0 = 1'
    """
    values = np.atleast_3d(explanation.values)[row]
    output = int(values.sum(axis=0).argmax()) if output is None else output
    values, base = values[:, output], np.atleast_1d(explanation.base_values[row])[output]
    cells = zip(explanation.feature_names, explanation.data[row], strict=True)
    names, ax = [f"{_short(name)} = {_short(cell)}" for name, cell in cells], axes_for(ax)
    _bars(ax, values, names, max_features, np.where(values > 0, ORANGE, BLUE))
    ax.axvline(0, color=INK, linewidth=0.8)
    ax.use_sticky_edges = False
    which = f"{_short(explanation.output_names[output])}: " if explanation.output_names else ""
    title = f"{which}{base + values.sum():.3g} for this row, {base:.3g} on average"
    ax.set(xlabel="Shapley value")
    ax.set_title(title, fontsize="medium")
    return ax
