"""A kernel as the core takes it, in which each term has one γ and sees adjacent features.

For a γ of each feature, or a choice of columns, the core is given X·S in place of X. S has a
block of columns for each such choice, which picks the features and scales them.
"""

from dataclasses import dataclass
from typing import Any

import numpy as np
import scipy.sparse as sp

from .._types import Array, Indices, Matrix
from .._validation import as_dense, as_matrix
from .steps import Step, Term, parse


@dataclass(frozen=True)
class Embedding:
    """A kernel's program for the core, and the map from X to the X·S that it runs on."""

    program: tuple[tuple[Any, ...], ...]
    n_features: int
    # The feature and the factor of each column of X·S. None if S is the identity.
    sources: Indices | None = None
    factors: Any = None
    # The columns of X·S that χ² sees.
    histograms: tuple[slice, ...] = ()

    def _matrix(self) -> Matrix:
        """Return S as a sparse matrix."""
        assert self.sources is not None
        entries = self.factors, self.sources, np.arange(len(self.sources) + 1)
        return sp.csc_array(entries, shape=(self.n_features, len(self.sources)))

    def rows(self, X: Matrix) -> Matrix:
        """Return X·S, having checked that the columns which χ² sees are not negative."""
        if self.sources is not None and sp.issparse(X):
            X = as_matrix(as_matrix(X) @ self._matrix())
        elif self.sources is not None:
            X = X.take(self.sources, axis=1).astype(np.float64, copy=False)
            X *= self.factors
        for span in self.histograms if X.shape[0] else ():
            least = (X if span == slice(0, X.shape[1]) else X[:, span]).min()
            if least < 0:
                raise ValueError(
                    f"The chi2 kernel is for counts and histograms, and X has negative values, "
                    f"such as {least:.3g}. Do not centre the features, or use another kernel."
                )
        return X

    def pulled_back(self, derivatives: Array) -> Array:
        """Return derivatives by the features of X, given those by X·S along the last axis."""
        if self.sources is None:
            return derivatives
        flat = derivatives.reshape(-1, len(self.sources)) @ self._matrix().T
        return as_dense(flat).reshape(*derivatives.shape[:-1], self.n_features)


def _block(term: Term, n_features: int) -> tuple[Indices, Array]:
    """Return the features that a term sees, and the factor by which each is multiplied."""
    if term.columns and max(term.columns) >= n_features:
        raise ValueError(
            f"The {term.step.name} kernel's columns go up to {max(term.columns)}, and X has only "
            f"{n_features} features. Columns are positions, counted from 0."
        )
    sources = np.array(term.columns or range(n_features))
    scales = term.scales
    if scales is not None and len(scales) != len(sources):
        raise ValueError(
            f"gamma has {len(scales)} values, and X has {n_features} features. Give one for each."
        )
    return sources, np.ones(len(sources)) if scales is None else scales


def embedding_of(program: tuple[Step, ...], n_features: int) -> Embedding:
    """Return a program's embedding. Terms with the same features and factors share a block."""
    items = list(parse(program))
    terms = [item for item in items if isinstance(item, Term)]
    if all(term.columns is None and term.scales is None for term in terms):
        has_chi2 = any(term.measure == "chi2_distance" for term in terms)
        return Embedding(
            program, n_features, histograms=(slice(0, n_features),) if has_chi2 else ()
        )

    blocks: dict[bytes, tuple[slice, Indices, Array]] = {}
    spans = {}
    end = 0
    for term in terms:
        sources, factors = _block(term, n_features)
        key = sources.tobytes() + factors.tobytes()
        if key not in blocks:
            blocks[key] = slice(end, end + len(sources)), sources, factors
            end += len(sources)
        spans[term] = blocks[key][0]

    def step_of(item: Term | Step) -> tuple[Any, ...]:
        if not isinstance(item, Term):
            return item
        span = (spans[item].start, spans[item].stop) if len(blocks) > 1 else ()
        return (*item.scalar_step, *span)

    steps = tuple(map(step_of, items))
    if steps == (Step("linear"),):  # or the core would answer with a w for X·S
        steps += (Step("scale", 1.0),)
    _, sources, factors = zip(*blocks.values(), strict=True)
    histograms = tuple(spans[term] for term in terms if term.measure == "chi2_distance")
    return Embedding(
        steps, n_features, np.concatenate(sources), np.concatenate(factors), histograms
    )
