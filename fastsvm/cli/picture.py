"""The pictures that --plot saves."""

from pathlib import Path
from typing import BinaryIO

import numpy as np

from ..plot.margin_histogram import shares_by_class
from ..plot.style import COLOUR_MAP, INK, Axes, colour, legend, literal
from .quality import Outcome

_BINS, _MOST_NAMED_CLASSES = 40, 15


def _draw_fit(ax: Axes, outcome: Outcome) -> None:
    truth, predicted = (
        each.reshape(len(each), -1).T for each in (outcome.truth, outcome.predicted)
    )
    style = {"s": 12, "alpha": 0.6, "linewidths": 0, "rasterized": True}
    dots = [
        ax.scatter(*pair, color=colour(k), **style)
        for k, pair in enumerate(zip(truth, predicted, strict=True))
    ]
    ax.axline((truth[0, 0], truth[0, 0]), slope=1, color=INK, linewidth=1)
    name = literal(outcome.names[0]) if len(dots) == 1 else "value"
    ax.set(xlabel=f"Actual {name}", ylabel=f"Predicted {name}")
    if len(dots) > 1:
        legend(ax, list(zip(dots, outcome.names, strict=True)), loc="best")


def _draw_scores(ax: Axes, outcome: Outcome) -> None:
    scores, truth = outcome.scores, outcome.truth
    if outcome.task == "outliers":
        groups, meaning = {"all rows": scores}, "outliers are below 0"
    else:
        names = outcome.names if truth.ndim == 1 else ["off", "on"]
        groups = {name: scores[truth == k] for k, name in enumerate(names)}
        meaning = f"{names[1]} is above 0"
    entries = shares_by_class(ax, groups, np.histogram_bin_edges(scores, _BINS))
    ax.axvline(0, color=INK, linewidth=1.2)
    ax.set_xlabel(literal(f"Decision value: {meaning}"))
    legend(ax, entries, loc="best")


def _draw_confusion(ax: Axes, outcome: Outcome) -> None:
    k, counts = len(outcome.names), outcome.confusion()
    shares = counts[:k] / np.maximum(counts[:k].sum(axis=1, keepdims=True), 1)
    image = ax.imshow(shares, cmap=COLOUR_MAP, vmin=0, vmax=1)
    ax.figure.colorbar(image, ax=ax, label="Share of the class's rows")
    ax.set(xlabel="Predicted class", ylabel="Actual class")
    if k <= _MOST_NAMED_CLASSES:
        names = [literal(name[:20]) for name in outcome.names]
        ax.set_xticks(range(k), names, rotation=45, ha="right")
        ax.set_yticks(range(k), names)
        for cell, count in np.ndenumerate(counts[:k]):
            ink = INK if shares[cell] > 0.5 else "white"
            ax.text(
                *cell[::-1], f"{count:.0f}", ha="center", va="center", color=ink, fontsize="small"
            )


def draw_outcome(ax: Axes, outcome: Outcome, title: str = "Held-out rows") -> None:
    if outcome.task == "regress":
        _draw_fit(ax, outcome)
    elif outcome.task == "classify" and outcome.truth.ndim == 1 and len(outcome.names) > 2:
        _draw_confusion(ax, outcome)
    else:
        _draw_scores(ax, outcome)
    ax.set_title(literal(title))


class Picture:
    """A figure to save. It is made before the work, so that a bad name or setup fails at once."""

    def __init__(self, path: str) -> None:
        from matplotlib.figure import Figure  # optional, and without pyplot it needs no display

        self.axes: Axes = Figure(layout="constrained", dpi=150).add_subplot()
        self._format = Path(path).suffix[1:].lower()
        if self._format not in ("png", "svg", "pdf", "jpg", "jpeg"):
            raise ValueError(f"--plot {path} must end in .png, .svg, .pdf or .jpg.")

    def save(self, stream: BinaryIO) -> None:
        self.axes.figure.savefig(stream, format=self._format)
