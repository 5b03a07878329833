"""Chooses the rows that the driver fetches for a round, besides the support vectors."""

import numpy as np

from .._types import Array, Indices
from .shards import Shards

# A larger block saves rounds, and leaves more of the work to the driver.
_LEAST_ROWS, _MOST_ROWS, _SHARE_OF_ROWS = 128, 16384, 1 / 6
MOST_VALUES = 2**23  # in a block: 64 MiB


def block_size(X: Shards, n_rows: int, n_support: int) -> int:
    """Return how many new rows a problem on n_rows of X may fetch. A large model may double."""
    share = (n_rows / len(X)) ** 2  # the pairs of many classes divide one block among them
    most = max(share * min(_MOST_ROWS, MOST_VALUES / X.row_length), n_support)
    return int(max(min(most, share * len(X) * _SHARE_OF_ROWS), share * _LEAST_ROWS, 16))


def highest(scores: Array, count: int) -> Indices:
    """Return the positions of the highest scores, in no order. −∞ is never chosen."""
    places = np.flatnonzero(scores > -np.inf)
    if len(places) <= count:
        return places
    return places[np.argpartition(-scores[places], count)[:count]]


def rows_to_add(up: Array, low: Array, count: int, random: np.random.Generator) -> Indices:
    """Return about `count` rows, given how much each gains if its coefficient goes up or down.

    If more violate than fit, the worst are outliers, and would swing the model to the other
    side. So a fair sample is taken. The very worst of each direction ensure progress.
    """
    excess = np.maximum(up, low)
    scores = np.where(excess > 0, random.random(len(excess)), excess)
    few = max(count // 64, 1)
    chosen = highest(scores, count), highest(up, few), highest(low, few)
    return np.unique(np.concatenate(chosen))
