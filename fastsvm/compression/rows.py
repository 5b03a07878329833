"""The rows that a small model is fitted to: the user's, or stand-ins made from the model."""

from typing import Any, NamedTuple

import numpy as np
import scipy.sparse as sp

from .._model.heads import Labels, Regression, Threshold
from .._model.kernel import KernelModel
from .._model.local import Cell
from .._model.partition import grouped
from .._model.resolve import Resolved
from .._runtime import Job
from .._types import Array, Data, Indices, Matrix
from .._validation import as_dense, as_matrix, check_indicator, check_outputs, count_rows
from .._wording import listed

# The points between the vectors, and those that are tried beyond them. More describe the model
# better, and cost time.
_BETWEEN, _BEYOND = 6000, 2000


class Rows(NamedTuple):
    """Prepared rows, with targets as the expansion gives them: classes are their positions.

    Labels are 0 and 1, and like a regression's targets have a column each. A detector has none.
    """

    X: Matrix
    y: Any
    are_observed: bool  # or else the targets came from the larger model

    def take(self, rows: Indices) -> "Rows":
        y = None if self.y is None else self.y[rows]
        return Rows(as_matrix(self.X[rows]), y, self.are_observed)


def _positions(y: Data, head: Any) -> Indices:
    """Return each label's position among the classes, all of which must occur."""
    labels = np.asarray(y).ravel().tolist()
    places, distinct = {c: k for k, c in enumerate(head.classes.tolist())}, dict.fromkeys(labels)
    if unknown := [repr(label) for label in distinct if label not in places]:
        known = listed([*map(repr, places)])
        raise ValueError(f"y has labels that the model lacks: {listed(unknown)}. It knows {known}.")
    if lacking := [repr(c) for c in head.classes[~head.absent].tolist() if c not in distinct]:
        raise ValueError(f"y has no row of {listed(lacking)}. Pass rows of every class.")
    return np.array([places[label] for label in labels], np.intp)


def _targets(svm: Resolved, X: Matrix, y: Data) -> Any:
    head, n_outputs = svm.head, svm.expansions[0].n_outputs
    if count_rows(y) != X.shape[0]:
        raise ValueError(f"X has {X.shape[0]} rows, and y has {count_rows(y)}.")
    if isinstance(head, Regression):
        y = (check_outputs(svm.estimator, X, y).reshape(X.shape[0], -1) - head.centre) / head.scale
        n_outputs = 1 if getattr(svm.model, "quantiles", None) is not None else n_outputs
    elif isinstance(head, Labels):
        y = (check_indicator(X, np.c_[y] if np.ndim(y) == 1 else y)[0] > 0).astype(np.intp)
    else:
        y, n_outputs = _positions(y, head).reshape(X.shape[0], -1), 1
    if y.shape[1] != n_outputs:
        raise ValueError(f"y has {y.shape[1]} columns, and the model was fitted on {n_outputs}.")
    return y if isinstance(head, Regression | Labels) else y[:, 0]


def given_rows(svm: Resolved, X: Data, y: Data, job: Job) -> Rows:
    """Return the user's rows, checked. Without y, their targets are the model's own answers."""
    X = as_matrix(svm.estimator._check_new_data(svm.prepare(X)))
    if isinstance(svm.head, Threshold):
        return Rows(X, None, True)
    if y is not None:
        return Rows(X, _targets(svm, X, y), True)
    answer = "decisions" if isinstance(svm.head, Regression) else "winners"
    whole: Any = svm.local or svm.model
    return Rows(X, whole.predict(X, job, answer), False)


def by_cell(svm: Resolved, rows: Rows, job: Job) -> list[Rows]:
    """Return the rows of each expansion, with its own positions of the classes that it has."""
    models, parts = svm.expansions, [rows]
    if svm.local is not None:
        places = grouped(svm.local.partition.cells_of(rows.X, job), len(models))
        parts = [rows.take(each) for each in places]
    for number, model in enumerate(models if rows.y.ndim == 1 else ()):
        classes = model.classes if svm.is_local else np.arange(len(model.classes))
        part = parts[number].take(np.flatnonzero(np.isin(parts[number].y, classes[~model.absent])))
        parts[number] = part._replace(y=classes.searchsorted(part.y))
    return parts


