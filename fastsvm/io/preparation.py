"""A TableModel's preparation of its columns, in scikit-learn's transformers."""

import copy
from typing import Any

import numpy as np
from sklearn.base import is_regressor
from sklearn.compose import ColumnTransformer
from sklearn.impute import SimpleImputer
from sklearn.pipeline import make_pipeline
from sklearn.preprocessing import OneHotEncoder, StandardScaler

from .table_model import TableModel


def in_target_units(model: TableModel) -> Any:
    """Its SVM, with the scaling of a regressor's target folded in. For prediction only."""
    svm = copy.copy(getattr(model.estimator_, "best_estimator_", model.estimator_))
    if is_regressor(svm):
        weights = "dual_coef_" if hasattr(svm, "dual_coef_") else "coef_"
        for name in {weights, "intercept_", "C", "epsilon", "_epsilon"} & vars(svm).keys():
            setattr(svm, name, model.target_scale_ * getattr(svm, name))
        svm.intercept_ = svm.intercept_ + model.target_centre_
    return svm


def _steps(model: TableModel, last: Any, imputer: SimpleImputer) -> Any:
    return make_pipeline(*[imputer] * (model.missing == "median"), last)


def preparation(model: TableModel, missing_text: Any) -> Any:
    """Fitted on one row of medians and commonest values, and then given the true scales."""
    numbers = _steps(model, StandardScaler(), SimpleImputer(strategy="median"))
    if hasattr(model, "feature_names_in_"):
        import pandas as pd  # the model was fitted on a data frame

        names = model.feature_names_in_[model.columns_].tolist()
        row = dict(zip(names, model.median_, strict=True)) | model._commonest
        parts = [("numbers", numbers, names)] * bool(names)
        if categories := model.categories_:
            encoder = OneHotEncoder(
                categories=list(categories.values()), handle_unknown="ignore", sparse_output=False
            )
            imputer = SimpleImputer(missing_values=missing_text, strategy="most_frequent")
            words = _steps(model, encoder, imputer)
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
