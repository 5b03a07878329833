"""Rounds the edges of bins and the knots of quantiles to float32, for rows that lie on them.

A real row often has exactly the value at which a step jumps. In float32 it must still meet that
jump, and must not meet one that it only lies beside.
"""

from typing import Any

import numpy as np

from .._model import inputs
from .._types import Array

# Knots that are nearer than this share of their column's size differ only by rounding.
_SAME_KNOT = 1e-12


def repeats(knots: Array) -> Any:
    """Return whether each knot after the first repeats the one before it."""
    return np.diff(knots, axis=0) <= _SAME_KNOT * np.abs(knots[[0, -1]]).max(axis=0)


def is_continuous(knots: Array) -> bool:
    """Return whether all the knots rise, if only by rounding, as those of a warp do.

    The step between two such knots is mostly too small to matter. So probes decide whether float32
    may ignore it.
    """
    return bool((np.diff(knots, axis=0) > 0).all())


@np.errstate(over="ignore")
def _short_decimals(values: Array) -> Array:
    """Return the shortest decimals that give the same numbers in float32."""
    return values.astype(np.float32).astype(str).astype(float)


@np.errstate(over="ignore")
def _rounded_apart(edges: Array, neighbours: Array) -> Array:
    """Return the edges in float32, where each stays on its side of a neighbour that it is not."""
    nearest = edges.astype(np.float32)
    away = np.where(edges > neighbours, np.inf, -np.inf).astype(np.float32)
    return np.where(edges == neighbours, nearest, np.nextafter(nearest, away)).astype(float)


def edges_in_float32(step: inputs.Bins) -> Array:
    """Return numbers of float32 that leave real rows, once rounded, on their sides of the edges.

    A row on an edge is rounded as the edge is. But an edge that was computed, such as
    4.900000000000001, must stay apart from the round number beside it, on which rows lie.
    """
    edges = step.edges.astype(float)
    decimals = _short_decimals(edges)
    is_beside = np.isclose(edges, decimals, _SAME_KNOT, 0) & (not step.are_training_values)
    neighbours = np.where(is_beside, decimals, edges)
    return np.asarray(np.maximum.accumulate(_rounded_apart(edges, neighbours)))


def jumping_knots(step: inputs.PiecewiseLinear) -> Any:
    """Return which knots are repeated, or are ends beyond which normal scores leap."""
    is_repeated = repeats(step.knots) & (not is_continuous(step.knots))
    jumps = np.zeros(step.knots.shape, bool)
    jumps[[0, -1]] = step.reach > 0
    jumps[1:] |= is_repeated
    jumps[:-1] |= is_repeated
    return jumps


def _usual_values(knots: Array) -> Array:
    """Return, for each of one column's knots, the commonest of those that it all but equals.

    Interpolation leaves a knot such as 4.300000000000001 beside a run of 4.3, on which rows lie.
    Where none is repeated or round, each knot stands for itself.
    """
    values, places, counts = np.unique(knots, return_inverse=True, return_counts=True)
    is_apart = ~np.isclose(values[1:], values[:-1], _SAME_KNOT, 0)
    groups = np.append(0, is_apart.cumsum())
    is_round = values == _short_decimals(values)
    by_rank = np.lexsort([is_round, counts, groups])
    commonest = by_rank[np.append(is_apart, True)][groups]  # the last of each value's group
    stands_out = (is_round | (counts > 1))[commonest]
    return np.asarray(np.where(stands_out, values[commonest], values)[places])


def values_at_knots(step: inputs.PiecewiseLinear) -> Array:
    """Return the value that the rows at each knot have, which may differ from it by rounding."""
    return np.column_stack([*map(_usual_values, step.knots.T.astype(float))])


def knots_in_float32(step: inputs.PiecewiseLinear) -> Array:
    """Return the knots, of which those at jumps are rounded as the rows on them will be."""
    knots, jumps = step.knots.astype(float), jumping_knots(step)
    if not jumps.any():
        return knots
    rounded = _rounded_apart(knots, values_at_knots(step))
    return np.asarray(np.maximum.accumulate(np.where(jumps, rounded, knots)))


def snapped(values: Array, landmarks: Array) -> Array:
    """Return the values, with each that differs from a landmark only by rounding moved onto it."""
    landmarks = np.unique(landmarks[np.isfinite(landmarks)])
    if not len(landmarks):
        return values
    nearest = landmarks[np.searchsorted((landmarks[1:] + landmarks[:-1]) / 2, values)]
    is_beside = np.isclose(values, nearest, _SAME_KNOT, 0) & ~np.isin(values, landmarks)
    return np.where(is_beside, nearest, values)
