"""One-vs-one bookkeeping: where each pair's coefficients lie, and how pairs vote.

Pairs run (0, 1), (0, 2) … (k−2, k−1), and a positive value speaks for the first class. As in
scikit-learn, the only pair of two classes has the other sign.
Line l of `dual_coef_` sets a vector's class against the l-th of the other classes.
"""

from typing import Any, NamedTuple

import numpy as np

from .._types import Array, Indices

# The probabilities of pairs stay this far from 0 and 1, as in csrc/kernel/one_vs_one.c.
LEAST_PROBABILITY = 1e-7


class Voting(NamedTuple):
    """How the core turns decision values into an answer: see csrc/kernel/one_vs_one.h."""

    answer: str  # "decisions", "scores", "winners" or "probabilities"
    n_classes: int
    ranks: Indices | None = None
    prob_a: Array | None = None
    prob_b: Array | None = None
    present: Any = None


def class_pairs(n_classes: int) -> Indices:
    """Return the two classes of each pair, a row for each."""
    return np.column_stack(np.triu_indices(n_classes, 1))


def count_pairs(n_classes: int) -> int:
    """Return the number of binary models. A model without classes counts as having one."""
    return max(n_classes * (n_classes - 1) // 2, 1)


def public_sign(n_classes: int) -> float:
    """Return the factor that turns the solver's signs into scikit-learn's."""
    return -1.0 if n_classes == 2 else 1.0


def pair_table(n_classes: int) -> Indices:
    """Return, for each class and line of `dual_coef_`, the pair that its coefficients belong to."""
    table = np.zeros((n_classes, max(n_classes - 1, 1)), dtype=np.int32)
    first, second = class_pairs(n_classes).T
    table[first, second - 1] = table[second, first] = np.arange(len(first))
    return table


def pair_signs(n_classes: int) -> Array:
    """Return, laid out as `pair_table`, 1 where the class is its pair's first and otherwise −1."""
    return np.where(np.arange(n_classes - 1) >= np.arange(n_classes)[:, None], 1.0, -1.0)


def pair_entries(class_starts: Indices, pair: int) -> tuple[Indices, Indices]:
    """Return the lines and columns of a pair's entries in `dual_coef_`, its first class first."""
    k = len(class_starts) - 1
    if k == 1:
        return np.zeros(class_starts[1], np.intp), np.arange(class_starts[1])
    first = 0
    while pair >= k - 1 - first:
        pair -= k - 1 - first
        first += 1
    second = first + 1 + pair
    columns = [np.arange(class_starts[c], class_starts[c + 1]) for c in (first, second)]
    return np.repeat([second - 1, first], list(map(len, columns))), np.concatenate(columns)
