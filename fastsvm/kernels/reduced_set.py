"""Projects functions in a kernel's feature space onto the span of a few of their own vectors.

It is a pivoted Cholesky factorisation K ≈ LLᵀ. With r the residual functions at the vectors and d
the residual diagonal, the pivot with the largest r² / d takes the most off the squared error.
"""

import math
from dataclasses import dataclass

import numpy as np

from .. import _core
from .._runtime import Job, require_memory
from .._types import Array, Indices, Matrix
from .._validation import as_matrix
from .algebra import Kernel, embed, kernel_diagonal
from .expansion import ROUNDING, weighted_sums
from .matrices import product, row_products

# Pivots are chosen in blocks, among the best candidates, so that L is updated by matrix products.
_BLOCK, _CANDIDATES = 32, 256
_WIDEST = 64  # of the blocks of L that are still merged
# A block ends when the best gain among its candidates has fallen to this share of the others' best.
_LEAST_GAIN = 0.3
# A vector whose residual is below this share of its squared norm lies in the span already. A pivot
# of this share magnifies rounding errors up to the same share, so no smaller one can be trusted.
_LEAST_PIVOT = math.sqrt(np.finfo(float).eps)


def _gains(r: Array, d: Array, diagonal: Array) -> Array:
    """Return r² / d for each candidate, or 0 for one that lies in the span already."""
    is_usable = d > _LEAST_PIVOT * diagonal
    return np.asarray(np.einsum("ij,ij->i", r, r) / np.where(is_usable, d, np.inf))


def greedy_pivots(
    gram: Array, r: Array, diagonal: Array, most: int, threshold: float = 0.0
) -> tuple[list[int], Array]:
    """Return up to `most` pivots whose gains pass the threshold, and their triangular factor.

    `gram` and `r` are residuals, and are overwritten. `diagonal` is that of the whole matrix.
    """
    chosen, columns = [], []
    for _ in range(most):
        gains = _gains(r, gram.diagonal(), diagonal)
        best = int(gains.argmax())
        if not gains[best] > threshold:
            break
        root = math.sqrt(gram[best, best])
        column = gram[best] / root
        r -= np.outer(column, r[best] / root)
        gram -= np.outer(column, column)
        chosen.append(best)
        columns.append(column)
    return chosen, np.tril(np.array(columns).reshape(len(chosen), len(gram))[:, chosen].T)


class _Factorisation:
    """A Cholesky factorisation of the vectors' Gram matrix, which grows by blocks of pivots."""

    def __init__(self, kernel: Kernel, vectors: Matrix, coef: Array, job: Job) -> None:
        embedding = embed(kernel, vectors.shape[1])
        self._program = embedding.program
        self._rows = embedding.rows(vectors)
        self._job = job
        self.diagonal = kernel_diagonal(kernel, vectors)
        self.values = weighted_sums(self._program, self._rows, coef, self._rows, job)
        self._r, self._d = self.values.copy(), self.diagonal.copy()
        self.pivots: list[int] = []
        self.blocks: list[Array] = []  # of the columns of L
        self.coordinates: list[Array] = []  # of the functions, in the basis that L stands for

    def gram(self, rows: Indices | None, columns: Indices) -> Array:
        """Return a block of the Gram matrix. None stands for all its rows."""
        left = self._rows if rows is None else as_matrix(self._rows[rows])
        right = as_matrix(self._rows[columns])
        out = np.empty((left.shape[0], len(columns)))
        _core.kernel_matrix(self._program, left, right, out, self._job.execution())
        return out

    def _residual_gram(self, rows: Indices | None, columns: Indices) -> Array:
        """Return a block of K − LLᵀ."""
        gram = self.gram(rows, columns)
        for block in self.blocks:
            gram -= row_products(block if rows is None else block[rows], block[columns], self._job)
        return gram

    def _choose(self, most: int) -> tuple[Indices, Array]:
        """Return the next pivots, and the triangular factor of their residual Gram matrix."""
        gains = _gains(self._r, self._d, self.diagonal)
        least = np.partition(gains, -_CANDIDATES)[-_CANDIDATES] if len(gains) > _CANDIDATES else 0
        rows = np.append(np.flatnonzero(gains > least), np.flatnonzero(gains == least))
        rows = rows[:_CANDIDATES]
        gram, threshold = self._residual_gram(rows, rows), _LEAST_GAIN * least
        chosen, triangle = greedy_pivots(gram, self._r[rows], self.diagonal[rows], most, threshold)
        return rows[chosen], triangle

    def extend(self, most: int) -> bool:
        """Add up to `most` pivots, and return whether there was any left to add."""
        pivots, triangle = self._choose(most)
        if not len(pivots):
            return False
        inverse = _solve_lower(triangle, np.eye(len(pivots)))
        block = row_products(self._residual_gram(None, pivots), inverse, self._job)
        coordinates = product(inverse, self._r[pivots], self._job)
        self._r -= product(block, coordinates, self._job)
        self._d -= np.einsum("ij,ij->i", block, block)
        self._d[pivots] = 0
        self.pivots += pivots.tolist()
        self.coordinates.append(coordinates)
        self.blocks.append(block)
        # Merged as in a binary counter: few products, and no copy of all of L for each block.
        while (
            len(self.blocks) > 1 and self.blocks[-2].shape[1] <= self.blocks[-1].shape[1] < _WIDEST
        ):
            self.blocks[-2:] = [np.hstack(self.blocks[-2:])]
        return True