def stacked(parts: list[Matrix]) -> Matrix:
    return as_matrix(
        sp.vstack([*map(sp.csr_array, parts)]) if any(map(sp.issparse, parts)) else np.vstack(parts)
    )


def points_on_lines(vectors: Matrix, ends: Indices, along: Array) -> Matrix:
    """Return a point on each line through two of the vectors, which `ends` lists in turn.

    `along` is 1 at the first of the two, and 0 at the second.
    """
    entries = np.column_stack([along, 1 - along]).ravel(), ends, np.arange(0, len(ends) + 1, 2)
    return as_matrix(sp.csr_array(entries, shape=(len(along), vectors.shape[0])) @ vectors)


def _labels_of_vectors(model: KernelModel, is_compressed: bool, job: Job) -> Indices:
    """Return the vectors' labels where their coefficients tell them, or else the model's own."""
    answers = model.predict(as_matrix(model.support_vectors), job, "winners")
    if is_compressed:
        return np.asarray(answers)
    if model.is_grouped:
        return np.repeat(np.arange(len(model.n_support)), model.n_support)
    coef = as_dense(model.dual_coef).T
    if isinstance(model.head, Labels):
        return np.where(coef == 0, answers, coef > 0)
    return np.asarray(np.where(coef.max(axis=1) > 0, coef.argmax(axis=1), answers))


def _points_beyond(model: KernelModel, random: np.random.RandomState, job: Job) -> Matrix:
    """Return points past the vectors, where training rows may have been.

    A row that is no support vector has a full margin. With few features, most such rows lie outside
    the vectors' convex hull, where a fit to points between the vectors could give any answer.
    """
    vectors = as_matrix(model.support_vectors)
    ends = random.randint(vectors.shape[0], size=2 * _BEYOND)
    points = points_on_lines(vectors, ends, 1 + random.rand(_BEYOND))
    if vectors.min() >= 0:  # some kernels take no negative value
        points = (points + abs(points)) / 2
    margins = Cell(model=model).margins(as_matrix(points), job)
    has_margin = (np.abs(margins) >= 1).all(axis=1)
    if not isinstance(model.head, Labels):  # far from all data, every class may be rejected
        has_margin &= margins.max(axis=1) > 0
    return as_matrix(points[np.flatnonzero(has_margin)])


def stand_ins(model: KernelModel, is_compressed: bool, job: Job) -> Rows:
    """Return rows like a classifier's training rows: its vectors, and then points in random order.

    The vectors lie along the boundaries. Half of the points between them join two of one class, and
    so stand for the other rows, further inside. The rest join any two. Other points lie beyond the
    vectors. All the points have the model's answers as labels.
    """
    vectors, random = as_matrix(model.support_vectors), np.random.RandomState(0)
    labels = _labels_of_vectors(model, is_compressed, job)
    classes = np.unique(labels.reshape(len(labels), -1), axis=0, return_inverse=True)[1].ravel()
    order, sizes = classes.argsort(kind="stable"), np.bincount(classes)
    first = random.randint(len(classes), size=_BETWEEN)
    own = classes[first]
    second = order[(sizes.cumsum() - sizes)[own] + random.randint(sizes[own])]
    second[1::2] = random.randint(len(classes), size=_BETWEEN // 2)
    ends = np.column_stack([first, second]).ravel()
    between = points_on_lines(vectors, ends, random.rand(_BETWEEN))
    points = stacked([between, _points_beyond(model, random, job)])
    points = as_matrix(points[random.permutation(points.shape[0])])
    y = np.concatenate([labels, model.predict(points, job, "winners")])
    return Rows(stacked([vectors, points]), y, False)
