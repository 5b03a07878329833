"""The scores of a search, and the models along a path."""

from itertools import groupby
from typing import Any, NamedTuple

import numpy as np
from sklearn.base import is_classifier

from .._model.resolve import resolve
from ..table.search_units import point_in_target_units, results_in_target_units
from ..tuning.grids import magnitude, rising
from ..tuning.search import BaseSearch
from .style import (
    BLUE,
    COLOUR_MAP,
    INK,
    ORANGE,
    VERMILION,
    Axes,
    axes_for,
    colour,
    legend,
    literal,
    marker,
)

_SYMBOLS = {"C": "C", "epsilon": "ε", "gamma": "γ"}
_MOST_TICKS, _FEW_CELLS = 11, 25
_BEST = {"marker": "*", "markersize": 15, "color": "white", "markeredgecolor": INK}
_FAILED = {"marker": "x", "markersize": 8, "color": VERMILION}


class _Shown(NamedTuple):
    """A search's `cv_results_` and `best_params_` in the target's units, and its score's label."""

    results: dict[str, Any]
    best: dict[str, Any]
    label: str


def _text(value: Any) -> str:
    return value if isinstance(value, str) else f"{magnitude(value):.3g}"


def _score_name(model: Any) -> str:
    if model.scoring is None and is_classifier(model):
        return "weighted accuracy" if model.class_weight else "accuracy"
    if model.scoring is None:
        return "r²"
    return literal(model.scoring) if isinstance(model.scoring, str) else "score"


def _mark(ax: Axes, x: Any, y: Any, look: dict[str, Any], text: str) -> list[tuple[Any, str]]:
    return [(ax.plot(x, y, linestyle="none", zorder=3, **look)[0], text)] if len(x) else []


