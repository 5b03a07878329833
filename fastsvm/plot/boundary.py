"""A model of one or two features, drawn over its data."""

from collections.abc import Callable
from typing import Any

import numpy as np
from sklearn.utils.validation import check_consistent_length, column_or_1d

from .._model.heads import CLASSIFIERS, Regression
from .._model.kernel import KernelModel
from .._model.resolve import Resolved, resolve
from .._types import Array, Data
from .._validation import as_dense, check_matrix, has_columns
from ..analysis.margins import label_indices, margins_if_in_each_class
from ..analysis.support import support_rows
from .style import (
    BLUE,
    COLOUR_MAP,
    COLOURS,
    INK,
    VERMILION,
    Axes,
    axes_for,
    colour,
    legend,
    literal,
    marker,
)

_RESOLUTION = 250  # points along each axis at which the model is evaluated
_HEADROOM = 0.2  # above the data, for the legend, as a share of their range
_TINT = 0.18  # the opacity of a region

_Entries = list[tuple[Any, str]]


def _span(values: Array, headroom: float = 0.0) -> Array:
    extent = np.ptp(values) or 1.0
    low, high = values.min() - 0.08 * extent, values.max() + (0.08 + headroom) * extent
    return np.linspace(low, high, _RESOLUTION)


def _with_names_of(X: Data) -> Callable[[Array], Data]:
    """Return a function that gives an array the column names of X, if X is a data frame."""
    if not hasattr(X, "columns"):
        return lambda rows: rows
    return lambda rows: type(X)(dict(zip(X.columns, rows.T, strict=True)))


class _Plane:
    """A grid over two features, and the curves and regions of values on it."""

    def __init__(self, ax: Axes, points: Array) -> None:
        self.ax = ax
        self.mesh = np.meshgrid(_span(points[:, 0]), _span(points[:, 1], _HEADROOM))
        self.rows = np.column_stack([axis.ravel() for axis in self.mesh])

    def curve(self, values: Array, level: float, **style: Any) -> None:
        if values.min() < level < values.max():
            self.ax.contour(*self.mesh, values.reshape(_RESOLUTION, -1), [level], **style)

    def region(self, values: Array, ink: str) -> None:
        """Tint and outline where the values are positive."""
        if values.max() > 0:
            square = values.reshape(_RESOLUTION, -1)
            self.ax.contourf(*self.mesh, square, [0, values.max()], colors=[ink], alpha=_TINT)
        self.curve(values, 0, colors=INK, linewidths=1.2, linestyles="solid")


def _dots(ax: Axes, points: Array, index: int, ink: str) -> Any:
    return ax.scatter(*points.T, s=16, color=ink, marker=marker(index), linewidths=0, zorder=3)


def _key(ax: Axes, name: str, style: str) -> tuple[Any, str]:
    return ax.plot([], [], color=INK, linestyle=style, linewidth=1)[0], name


def _draw_classes(
    plane: _Plane, resolved: Resolved, grid: Data, points: Array, y: Data
) -> _Entries:
    svm = resolved.estimator
    labels = label_indices(svm, y)
    margins = margins_if_in_each_class(resolved, grid)
    winners = np.searchsorted(svm.classes_, svm.predict(grid))
    entries = []
    for index, name in enumerate(svm.classes_):
        # The sizes place the edge between grid points; the prediction decides the side.
        depth = np.abs(margins[:, index]).clip(min=1e-9)
        plane.region(np.where(winners == index, depth, -depth), colour(index))
        plane.curve(margins[:, index], 1, colors=colour(index), linewidths=1, linestyles="dashed")
        entries.append((_dots(plane.ax, points[labels == index], index, colour(index)), str(name)))
    if len(entries) > 2 * len(COLOURS):  # the legend would outgrow the plot
        entries = []
    return [*entries, _key(plane.ax, "boundary", "-"), _key(plane.ax, "margin", "--")]


def _draw_outliers(plane: _Plane, svm: Any, grid: Data, points: Array, inside: Any) -> _Entries:
    plane.region(svm.decision_function(grid), BLUE)
    return [
        (_dots(plane.ax, points[inside], 0, BLUE), "inlier"),
        (_dots(plane.ax, points[~inside], 1, VERMILION), "outlier"),
        _key(plane.ax, "boundary", "-"),
    ]


def _draw_surface(plane: _Plane, predicted: Array, points: Array, y: Array) -> _Entries:
    if predicted.size > len(predicted):
        raise ValueError("The surfaces of several quantiles would cover each other. Fit only one.")
    values = predicted.reshape(_RESOLUTION, -1)
    scale = {"vmin": min(values.min(), y.min()), "vmax": max(values.max(), y.max())}
    surface = plane.ax.pcolormesh(*plane.mesh, values, cmap=COLOUR_MAP, rasterized=True, **scale)
    plane.ax.figure.colorbar(surface, ax=plane.ax, label="Prediction, and target of each row")
    plane.ax.scatter(
        *points.T, c=y, s=16, cmap=COLOUR_MAP, edgecolors="white", linewidths=0.5, **scale
    )
    return []


