"""States a classification as one problem for each class or label, all on the same rows."""

from dataclasses import replace
from typing import Any

import numpy as np

from .._solvers.formulation import Formulation
from .._solvers.problems import Problems, rows_by_class, scaled_weights
from .._types import Data
from .._validation import check_indicator, check_sample_weight, label_weights


def by_class(pairs: Formulation) -> Formulation:
    """Return the one-vs-rest form of a one-vs-one classification."""
    problems, k = pairs.problems, len(pairs.problems.class_starts) - 1
    assert pairs.labels is not None
    signs = np.where(pairs.labels[problems.rows] == np.arange(k)[:, None], 1.0, -1.0)
    bounds, starts = np.broadcast_to(problems.bounds, signs.shape), problems.class_starts[[0, -1]]
    return pairs._replace(
        problems=replace(problems, class_starts=starts, bounds=bounds, target=signs)
    )


def by_label(estimator: Any, X: Data, y: Data, sample_weight: Data) -> Formulation:
    """Return an SVC's problem for each column of a matrix of 0 and 1."""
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
    return Formulation(
        problems,
        weight,
        bounds,
        signs,
        described={"classes": np.arange(signs.shape[1]), "label_values": label_values},
        is_balanced=isinstance(estimator.class_weight, str),
    )
