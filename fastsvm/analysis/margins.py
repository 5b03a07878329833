"""How far each row is on the right side of a classifier."""

from collections.abc import Iterator
from typing import Any

import numpy as np
from sklearn.utils.validation import check_consistent_length, column_or_1d

from .._model.heads import CLASSIFIERS, Labels, OneVsRest, Regression
from .._model.resolve import Resolved, resolve
from .._parameters import NON_NEGATIVE, NONE, check_parameters
from .._types import Array, Data, Indices
from .._validation import (
    check_class_weight,
    check_indicator,
    count_rows,
    has_columns,
    label_weights,
)

_QUANTILES = (0.0, 0.05, 0.25, 0.5, 0.75, 0.95, 1.0)
# For linear models, whose tol bounds the duality gap and says nothing of one margin.
_LINEAR_TOLERANCE = 1e-3


def label_indices(classifier: Any, y: Data) -> Indices:
    """Return each label's place among the classifier's classes."""
    names, codes = np.unique(column_or_1d(y), return_inverse=True)
    places = {name: place for place, name in enumerate(classifier.classes_.tolist())}
    if unknown := [name for name in names.tolist() if name not in places]:
        raise ValueError(
            f"y has labels that the model never saw, such as {unknown[0]!r}. "
            f"Use only its classes, {classifier.classes_}."
        )
    return np.array([places[name] for name in names.tolist()], dtype=np.intp)[codes]


def signs_and_weights(classifier: Any, y: Data, weight: Array) -> Iterator[tuple[Array, Array]]:
    """Yield the rows' targets and weights in each binary model of a one-vs-rest classifier."""
    if has_columns(y):
        signs, _ = check_indicator(weight, y)
        weights = label_weights(classifier.class_weight, signs, weight)
        yield from zip(signs.T, np.broadcast_to(weights.T, signs.T.shape), strict=True)
        return
    labels, classes = label_indices(classifier, y), classifier.classes_
    weight = weight * check_class_weight(classifier.class_weight, classes, labels, weight)[labels]
    for label in [1] if len(classes) == 2 else range(len(classes)):
        yield np.where(labels == label, 1.0, -1.0), weight


def _lead_over_others(scores: Array) -> Array:
    runner_up, best = np.sort(scores, axis=1)[:, -2:].T[:, :, None]
    return np.asarray(scores - np.where(scores == best, runner_up, best))


def margins_if_in_each_class(svm: Resolved, X: Data) -> Array:
    """Return the margin that each prepared row would have if it were in each class.

    That is its least margin in any binary model that it would take part in. In a local model those
    are the models of the row's cell, and a class that the cell lacks has the margin −1.
    """
    svm = svm.as_solved()
    head: Any = svm.head
    if svm.is_local:
        margins = np.full((count_rows(X), len(head.classes)), -1.0)
        for cell, rows, part in svm.split(X):
            if len(rows):
                own = head.classes.searchsorted(cell.estimator.classes_)
                margins[np.ix_(rows, own)] = margins_if_in_each_class(cell, part)
        return margins
    margins = head.class_margins(svm.values(X))
    if not isinstance(head, OneVsRest) or len(head.classes) == 2:
        return np.asarray(margins)
    lead = _lead_over_others(margins)
    if svm.estimator.get_params().get("multi_class") == "crammer_singer":
        return lead
    return np.asarray(np.minimum(margins, lead - margins))


def _margins(svm: Resolved, X: Data, y: Data) -> tuple[Array, Any]:
    """Return each prepared row's margin, and whether the row is predicted rightly."""
    classifier = svm.estimator
    if isinstance(svm.head, Labels):
        signs, values = check_indicator(X, y)[0], svm.values(X)
        if signs.shape != values.shape:
            raise ValueError(f"y must have a column for each of the {values.shape[1]} labels.")
        return (signs * values).min(axis=1), ((values > 0) == (signs > 0)).all(axis=1)
    labels = label_indices(classifier, y)
    margins = margins_if_in_each_class(svm, X)[np.arange(len(labels)), labels]
    return margins, classifier.predict(X) == classifier.classes_[labels]


def margin_summary(model: Any, X: Data, y: Data, *, tol: float | None = None) -> dict[str, Any]:
    """Return where rows lie against a classifier's margin.

    A row's margin is y·f(x) with y = ±1: 0 on the boundary, and 1 on the margin. With more
    than two classes, or with labels, it is the least among the binary models that the row takes
    part in. For Crammer and Singer's model it is the lead of its class over the next. A local
    model's margins are those of each row's cell, and −1 for a class that the cell lacks.
    Under the squared hinge, support vectors lie inside the margin and not on it. The margins
    and counts of an :class:`AutoSVC` are those of its SVM as it was solved, before calibration
    moved the thresholds between the classes.

    Parameters
    ----------
    model : classifier, search, TableModel or pipeline
        Fitted. scikit-learn's SVMs work too.
    X : {array-like, sparse matrix} of shape (n_samples, n_features)
    y : array-like of shape (n_samples,) or (n_samples, n_labels)
    tol : float, default=None
        A margin this near 1 is on it. By default a kernel model's own ``tol``, and 1e-3
        for a linear model.

    Returns
    -------
    dict
        ``margins``, one a row; ``quantiles``, which maps 0, 0.05, 0.25, 0.5, 0.75, 0.95
        and 1 to those quantiles of the margins; and four counts that add up to the rows:
        ``misclassified``, and of the others ``inside``, ``on`` and ``outside`` the margin.

    Examples
    --------
    >>> from fastsvm import SVC, margin_summary
    >>> X, y = [[-2.0], [-1.0], [1.0], [3.0]], [0, 0, 1, 1]
    >>> summary = margin_summary(SVC(kernel="linear").fit(X, y), X, y)
    >>> summary["margins"].round(6), summary["on"], summary["outside"]
    (array([2., 1., 1., 3.]), 2, 2)
    """
    check_parameters("margin_summary", {"tol": NON_NEGATIVE | NONE}, {"tol": tol})
    svm = resolve(model).as_solved()
    classifier = svm.estimator
    if not isinstance(svm.head, CLASSIFIERS):
        message = f"Margins belong to classifiers, and this {type(classifier).__name__} is not one."
        if isinstance(svm.head, Regression):
            message += " Look at its residuals, y - predict(X), instead."
        elif svm.head is not None:
            message += " Look at its decision_function instead."
        raise ValueError(message)
    X = svm.prepare(X)
    check_consistent_length(X, y)
    if tol is None:
        tol = classifier.tol if svm.has_support_vectors or svm.is_local else _LINEAR_TOLERANCE
    margins, is_right = _margins(svm, X, y)
    right = margins[is_right]
    inside, outside = int(np.sum(right < 1 - tol)), int(np.sum(right > 1 + tol))
    return {
        "margins": margins,
        "quantiles": dict(zip(_QUANTILES, np.quantile(margins, _QUANTILES).tolist(), strict=True)),
        "misclassified": len(margins) - len(right),
        "inside": inside,
        "on": len(right) - inside - outside,
        "outside": outside,
    }
