"""Scores the folds of many permutations of y on many subsets of the columns, a batch at a time."""

from collections.abc import Callable, Iterator
from functools import partial
from itertools import chain, islice
from typing import NamedTuple

import numpy as np

from .._solvers.folds import Fold, Folds
from .._solvers.formulation import Formulation
from .._solvers.subsets import Lists
from .._types import Array, Indices
from .fold_fitter import FEW_CLASSES, FoldFitter
from .fold_scores import FoldScorer
from .scoring import Scorer

# Of one batch. Its arrays then stay in the processor's cache.
_MOST_COEFFICIENTS = 2**17
# Of the fits of one call, which bounds its answers' memory and the wait for progress.
_MOST_COEFFICIENTS_IN_SUBSETS = 2**20


class _Batch(NamedTuple):
    """Some permutations, and the formulation and the folds that solve them."""

    permutations: list[list[Fold]]
    formulation: Formulation
    folds: Folds


def _batches(fitter: FoldFitter, permutations: Iterator[list[Fold]]) -> Iterator[_Batch]:
    """Yield some permutations at a time.

    Many permutations are one batch where each model has all the rows. A CrossValidator predicts
    many classes from a formulation of each permutation's own.
    """
    task, formulation = fitter.task, fitter.task.formulation
    has_many_models = len(task.classes) > FEW_CLASSES or formulation.is_one_vs_rest
    if has_many_models and not fitter.is_side_by_side:
        for folds in permutations:
            relabelled = task.relabelled(task.y[folds[0].order])
            yield _Batch([folds], relabelled, Folds(fold._replace(order=None) for fold in folds))
        return
    formulation = formulation.with_pairs_as_variants() if formulation.has_pairs else formulation
    for first in permutations:
        size = formulation.problems.bounds.size * len(first)
        batch = [first, *islice(permutations, _MOST_COEFFICIENTS // size)]
        yield _Batch(batch, formulation, Folds(chain(*batch)))


def fold_name(number: int, permutation: int) -> str:
    """Return how a message names a fold. Permutation 0 is y as it came."""
    return f"fold {number} of permutation {permutation}" if permutation else f"fold {number}"


def _name_in_batch(starts: Indices, n_before: int, number: int) -> str:
    place = int(starts.searchsorted(number, "right")) - 1
    return fold_name(number - starts[place], n_before + place)


def _require_two_classes(fitter: FoldFitter, folds: Folds, name_of: Callable[[int], str]) -> None:
    task = fitter.task
    if len(task.classes):
        counts = task.classes_trained_on(folds)
        if counts.min() < 2:
            raise ValueError(
                f"There is only one class to train on in {name_of(int(counts.argmin()))}, and so "
                "no model to score. Use stratified folds, and at least two rows of each class."
            )


def mean_scores(
    fitter: FoldFitter,
    scorer: Scorer,
    permutations: Iterator[list[Fold]],
    count: int,
    subsets: Lists | None = None,
    advance: Callable[[int], object] = lambda n_scores: None,
) -> Array:
    """Return the mean score over the folds, for each of `count` permutations and each subset.

    `advance` is told how many more scores are known.
    """
    means, done = np.empty((count, len(subsets) if subsets else 1)), 0
    for batch, formulation, folds in _batches(fitter, permutations):
        starts = np.cumsum([0, *map(len, batch)])
        name_of = partial(_name_in_batch, starts, done)
        permuted = folds if folds.are_permuted else Folds(chain(*batch))
        _require_two_classes(fitter, permuted, name_of)
        fold_scorer = FoldScorer(fitter.task, permuted, scorer, {}, name_of=name_of)
        names, n_uses = fold_scorer.answer_names, count // len(batch)
        step = _MOST_COEFFICIENTS_IN_SUBSETS // (formulation.problems.bounds.size * len(folds)) + 1
        for first in range(0, means.shape[1], step):
            part = slice(first, first + step)
            some = None if subsets is None else subsets[part]
            answers = fitter.answers(formulation, folds, names, some, n_uses)
            scores = fold_scorer.scores_by_subset(answers)
            sums = np.add.reduceat(scores, starts[:-1], axis=1)
            means[done : done + len(batch), part] = (sums / np.diff(starts)).T
            advance(sums.size)
        done += len(batch)
    return means
