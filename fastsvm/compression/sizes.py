"""Finds how many vectors a budget of bytes holds, in the float32 C file."""

from bisect import bisect_right
from collections.abc import Callable
from dataclasses import replace
from typing import Any

import numpy as np

from .._model.kernel import KernelModel
from ..io.c.export import footprint
from .projection import on_vectors

_FULL_ENOUGH, _MOST_TRIES = 0.9, 4  # the share of a budget, and the models made to reach it


def mock_up(model: KernelModel, n_vectors: int, has_pairs: bool) -> KernelModel:
    """Return a model of the size that compression would give, whose numbers mean nothing."""
    if n_vectors >= len(model.support) and has_pairs == model.has_pairs:
        return model
    kept = np.sort(np.random.RandomState(0).permutation(len(model.support))[:n_vectors])
    n_outputs = model.n_outputs if has_pairs == model.has_pairs else len(model.classes)
    numbers = np.random.RandomState(0).rand(n_outputs, len(kept) + 1)
    small = on_vectors(model, kept, numbers[:, 1:].copy(), has_pairs)
    small = replace(small, intercept=numbers[:, 0].copy())
    if has_pairs == model.has_pairs or not model.has_probabilities:
        return small
    return replace(small, prob_a=None, prob_b=None, temperature=2.0, class_offsets=small.intercept)


def within(
    max_bytes: int, counts: range, mocked: Callable[[int], Any], compressed: Callable[[int], Any]
) -> Any:
    """Return the model of the most vectors, among these counts, whose constants fit the budget.

    Sparse vectors differ in size, so a model that is far from the size of its mock-up is redone.
    """

    def size(count: int) -> int:
        return footprint(mocked(count)).constants

    allowed, tried, best = float(max_bytes), set[int](), None
    while (count := counts[max(bisect_right(counts, allowed, key=size) - 1, 0)]) not in tried:
        tried.add(count)
        needed = footprint(small := compressed(count)).constants
        if needed <= max_bytes and (best is None or needed > best[0]):
            best = needed, small
        if best and (best[0] > _FULL_ENOUGH * max_bytes or len(tried) >= _MOST_TRIES):
            break
        allowed = size(count) * max_bytes / needed
        allowed = allowed if best else min(allowed, size(min(tried)) - 1)
    if best:
        return best[1]
    raise ValueError(
        f"max_bytes={max_bytes} is too small: with the fewest vectors, the model's constants take "
        f"{needed:,} bytes. Raise it, or fit a model of fewer columns or classes."
    )
