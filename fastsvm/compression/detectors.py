"""Keeps a one-class model's share of flagged rows when it is compressed.

A one-class score is nearly level over the normal rows, just above the threshold. Its projection on
a few vectors sags between them, and so would flag most of those rows. The projection is therefore
scaled up until it flags as many as the original does. The threshold itself stays, so a row far from
all the vectors, whose score tends to 0, is still flagged.
"""

from typing import Any

import numpy as np

from .._model.heads import value_factor
from .._model.kernel import KernelModel
from .._runtime import Job
from .._types import Array, Matrix
from .._validation import as_matrix
from ..kernels.algebra import is_of_distances, kernel_diagonal, kernel_matrix
from ..kernels.expansion import Expansion
from ..kernels.reduced_set import reduce
from .projection import Smaller, on_vectors
from .rows import Rows, points_on_lines

# More points or rows estimate a small share better, and each costs one prediction.
_POINTS, _MOST_ROWS = 4000, 50_000
# A row whose score is within this share of the threshold lies on the boundary.
_ON_BOUNDARY = 1e-3
_SAME = 1e-9  # of a kernel value, by which that of a row with itself may be rounded
# A LIBSVM file does not say how many rows were no support vectors. This many means that ν is 0.2.
_OTHERS_PER_VECTOR = 4
# A larger factor would only magnify scores that are next to nothing.
_LARGEST_FACTOR = 1e12


def _sums(model: KernelModel, rows: Matrix, job: Job) -> Array:
    """Return the part of each row's decision value that scales with the coefficients."""
    coef = value_factor(model.head) * model.coef_by_output()[0]
    return Expansion(model.kernel, as_matrix(model.support_vectors), coef).values(rows, job)


def _own_terms(model: KernelModel, rows: Matrix, job: Job) -> Array:
    """Return what each row that is a vector, and has no copy, adds to its own sum."""
    terms = np.zeros(rows.shape[0])
    if is_of_distances(model.kernel):
        vectors, coef = as_matrix(model.support_vectors), model.coef_by_output()[0]
        largest = kernel_diagonal(model.kernel, vectors)[0]
        are_same = kernel_matrix(model.kernel, vectors, rows, job) > (1 - _SAME) * largest
        places, own = np.nonzero(are_same & (are_same.sum(axis=1, keepdims=True) == 1))
        terms[own] = value_factor(model.head) * largest * coef[places]
    return terms


def _scores(
    whole: KernelModel, projection: KernelModel, rows: Matrix, job: Job, left_out: Any = 0.0
) -> Array:
    """Return each model's sums, as multiples of the least sum with which the row is an inlier."""
    sums = np.array([_sums(whole, rows, job), _sums(projection, rows, job) - left_out])
    least = sums[0] - whole.predict(rows, job)[:, 0]
    # A row that needs no positive sum does not depend on the scale.
    return np.asarray(np.divide(sums, least, out=np.full(sums.shape, np.inf), where=least > 0))


class _NormalRows:
    """Rows like the training rows, with their scores under a model and under its projection.

    Unless they are given, the support vectors stand for themselves. All other training rows were
    inliers, and points between the vectors that the model accepts stand for those. The boundary has
    the score 1.
    """

    def __init__(self, fitted: Any, projection: KernelModel, rows: Rows | None, job: Job) -> None:
        whole = fitted.model
        self._threshold = -float(whole.intercept[0])
        real = as_matrix(whole.support_vectors) if rows is None else rows.X
        # A new row is never one of the vectors, so those are scored without their own terms.
        left_out = 0.0 if rows is None else _own_terms(projection, real, job)
        scores, n_real = _scores(whole, projection, real, job, left_out), real.shape[0]
        self._weight = np.ones(n_real)
        if rows is None:
            random = np.random.RandomState(0)  # its stream is the same in every NumPy
            ends = random.randint(n_real, size=2 * _POINTS)
            points = points_on_lines(real, ends, random.rand(_POINTS))
            inside = _scores(whole, projection, points, job)
            inside, n_others = inside[:, inside[0] > 1], whole.shape_fit[0] - n_real
            if fitted.imported and not n_others:
                n_others = _OTHERS_PER_VECTOR * n_real
            scores = np.hstack([scores, inside])
            self._weight = np.append(
                self._weight, np.full(inside.shape[1], n_others / max(inside.shape[1], 1))
            )
        elif (held_out := fitted.held_out_scores) is not None and self._threshold > 0:
            # A large model favours its own rows, and a small one hardly can. Only ranks count here.
            values, counts = held_out
            ranks = (np.arange(n_real) + 0.5) / n_real * counts.sum()
            scores[0] = values[counts.cumsum().searchsorted(ranks)] / self._threshold
        self._before, self._after = scores
        self.factor = self._matching_factor(self._before[:n_real])

    def _quantiles(self, scores: Array, weights_below: Any) -> Any:
        """Return the scores below which the rows have these total weights."""
        order = scores.argsort(kind="stable")
        places = self._weight[order].cumsum().searchsorted(weights_below)
        return scores[order[np.minimum(places, len(order) - 1)]]

    def _matching_factor(self, of_real: Array) -> float:
        """Return the factor with which the projection flags as many rows as the model."""
        # New rows like those on the boundary fall on either side of it, so they count half. Copies
        # of a row are no such rows, as new ones would be copies too.
        is_on = np.abs(of_real - 1) < _ON_BOUNDARY
        flagged = np.count_nonzero((of_real < 1) & ~is_on) + len(np.unique(of_real[is_on])) / 2
        before, after = (self._quantiles(each, flagged) for each in (self._before, self._after))
        usable = self._after[self._after > 1 / _LARGEST_FACTOR]
        after = max(after, usable.min(initial=np.inf))
        return float(before / after) if 0 < before < np.inf and after < np.inf else 1.0

    def moved_scores(self, scores: Array) -> Array:
        """Return the scores of the scaled projection that stand for these scores of the model.

        Each has the same rank among the rows, and stays on its side of the threshold.
        """
        if self._threshold <= 0:
            return scores
        order = self._before.argsort(kind="stable")
        matches = self.factor * self._quantiles(self._after, self._weight[order].cumsum())
        before = scores / self._threshold
        knots, heights = (np.append(0, each.clip(min=0)) for each in (self._before[order], matches))
        moved = np.interp(before, knots, heights)
        moved = np.select([before < 1, before > 1], [moved.clip(max=1), moved.clip(min=1)], 1.0)
        return np.asarray(self._threshold * moved)


def reduced_detector(
    fitted: Any, n_vectors: int, rows: Rows | None, job: Job
) -> tuple[Any, Smaller]:
    """Return a detector's fitted value and projection, adjusted to flag as many rows as before."""
    model = fitted.model
    vectors = as_matrix(model.support_vectors)
    if rows is not None and rows.X.shape[0] > _MOST_ROWS:
        rows = rows.take(np.random.RandomState(0).permutation(rows.X.shape[0])[:_MOST_ROWS])
    found = reduce(model.kernel, vectors, model.coef_by_output(), n_vectors, job)
    normal = _NormalRows(fitted, on_vectors(model, found.kept, found.coef, False), rows, job)
    smaller = on_vectors(model, found.kept, normal.factor * found.coef, False)
    error = float(found.distances(normal.factor).max()) * value_factor(model.head)
    return fitted.with_held_out_scores(normal.moved_scores), Smaller(smaller, error)
