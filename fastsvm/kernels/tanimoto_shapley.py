"""Shapley values of the Tanimoto kernel on bits, from the counts of shared and differing ones.

Going from a background row to the row, a hybrid h gains some bits and loses others. Its kernel
with a vector z is P / U, where P = |h ∧ z| changes only with z's own bits, and U = |h ∨ z| only
with the others. Owen's (1972) formula lets each bit have changed with probability t, and
integrates a bit's expected effect over t. P and U are then independent, and P is linear in t.
"""

from functools import lru_cache

import numpy as np
from scipy.special import roots_sh_legendre
from scipy.stats import binom

from .._types import Array, Matrix


@lru_cache(maxsize=4096)
def _count_weights(gained: int, lost: int) -> Array:
    """Return ∫ P(k of these bits are on) dt, and the same with t dt, for each k."""
    t, weights = roots_sh_legendre((gained + lost) // 2 + 2)
    on = binom.pmf(np.arange(gained + 1)[:, None], gained, t)
    still_on = binom.pmf(np.arange(lost + 1)[:, None], lost, 1 - t)
    counts = np.add.outer(np.arange(gained + 1), np.arange(lost + 1)).ravel()
    return np.array(
        [np.bincount(counts, ((on * w) @ still_on.T).ravel()) for w in (weights, weights * t)]
    )


def _mean_inverses(gained: Array, lost: Array, least: Array) -> Array:
    """Return ∫ E[1 / U] dt and ∫ t E[1 / U] dt, where U is `least` plus the bits that are on."""
    base = int(lost.max(initial=0)) + 1
    pairs, pair_of = np.unique(gained * base + lost, return_inverse=True)
    sizes, size_of = np.unique(least, return_inverse=True)
    table = np.zeros((2, len(pairs), int((gained + lost).max(initial=0)) + 1))
    for number, pair in enumerate(pairs.tolist()):
        weights = _count_weights(*divmod(pair, base))
        table[:, number, : weights.shape[1]] = weights
    by_pair_and_size = table @ (1 / np.add.outer(np.arange(table.shape[2]), sizes))
    return np.asarray(by_pair_and_size[:, pair_of, size_of.reshape(least.shape)])


def tanimoto_values(X: Matrix, background: Matrix, vectors: Matrix, coef: Array) -> Array:
    """Return the values, of shape (rows, bits, outputs), for sparse bits. No vector may be 0."""
    out = np.zeros((*X.shape, len(coef)))
    by_bit = vectors.T.tocsr()
    sizes = vectors.sum(axis=1).astype(np.intp)
    for row in range(X.shape[0]):
        for other in range(background.shape[0]):
            x, b = X[[row]].nonzero()[1], background[[other]].nonzero()[1]
            groups = np.setdiff1d(x, b), np.setdiff1d(b, x), np.intersect1d(x, b)
            parts = [by_bit[bits] for bits in groups]
            own_gained, own_lost, own_kept = (part.sum(axis=0).astype(np.intp) for part in parts)
            gained, lost = len(groups[0]) - own_gained, len(groups[1]) - own_lost
            least = sizes + len(groups[2]) - own_kept
            of_own = _mean_inverses(gained, lost, least)[0]
            # E[P] = shared[0] + t·shared[1].
            shared = np.array([own_kept + own_lost, own_gained - own_lost])
            others = (np.maximum(gained - 1, 0), lost), (gained, np.maximum(lost - 1, 0))
            for sign, bits, part, rest in zip((1, -1), groups, parts, others, strict=False):
                inverses = _mean_inverses(rest[0], rest[1], least + np.array([[1], [0]]))
                on, off = inverses.swapaxes(0, 1)
                of_other = (shared * (on - off)).sum(axis=0)
                out[row, bits] += sign * (coef @ of_other + part @ (coef * (of_own - of_other)).T)
    return np.asarray(out / background.shape[0])
