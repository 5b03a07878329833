"""Minimises Σ loss + penalty·‖w‖²/2 over the span of a few vectors, and chooses those vectors.

The vectors are added greedily, each time those with which a Newton step would gain the most
(Keerthi, Chapelle and DeCoste, 2006, "Building support vector machines with reduced classifier
complexity"). All products come from the core, so that threads change no bit.
"""

from collections import deque
from dataclasses import dataclass, replace

import numpy as np

from .. import _core
from .._runtime import Job
from .._types import Array, Indices, Matrix
from .._validation import as_matrix
from ..kernels.algebra import Kernel, kernel_matrix
from ..kernels.matrices import product, row_products
from ..kernels.reduced_set import greedy_pivots
from .losses import Loss

# The share of its diagonal that is added to the penalty. Without it, nearly parallel vectors get
# coefficients that cancel, which float32 cannot hold.
_RIDGE = 1e-6
# The share of the mean curvature that every row gets, as a step may bring it into play.
_LEAST_CURVATURE = 0.02
# L-BFGS takes this many steps from each Hessian, and ends when they gain less than this share.
_STEPS, _TOLERANCE = 12, 2e-3
_MOST_HALVINGS = 30
# Vectors are added in this many rounds or more. Each draws candidates anew: so many for each
# vector that it adds, and at least so many.
_ROUNDS, _MOST_ADDED, _CANDIDATES_EACH, _LEAST_CANDIDATES = 10, 150, 8, 400


@dataclass(frozen=True)
class Solution:
    """Functions of the `kept` vectors. Each row of `coef` starts with the intercept."""

    kernel: Kernel
    penalty: float
    kept: Indices
    coef: Array


def _dot(first: Array, second: Array) -> float:
    return float(np.einsum("ij,ij->", first, second))


