"""States a classification as one problem for each class or label, all on the same rows."""

from dataclasses import replace
from typing import Any

import numpy as np

from .._solvers.formulation import Formulation
from .._solvers.problems import Problems, rows_by_class, scaled_weights
from .._types import Array, Data
from .._validation import check_indicator, check_sample_weight, label_weights


def by_class(pairs: Formulation) -> Formulation:
    """Return the one-vs-rest form of a one-vs-one classification."""
    problems = pairs.problems
    k = len(problems.class_starts) - 1
    assert pairs.labels is not None
    signs = np.where(pairs.labels[problems.rows] == np.arange(k)[:, None], 1.0, -1.0)
    bounds = np.broadcast_to(problems.bounds, signs.shape)
    starts = problems.class_starts[[0, -1]]
    return pairs._replace(
        problems=replace(problems, class_starts=starts, bounds=bounds, target=signs)
    )


def read_labels(
    X: Data, y: Data, sample_weight: Data, class_weight: Any
) -> tuple[Array, Array, Array, dict[str, Any]]:
    """Check a multilabel y and its weights, and return what a fit needs of them.

    That is y as ±1, the rows' own weights, those times the class weights in each label, and the
    model's fields that describe the labels.
    """
    signs, label_values = check_indicator(X, y)
    weight = check_sample_weight(sample_weight, len(signs))
    described = {"classes": np.arange(signs.shape[1]), "label_values": label_values}
    return signs, weight, label_weights(class_weight, signs, weight), described


def by_label(estimator: Any, X: Data, y: Data, sample_weight: Data) -> Formulation:
    """Return an SVC's problem for each column of a matrix of 0 and 1."""
    signs, weight, weighted, described = read_labels(X, y, sample_weight, estimator.class_weight)
    bounds = scaled_weights(float(estimator.C), weighted)
    rows, starts = rows_by_class(weight)
    target = signs[rows].T
    boxes = np.broadcast_to(bounds[rows].T, target.shape)
    problems = Problems("c_svc", rows, starts, boxes, target)
    is_balanced = isinstance(estimator.class_weight, str)
    return Formulation(
        problems, weight, bounds, signs, described=described, is_balanced=is_balanced
    )
