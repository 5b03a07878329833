"""Second derivatives of a kernel expression.

Without the Laplacian, a kernel is a function k(p, q) of p = x·z and q = ½‖x − z‖². With
δ = x − z, its Hessian in x is

    k_pp·zzᵀ + k_pq·(zδᵀ + δzᵀ) + k_qq·δδᵀ + k_q·I.

Each δ is formed before it is used, so data far from the origin loses no accuracy.
"""

from typing import Any, NamedTuple

import numpy as np
from sklearn.utils import gen_batches

from .._types import Array, Matrix
from .._validation import as_dense
from .algebra import Kernel, Step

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


def _term(step: Step, p: Array, q: Array) -> _Jet:
    gamma, n = step.gamma, step.degree
    if step.name == "linear":
        return _Jet(p, p=1.0)
    if step.name == "rbf":
        k = np.exp(-2 * gamma * q)
        return _Jet(k, q=-2 * gamma * k, qq=2 * gamma * (2 * gamma * k))
    u = gamma * p + step.coef0
    if step.name == "sigmoid":
        k = np.tanh(u)
        slope = gamma * (1 - k * k)
        return _Jet(k, p=slope, pp=-2 * gamma * k * slope)
    return _Jet(
        u**n,
        p=n * gamma * u ** max(n - 1, 0),
        pp=n * (n - 1) * gamma * gamma * u ** max(n - 2, 0),
    )


def _product(a: _Jet, b: _Jet) -> _Jet:
    return _Jet(
        a.k * b.k,
        p=a.p * b.k + a.k * b.p,
        q=a.q * b.k + a.k * b.q,
        pp=a.pp * b.k + 2 * a.p * b.p + a.k * b.pp,
        pq=a.pq * b.k + a.p * b.q + a.q * b.p + a.k * b.pq,
        qq=a.qq * b.k + 2 * a.q * b.q + a.k * b.qq,
    )


def _evaluate(kernel: Kernel, p: Array, q: Array) -> _Jet:
    stack: list[_Jet] = []
    for step in kernel.program:
        if step.name == "scale":
            stack.append(_Jet(*(step.gamma * part for part in stack.pop())))
        elif step.name == "add":
            stack.append(_Jet(*(a + b for a, b in zip(stack.pop(), stack.pop(), strict=True))))
        elif step.name == "multiply":
            stack.append(_product(stack.pop(), stack.pop()))
        else:
            stack.append(_term(step, p, q))
    return stack.pop()


def _add_block(kernel: Kernel, z: Array, coef: Array, x: Array, out: Array) -> None:
    delta = x[:, None, :] - z
    jet = _evaluate(kernel, x @ z.T, np.einsum("isk,isk->is", delta, delta) / 2)
    half = np.zeros_like(out)  # added to its transpose, which makes the result exactly symmetric
    for weight, left, right in (
        (jet.pp / 2, z, z),
        (jet.pq, z, delta),
        (jet.qq / 2, delta, delta),
    ):
        if np.any(weight):
            half += ((coef * weight)[..., None] * left).swapaxes(-1, -2) @ right
    out += half + half.swapaxes(1, 2)
    diagonal = np.arange(x.shape[1])
    out[:, diagonal, diagonal] += np.sum(coef * jet.q, axis=-1, keepdims=True)


def add_hessians(kernel: Kernel, vectors: Matrix, coef: Array, X: Matrix, out: Array) -> None:
    """Add the Hessian of Σ coef·K(vector, x) at each row of X to out."""
    if not len(coef):
        return
    depth = X.shape[1]
    n_vectors = min(max(_BLOCK_VALUES // depth, depth), len(coef))
    n_rows = max(_BLOCK_VALUES // (depth * max(n_vectors, depth)), 1)
    for some in gen_batches(len(coef), n_vectors):
        z = as_dense(vectors[some])
        for rows in gen_batches(X.shape[0], n_rows):
            _add_block(kernel, z, coef[some], as_dense(X[rows]), out[rows])
