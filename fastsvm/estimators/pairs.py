"""One-vs-one bookkeeping: where each pair's coefficients lie, and how pairs vote.

Pairs run (0, 1), (0, 2) … (k−2, k−1), and a positive value speaks for the first class.
Line l of `dual_coef_` sets a vector's class against the l-th of the other classes.
"""

from collections.abc import Iterator
from functools import lru_cache

import numpy as np
from numpy.typing import NDArray

from .._solvers.smo import Solution
from .._types import Array, Indices


def class_pairs(n_classes: int) -> Indices:
    return np.column_stack(np.triu_indices(n_classes, 1))


def contested_pairs(
    labels: Indices, weight: Array, n_classes: int
) -> Iterator[tuple[int, Indices, Array]]:
    """The number, rows and signs of each pair in which both classes have weight."""
    weighted = weight > 0
    members = [np.flatnonzero(weighted & (labels == label)) for label in range(n_classes)]
    for model, (i, j) in enumerate(class_pairs(n_classes).tolist()):
        if len(members[i]) and len(members[j]):
            signs = np.ones(len(members[i]) + len(members[j]))
            signs[len(members[i]) :] = -1.0
            yield model, np.concatenate([members[i], members[j]]), signs


def lay_out(
    solutions: list[Solution], labels: Indices, n_classes: int, sign: float = 1.0
) -> tuple[Indices, Array]:
    """The support rows of all pairs, by class, and their lines of coefficients times sign."""
    coef = np.concatenate([solution.coef for solution in solutions])
    rows = np.concatenate([solution.rows for solution in solutions])[coef != 0]
    pairs = np.repeat(class_pairs(n_classes), [len(s.rows) for s in solutions], axis=0)[coef != 0]
    support = np.flatnonzero(np.bincount(rows, minlength=len(labels)))
    support = support[np.argsort(labels[support], kind="stable")]
    column = np.empty(len(labels), dtype=np.intp)
    column[support] = np.arange(len(support))
    line = np.where(labels[rows] == pairs[:, 0], pairs[:, 1] - 1, pairs[:, 0])
    dual_coef = np.zeros((n_classes - 1, len(support)))
    dual_coef[line, column[rows]] = sign * coef[coef != 0]
    return support, dual_coef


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


def winners(decisions: Array, n_classes: int, break_ties: bool) -> Indices:
    """The index of the class with the most votes."""
    if n_classes == 2:
        return (decisions[:, 0] <= 0).astype(np.intp)
    if break_ties:
        return np.asarray(one_vs_rest_scores(decisions, n_classes).argmax(axis=1))
    return np.asarray(count_votes(decisions > 0, n_classes).argmax(axis=1))


def ranked_winners(decisions: Array, order: list[int]) -> Indices:
    """The winners if the classes stood in this order, as in a LIBSVM file. Only ties differ."""
    first, second = np.argsort(order)[class_pairs(len(order))].T
    votes = count_votes(np.where(first < second, decisions > 0, decisions >= 0), len(order))
    return np.asarray(np.take(order, votes[:, order].argmax(axis=1)))
