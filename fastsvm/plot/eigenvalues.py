"""The spectrum of a Gram matrix."""

import numpy as np

from .._types import Data
from ..kernels.diagnostics import gram_diagnostics
from .style import BLUE, GREY, VERMILION, Axes, axes_for, legend


def spectrum(K: Data, ax: Axes | None = None) -> Axes:
    """Plot the sizes of a Gram matrix's eigenvalues, largest first, and mark negative ones.

    Parameters
    ----------
    K : array-like of shape (n_samples, n_samples)
    ax : matplotlib.axes.Axes, default=None

    Returns
    -------
    matplotlib.axes.Axes

    Examples
    --------
    >>> from fastsvm import plot
    >>> plot.spectrum([[1.0, 2.0], [2.0, 1.0]]).get_title()
    'Rank 2 of 2, not positive semidefinite'
    """
    found = gram_diagnostics(K)
    ax = axes_for(ax)
    values = found["eigenvalues"][np.argsort(-np.abs(found["eigenvalues"]))]
    place = np.arange(1, len(values) + 1)
    counts = (place <= found["rank"]) & ((values > 0) | (not found["is_psd"]))
    kinds = [
        (counts & (values > 0), "positive", BLUE, "o"),
        (counts & (values < 0), "negative", VERMILION, "v"),
        (~counts & (values != 0), "rounding error", GREY, "."),
    ]
    entries = [
        (ax.plot(place[shown], np.abs(values[shown]), shape, color=ink, markersize=4)[0], name)
        for shown, name, ink, shape in kinds
        if shown.any()
    ]
    if entries:
        ax.set_yscale("log")
        legend(ax, entries, loc="upper right")
    ax.xaxis.get_major_locator().set_params(integer=True)
    verdict = f"{'' if found['is_psd'] else 'not '}positive semidefinite"
    ax.set(
        xlabel="Eigenvalue, in order of size",
        ylabel="Absolute value",
        title=f"Rank {found['rank']} of {len(values)}, {verdict}",
    )
    return ax
