"""How a fit approached its optimum."""

from typing import Any

import numpy as np

from .._model.heads import OneVsRest, Vote
from .._model.pairs import class_pairs
from .._model.reports import HISTORY_COLUMNS
from .._model.resolve import Resolved, resolve
from ..auto.base import AutoSVM
from ..tuning.search import BaseSearch
from .style import COLOURS, GREY, Axes, axes_for, colour, legend

_ITERATIONS, _VIOLATION = HISTORY_COLUMNS.index("n_iter"), HISTORY_COLUMNS.index("violation")


def _model_names(svm: Resolved, count: int) -> list[str]:
    """Return the legend's name for each of the binary models."""
    head = svm.head
    if svm.is_local:
        return [f"model {number}" for number in range(count)]
    if isinstance(head, Vote):
        return [f"{a} vs {b}" for a, b in head.classes[class_pairs(len(head.classes))]]
    if count == 1 or head is None:
        return [type(svm.estimator).__name__]
    suffix = " vs the rest" if isinstance(head, OneVsRest) else ""
    return [name + suffix for name in head.output_names(count)]


def _why_no_history(model: Any, svm: Resolved) -> str:
    """Return the message for a model without a history, with advice that its parameters allow."""
    name = type(svm.estimator).__name__
    if isinstance(svm.search, BaseSearch):
        return (
            f"{type(svm.search).__name__} keeps no history. Fit a clone of its best_estimator_ "
            "with history=True."
        )
    if isinstance(model, AutoSVM):
        return (
            f"{type(model).__name__} keeps no history. Its optimization_report() says how the "
            "fit ended."
        )
    if "history" in svm.estimator.get_params():
        return f"This {name} kept no history. Fit it with history=True."
    return f"{name} keeps no history. Only fastsvm's estimators with a history parameter do."


def convergence(model: Any, ax: Axes | None = None) -> Axes:
    """Plot the stopping measure against the iterations, a line for each binary model.

    That is the KKT violation of a kernel solver, and the relative duality gap of a linear
    one. A line that reaches exactly 0 runs off the bottom.

    Parameters
    ----------
    model : estimator, TableModel or pipeline
        Fitted with ``history=True``.
    ax : matplotlib.axes.Axes, default=None

    Returns
    -------
    matplotlib.axes.Axes

    Examples
    --------
    >>> from fastsvm import SVC, plot
    >>> model = SVC(history=True).fit([[0.0], [1.0], [3.0], [4.0]], [0, 0, 1, 1])
    >>> plot.convergence(model).get_ylabel()
    'KKT violation'
    """
    resolved = resolve(model)
    svm = resolved.estimator
    if resolved.reports is None or (histories := resolved.reports.histories) is None:
        raise ValueError(_why_no_history(model, resolved))
    ax = axes_for(ax)
    entries = []
    for index, name in enumerate(_model_names(resolved, len(histories))):
        steps = np.asarray(histories[index])
        (line,) = ax.plot(steps[:, _ITERATIONS], steps[:, _VIOLATION], color=colour(index))
        line.set(marker="." if len(steps) <= 50 else "")
        entries.append((line, name))
    if len(entries) > len(COLOURS):  # the colours repeat, so a legend would mislead
        entries = []
    entries.append((ax.axhline(svm.tol, color=GREY, linestyle="--"), f"tol = {svm.tol:g}"))
    ax.set_yscale("log")
    has_kernel = resolved.has_support_vectors or resolved.is_local
    measure = "KKT violation" if has_kernel else "Relative duality gap"
    ax.set(xlabel="Iterations", ylabel=measure)
    legend(ax, entries, loc="best")
    return ax
