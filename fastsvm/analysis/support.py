"""Matches a model's support vectors with the rows that they came from."""

from typing import Any

import numpy as np
import scipy.sparse as sp

from .._model.resolve import Resolved
from .._types import Array, Data, Indices
from .._validation import as_matrix, check_matrix, count_rows

# A pipeline's fit_transform and transform may differ by rounding, even that of float32.
_SAME = 1e-6


def support_rows(svm: Resolved, X: Data, weight: Array | None = None) -> Indices | None:
    """Return the prepared row that each support vector is, or None if X is other data."""
    estimator = svm.estimator
    if not svm.has_support_vectors or count_rows(X) != estimator.shape_fit_[0]:
        return None
    rows: Indices = np.asarray(estimator.support_)
    if weight is not None and not svm.is_trained_here:
        kept = np.flatnonzero(weight)  # scikit-learn numbers only the rows that have weight
        if (rows < len(kept)).all() and _are_support_vectors(estimator, X, kept[rows]):
            return np.take(kept, rows)
    return rows if _are_support_vectors(estimator, X, rows) else None


def _are_support_vectors(svm: Any, X: Data, rows: Indices) -> bool:
    if 0 in svm.support_vectors_.shape:  # none are kept for a precomputed or callable kernel
        return True
    ours, theirs = as_matrix(svm.support_vectors_), check_matrix(X)[rows]
    if ours.shape != theirs.shape:
        return False
    if sp.issparse(ours) != sp.issparse(theirs):
        ours, theirs = sp.csr_array(ours), sp.csr_array(theirs)
    return bool(abs(ours - theirs).max() <= _SAME * abs(ours).max())