@dataclass(frozen=True)
class Primal:
    """The problem of some rows. A solution's vectors are positions in `vectors`."""

    vectors: Matrix
    X: Matrix
    loss: Loss
    job: Job

    def take(self, rows: Indices) -> "Primal":
        return replace(self, X=as_matrix(self.X[rows]), loss=self.loss.take(rows))

    def _basis(self, kernel: Kernel, kept: Indices) -> Array:
        """Return the constant and each of these vectors' kernel values, at all the rows."""
        basis = np.ones((1 + len(kept), self.X.shape[0]))
        if len(kept):
            basis[1:] = kernel_matrix(kernel, as_matrix(self.vectors[kept]), self.X, self.job)
        return basis

    def _norms(self, at: Solution, kept: Indices) -> Array:
        """Return the Hessian of the penalty, for the intercept and these vectors."""
        hessian = np.zeros((1 + len(kept), 1 + len(kept)))
        if len(kept):
            gram = kernel_matrix(at.kernel, as_matrix(self.vectors[kept]), None, self.job)
            hessian[1:, 1:] = at.penalty * (gram + np.diag(_RIDGE * gram.diagonal()))
        return hessian

    def _hessian(self, basis: Array, curvature: Array, norms: Array) -> Array:
        """Return one Hessian that stands for that of every output."""
        scaled = basis * np.sqrt(curvature + _LEAST_CURVATURE * (curvature.mean() or 1.0))
        return np.asarray(row_products(scaled, scaled, self.job) + norms)

    def _inverse(self, hessian: Array) -> Array:
        inverse = np.empty(hessian.shape)
        _core.invert(np.ascontiguousarray(hessian), inverse, self.job.execution())
        return inverse

    def values(self, at: Solution) -> Array:
        return product(at.coef, self._basis(at.kernel, at.kept), self.job)

    def _direction(
        self, gradient: Array, inverse: Array, history: deque[tuple[Array, Array]]
    ) -> Array:
        """Return L-BFGS's step, from this inverse Hessian and the last steps and their changes."""
        direction, shares = -gradient, []
        for step, change in reversed(history):
            shares.append(_dot(step, direction) / _dot(step, change))
            direction = direction - shares[-1] * change
        direction = product(direction, inverse, self.job)
        for (step, change), share in zip(history, reversed(shares), strict=True):
            direction += (share - _dot(change, direction) / _dot(step, change)) * step
        return direction

    def minimum(self, start: Solution, most_passes: int) -> Solution:
        """Return the best coefficients of these vectors, after at most so many Hessians."""
        basis, norms = self._basis(start.kernel, start.kept), self._norms(start, start.kept)

        def objective(coef: Array, values: Array) -> tuple[float, Array, Array]:
            losses, by_values, curvature = self.loss(values)
            pull = product(coef, norms, self.job)
            gradient = row_products(by_values, basis, self.job) + pull
            return losses.sum() + _dot(coef, pull) / 2, gradient, curvature

        coef, values = start.coef, product(start.coef, basis, self.job)
        total, gradient, curvature = objective(coef, values)
        history: deque[tuple[Array, Array]] = deque(maxlen=_STEPS)
        for _ in range(most_passes):
            inverse, before = self._inverse(self._hessian(basis, curvature, norms)), total
            for _ in range(_STEPS):
                step = self._direction(gradient, inverse, history)
                moves = product(step, basis, self.job)
                for _ in range(_MOST_HALVINGS):
                    if (there := objective(coef + step, values + moves))[0] < total:
                        break
                    step, moves = step / 2, moves / 2
                else:
                    return replace(start, coef=coef)
                if _dot(step, change := there[1] - gradient) > 0:
                    history.append((step, change))
                coef, values, (total, gradient, curvature) = coef + step, values + moves, there
            if before - total < _TOLERANCE * total:
                break
        return replace(start, coef=coef)

    def _extended(self, at: Solution, candidates: Indices, most: int) -> Solution:
        """Return the same functions, with up to `most` of the candidates among their vectors."""
        size, every = at.coef.shape[1], np.append(at.kept, candidates)
        basis, norms = self._basis(at.kernel, every), self._norms(at, every)
        _, by_values, curvature = self.loss(product(at.coef, basis[:size], self.job))
        hessian = self._hessian(basis, curvature, norms)
        gradient = row_products(by_values, basis, self.job) + product(
            at.coef, norms[:size], self.job
        )
        # What is left of each candidate, once the vectors that are kept have adapted to it.
        coupling = np.ascontiguousarray(hessian[:size, size:])
        adapted = product(self._inverse(hessian[:size, :size]), coupling, self.job)
        left = hessian[size:, size:] - product(coupling.T.copy(), adapted, self.job)
        slopes = gradient[:, size:] - product(gradient[:, :size].copy(), adapted, self.job)
        chosen, _ = greedy_pivots(left, slopes.T.copy(), hessian.diagonal()[size:], most)
        coef = np.pad(at.coef, [(0, 0), (0, len(chosen))])
        return replace(at, kept=np.append(at.kept, candidates[chosen]), coef=coef)

    def greedy(self, like: Solution, count: int) -> Solution:
        """Return a rough minimum over at most so many vectors, for this kernel and penalty."""
        random = np.random.RandomState(0)  # the legacy generator has the same stream in every NumPy
        at = replace(like, kept=np.zeros(0, np.intp), coef=np.zeros((len(like.coef), 1)))
        n_rounds = max(_ROUNDS, count // _MOST_ADDED + 1)
        for goal in np.unique(np.ceil(np.linspace(0, count, n_rounds + 1)[1:]).astype(int)):
            others = random.permutation(np.setdiff1d(np.arange(self.vectors.shape[0]), at.kept))
            most = goal - len(at.kept)
            candidates = others[: max(_CANDIDATES_EACH * most, _LEAST_CANDIDATES)]
            if len(candidates):
                at = self.minimum(self._extended(at, candidates, most), 1)
        return at