def _label_cells(axis: Any, name: str, values: list[Any]) -> None:
    places = range(0, len(values), -(-len(values) // _MOST_TICKS))
    axis.set_ticks(places, [_text(values[place]) for place in places])
    axis.set_label_text(_SYMBOLS[name])


def _heat_map(ax: Axes, found: _Shown, up: str, across: str) -> None:
    """Draw the scores over two parameters, with any third held at its best value."""
    results, best = found.results, found.best
    rows, columns = (rising(results[f"param_{name}"]) for name in (up, across))
    scores, failed = np.full((len(rows), len(columns)), np.nan), []
    for point, score, converged in zip(
        results["params"], results["score"], results["converged"], strict=True
    ):
        if {**point, up: best[up], across: best[across]} == best:
            cell = rows.index(point[up]), columns.index(point[across])
            scores[cell] = score
            failed += [] if converged else [cell]
    # The worst points are often so bad that they would take all the colours.
    floor = np.nanmedian(scores) if np.isfinite(scores).sum() > _FEW_CELLS else None
    image = ax.imshow(scores, cmap=COLOUR_MAP, vmin=floor, origin="lower", aspect="auto")
    extend = "neither" if floor is None else "min"
    ax.figure.colorbar(image, ax=ax, extend=extend, label=found.label)
    _label_cells(ax.yaxis, up, rows)
    _label_cells(ax.xaxis, across, columns)
    ax.tick_params(axis="x", labelrotation=45)
    _mark(ax, [columns.index(best[across])], [rows.index(best[up])], _BEST, "best")
    if failed:
        ys, xs = zip(*failed, strict=True)
        legend(ax, _mark(ax, xs, ys, _FAILED, "not converged"), loc="best")


def _curves(ax: Axes, found: _Shown, name: str, stages: list[list[int]], index: int = 0) -> None:
    """Draw the score against one parameter, with a curve for each stage that varied it.

    A stage is a list of rows of `cv_results_`. All but the last are drawn faint.
    """
    results = found.results
    places = np.full(len(results["score"]), np.nan)
    for rows in stages:
        values = {row: results["params"][row][name] for row in rows}
        look = {
            "color": colour(index),
            "marker": marker(index),
            "alpha": 1 if rows is stages[-1] else 0.25,
        }
        rows = [row for row in rows if not isinstance(values[row], str)]
        places[rows] = [magnitude(values[row]) for row in rows]
        rows.sort(key=places.__getitem__)
        ax.plot(places[rows], results["score"][rows], markersize=4, **look)
    shown = ~np.isnan(places)
    chosen = [
        row for row in stages[-1] if shown[row] and results["params"][row][name] == found.best[name]
    ][:1]
    _mark(ax, places[chosen], results["score"][chosen], _BEST, "best")
    if (failed := shown & ~results["converged"]).any():
        legend(
            ax,
            _mark(ax, places[failed], results["score"][failed], _FAILED, "not converged"),
            loc="best",
        )
    if (places == 0).any():
        ax.set_xscale("symlog", base=2, linthresh=places[places > 0].min(initial=1))
    else:
        ax.set_xscale("log", base=2)
    ax.set(xlabel=_SYMBOLS[name], ylabel="" if index else found.label)


def _panels(ax: Axes, count: int) -> list[Axes]:
    """Return `count` axes that share the place of `ax`, which is the first of them."""
    place = ax.get_subplotspec()
    if place is None:
        left, bottom, right, top = ax.get_position().extents
        place = ax.figure.add_gridspec(1, 1, left=left, bottom=bottom, right=right, top=top)[0]
    grid = place.subgridspec(1, count)
    ax.set_subplotspec(grid[0])
    others = [ax.figure.add_subplot(grid[column], sharey=ax) for column in range(1, count)]
    for other in others:
        other.tick_params(labelleft=False)
    return [ax, *others]


def search(model: Any, ax: Axes | None = None) -> Axes:
    """Plot the held-out scores of a search: a heat map of a grid, or a curve for each stage.

    A grid of C, ε and γ is shown at its best ε, and a grid of one parameter as a curve. Points that
    were pruned are blank. The fast search divides the axes into a panel for each parameter.

    Parameters
    ----------
    model : SVCCV, SVRCV, or a TableModel or pipeline around one
        Fitted. C and ε are in the units of the model's ``best_params_``.
    ax : matplotlib.axes.Axes, default=None

    Returns
    -------
    matplotlib.axes.Axes

    Examples
    --------
    >>> from sklearn.datasets import load_iris
    >>> from fastsvm import SVCCV, plot
    >>> plot.search(SVCCV().fit(*load_iris(return_X_y=True))).get_xlabel()
    'γ'
    """
    svm = resolve(model)
    if not isinstance(tuned := svm.search, BaseSearch):
        raise ValueError(f"plot.search needs a fitted SVCCV or SVRCV. Got {model!r} instead.")
    results = results_in_target_units(tuned, tuned.cv_results_, svm.target_scale)
    best = point_in_target_units(tuned, tuned.best_params_, svm.target_scale)
    found = _Shown(results, best, f"Held-out {_score_name(tuned)}")
    ax, stage = axes_for(ax), results["stage"]
    names = [name for name in ("C", "gamma", "epsilon") if name in found.best]
    varied = [name for name in names if len(set(results[f"param_{name}"])) > 1]
    panels = [ax]
    if stage[0] != "grid":
        stages: dict[str, list[list[int]]] = {}
        for name, rows in groupby(range(len(stage)), stage.__getitem__):
            stages.setdefault(name, []).append(list(rows))
        panels = _panels(ax, len(stages))
        for index, name in enumerate(stages):
            _curves(panels[index], found, name, stages[name], index)
    elif len(varied) > 1:
        _heat_map(ax, found, *varied[:2])
    else:
        _curves(ax, found, (varied or names)[0], [list(range(len(stage)))])
    chosen = (f"{_SYMBOLS[name]} = {_text(value)}" for name, value in found.best.items())
    title = f"{tuned.best_score_:.4g} at {', '.join(chosen)}"
    ax.set_title(title, fontsize="medium", x=len(panels) / 2)
    return ax


def _model_size(model: Any) -> tuple[int, str]:
    """Return the number of a model's support vectors or weights, and which of the two it is."""
    if (n_vectors := resolve(model).n_vectors) is not None:
        return n_vectors, "Support vectors"
    return int((model.coef_ != 0).sum()), "Non-zero weights"


def path(points: list[dict[str, Any]], ax: Axes | None = None) -> Axes:
    """Plot the training score against C and, on a second axis, the size of the model.

    Parameters
    ----------
    points : list of dict
        From :func:`fastsvm.regularization_path`. C = ∞ has no place, and is left out.
    ax : matplotlib.axes.Axes, default=None

    Returns
    -------
    matplotlib.axes.Axes

    Examples
    --------
    >>> from fastsvm import SVC, plot, regularization_path
    >>> points = regularization_path(SVC(), [[0.0], [1.0], [2.0], [3.0]], [0, 1, 0, 1])
    >>> plot.path(points).get_xlabel()
    'C'
    """
    points = sorted((p for p in points if np.isfinite(p["C"])), key=lambda point: point["C"])
    if not points:
        raise ValueError("plot.path needs a point with a finite C, from regularization_path.")
    ax = axes_for(ax)
    Cs, scores = (np.array([point[key] for point in points]) for key in ("C", "training_score"))
    sizes, names = zip(*(_model_size(point["estimator"]) for point in points), strict=True)
    failed = np.array([not point["estimator"].converged_ for point in points])
    second = ax.twinx()
    entries = [
        (ax.plot(Cs, scores, color=BLUE, marker="o")[0], "training score"),
        (second.plot(Cs, sizes, color=ORANGE, marker="s", linestyle="--")[0], names[0].lower()),
        *_mark(ax, Cs[failed], scores[failed], _FAILED, "not converged"),
    ]
    ax.set(xscale="log", xlabel="C", ylabel="Training score")
    second.set(ylabel=names[0], ylim=(0, None))
    second.yaxis.get_major_locator().set_params(integer=True)
    legend(second, entries, loc="center right")
    return ax
