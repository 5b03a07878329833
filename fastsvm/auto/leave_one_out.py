"""The gradient of a kernel ridge model's leave-one-out loss, on a batch of rows.

With A = (K + 1 + ridge·I)⁻¹ and α = A·y, the model without row i predicts yᵢ − αᵢ / Aᵢᵢ for it
(Rasmussen and Williams, 2006, section 5.4.2). The 1 stands for an intercept.
"""

import math
from typing import NamedTuple

import numpy as np
from scipy.special import expit, softmax

from .. import _core
from .._runtime import Job
from .._types import Array
from ..kernels.algebra import Kernel
from ..kernels.matrices import product, row_products


class Gradient(NamedTuple):
    """The derivatives of the loss by each coordinate, and by the logarithms of two parameters."""

    coordinates: Array
    ridge: float
    slope: float


def _by_predictions(targets: Array, predicted: Array, slope: float | None) -> tuple[Array, float]:
    """Return the derivatives of the loss by the predictions, and by the logarithm of the slope.

    The loss is minus a log likelihood. Without a slope that is of normal errors of unknown
    variance. With one it is of the classes whose targets are positive, given the logits
    slope·predicted.
    """
    if slope is None:
        errors = predicted - targets
        return errors / (np.square(errors).mean() or 1.0), 0.0
    logits = slope * predicted
    chances = expit(logits) if logits.shape[1] == 1 else softmax(logits, axis=1)
    derivatives = slope * (chances - (targets > 0))
    return derivatives, float((derivatives * predicted).sum())


def gradient(
    kernel: str, rows: Array, targets: Array, ridge: float, slope: float | None, job: Job
) -> Gradient:
    """Return the gradient under the "laplacian" or "rbf" kernel with γ = 1."""
    n, execution = len(rows), job.execution()
    gram, inverse, by_rows = np.empty((n, n)), np.empty((n, n)), np.empty_like(rows)
    _core.kernel_matrix(Kernel(kernel, 1.0).program, rows, None, gram, execution)
    system = gram + 1
    system.flat[:: n + 1] += ridge
    _core.invert(system, inverse, execution)
    diagonal = inverse.diagonal()[:, None]
    errors = (alpha := product(inverse, targets, job)) / diagonal
    by_predictions, by_slope = _by_predictions(targets, targets - errors, slope)

    # A change dK gives dα = −A·dK·α and dA = −A·dK·A. This is twice the derivative by K.
    scaled = by_predictions / diagonal
    spread = product(inverse, scaled, job)
    left = np.hstack([spread, alpha, inverse * (-2 * (scaled * errors).sum(axis=1))])
    by_gram = row_products(left, np.hstack([alpha, spread, inverse]), job)
    by_ridge = ridge * math.fsum(by_gram.diagonal()) / 2
    by_gram *= gram
    _core.distance_gradients(kernel == "rbf", rows, by_gram, by_rows, execution)
    return Gradient(2 * by_rows if kernel == "rbf" else by_rows, by_ridge, by_slope)
