"""How far each row is on the right side of a classifier."""

import copy
from collections.abc import Iterator
from typing import Any

import numpy as np
from sklearn.utils.validation import check_consistent_length, column_or_1d

from .._model.heads import CLASSIFIERS, Vote
from .._model.pairs import class_pairs
from .._model.resolve import Resolved, resolve
from .._parameters import NON_NEGATIVE, NONE, check_parameters
from .._types import Array, Data, Indices
from .._validation import check_class_weight, check_indicator, has_columns, label_weights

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


def class_margins(svm: Resolved, X: Data) -> Array:
    """Return the margin that each prepared row would have in each class.

    That is its least margin in any of the binary models that the class takes part in.
    """
    classifier = svm.estimator
    n_classes = len(classifier.classes_)
    if n_classes == 2:
        return np.outer(classifier.decision_function(X), [-1.0, 1.0])
    if isinstance(svm.head, Vote):
        by_pairs = copy.copy(classifier)
        by_pairs.decision_function_shape = "ovo"
        decisions = by_pairs.decision_function(X)
        margins = np.full((len(decisions), n_classes), np.inf)
        for (first, second), values in zip(class_pairs(n_classes), decisions.T, strict=True):
            margins[:, first] = np.minimum(margins[:, first], values)
            margins[:, second] = np.minimum(margins[:, second], -values)
        return margins
    scores = classifier.decision_function(X)
    lead = _lead_over_others(scores)
    if classifier.get_params().get("multi_class") == "crammer_singer":
        return lead
    return np.asarray(np.minimum(scores, lead - scores))


def margin_summary(model: Any, X: Data, y: Data, *, tol: float | None = None) -> dict[str, Any]:
    """Say where rows lie against a classifier's margin.

    A row's margin is y·f(x) with y = ±1: 0 on the boundary, and 1 on the margin. With more
    than two classes it is the least among the binary models that the row takes part in,
    and for Crammer and Singer's model, the lead of its class over the next.

    Parameters
    ----------
    model : classifier, search, TableModel or pipeline
        Fitted. scikit-learn's SVMs work too.
    X : {array-like, sparse matrix} of shape (n_samples, n_features)
    y : array-like of shape (n_samples,)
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
    svm = resolve(model)
    classifier = svm.estimator
    if not isinstance(svm.head, CLASSIFIERS):
        raise ValueError(
            f"Margins belong to classifiers, and this is a {type(classifier).__name__}. "
            "Look at its residuals or its decision_function instead."
        )
    X = svm.prepare(X)
    check_consistent_length(X, y)
    if tol is None:
        tol = classifier.tol if svm.has_support_vectors or svm.is_local else _LINEAR_TOLERANCE
    labels = label_indices(classifier, y)
    margins = class_margins(svm, X)[np.arange(len(labels)), labels]
    right = margins[classifier.predict(X) == classifier.classes_[labels]]
    inside, outside = int(np.sum(right < 1 - tol)), int(np.sum(right > 1 + tol))
    return {
        "margins": margins,
        "quantiles": dict(zip(_QUANTILES, np.quantile(margins, _QUANTILES).tolist(), strict=True)),
        "misclassified": len(margins) - len(right),
        "inside": inside,
        "on": len(right) - inside - outside,
        "outside": outside,
    }
