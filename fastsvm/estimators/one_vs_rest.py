"""States a classification as one problem for each class or label, all on the same rows."""

from dataclasses import replace
from typing import Any

import numpy as np
from sklearn.utils import check_random_state

from .._solvers.formulation import Formulation
from .._solvers.problems import Problems, rows_by_class, scaled_weights, stratified_folds
from .._types import Data
from .._validation import check_indicator, check_sample_weight, label_weights
from .probability import wants_probability


def by_class(pairs: Formulation) -> Formulation:
    """The one-vs-rest form of a one-vs-one classification. Its folds are for a temperature."""
    problems, k = pairs.problems, len(pairs.problems.class_starts) - 1
    assert pairs.labels is not None
    signs = np.where(pairs.labels[problems.rows] == np.arange(k)[:, None], 1.0, -1.0)
    bounds, starts = np.broadcast_to(problems.bounds, signs.shape), problems.class_starts[[0, -1]]
    return pairs._replace(
        problems=replace(problems, class_starts=starts, bounds=bounds, target=signs)
    )


def by_label(estimator: Any, X: Data, y: Data, sample_weight: Data) -> Formulation:
    signs, label_values = check_indicator(X, y)
    weight = check_sample_weight(sample_weight, len(signs))
    bounds = scaled_weights(
        float(estimator.C), label_weights(estimator.class_weight, signs, weight)
    )
    rows, starts = rows_by_class(weight)
    target = signs[rows].T
    problems = Problems(
        "c_svc", rows, starts, np.broadcast_to(bounds[rows].T, target.shape), target
    )
    if wants_probability(estimator):
        random = check_random_state(estimator.random_state)
        each = zip((target > 0).astype(np.intp), problems.bounds, strict=True)
        problems = replace(
            problems,
            folds=np.array([stratified_folds(*label, random) for label in each]),
            fold_weights=np.broadcast_to(weight[rows], target.shape),
        )
    described = {"classes": np.arange(signs.shape[1]), "label_values": label_values}
    return Formulation(problems, weight, bounds, signs, described=described)
