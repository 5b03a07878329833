"""The rows that a small model is fitted to: the user's, or stand-ins made from the model."""

from typing import Any, NamedTuple

import numpy as np
import scipy.sparse as sp

from .._model.heads import Labels, Regression, Threshold
from .._model.kernel import KernelModel
from .._model.resolve import Resolved
from .._runtime import Job
from .._types import Data, Indices, Matrix
from .._validation import as_matrix, check_indicator, check_outputs, count_rows
from .._wording import listed

_STAND_INS = 6000  # between the vectors. More describe the model better, and cost time


class Rows(NamedTuple):
    """Prepared rows, with targets as the expansion gives them: classes are their positions.

    Labels are 0 and 1, and like a regression's targets have a column each. A detector has none.
    """

    X: Matrix
    y: Any
    are_observed: bool  # or else the targets are only the larger model's answers

    def take(self, rows: Indices) -> "Rows":
        y = None if self.y is None else self.y[rows]
        return Rows(as_matrix(self.X[rows]), y, self.are_observed)


def _positions(y: Data, classes: Any) -> Indices:
    labels, places = np.asarray(y).ravel().tolist(), {c: k for k, c in enumerate(classes.tolist())}
    if unknown := [repr(label) for label in dict.fromkeys(labels) if label not in places]:
        known = listed([*map(repr, places)])
        raise ValueError(f"y has labels that the model lacks: {listed(unknown)}. It knows {known}.")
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
        y, n_outputs = np.reshape(_positions(y, svm.estimator.classes_), (X.shape[0], -1)), 1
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


def points_between(vectors: Matrix, ends: Indices, random: np.random.RandomState) -> Matrix:
    """Return a point on each segment that joins two of the vectors, which `ends` lists in turn."""
    along = random.rand(len(ends) // 2)
    entries = np.column_stack([along, 1 - along]).ravel(), ends, np.arange(0, len(ends) + 1, 2)
    return as_matrix(sp.csr_array(entries, shape=(len(along), vectors.shape[0])) @ vectors)


def stand_ins(model: KernelModel, job: Job) -> Rows:
    """Return a classifier's vectors, and points between those of one class, with its own labels.

    The vectors lie along the boundaries, and the points stand for the other rows, further inside.
    """
    vectors, random = as_matrix(model.support_vectors), np.random.RandomState(0)
    labels = model.predict(vectors, job, "winners").reshape(vectors.shape[0], -1)
    classes = np.unique(labels, axis=0, return_inverse=True)[1].ravel()
    order, sizes = classes.argsort(kind="stable"), np.bincount(classes)
    first = random.randint(len(classes), size=_STAND_INS)
    own = classes[first]
    second = order[(sizes.cumsum() - sizes)[own] + random.randint(sizes[own])]
    parts = vectors, points_between(vectors, np.column_stack([first, second]).ravel(), random)
    X = as_matrix(sp.vstack(parts) if sp.issparse(vectors) else np.vstack(parts))
    return Rows(X, model.predict(X, job, "winners"), False)
