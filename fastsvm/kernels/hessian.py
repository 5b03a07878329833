"""Second derivatives of a kernel expression.

A smooth kernel is a function k(p, q) of p = x·z and q = ‖x − z‖². With δ = x − z, its Hessian
in x is

    k_pp·zzᵀ + 2k_pq·(zδᵀ + δzᵀ) + 4k_qq·δδᵀ + 2k_q·I.

Each δ is formed before it is used, so data far from the origin loses no accuracy.
"""

from typing import Any, NamedTuple

import numpy as np
from sklearn.utils import gen_batches

from .. import _core
from .._types import Array, Matrix
from .._validation import as_dense
from .algebra import Kernel
from .steps import Term, evaluate

# The differences held at once. They are written and then read twice, so a cache should hold them.
_BLOCK_VALUES = 2**17


class _Jet(NamedTuple):
    """A function of p and q with its partial derivatives: arrays, or constants."""

    k: Any
    p: Any = 0.0
    q: Any = 0.0
    pp: Any = 0.0
    pq: Any = 0.0
    qq: Any = 0.0


def _term(term: Term, p: Array, q: Array) -> _Jet:
    """Return one built-in kernel's values and derivatives at these products and distances."""
    measure = {"product": p, "squared_distance": q}[term.measure]
    k, first, second = out = np.empty((3, *measure.shape))
    _core.term_derivatives(term.scalar_step, measure, out)
    return _Jet(k, p=first, pp=second) if measure is p else _Jet(k, q=first, qq=second)


def _product(a: _Jet, b: _Jet) -> _Jet:
    """Return the derivatives of a·b, by the product rule."""
    return _Jet(
        a.k * b.k,
        p=a.p * b.k + a.k * b.p,
        q=a.q * b.k + a.k * b.q,
        pp=a.pp * b.k + 2 * a.p * b.p + a.k * b.pp,
        pq=a.pq * b.k + a.p * b.q + a.q * b.p + a.k * b.pq,
        qq=a.qq * b.k + 2 * a.q * b.q + a.k * b.qq,
    )


def _evaluate(kernel: Kernel, p: Array, q: Array) -> _Jet:
    return evaluate(
        kernel.program,
        lambda term: _term(term, p, q),
        lambda a, b: _Jet(*(x + y for x, y in zip(a, b, strict=True))),
        _product,
        lambda a, factor: _Jet(*(factor * part for part in a)),
    )


def _add_block(kernel: Kernel, z: Array, coef: Array, x: Array, out: Array) -> None:
    """Add the Hessians of Σ coef·K(z, x) to `out`, for dense blocks of vectors z and rows x."""
    delta = x[:, None, :] - z
    jet = _evaluate(kernel, x @ z.T, np.einsum("isk,isk->is", delta, delta))
    half = np.zeros_like(out)  # added to its transpose, which makes the result exactly symmetric
    parts = (jet.pp / 2, z, z), (2 * jet.pq, z, delta), (2 * jet.qq, delta, delta)
    for weight, left, right in parts:
        if np.any(weight):
            half += ((coef * weight)[..., None] * left).swapaxes(-1, -2) @ right
    out += half + half.swapaxes(1, 2)
    diagonal = np.arange(x.shape[1])
    out[:, diagonal, diagonal] += 2 * np.sum(coef * jet.q, axis=-1, keepdims=True)


def add_hessians(kernel: Kernel, vectors: Matrix, coef: Array, X: Matrix, out: Array) -> None:
    """Add the Hessian of Σ coef·K(vector, x) at each row of X to out. Both are embedded."""
    if not len(coef):
        return
    n_features = X.shape[1]
    n_vectors = min(max(_BLOCK_VALUES // n_features, n_features), len(coef))
    n_rows = max(_BLOCK_VALUES // (n_features * max(n_vectors, n_features)), 1)
    for some in gen_batches(len(coef), n_vectors):
        z = as_dense(vectors[some])
        for rows in gen_batches(X.shape[0], n_rows):
            _add_block(kernel, z, coef[some], as_dense(X[rows]), out[rows])
