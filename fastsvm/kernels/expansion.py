"""A function in a kernel's feature space, f(x) = Σ coef·K(vector, x), and its calculus."""

import math
from dataclasses import dataclass, replace

import numpy as np
import scipy.sparse as sp
from sklearn.utils.extmath import row_norms

from .. import _core
from .._runtime import Job, require_memory
from .._types import Array, Matrix
from .._validation import as_matrix
from .algebra import LINEAR, Kernel, kernel_matrix, properties_of
from .hessian import add_hessians

_FEWER_ROWS = "Pass fewer rows at a time."
# A sum below this fraction of its terms' size may be only rounding error.
ROUNDING = 16 * float(np.finfo(float).eps)


def _finite(values: Array) -> Array:
    if not (np.isfinite(values.min()) and np.isfinite(values.max())):
        raise ValueError("X is so large that the result would overflow float64. Scale the data.")
    return values


@dataclass(frozen=True)
class Expansion:
    kernel: Kernel
    vectors: Matrix
    coef: Array
    weights: Array | None = None  # the linear kernel's w, as Σ coef·vector can lose digits

    def values(self, X: Matrix, job: Job) -> Array:
        arrays = self.vectors, self.coef, np.array([len(self.coef)]), np.zeros(1)
        predictor = _core.kernel_predictor(
            X.shape[1], self.kernel.program, *arrays, job.execution()
        )
        return np.asarray(_core.predict(predictor, X, None, job.execution())[:, 0])

    def gradients(self, X: Matrix, job: Job) -> Array:
        require_memory(X.shape[0], X.shape[1], "The gradient", _FEWER_ROWS)
        if self.weights is not None:
            return np.tile(self.weights, (X.shape[0], 1))
        # A column that is empty on both sides has a derivative of 0. Dropping it saves the core's
        # scratch space, dozens of dense rows a thread, which is large for hashed text.
        if sp.issparse(X) and sp.issparse(self.vectors):
            used = np.union1d(X.indices, self.vectors.indices)
            if 0 < len(used) <= X.shape[1] // 2:
                narrow = replace(self, vectors=as_matrix(self.vectors[:, used]))
                out = np.zeros(X.shape)
                out[:, used] = narrow.gradients(as_matrix(X[:, used]), job)
                return out
        out = np.empty(X.shape)
        _core.kernel_gradients(
            self.kernel.program, self.vectors, self.coef, X, out, job.execution()
        )
        return _finite(out)

    def hessians(self, X: Matrix) -> Array:
        for step in self.kernel.program:
            if not all(term.is_smooth for term in properties_of(step)):
                raise ValueError(
                    f"The {step.name.title()} kernel has no Hessian: it is not twice "
                    'differentiable. Use decision_gradient, or fit with kernel="rbf".'
                )
        n, d = X.shape
        require_memory(n, d * d, "The Hessian", _FEWER_ROWS)
        out = np.zeros((n, d, d))
        if self.kernel != LINEAR:
            with np.errstate(over="ignore", invalid="ignore"):
                add_hessians(self.kernel, self.vectors, self.coef, X, out)
        return _finite(out)

    def magnitude(self, job: Job) -> float:
        """The size of the kernel's values among the vectors: K(z, z) for the longest z."""
        if not len(self.coef):
            return 0.0
        longest = self.vectors[[int(np.argmax(row_norms(self.vectors)))]]
        return abs(float(kernel_matrix(self.kernel, longest, None, job)[0, 0]))

    def squared_norm(self, job: Job) -> float:
        """‖w‖² in feature space, or 0 if it is only rounding error."""
        if not len(self.coef):
            return 0.0
        mass, magnitude = float(np.abs(self.coef).sum()), self.magnitude(job)
        if self.weights is not None:
            value = float(self.weights @ self.weights)
            noise = (ROUNDING * mass) ** 2 * magnitude
        else:
            value = float(self.coef @ self.values(self.vectors, job))
            noise = ROUNDING * magnitude * mass * math.sqrt(self.coef @ self.coef)
        return value if abs(value) > noise else 0.0
