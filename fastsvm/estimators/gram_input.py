"""Kernels that reach the solver as a matrix: precomputed ones, and callables."""

import warnings
from collections.abc import Callable
from typing import Any

import numpy as np
import scipy.sparse as sp

from .._runtime import require_memory
from .._types import Array, Data, Matrix
from .._validation import as_dense, count_rows

_REMEDY = "A built-in kernel, or a fastsvm.Kernel expression, needs no such matrix."

# More asymmetry than this is not the rounding of float32.
_ASYMMETRY = 1e-5


def dense_gram(K: Matrix) -> Array:
    if sp.issparse(K):
        require_memory(K.shape[0], K.shape[1], "A sparse kernel matrix", _REMEDY)
    return np.ascontiguousarray(as_dense(K))


def call_kernel(kernel: Callable[[Any, Any], Any], X: Data, X_train: Data) -> Array:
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


def training_gram(K: Array) -> Array:
    """The objective sees only a matrix's symmetric part, so that is what is solved."""
    if K.shape[0] != K.shape[1]:
        raise ValueError(
            "Precomputed matrix must be a square matrix. "
            f"Input is a {K.shape[0]}x{K.shape[1]} matrix."
        )
    # One product from each side shows asymmetry anywhere, with no second matrix.
    probe = np.random.default_rng(0).standard_normal(len(K)) / len(K)
    left, right = np.einsum("i,ij->j", probe, K), np.einsum("ij,j->i", K, probe)
    if np.abs(left - right).max() <= _ASYMMETRY * np.abs(left).max():
        return K
    warnings.warn(
        "The kernel matrix is not symmetric. Fitting its symmetric part, (K + K.T) / 2.",
        stacklevel=2,
    )
    require_memory(2 * len(K), len(K), "Making the kernel symmetric", "Pass a symmetric one.")
    symmetric = K + K.T
    symmetric /= 2
    return symmetric
