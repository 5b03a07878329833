"""How far the values of a model that was fitted again can be from the original's."""

import numpy as np

from .._model.kernel import KernelModel
from .._runtime import Job
from .._types import Array, Matrix
from .._validation import as_matrix
from ..kernels.algebra import Kernel, embed, kernel_diagonal
from ..kernels.expansion import ROUNDING, weighted_sums
from .rows import stacked


def _norms(kernel: Kernel, vectors: Matrix, coef: Array, job: Job) -> Array:
    """Return a bound on the norm of each function, a row of `coef`, that allows for rounding."""
    embedding = embed(kernel, vectors.shape[1])
    rows = embedding.rows(vectors)
    squares = np.einsum("ij,ji->i", coef, weighted_sums(embedding.program, rows, coef, rows, job))
    rounding = ROUNDING * kernel_diagonal(kernel, vectors).max() * np.abs(coef).sum(axis=1) ** 2
    return np.asarray(np.sqrt(np.maximum(squares, 0) + rounding))


def error_bound(whole: KernelModel, small: KernelModel, job: Job) -> float | None:
    """Return ‖w − w̃‖ + |b − b̃| for the worst binary model, or None if they have other heads.

    Under two kernels, each of which has one K(x, x) everywhere, ‖w‖ + ‖w̃‖ takes the place of the
    distance.
    """
    if whole.has_pairs != small.has_pairs:
        return None
    vectors = [as_matrix(each.support_vectors) for each in (whole, small)]
    coef = [whole.coef_by_output(), -small.coef_by_output()]
    if whole.kernel == small.kernel:
        distances = _norms(whole.kernel, stacked(vectors), np.hstack(coef), job)
    else:
        distances = _norms(whole.kernel, vectors[0], coef[0], job)
        distances += _norms(small.kernel, vectors[1], coef[1], job)
    return float((distances + np.abs(whole.intercept - small.intercept)).max())