def _draw_tube(ax: Axes, svm: Resolved, line: Array, values: Array, points: Array) -> _Entries:
    entries = [
        (_dots(ax, points, 0, BLUE), "data"),
        (ax.plot(line, values, color=INK, linewidth=1.2, zorder=4)[0], "prediction"),
    ]
    # Only the model knows the tube that a ν-SVR has learnt. Other regressors are given theirs.
    learnt = svm.model.epsilon if isinstance(svm.model, KernelModel) else None
    width = svm.estimator.get_params().get("epsilon", 0.0) if learnt is None else learnt
    if epsilon := np.max(np.multiply(width, svm.target_scale)):
        tube = ax.fill_between(line, values - epsilon, values + epsilon, color=BLUE, alpha=_TINT)
        entries.append((tube, f"ε = {epsilon:.3g}"))
    return entries


def _check_points(X: Data) -> Data:
    """Return X as a matrix. A model of a table may take text and gaps, which lie on no axis."""
    try:
        return check_matrix(X)
    except (TypeError, ValueError) as error:
        raise ValueError(
            "decision_boundary needs a number in every cell of X, to place each row. For text, "
            "dates or gaps, use plot.importance or plot.contributions."
        ) from error


def _check_targets(svm: Resolved, points: Array, y: Data) -> Any:
    regresses = isinstance(svm.head, Regression)
    if points.shape[1] != 2 and not (points.shape[1] == 1 and regresses):
        raise ValueError(
            f"decision_boundary needs two features, or one for a regressor, and X has "
            f"{points.shape[1]}. Fit a model on two, or use plot.margins."
        )
    if not (regresses or isinstance(svm.head, CLASSIFIERS)):
        return None
    if y is None:
        raise ValueError(f"Drawing a {type(svm.estimator).__name__} needs the targets. Pass y.")
    check_consistent_length(points, y)
    if has_columns(y):
        raise ValueError(
            "decision_boundary draws one target, and the regions or surfaces of several would "
            "cover each other. Fit a model on the one to draw."
        )
    return column_or_1d(y, dtype=np.float64 if regresses else None)


def decision_boundary(model: Any, X: Data, y: Data = None, ax: Axes | None = None) -> Axes:
    """Plot a model's regions and margins over its data, with the support vectors ringed.

    A regressor of one feature is drawn with its tube, and one of two as a surface.

    Parameters
    ----------
    model : estimator, search, TableModel or pipeline
        Fitted: a classifier, a regressor or a one-class model.
    X : {array-like, sparse matrix} of shape (n_samples, 2) or (n_samples, 1)
        As the model takes it. Support vectors are ringed if these are the training rows.
    y : array-like of shape (n_samples,), default=None
        Not needed for a one-class model.
    ax : matplotlib.axes.Axes, default=None

    Returns
    -------
    matplotlib.axes.Axes

    Examples
    --------
    >>> from fastsvm import SVC, plot
    >>> X, y = [[0, 0], [1, 1], [0, 1], [1, 0]], [0, 0, 1, 1]
    >>> plot.decision_boundary(SVC().fit(X, y), X, y).get_xlabel()
    'Feature 0'
    """
    svm = resolve(model)
    seen = svm.prepare(X)
    points = _check_points(X)
    targets = _check_targets(svm, points, y)
    points, named = as_dense(points), _with_names_of(X)
    names = list(getattr(X, "columns", [f"Feature {k}" for k in range(points.shape[1])]))
    ax = axes_for(ax)
    if points.shape[1] == 1:
        line = _span(points[:, 0])
        points = np.column_stack([points, targets])
        names.append(getattr(y, "name", None) or "Target")
        entries = _draw_tube(ax, svm, line, model.predict(named(line[:, None])), points)
        ax.set_ylim(top=_span(np.array(ax.get_ylim()))[-1])
    else:
        plane = _Plane(ax, points)
        grid = named(plane.rows)
        if isinstance(svm.head, CLASSIFIERS):
            entries = _draw_classes(plane, svm, svm.prepare(grid), points, targets)
        elif isinstance(svm.head, Regression):
            entries = _draw_surface(plane, model.predict(grid), points, targets)
        else:
            inside = svm.estimator.predict(seen) > 0
            entries = _draw_outliers(plane, svm.estimator, svm.prepare(grid), points, inside)
    if (rows := support_rows(svm, seen)) is not None:
        rings = ax.scatter(*points[rows].T, s=64, facecolors="none", edgecolors=INK, linewidths=0.6)
        entries.append((rings, "support vector"))
    ax.set(xlabel=literal(names[0]), ylabel=literal(names[1]))
    if entries:
        legend(ax, entries, loc="upper center", ncols=4, columnspacing=0.8, handlelength=1.2)
    return ax
