"""The picture that ``train --plot`` saves."""

from pathlib import Path
from typing import Any, BinaryIO

from sklearn.pipeline import Pipeline
from sklearn.preprocessing import FunctionTransformer

from .. import plot
from .._validation import as_dense
from ..io import TableModel
from ..io.preparation import in_target_units
from ..plot.style import BLUE, INK, Axes, literal
from .training_data import TrainingData

_BINS = 40


def _draw_fit(ax: Axes, data: TrainingData, predicted: Any) -> None:
    name = literal(data.origin["target"] or "target")
    ax.scatter(data.y, predicted, s=12, color=BLUE, alpha=0.6, linewidths=0)
    ax.axline((data.y[0], data.y[0]), slope=1, color=INK, linewidth=1)
    ax.set(xlabel=f"Actual {name}", ylabel=f"Predicted {name}", title="Training rows")


def _draw_scores(ax: Axes, scores: Any) -> None:
    ax.hist(scores, _BINS, color=BLUE)
    ax.axvline(0, color=INK, linewidth=1.2)
    ax.set(xlabel="Decision value: outliers are below 0", ylabel="Rows", title="Training rows")


def _draw_model(ax: Axes, model: TableModel, data: TrainingData, predicted: Any) -> None:
    steps = [("prepare", FunctionTransformer(model.prepare)), ("svm", in_target_units(model))]
    drawable = (1, 2) if data.task == "regress" else (2,)
    if data.X.shape[1] in drawable and len(model.columns_) == data.X.shape[1]:
        X: Any = data.X if hasattr(data.X, "columns") else as_dense(data.X)
        X = X.fillna(dict(zip(X, model.median_, strict=True))) if hasattr(X, "columns") else X
        plot.decision_boundary(Pipeline(steps), X, data.y, ax)
        if data.X.shape[1] == 1 and data.origin["target"]:
            ax.set_ylabel(literal(data.origin["target"]))
    elif data.task == "classify":
        plot.margins(Pipeline(steps), data.X, data.y, ax)
    elif data.task == "regress":
        _draw_fit(ax, data, predicted)
    else:
        _draw_scores(ax, model.decision_function(data.X))


class Picture:
    """Made before training, so that a missing library or a bad name is found at once."""

    def __init__(self, path: str) -> None:
        from matplotlib.figure import Figure  # optional, and without pyplot it needs no display

        self.figure = Figure(layout="constrained", dpi=150)
        self.format = Path(path).suffix[1:].lower()
        if self.format not in ("png", "svg", "pdf", "jpg", "jpeg"):
            raise ValueError(f"--plot {path} must end in .png, .svg, .pdf or .jpg.")

    def save(self, stream: BinaryIO, model: TableModel, data: TrainingData, predicted: Any) -> None:
        _draw_model(self.figure.add_subplot(), model, data, predicted)
        self.figure.savefig(stream, format=self.format)
