"""One-vs-one bookkeeping: where each pair's coefficients lie, and how pairs vote.

Pairs run (0, 1), (0, 2) … (k−2, k−1), and a positive value speaks for the first class.
Line l of `dual_coef_` sets a vector's class against the l-th of the other classes.
"""

from functools import lru_cache

import numpy as np
from numpy.typing import NDArray

from .._types import Array, Indices


def class_pairs(n_classes: int) -> Indices:
    return np.column_stack(np.triu_indices(n_classes, 1))


@lru_cache(maxsize=16)
def pair_table(n_classes: int) -> NDArray[np.int32]:
    """The pair of each class and line. A model with no classes has one group and one line."""
    table = np.zeros((n_classes, max(n_classes - 1, 1)), dtype=np.int32)
    first, second = class_pairs(n_classes).T
    table[first, second - 1] = table[second, first] = np.arange(len(first))
    table.flags.writeable = False
    return table


@lru_cache(maxsize=16)
def _comes_first(n_classes: int) -> NDArray[np.bool_]:
    return np.arange(n_classes - 1) >= np.arange(n_classes)[:, None]


def count_votes(first_wins: NDArray[np.bool_], n_classes: int) -> Indices:
    won = first_wins[:, pair_table(n_classes)] == _comes_first(n_classes)
    return np.asarray(won.sum(axis=2))


def one_vs_rest_scores(decisions: Array, n_classes: int) -> Array:
    """Votes, plus a share of the confidence that is too small to outweigh one."""
    signs = np.where(_comes_first(n_classes), 1.0, -1.0)
    confidence = np.einsum("nkl,kl->nk", decisions[:, pair_table(n_classes)], signs)
    votes = count_votes(decisions >= 0, n_classes)
    return np.asarray(votes + confidence / (3 * (np.abs(confidence) + 1)))
