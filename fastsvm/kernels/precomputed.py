"""Kernels that reach the solver as a matrix: precomputed ones, and callables."""

import warnings
from collections.abc import Callable
from contextlib import suppress
from typing import Any

import numpy as np
import scipy.sparse as sp

from .. import _core
from .._runtime import Job, require_memory
from .._types import Array, Data, Indices, Matrix
from .._validation import as_dense, check_matrix, count_rows, take_rows
from .algebra import Kernel, kernel_diagonal

_REMEDY = "A built-in kernel, or a fastsvm.Kernel expression, needs no such matrix."

# More asymmetry than this is not the rounding of float32.
_ASYMMETRY = 1e-5
_PROBE_ROWS, _DIAGONAL_ROWS = 16, 64


def dense_gram(K: Matrix) -> Array:
    """Return a kernel matrix as a C-ordered float64 array, if memory allows."""
    if sp.issparse(K):
        require_memory(K.shape[0], K.shape[1], "A sparse kernel matrix", _REMEDY)
    return np.ascontiguousarray(as_dense(K))


def call_kernel(kernel: Callable[[Any, Any], Any], X: Data, X_train: Data) -> Array:
    """Return a callable kernel's matrix, having checked its shape and that it is finite."""
    shape = (count_rows(X), count_rows(X_train))
    require_memory(*shape, "A callable kernel", _REMEDY)
    K = dense_gram(kernel(X, X_train))
    if K.shape != shape:
        raise ValueError(
            f"The kernel returned a matrix of shape {K.shape}, and {shape} was expected: "
            "X.shape[0] should be equal to X.shape[1] when fitting."
        )
    if not np.isfinite(K).all():
        raise ValueError("The kernel returned NaN or infinity.")
    return K


def diagonal_of(kernel: Callable[[Any, Any], Any], X: Data) -> Array:
    """Return K(x, x) for each row of X. A callable is asked for a few rows at a time."""
    if isinstance(kernel, Kernel):
        return kernel_diagonal(kernel, X)
    rows = np.arange(count_rows(X))
    parts = (take_rows(X, some) for some in np.array_split(rows, len(rows) // _DIAGONAL_ROWS + 1))
    return np.concatenate([call_kernel(kernel, part, part).diagonal() for part in parts])


def rows_to_keep(
    kernel: Callable[[Any, Any], Any], X: Data, K: Array, support: Indices
) -> tuple[Data, Indices]:
    """Return the training rows that a callable needs to predict, and the support among them.

    scikit-learn passes it all of X, and a kernel may count on that. If a trial with the support
    vectors alone gives the same values, only they are kept.
    """
    vectors = take_rows(X, support)
    some = np.arange(min(len(K), _PROBE_ROWS))
    with suppress(Exception):  # the user's code, on an argument that it was not written for
        values = call_kernel(kernel, take_rows(X, some), vectors)
        expected = K[np.ix_(some, support)]
        if np.abs(values - expected).max(initial=0) <= _ASYMMETRY * np.abs(expected).max(initial=0):
            return vectors, np.arange(len(support))
    return take_rows(X, np.arange(len(K))), support


def training_gram(K: Array, job: Job) -> Array:
    """Return a square, finite K, or with a warning its symmetric part if that differs.

    The objective depends only on the symmetric part.
    """
    if K.shape[0] != K.shape[1]:
        raise ValueError(
            "Precomputed matrix must be a square matrix. "
            f"Input is a {K.shape[0]}x{K.shape[1]} matrix."
        )
    asymmetry = _core.asymmetry(K, job.execution())
    if asymmetry <= _ASYMMETRY:
        return K
    check_matrix(K)  # which names an entry that is not finite
    warnings.warn(
        "The kernel matrix is not symmetric. Fitting its symmetric part, (K + K.T) / 2.",
        stacklevel=2,
    )
    require_memory(2 * len(K), len(K), "Making the kernel symmetric", "Pass a symmetric one.")
    symmetric = K + K.T
    symmetric /= 2
    return symmetric