def _solve_lower(triangle: Array, right: Array) -> Array:
    """Return the solution of a lower triangular system, with bits that no BLAS can change."""
    solved = right.copy()
    for row in range(len(solved)):
        solved[row] -= np.einsum("i,ij->j", triangle[row, :row], solved[:row])
        solved[row] /= triangle[row, row]
    return solved


@dataclass(frozen=True)
class Reduction:
    """The projections w̃ of some functions w. `coef` has a row for each, on the `kept` vectors.

    The inner products are computed afresh from `coef`, so they hold whatever rounding did to L.
    """

    kept: Indices  # in rising order
    coef: Array
    whole_squares: Array  # ‖w‖²
    products: Array  # ⟨w, w̃⟩
    squares: Array  # ‖w̃‖²
    whole_mass: Array  # the sum of the sizes of w's coefficients
    largest_diagonal: float

    def distances(self, factor: float) -> Array:
        """Return a bound on each ‖w − factor·w̃‖, with an allowance for rounding."""
        squares = self.whole_squares + factor * (factor * self.squares - 2 * self.products)
        mass = self.whole_mass + factor * np.abs(self.coef).sum(axis=1)
        rounding = ROUNDING * self.largest_diagonal * mass**2
        return np.asarray(np.sqrt(np.maximum(squares, 0) + rounding))


def reduce(kernel: Kernel, vectors: Matrix, coef: Array, count: int, job: Job) -> Reduction:
    """Return each function, a row of `coef`, projected onto at most `count` of the vectors."""
    require_memory(vectors.shape[0], count, "Compression", "Ask for fewer vectors.")
    found = _Factorisation(kernel, vectors, coef, job)
    while found.extend(min(_BLOCK, count - len(found.pivots))):
        pass
    kept = np.array(found.pivots, np.intp)
    reduced = images = np.zeros((0, len(coef)))
    if len(kept):
        upper = np.hstack([block[kept] for block in found.blocks]).T
        reduced = _solve_lower(upper[::-1, ::-1], np.vstack(found.coordinates)[::-1])[::-1].copy()
        images = product(found.gram(kept, kept), reduced, job)
    return Reduction(
        kept=np.sort(kept),
        coef=reduced[kept.argsort()].T.copy(),
        whole_squares=np.einsum("ij,ji->i", coef, found.values),
        products=np.einsum("ij,ij->j", reduced, found.values[kept]),
        squares=np.einsum("ij,ij->j", reduced, images),
        whole_mass=np.abs(coef).sum(axis=1),
        largest_diagonal=float(found.diagonal.max()),
    )
