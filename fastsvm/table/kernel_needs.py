"""Finds what an estimator's kernels, and those that a search may try, ask of a table's columns."""

from typing import Any

import numpy as np

from ..kernels.algebra import Kernel, terms_of
from ..kernels.steps import PARAMETERS
from .columns import KernelNeeds

# These compare bits, counts or histograms, and have no meaning for centred numbers.
_MEASURES_OF_COUNTS = ("tanimoto", "chi2_distance")


def _settings(estimator: Any, wanted: str) -> list[Any]:
    """Return the values of the parameters of this name, in an estimator or any that it wraps."""
    parameters = estimator.get_params().items()
    return [item for name, item in parameters if name.rpartition("__")[2] == wanted]


def _candidates(estimator: Any, wanted: str) -> list[Any]:
    """Return the values that any search within an estimator lists for a parameter."""
    lists = _settings(estimator, f"{wanted}s")
    for grids in _settings(estimator, "param_grid") + _settings(estimator, "param_distributions"):
        for grid in grids if isinstance(grids, list | tuple) else [grids]:
            lists += [item for name, item in grid.items() if name.rpartition("__")[2] == wanted]
    return [value for values in lists if np.iterable(values) for value in values]


def _possible_terms(estimator: Any) -> list[Any]:
    """Return the terms of the built-in kernels that an estimator has, or that a search may try."""
    kernels = _settings(estimator, "kernel") + _candidates(estimator, "kernel")
    named = [Kernel(name) for name in kernels if isinstance(name, str) and name in PARAMETERS]
    return [term for each in kernels + named if isinstance(each, Kernel) for term in terms_of(each)]


def gamma_lengths(estimator: Any) -> set[int]:
    """Return the length of each γ that an estimator may use with a value for every feature."""
    gammas = _settings(estimator, "gamma") + _candidates(estimator, "gamma")
    gammas += [term.step.gamma for term in _possible_terms(estimator) if not term.columns]
    return {len(gamma) for gamma in gammas if np.ndim(gamma)}


def kernel_needs(estimator: Any) -> KernelNeeds:
    """Return what the kernels of an estimator, or of any that it wraps, ask of the columns."""
    kernels = _settings(estimator, "kernel")
    if any(isinstance(kernel, str) and kernel == "precomputed" for kernel in kernels):
        return KernelNeeds([slice(None)], keeps_positions=True)
    terms = _possible_terms(estimator)
    of_counts = [term for term in terms if term.measure in _MEASURES_OF_COUNTS]
    chooses_columns = any(term.columns for term in terms)
    return KernelNeeds(
        [term.columns or slice(None) for term in of_counts],
        keeps_positions=chooses_columns or bool(gamma_lengths(estimator)),
    )
