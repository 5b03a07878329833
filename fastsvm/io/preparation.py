"""What the exports of a TableModel share."""

import copy
from dataclasses import replace
from typing import Any

import numpy as np
import scipy.sparse as sp
from sklearn.base import is_regressor

from .._model.fitted import FittedSVM
from ..table.model import TableModel


def _times(factor: Any, lines: Any) -> Any:
    """With several targets, each line has a factor of its own."""
    return sp.csr_array(sp.diags(factor)) @ lines if np.ndim(factor) else factor * lines


def refuse_free_text(model: TableModel, target: str) -> None:
    if names := list(model._require_fitted().preparation.vocabularies):
        raise ValueError(
            f"{target} cannot express the free text in column {names[0]!r}. Leave it out."
        )


def in_target_units(model: TableModel) -> Any:
    """Its SVM, with the scaling of a regressor's target folded in. For prediction only."""
    svm = copy.copy(getattr(model.estimator_, "best_estimator_", model.estimator_))
    if is_regressor(svm) and isinstance(getattr(svm, "_fitted", None), FittedSVM):
        factor, fitted = model.target_scale_, svm._fitted
        names = ("dual_coef", "solved_weights", "coef")
        parts = {name: getattr(fitted.model, name, None) for name in names}
        scaled = {name: _times(factor, part) for name, part in parts.items() if part is not None}
        if getattr(fitted.model, "epsilon", None) is not None:
            scaled["epsilon"] = factor * fitted.model.epsilon
        intercept = factor * fitted.model.intercept + model.target_centre_
        svm._fitted = replace(fitted, model=replace(fitted.model, intercept=intercept, **scaled))
        if not np.ndim(factor):
            svm.set_params(
                **{n: factor * v for n, v in svm.get_params().items() if n in ("C", "epsilon")}
            )
    return svm
