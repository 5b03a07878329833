"""Exact interventional Shapley values of sums of kernel values.

They are linear in the function, so a kernel is multiplied out, and each product has its own method.
"""

from dataclasses import dataclass, replace
from typing import Any, TypeAlias

import numpy as np
import scipy.sparse as sp

from .. import _core
from .._runtime import Job
from .._types import Array, Indices, Matrix
from .._validation import as_dense, as_matrix
from .algebra import Kernel
from .steps import Term, evaluate
from .tanimoto_shapley import tanimoto_values

_Products: TypeAlias = list[tuple[float, tuple[Term, ...]]]

_DISTANCES = ("squared_distance", "manhattan_distance", "chi2_distance")
_SPARSE_ROWS = 32  # made dense together, on the columns that they use
_MOST_VALUES = 2**22  # of the vectors that are dense at once
# At this γ, exp(−γ) is 0 in float64.
_INFINITE_GAMMA = 1e3


def no_exact_method(cause: str) -> ValueError:
    """Return the error for a model that has no exact Shapley values, for this reason."""
    return ValueError(
        f"There are no exact Shapley values here: {cause}. shap.KernelExplainer can estimate them."
    )


@dataclass(frozen=True)
class Game:
    """The rows to explain, the background, and each column's player."""

    X: Matrix
    background: Matrix
    player_of: Indices
    n_players: int

    def linear_values(self, weights: Matrix) -> Array:
        """Return the values of linear functions, given a row of weights for each output."""
        d = len(self.player_of)
        mean = np.asarray(self.background.mean(axis=0)).ravel()
        members = sp.csr_array((np.ones(d), self.player_of, np.arange(d + 1)), (d, self.n_players))
        values = np.empty((self.X.shape[0], self.n_players, weights.shape[0]))
        for output in range(weights.shape[0]):
            weighted = members * as_dense(weights[[output]]).T
            if sp.issparse(self.X):
                values[..., output] = as_dense(self.X @ weighted) - mean @ weighted
            else:
                values[..., output] = (self.X - mean) @ weighted
        return values

    def add_products(
        self, gammas: Array, vectors: Matrix, coef: Array, out: Array, job: Job
    ) -> None:
        """Add the values of a product of exponentials to `out`, with γ's for each distance."""
        if not sp.issparse(self.X):
            return self._add_on(np.arange(self.X.shape[1]), gammas, vectors, coef, out, job)
        shared = as_matrix(sp.csr_array(self.background)).indices
        for first in range(0, self.X.shape[0], _SPARSE_ROWS):
            rows = slice(first, first + _SPARSE_ROWS)
            columns = np.union1d(np.union1d(self.X[rows].indices, shared), [0])
            rest = gammas.copy()  # where all these rows are 0, a vector has one constant factor
            rest[:, columns] = 0
            exponents = (vectors * vectors) @ rest[0] + abs(vectors) @ (rest[1] + rest[2])
            part = replace(self, X=self.X[rows])
            part._add_on(columns, gammas, vectors, coef * np.exp(-exponents), out[rows], job)
        return None

    def _add_on(
        self, columns: Indices, gammas: Array, vectors: Matrix, coef: Array, out: Array, job: Job
    ) -> None:
        """Add the values of a product of exponentials that sees only these columns to `out`."""
        players, player_of = np.unique(self.player_of[columns], return_inverse=True)
        X, background = (as_dense(each[:, columns]) for each in (self.X, self.background))
        values = np.zeros((len(X), len(players), len(coef)))
        step = _MOST_VALUES // len(columns) + 1
        for first in range(0, vectors.shape[0], step):
            own = slice(first, first + step)
            model = gammas[:, columns], as_dense(vectors[own][:, columns]), coef[:, own]
            _core.shapley_values(
                player_of, len(players), *model, X, background, values, job.execution()
            )
        out[:, players] += values

    def add_tanimoto(
        self, columns: Indices, vectors: Matrix, coef: Array, out: Array, job: Job
    ) -> None:
        """Add the values of a Tanimoto kernel on these columns to `out`."""
        X, background, bits = (
            sp.csr_array(each[:, columns]) for each in (self.X, self.background, vectors)
        )
        if any(not np.isin(each.data, (0, 1)).all() for each in (X, background, bits)):
            raise no_exact_method("the Tanimoto kernel has them only on rows of 0 and 1")
        players = self.player_of[columns]
        if len(np.unique(players)) < len(columns):
            raise no_exact_method("the Tanimoto kernel has them only if each bit is a feature")
        is_empty = bits.sum(axis=1) == 0
        out[:, players] += tanimoto_values(X, background, bits[~is_empty], coef[:, ~is_empty])
        if is_empty.any():  # with an empty vector it is 1 for an empty row, and else 0
            gammas = np.zeros((len(_DISTANCES), self.X.shape[1]))
            gammas[0, columns] = _INFINITE_GAMMA
            self.add_products(gammas, vectors[is_empty], coef[:, is_empty], out, job)


def _multiplied_out(kernel: Kernel) -> _Products:
    """Return the kernel as a sum of products, each given as a factor and its terms."""

    def multiply(left: _Products, right: _Products) -> _Products:
        return [(a * b, first + second) for a, first in left for b, second in right]

    def scale(products: _Products, factor: float) -> _Products:
        return multiply(products, [(factor, ())])

    return evaluate(kernel.program, lambda term: [(1.0, (term,))], list.__add__, multiply, scale)


def kernel_values(game: Game, kernel: Kernel, vectors: Matrix, coef: Array, job: Job) -> Array:
    """Return the values, of shape (rows, players, outputs). `coef` has a row for each output."""
    d = vectors.shape[1]
    out = np.zeros((game.X.shape[0], game.n_players, len(coef)))
    for factor, terms in _multiplied_out(kernel):
        names = [term.step.name for term in terms]
        columns: Any = [np.array(term.columns or range(d)) for term in terms]
        if all(term.is_exponential for term in terms):
            gammas = np.zeros((len(_DISTANCES), d))
            for term, own in zip(terms, columns, strict=True):
                np.add.at(gammas[_DISTANCES.index(term.measure)], own, term.step.gamma)
            game.add_products(gammas, vectors, factor * coef, out, job)
        elif names == ["linear"]:
            out += game.linear_values(
                factor * (coef @ vectors) * np.bincount(columns[0], minlength=d)
            )
        elif names == ["tanimoto"]:
            game.add_tanimoto(columns[0], vectors, factor * coef, out, job)
        else:
            raise no_exact_method(f"the kernel {' * '.join(names)} is no product over the features")
    return out
