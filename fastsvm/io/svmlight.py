"""Parses lines of ``label index:value ...`` with scikit-learn, and names the line of an error."""

import io
from collections.abc import Sequence

import numpy as np
import scipy.sparse as sp
from sklearn.datasets import load_svmlight_file

from .._types import Array, Matrix

# Twice the widest public data set. A larger index is a mistake, or an identifier.
MOST_FEATURES = 2**27


def _parse(lines: Sequence[str]) -> tuple[Matrix, Array]:
    too_large = (
        f"a feature index is above the limit of {MOST_FEATURES:,}. Number the features from 1"
    )
    try:
        X, y = load_svmlight_file(io.BytesIO("\n".join(lines).encode()), zero_based=True)
    except OverflowError:
        raise ValueError(too_large) from None
    except ValueError as error:
        raise ValueError(f"expected `label index:value ...` ({str(error).rstrip('.')})") from None
    if X.nnz and X.indices.max() > MOST_FEATURES:
        raise ValueError(f"{too_large}, not up to {X.indices.max():,}")
    if not (np.isfinite(X.data).all() and np.isfinite(y).all()):
        raise ValueError("a value is NaN or infinite. Correct it, or remove the line")
    return sp.csr_array(X), y


def parse_lines(lines: Sequence[str], numbers: Sequence[int]) -> tuple[Matrix, Array]:
    """Return the features, with index i in column i, and the labels.

    `numbers` says where each line stands in its file, for the message of an error.
    """
    try:
        return _parse(lines)
    except ValueError as error:
        if len(lines) == 1:
            raise ValueError(f"line {numbers[0]}: {error}") from None
        half = len(lines) // 2
        parse_lines(lines[:half], numbers[:half])
        parse_lines(lines[half:], numbers[half:])
        raise


def shifted(X: Matrix, first_index: int, width: int) -> Matrix:
    """Return the same rows with `first_index` in column 0. No index may lie below it."""
    return sp.csr_array((X.data, X.indices - first_index, X.indptr), shape=(X.shape[0], width))


def index_range(X: Matrix) -> tuple[int, int]:
    """Return the lowest and the highest index in use. With none, return those of one feature."""
    return (int(X.indices.min()), int(X.indices.max())) if X.nnz else (1, 1)
