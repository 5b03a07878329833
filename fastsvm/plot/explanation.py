"""Shapley values: each feature's importance, and its contribution to one row."""

from typing import Any

import numpy as np

from .._parameters import is_number
from .._types import Array
from ..analysis.explanation import Verdicts
from .style import BLUE, GREY, INK, ORANGE, Axes, axes_for, literal

_MOST_CHARACTERS = 32


def _rounded(value: float, digits: int = 3) -> str:
    """Return a number to these digits, or in whole units where they would need an exponent."""
    text = f"{value:.{digits}g}"
    return f"{value:,.0f}" if "e+" in text and abs(value) < 1e7 else text


def _cell(name: str, value: Any) -> str:
    is_gap = value is None or (not isinstance(value, str) and str(value) in ("nan", "<NA>", "NaT"))
    return f"{_short(name)} is missing" if is_gap else f"{_short(name)} = {_short(value)}"


def _short(value: Any) -> str:
    text = _rounded(value) if is_number(value) else " ".join(str(value).split())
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
    ax.bar_label(bars, [_rounded(length, 2) for length in lengths], padding=2, fontsize="small")
    ax.set_yticks(range(len(texts)), texts)
    ax.margins(x=0.2)
    ax.locator_params(axis="x", nbins=5)  # long names leave little room for long numbers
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


def _leading_output(moves: Array, verdicts: Verdicts | None, row: int) -> int:
    """Return the output that the row has moved furthest: up, or towards its predicted class."""
    if verdicts is None:
        return int(moves.argmax())
    signs = (verdicts.sides == verdicts.predicted[row]) @ np.array([1, -1])
    return int(np.where(signs, signs * moves, -np.inf).argmax())


def _percentage(probability: float) -> str:
    """Return a probability as text, which rounding never turns into a certainty."""
    if 0.001 <= probability <= 0.999:
        return f"{probability:.1%}"
    return "over 99.9%" if probability > 0.5 else "under 0.1%"


def _verdict(verdicts: Verdicts, row: int, output: int) -> str:
    """Return the row's predicted class and its probability, and those of an output about others."""

    def told(place: int) -> str:
        name = f"class {_short(verdicts.classes[place])}"
        if verdicts.probabilities is None:
            return name
        return f"{name}, with probability {_percentage(verdicts.probabilities[row, place])}"

    predicted, sides = verdicts.predicted[row], verdicts.sides[output]
    return f"Predicted {told(predicted)}" + (
        "" if predicted in sides else f"\nShown for {told(sides[0])}"
    )


def _directions(verdicts: Verdicts, output: int) -> str:
    """Return a label for the axis that says which class each direction favours."""
    up, down = (
        "the others" if place < 0 else f"class {_short(verdicts.classes[place])}"
        for place in verdicts.sides[output]
    )
    return f"Shapley value\n← for {down}      for {up} →"


def contributions(
    explanation: Any,
    row: int,
    ax: Axes | None = None,
    *,
    output: int | None = None,
    max_features: int = 15,
) -> Axes:
    """Plot how far each feature moves one row's output from the background's mean.

    For a classifier, the title names the predicted class, with its probability if there is one.

    Parameters
    ----------
    explanation : Explanation
        From :func:`fastsvm.explain`.
    row : int
        Its position there.
    ax : matplotlib.axes.Axes, default=None
    output : int, default=None
        Which of several. By default, the one that the row has moved up furthest, or for a
        classifier, furthest towards its predicted class.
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
    verdicts = getattr(explanation, "verdicts", None)
    output = _leading_output(values.sum(axis=0), verdicts, row) if output is None else output
    values, base = values[:, output], np.atleast_1d(explanation.base_values[row])[output]
    cells = zip(explanation.feature_names, explanation.data[row], strict=True)
    names, ax = [_cell(name, cell) for name, cell in cells], axes_for(ax)
    ax.use_sticky_edges = False
    _bars(ax, values, names, max_features, np.where(values > 0, ORANGE, BLUE))
    ax.axvline(0, color=INK, linewidth=0.8)
    title = f"{_short(base + values.sum())} for this row, {_short(base)} on average"
    if verdicts is not None:
        title = f"{_verdict(verdicts, row, output)}\nDecision value {title}"
    elif explanation.output_names:
        title = f"{_short(explanation.output_names[output])}: {title}"
    ax.set_xlabel("Shapley value" if verdicts is None else _directions(verdicts, output))
    ax.set_title(title, fontsize="medium")
    return ax
