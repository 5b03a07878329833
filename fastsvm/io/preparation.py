"""The preparation of a table's columns, in the terms of scikit-learn's transformers."""

import copy
from dataclasses import replace
from operator import methodcaller
from typing import Any

import numpy as np
import scipy.sparse as sp
from sklearn.base import is_regressor
from sklearn.compose import ColumnTransformer
from sklearn.impute import SimpleImputer
from sklearn.pipeline import make_pipeline
from sklearn.preprocessing import FunctionTransformer, OneHotEncoder, StandardScaler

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
    if is_regressor(svm) and hasattr(svm._fitted, "model"):  # a local model has none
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


def _method(*call: Any) -> FunctionTransformer:
    """A step that calls a data frame's method, and can be pickled without fastsvm."""
    return FunctionTransformer(methodcaller(*call), feature_names_out="one-to-one")


def preparation(model: TableModel) -> Any:
    """Fitted on one row of medians and commonest values, and then given the true scales."""
    refuse_free_text(model, "This export")
    fills = model.missing == "median"
    numbers = make_pipeline(*[SimpleImputer(strategy="median")] * fills, StandardScaler())
    if hasattr(model, "feature_names_in_"):
        import pandas as pd  # the model was fitted on a data frame

        names = model.feature_names_in_[model.columns_].tolist()
        row = dict(zip(names, model.median_, strict=True)) | model._commonest
        parts = [("numbers", numbers, names)] * bool(names)
        if categories := {name: words for name, words in model.categories_.items() if words}:
            encoder = OneHotEncoder(
                categories=list(categories.values()), handle_unknown="ignore", sparse_output=False
            )
            filler = [_method("fillna", model._commonest)] * fills
            # By way of objects, or gaps would turn a categorical column's 1 into "1.0".
            to_text = _method("astype", object), _method("astype", "string")
            words = make_pipeline(*to_text, *filler, encoder)
            parts.append(("text", words, list(categories)))
        result = ColumnTransformer(parts).fit(pd.DataFrame([row])[model.feature_names_in_])
        numbers = result.named_transformers_["numbers"] if names else numbers
    elif len(model.columns_) == model.n_features_in_:
        result = numbers.fit(model.median_[None])
    else:
        zeros = np.zeros((1, model.n_features_in_))
        result = ColumnTransformer([("numbers", numbers, model.columns_.tolist())]).fit(zeros)
        numbers = result.named_transformers_["numbers"]
    scaler = numbers[-1]
    scaler.mean_, scaler.scale_ = model.centre_.copy(), model.scale_.copy()
    scaler.var_ = model.scale_**2
    scaler.with_mean = bool(model.centre_.any())  # or it would refuse sparse rows
    return result
