"""Shapley values by their definition, which evaluates a function on every set of features.

A local model needs this. Its cells meet at hyperplanes, and the Shapley values of a step at a
hyperplane are those of a weighted vote, which are #P-hard.
"""

import math
from collections.abc import Callable
from itertools import product

import numpy as np
import scipy.sparse as sp

from .._types import Array, Matrix
from .._validation import as_matrix
from ..kernels.shapley import Game, no_exact_method

# Each further feature doubles the work, which is here 1,024 predictions for each background row.
_MOST_PLAYERS = 10
_BLOCK_VALUES = 2**22  # how many entries of mixed rows are held at a time


def _mean_outputs(function: Callable[[Matrix], Array], own: Matrix, rest: Matrix) -> Array:
    """Return, for each row of `own`, the function's mean over its sums with the rows of `rest`."""
    (n_rows, n_columns), n_others = own.shape, rest.shape[0]
    step, means = _BLOCK_VALUES // (n_others * n_columns) + 1, []
    for first in range(0, n_rows, step):
        rows, others = np.indices((min(step, n_rows - first), n_others)).reshape(2, -1)
        outputs = function(as_matrix(own[first + rows] + rest[others]))
        means.append(outputs.reshape(-1, n_others, outputs.shape[1]).mean(axis=1))
    return np.concatenate(means)


def values_of_local_model(function: Callable[[Matrix], Array], game: Game, n_outputs: int) -> Array:
    """Return the values of a function of rows, of shape (rows, players, outputs)."""
    players, player_of = np.unique(game.player_of, return_inverse=True)
    if (count := len(players)) > _MOST_PLAYERS:
        raise no_exact_method(
            "a local model jumps at the hyperplanes between its cells, which makes them #P-hard. "
            f"Every set of features must be tried, which is done for up to {_MOST_PLAYERS} "
            f"features, and this model has {count}"
        )
    X, background = game.X, game.background
    if sp.issparse(X) or sp.issparse(background):
        X, background = sp.csr_array(X), sp.csr_array(background)
    # The chance that, in a random order, just a given set of this size comes before a player.
    chances = [1 / (count * math.comb(count - 1, size)) for size in range(count)]
    values = np.zeros((X.shape[0], game.n_players, n_outputs))
    for members in map(np.array, product([False, True], repeat=count)):
        is_known, size = members[player_of], members.sum()
        own, rest = as_matrix(X * is_known), as_matrix(background * ~is_known)
        worth = _mean_outputs(function, own, rest)[:, None]
        if size > 0:
            values[:, players[members]] += chances[size - 1] * worth
        if size < count:
            values[:, players[~members]] -= chances[size] * worth
    return values
