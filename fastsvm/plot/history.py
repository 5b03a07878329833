"""How a fit approached its optimum."""

from typing import Any

import numpy as np
from sklearn.utils.validation import check_is_fitted

from .._model.reports import HISTORY_COLUMNS
from ..analysis.wrappers import final_estimator
from .style import COLOURS, GREY, Axes, axes_for, colour, legend

_ITERATIONS, _VIOLATION = HISTORY_COLUMNS.index("n_iter"), HISTORY_COLUMNS.index("violation")


def _model_names(svm: Any, count: int) -> list[str]:
    if hasattr(svm, "class_pairs_"):
        return [f"{first} vs {second}" for first, second in svm.class_pairs_]
    if count > 1:
        return [f"{name} vs the rest" for name in svm.classes_]
    return [type(svm).__name__]


def convergence(model: Any, ax: Axes | None = None) -> Axes:
    """Plot the stopping measure against the iterations, a line for each binary model.

    That is the KKT violation of a kernel solver, and the relative duality gap of a linear
    one. A line that reaches exactly 0 runs off the bottom.

    Parameters
    ----------
    model : estimator or pipeline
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
    svm, _ = final_estimator(model)
    check_is_fitted(svm)
    if not hasattr(svm, "optimization_history_"):
        raise ValueError(f"This {type(svm).__name__} kept no history. Fit it with history=True.")
    ax = axes_for(ax)
    histories = svm.optimization_history_
    entries = []
    for index, name in enumerate(_model_names(svm, len(histories))):
        steps = np.asarray(histories[index])
        (line,) = ax.plot(steps[:, _ITERATIONS], steps[:, _VIOLATION], color=colour(index))
        line.set(marker="." if len(steps) <= 50 else "")
        entries.append((line, name))
    if len(entries) > len(COLOURS):  # the colours repeat, so a legend would mislead
        entries = []
    entries.append((ax.axhline(svm.tol, color=GREY, linestyle="--"), f"tol = {svm.tol:g}"))
    ax.set_yscale("log")
    measure = "KKT violation" if hasattr(svm, "support_") else "Relative duality gap"
    ax.set(xlabel="Iterations", ylabel=measure)
    legend(ax, entries, loc="best")
    return ax
