"""Matrix products and eigendecompositions.

Products come from the core, because those of a BLAS change in their last bits with its number of
threads, and do not stop for Ctrl-C. Spectra come from SciPy's LAPACK, and have both drawbacks.
"""

import threading
from collections.abc import Iterator
from contextlib import contextmanager

import numpy as np
import scipy.linalg
import scipy.sparse as sp
from threadpoolctl import threadpool_limits

from .. import _core
from .._runtime import Job, thread_count
from .._types import Array, Matrix
from .._validation import as_dense

# The BLAS has one limit for the whole process. Two threads that set and restored it at the same
# time could leave it changed.
_BLAS_LIMIT_LOCK = threading.Lock()

# An entry counts as large from this share of its eigenvector's largest.
_LARGE_ENTRY = 0.9


def product(X: Matrix, right: Array, job: Job) -> Array:
    """Return X @ right."""
    out = np.empty((X.shape[0], right.shape[1]))
    _core.product(X, right, False, out, job.execution())
    return out


def row_products(X: Matrix, rows: Matrix, job: Job) -> Array:
    """Return X @ rows.T. An entry that overflows is infinite or NaN, and raises no error."""
    if sp.issparse(X) or sp.issparse(rows):  # SciPy's sparse products use one thread, and no BLAS
        return as_dense(X @ rows.T)
    out = np.empty((len(X), len(rows)))
    _core.product(X, rows, True, out, job.execution())
    return out


@contextmanager
def _blas_threads(n_jobs: int | None) -> Iterator[None]:
    """Give the BLAS the threads that `n_jobs` asks for. With None, it keeps its own limit."""
    if n_jobs is None:
        yield
    else:
        with _BLAS_LIMIT_LOCK, threadpool_limits(thread_count(n_jobs), user_api="blas"):
            yield


def _symmetric_part(K: Array) -> Array:
    """Return (K + Kᵀ) / 2 as a new matrix in Fortran order, which LAPACK may overwrite."""
    half = K / 2  # before the sum, which could overflow
    return np.add(half, half.T, order="F")


def eigenvalues_of(K: Array, n_jobs: int | None = None) -> Array:
    """Return the eigenvalues of K's symmetric part, in rising order.

    With K, this takes the memory of three such matrices.
    """
    with _blas_threads(n_jobs):
        values: Array = scipy.linalg.eigvalsh(_symmetric_part(K), overwrite_a=True)
    return values


def eigenpairs_of(K: Array) -> tuple[Array, Array]:
    """Return the rising eigenvalues of K's symmetric part, and its eigenvectors as rows.

    Each vector's first large entry is positive. The very largest would not do for that rule: in
    symmetric data two of opposite signs tie, and rounding would choose between them. With K, this
    takes the memory of four such matrices.
    """
    # Divide and conquer is the fastest driver, but older versions of SciPy refuse it for one row.
    driver = "evd" if len(K) > 1 else "ev"
    values, columns = scipy.linalg.eigh(_symmetric_part(K), overwrite_a=True, driver=driver)
    vectors = columns.T
    sizes = np.abs(vectors)
    first_large = np.argmax(sizes >= _LARGE_ENTRY * sizes.max(axis=1, keepdims=True), axis=1)
    vectors *= np.sign(np.take_along_axis(vectors, first_large[:, None], axis=1))
    return values, vectors
