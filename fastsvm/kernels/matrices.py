"""Products and spectra from the core.

NumPy's change in their last bits with the threads of its BLAS, and do not stop for Ctrl-C.
"""

import numpy as np
import scipy.sparse as sp

from .. import _core
from .._runtime import Job
from .._types import Array, Matrix
from .._validation import as_dense


def product(X: Matrix, right: Array, job: Job) -> Array:
    """X @ right."""
    out = np.empty((X.shape[0], right.shape[1]))
    _core.product(X, right, False, out, job.execution())
    return out


def row_products(X: Matrix, rows: Matrix, job: Job) -> Array:
    """X @ rows.T. An overflow is left in the result."""
    if sp.issparse(X) or sp.issparse(rows):  # SciPy has loops of its own, on one thread
        return as_dense(X @ rows.T)
    out = np.empty((len(X), len(rows)))
    _core.product(X, rows, True, out, job.execution())
    return out


def eigenvalues_of(K: Array, job: Job) -> Array:
    """Those of K's symmetric part, in rising order."""
    values = np.empty(len(K))
    _core.spectrum(K, values, None, job.execution())
    return values


def eigenpairs_of(K: Array, job: Job) -> tuple[Array, Array]:
    """The same, and the eigenvectors as rows. With K, it takes five matrices of memory."""
    values, vectors = np.empty(len(K)), np.empty(K.shape)
    _core.spectrum(K, values, vectors, job.execution())
    return values, vectors
