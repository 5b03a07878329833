"""A function in a kernel's feature space, f(x) = Σ coef·K(vector, x), and its calculus."""

import math
from dataclasses import dataclass, replace
from typing import Any

import numpy as np
import scipy.sparse as sp

from .. import _core
from .._runtime import Job, require_memory
from .._types import Array, Matrix
from .._validation import as_dense, as_matrix
from .algebra import LINEAR, Kernel, embed, kernel_diagonal, terms_of
from .hessian import add_hessians
from .steps import Step

_FEWER_ROWS = "Pass fewer rows at a time."
_SAMPLED_VECTORS, _SAMPLED_VALUES = 1000, 2**23
# A sum below this fraction of its terms' size may be only rounding error.
ROUNDING = 16 * float(np.finfo(float).eps)


def _finite(values: Array) -> Array:
    if not (np.isfinite(values.min()) and np.isfinite(values.max())):
        raise ValueError("X is so large that the result would overflow float64. Scale the data.")
    return values


def weighted_sums(program: Any, vectors: Matrix, coef: Array, X: Matrix, job: Job) -> Array:
    """Return Σ coef·K(vector, x) for embedded rows, with a column for each row of `coef`."""
    n_outputs, n_vectors = np.atleast_2d(coef).shape
    arrays = vectors, coef, np.array([n_vectors]), np.zeros(n_outputs)
    predictor = _core.kernel_predictor(X.shape[1], program, *arrays, job.execution())
    return np.asarray(_core.predict(predictor, X, None, job.execution()))


@dataclass(frozen=True)
class Expansion:
    kernel: Kernel
    vectors: Matrix
    coef: Array
    weights: Array | None = None  # the linear kernel's w, as Σ coef·vector can lose digits

    def values(self, X: Matrix, job: Job) -> Array:
        """Return f(x) for each row of X."""
        embedding = embed(self.kernel, X.shape[1])
        X, vectors = embedding.rows(X), embedding.rows(self.vectors)
        return weighted_sums(embedding.program, vectors, self.coef, X, job)[:, 0]

    def gradients(self, X: Matrix, job: Job) -> Array:
        """Return the gradient of f at each row of X."""
        require_memory(X.shape[0], X.shape[1], "The gradient", _FEWER_ROWS)
        if self.weights is not None:
            return np.tile(self.weights, (X.shape[0], 1))
        # A column that is empty on both sides has a derivative of 0. Dropping it saves the core's
        # scratch space, dozens of dense rows a thread, which is large for hashed text.
        embedding = embed(self.kernel, X.shape[1])
        is_plain = embedding.sources is None and not embedding.histograms
        if is_plain and sp.issparse(X) and sp.issparse(self.vectors):
            used = np.union1d(X.indices, self.vectors.indices)
            if 0 < len(used) <= X.shape[1] // 2:
                narrow = replace(self, vectors=as_matrix(self.vectors[:, used]))
                out = np.zeros(X.shape)
                out[:, used] = narrow.gradients(as_matrix(X[:, used]), job)
                return out
        X, vectors = embedding.rows(X), embedding.rows(self.vectors)
        out = np.empty(X.shape)
        _core.kernel_gradients(embedding.program, vectors, self.coef, X, out, job.execution())
        return embedding.pulled_back(_finite(out))

    def sensitivities(self, job: Job) -> Array:
        """Return each feature's mean |∂f/∂x · (x − mean)| over a sample of the vectors."""
        m, d = self.vectors.shape
        if not m:
            return np.zeros(d)
        count = min(m, _SAMPLED_VECTORS, _SAMPLED_VALUES // d + 2)
        sample = as_matrix(self.vectors[np.linspace(0, m - 1, count).astype(np.intp)])
        deviations = as_dense(sample) - np.asarray(self.vectors.mean(axis=0)).ravel()
        return np.asarray(np.abs(self.gradients(sample, job) * deviations).mean(axis=0))

    def hessians(self, X: Matrix) -> Array:
        """Return the matrix of second derivatives of f at each row of X."""
        for term in terms_of(self.kernel):
            if not term.is_smooth:
                raise ValueError(
                    f"The {term.step.name.title()} kernel has no Hessian here, which takes a twice "
                    "differentiable function of x·z or ‖x − z‖². Use decision_gradient, or fit "
                    'with kernel="rbf".'
                )
        embedding = embed(self.kernel, X.shape[1])
        if any(len(step) > len(Step._fields) for step in embedding.program):
            raise ValueError(
                "A kernel has no Hessian here if its terms differ in their columns, or in the "
                "ratios of their gammas. Use decision_gradient."
            )
        require_memory(X.shape[0], X.shape[1] ** 2, "The Hessian", _FEWER_ROWS)
        X, vectors = embedding.rows(X), embedding.rows(self.vectors)
        out = np.zeros((*X.shape, X.shape[1]))
        if self.kernel != LINEAR:
            with np.errstate(over="ignore", invalid="ignore"):
                add_hessians(self.kernel, vectors, self.coef, X, out)
        return embedding.pulled_back(embedding.pulled_back(_finite(out)).swapaxes(1, 2))

    def magnitude(self) -> float:
        """Return the largest |K(x, x)| among the vectors, as the size of the kernel's values."""
        return float(np.abs(kernel_diagonal(self.kernel, self.vectors)).max(initial=0))

    def squared_norm(self, job: Job) -> float:
        """Return ‖w‖² in feature space, or 0 if it is only rounding error."""
        if not len(self.coef):
            return 0.0
        mass = float(np.abs(self.coef).sum())
        magnitude = self.magnitude()
        if self.weights is not None:
            value = float(self.weights @ self.weights)
            noise = (ROUNDING * mass) ** 2 * magnitude
        else:
            value = float(self.coef @ self.values(self.vectors, job))
            noise = ROUNDING * magnitude * mass * math.sqrt(self.coef @ self.coef)
        return value if abs(value) > noise else 0.0
